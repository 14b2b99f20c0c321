"""One job of the action: judge the event's commit, and run what is due on it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gkgate.evidence.change import Acceptance, Change
from gkgate.evidence.gate import Gate, open_gate
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import DueCommand, Verdict
from gkgate.git.snapshot import Snapshot, at_commit, tracked_files
from gkgate.github.checkout import Checkout
from gkgate.github.events import Subject
from gkgate.github.job_results import JobResults
from gkgate.github.runner import Inputs
from gkgate.hooks.watch import adoption_notes
from gkgate.masking import Masker

if TYPE_CHECKING:
    from gkgate.evidence.due import CommandProgress


class JobLog(NamedTuple):
    progress: "CommandProgress"
    on_output: Callable[[DueCommand, bytes], object]
    masker: Callable[[], Masker]


def judge_subject(
    subject: Subject,
    inputs: Inputs,
    checkout: Checkout,
    results: JobResults,
    acceptance: Acceptance,
    ci_run: str,
    log: JobLog,
) -> Verdict:
    if inputs.records and inputs.records.is_dir():
        ran = results.gather(inputs.records)
    else:
        ran = set()
    terms = Terms(ran=ran, rerun=inputs.rerun, merged=subject.merged, in_ci=True, results=results)
    gate = _open(subject, inputs, checkout, terms, acceptance)
    verdict = _settled(gate, subject, inputs, checkout, ci_run, log)
    change = gate.terms.change
    if change and not subject.merged:
        verdict = verdict.with_notes(*adoption_notes(change.start, change.end))
    return verdict


def _settled(
    gate: Gate, subject: Subject, inputs: Inputs, checkout: Checkout, ci_run: str, log: JobLog
) -> Verdict:
    verdict = gate.verdict()
    if not verdict.due or not inputs.runs_commands(subject.merged):
        return verdict
    if not subject.may_run:
        return verdict.with_notes(
            "no command was run: this event has secrets that a pull request's code must not see"
        )
    from gkgate.evidence.due import RunSettings, settle  # a job that reuses every result needs neither
    from gkgate.evidence.recorder import Origin

    repository = checkout.repository
    with checkout.switched_to(subject.commit):
        # What earlier steps installed or built is not code; an edit to a tracked file is.
        on_disk = tracked_files(repository)
        origin = Origin(ci_run=ci_run, masker=log.masker())
        settings = RunSettings(repository.root, origin, None, log.progress, None, log.on_output, on_disk)
        return settle(gate, verdict, settings)


def _open(subject: Subject, inputs: Inputs, checkout: Checkout, terms: Terms, acceptance: Acceptance) -> Gate:
    repository = checkout.repository
    judged = at_commit(repository, subject.commit)
    if subject.base is None or subject.start is None:
        return open_gate(judged, inputs.graph, terms, inputs.keys)
    base = at_commit(repository, subject.base)
    if subject.start == subject.base:
        start = base
    else:
        start = at_commit(repository, subject.start)
    if subject.merged:
        acceptance = Acceptance(everything_by="its pull request")
    change = Change(subject.base_name, base, start, judged, acceptance)
    gate = open_gate(judged, inputs.graph, terms._replace(change=change), inputs.keys)
    is_untouched = subject.head is not None and base.tree == judged.tree
    if is_untouched and not at_commit(repository, subject.head or "").exists(inputs.graph):
        return gate._replace(own=None, base=None)  # a branch from before the project existed owes it nothing
    policies = filter(None, (gate.own, gate.base))
    if subject.head is None or not any(
        each.rules[key].is_committed for each in policies for key in each.required
    ):
        return gate
    # Committed evidence is for the branch by itself, so that a base that moves does not void it.
    fork = at_commit(repository, checkout.fork_point(subject.base, subject.head))
    head = at_commit(repository, subject.head)
    if inputs.against_merge:  # the files of the merge, and still the commits of the branch
        fork = Snapshot(repository, base.tree, fork.head, "commit")
        head = Snapshot(repository, judged.tree, head.head, "commit")
    return gate._replace(
        snapshot=head, terms=gate.terms._replace(change=change._replace(branch=(fork, head)))
    )
