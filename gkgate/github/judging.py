"""The verdict on a case. New records go to a folder of the job's, so the checkout stays as it was."""

from pathlib import Path
from typing import NamedTuple

from gkgate.base.files import Disk
from gkgate.evidence.change import Change
from gkgate.evidence.gate import Policies, commands_due, load_policies
from gkgate.evidence.judge import judge
from gkgate.evidence.key_judge import Terms
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import names_among
from gkgate.evidence.recorder import Origin
from gkgate.evidence.running import CommandProgress, run_rules
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.git.snapshot import Snapshot, Worktree, at_commit
from gkgate.github.checkout import Checkout
from gkgate.github.events import Case
from gkgate.github.runner import Inputs


class Judged(NamedTuple):
    verdict: Verdict
    due: list[Rule]  # the commands that had yet to run at the start


class _WithRecords(Snapshot):
    """A commit, plus the records that jobs of this workflow made for it."""

    def __init__(self, commit: Snapshot, records: Path) -> None:
        super().__init__(commit.repository, commit.tree, commit.head, commit.kind)
        self._records = Disk(records)

    def names(self, folder: str) -> list[str]:
        return list({*super().names(folder), *self._records.names(folder)})

    def read(self, path: str, limit: int) -> bytes | None:
        is_record = names_among([path.rpartition("/")[2]])
        return (self._records.read(path, limit) if is_record else None) or super().read(path, limit)

    def made_here(self, policies: Policies) -> set[str]:
        rules = [rule for policy in policies if policy for rule in policy.rules.values()]
        return {name.id for rule in rules for name in names_among(self._records.names(rule.records))}


def judge_case(
    case: Case, inputs: Inputs, checkout: Checkout, records: Path, progress: CommandProgress
) -> Judged:
    repository = checkout.repository
    snapshot = _WithRecords(at_commit(repository, case.commit), records)
    change = None
    if case.change:
        name, base, start, end = case.change
        sides = [
            snapshot if commit == case.commit else at_commit(repository, commit)
            for commit in (base, start, end)
        ]
        change = Change(name, sides[0], sides[1], sides[2], case.allow_policy_change)
    policies = load_policies(snapshot, inputs.graph, change, inputs.keys)
    terms = Terms(change, snapshot.made_here(policies), inputs.rerun, case.merged)
    verdict = judge(policies.own, snapshot, terms, policies.base)
    due, notes = commands_due(verdict, terms), []
    if due and (inputs.run or inputs.rerun or case.merged) and not inputs.matrix:
        if case.may_run:
            with checkout.switched_to(case.commit):
                # What earlier steps installed or built is not code; an edit to a tracked file is.
                on_disk = Worktree(repository, only_untracked=())
                run_rules(repository.root, on_disk, due, None, progress, Origin(), records)
            verdict = judge(
                policies.own, snapshot, terms._replace(ran=snapshot.made_here(policies)), policies.base
            )
            if any(each.trust == "rerun" and each.freshness == "stale" for each in verdict.keys):
                notes.append("an earlier step edited tracked files, so the run was not on this commit")
        else:
            notes.append("no command was run: this event has secrets that a pull request's code must not see")
    keys = [_noting_moved_base(each, snapshot, change) for each in verdict.keys]
    return Judged(verdict._replace(keys=keys, notes=(*verdict.notes, *notes)), due)


def _noting_moved_base(each: KeyVerdict, head: Snapshot, change: Change | None) -> KeyVerdict:
    scope = (each.rule.paths, (each.rule.folder,))
    if change is None or each.state != "ok" or head.fingerprint(*scope) == change.end.fingerprint(*scope):
        return each
    note = f"{change.name} has changed files in its scope since; the evidence is for the branch alone"
    return each._replace(notes=(*each.notes, note))
