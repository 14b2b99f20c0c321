"""Whether a run's work may merge. Every command and page that shows that answer gets it from `judge_run`."""

import os
from collections.abc import Iterator
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from gkgate.base.errors import some
from gkgate.base.files import Disk, Files, locked
from gkgate.evidence.change import Acceptance, Change
from gkgate.evidence.gate import Gate, open_gate, terms_for
from gkgate.evidence.policy import Policy, load_policy, policy_of
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import KeyVerdict, Question, Verdict
from gkgate.git.process import ignored
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import Snapshot, Worktree, take_snapshot
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.load import check_graph, read_graph
from gkgate.graph.plan import PlanNode, evidence_folders
from gkgate.run import ledger
from gkgate.run.handouts import is_kept_by_hand
from gkgate.run.history import chain
from gkgate.run.run import Run
from gkgate.run.schedule.scheduler import Scheduler

if TYPE_CHECKING:
    from gkgate.evidence.due import CommandProgress


class RunVerdict(NamedTuple):
    gate: Verdict  # by the run's rules and the project's; it may say MERGE where the run does not
    objections: list[str]  # what the ledger holds against the run

    @property
    def merge(self) -> bool:
        return self.gate.merge and not self.objections

    @property
    def word(self) -> str:
        return "MERGE" if self.merge else "BLOCK"

    @property
    def reason(self) -> str:
        """Empty on MERGE."""
        blocking = [each for each in self.gate.keys if each.blocks]
        keys = dict.fromkeys(f"{each.key} ({each.reason or each.state})" for each in blocking)
        reasons = list(self.objections)
        if keys:
            reasons.append(f"the gate blocks on {some(keys)}")
        return "; ".join(reasons)

    @property
    def questions(self) -> list[Question]:
        """What a person has yet to accept. `accept` records their yes."""
        return [each for each in self.gate.questions if not each.accepted_by]

    @property
    def waits_for_a_person(self) -> bool:
        """Whether it is BLOCK, with nothing left for an agent to mend."""
        waits = {each.waits_for for each in self.gate.keys if each.blocks}
        return waits == {"a person"} and not self.objections


def judge_run(
    run: Run,
    *,
    revision: str | None = None,
    base: str | None = None,
    acceptance: Acceptance | None = None,
    run_commands: bool = False,
    allow_gaps: bool = False,
    with_notes: bool = True,
    progress: "CommandProgress | None" = None,
    stop: Event | None = None,
) -> RunVerdict:
    """Judge the run's state, and its working tree or else `revision` against `base`.

    That is by default the commit that it began from. `acceptance` adds to what its ledger holds.
    With `run_commands`, the commands that are due run first, and so does the replay of the base's tests.
    `allow_gaps` is for a ledger kept by hand, which may leave out nodes that owe and decide nothing.
    """
    snapshot = take_snapshot(run.root, False, revision)
    terms = terms_for(snapshot, base or _first_commit(run, snapshot), False, _acceptance(run, acceptance))
    terms = terms._replace(is_for_run=True)
    if terms.change and not base:
        terms = terms._replace(change=_with_first_rules(run, terms.change))
    is_code_changed = _has_changed_code(run, snapshot, terms.change if base else None)
    verdicts = []
    for gate in _gates(run, snapshot, terms, is_code_changed):
        verdict = gate.verdict()
        if run_commands and not verdict.merge:
            verdict = _with_commands_run(run, gate, verdict, progress, stop)
        verdicts.append(verdict)
    joined = _joined(verdicts)
    if terms.change and not base:
        joined = joined._replace(base="the run's start")
    proofs = [each.proof.path for each in joined.keys if each.proof and each.rule.is_committed]
    if with_notes and proofs and ignored(run.root, proofs):
        joined = joined.with_notes("git ignores the evidence, so CI and other clones will not see it")
    return RunVerdict(joined, _objections(run, joined, is_code_changed, allow_gaps))


def is_blocked_by_itself(run: Run, verdict: RunVerdict | None) -> bool:
    """Whether it blocks for a cause that the project's own gate would not see, or ask a person about."""
    verdict = verdict or judge_run(run, allow_gaps=is_kept_by_hand(run), with_notes=False)
    if verdict.objections or verdict.merge:  # whoever ends such a run as blocked knows of something
        return True
    to_mend = {each.key for each in verdict.gate.keys if each.blocks and each.waits_for != "a person"}
    if not to_mend or run.graph_file == GRAPH_FILE:
        return False
    disk = Disk(run.root)
    return not disk.exists(GRAPH_FILE) or not to_mend.issubset(load_policy(disk, GRAPH_FILE).required)


def accept(run: Run, questions: list[Question], who: str) -> None:
    """Record that a person accepts exactly these. It holds in the runs that resume this one too."""
    texts = {each.id: run.masked(each.text) for each in questions}
    with locked(run.folder):
        ledger.append(run.folder / ledger.ACCEPTED, ledger.Accepted(at=ledger.now(), by=who, questions=texts))


# The gate.


def _first_commit(run: Run, snapshot: Files) -> str | None:
    """None outside git, before the first commit, and where history has since been rewritten without it."""
    commit = run.start_point["head"]
    if commit and isinstance(snapshot, Snapshot):
        return commit[:12] if snapshot.repository.is_commit(commit) else None
    return None


def _with_first_rules(run: Run, change: Change) -> Change:
    """Rules that the user had edited before the run began are not the run's change, committed or not."""
    repository = change.base.repository
    tree = run.start_point["tree"]
    if not tree or not repository.has(bytes.fromhex(tree)):
        return change
    first = change.base.with_tree(bytes.fromhex(tree))
    edits = {}
    for path in (GRAPH_FILE, run.graph_file, CRITERIA_DIR):
        if not path.startswith(f"{STATE_DIR}/") and first.entry(path) != change.base.entry(path):
            edits[os.fsencode(path)] = first.entry(path)
    return change._replace(base=change.base.with_tree(repository.trees.changed(change.base.tree, edits)))


def _acceptance(run: Run, given: Acceptance | None) -> Acceptance:
    given = given or Acceptance()
    accepted = dict(given.by_question)
    for run_id in filter(ledger.RUN_ID.fullmatch, chain(run.root, run.meta)):
        for line in ledger.acceptances(run.folder.parent / run_id):
            accepted |= dict.fromkeys(line["questions"], line["by"])
    return given._replace(by_question=accepted)


def _gates(run: Run, snapshot: Files, terms: Terms, is_code_changed: bool) -> Iterator[Gate]:
    own = open_gate(snapshot, run.graph_file, terms)
    yield own
    first = _first_policy(run, snapshot)
    if first:  # held to like a base's rules, so that no node can edit its own duties away
        yield own._replace(base=first)
    has_project_rules = snapshot.exists(GRAPH_FILE) or (terms.change and terms.change.base.exists(GRAPH_FILE))
    if run.graph_file != GRAPH_FILE and has_project_rules and is_code_changed:
        yield open_gate(snapshot, GRAPH_FILE, terms)


def _first_policy(run: Run, snapshot: Files) -> Policy | None:
    """The rules as the run began. None if they cannot be other than today's."""
    graph = ledger.read_bytes(run.folder, ledger.SNAPSHOT)
    if not graph:  # GraphKit's runs keep no copy
        return None
    files = snapshot
    tree = run.meta["fingerprint"].get("tree")
    if tree and isinstance(snapshot, Snapshot) and snapshot.repository.has(bytes.fromhex(tree)):
        files = snapshot.with_tree(bytes.fromhex(tree))
        if files.entry(CRITERIA_DIR) == snapshot.entry(CRITERIA_DIR):
            files = snapshot
    if (
        files is snapshot
        and snapshot.exists(run.graph_file)
        and graph == read_graph(snapshot, run.graph_file)
    ):
        return None
    return policy_of(check_graph(files, run.graph_file, graph, thorough=False))


def _has_changed_code(run: Run, snapshot: Files, change: Change | None) -> bool:
    """Since the start of `change`, or else of the run. True also where that cannot be told."""
    if not isinstance(snapshot, Snapshot):
        return True
    folders = evidence_folders(run.plan)
    before = change.start.fingerprint((), folders).hex() if change else run.start_point["tree"]
    return snapshot.fingerprint((), folders).hex() != before


def _with_commands_run(
    run: Run, gate: Gate, verdict: Verdict, progress: "CommandProgress | None", stop: Event | None
) -> Verdict:
    # Most verdicts run nothing.
    from gkgate.evidence.due import RunSettings, settle
    from gkgate.evidence.recorder import Origin

    origin = Origin(run.id, masker=run.masker)
    settings = RunSettings(run.root, origin, progress=progress, stop=stop)
    if isinstance(gate.snapshot, Snapshot) and gate.snapshot.kind == "commit":
        settings = settings._replace(on_disk=Worktree(gate.snapshot.repository))
    return settle(gate, verdict, settings)


def _joined(verdicts: list[Verdict]) -> Verdict:
    """A rule that several gates share is listed once, as the first of them that blocks has it."""
    keys: dict[object, KeyVerdict] = {}
    for verdict in verdicts:
        for each in verdict.keys:
            if each.rule not in keys or (each.blocks and not keys[each.rule].blocks):
                keys[each.rule] = each
    # The project's gate also lists the rejections of keys that only the run's graph declares.
    rows: dict[object, KeyVerdict] = {}
    for each in keys.values():
        is_rejected = any(not rejection.is_answered for rejection in each.rejections)
        rows.setdefault((each.key, each.reason) if is_rejected else each.rule, each)
    notes = [note for verdict in verdicts if verdict.keys or not keys for note in verdict.notes]
    return verdicts[0]._replace(keys=list(rows.values()), notes=()).with_notes(*notes)


# The run's state.


def _objections(run: Run, verdict: Verdict, is_code_changed: bool, allow_gaps: bool) -> list[str]:
    ended = run.ended
    objections = []
    if "format" in run.meta:  # GraphKit's traces say too little to judge by
        allow_gaps = allow_gaps or bool(ended and "unfinished" in ended)
        with run.held() as scheduler:
            objections = list(_unfinished_work(scheduler, allow_gaps))
            if not objections:
                objections = list(_borrowed_evidence(run, scheduler, verdict))
            writers = [name for name, node in scheduler.nodes.items() if _had_to_write(scheduler, node)]
        if writers and not objections and not is_code_changed:
            objections.append(f"{some(writers)} should have changed code, but the run changed none")
    if ended and ended["status"] in ("failed", "stopped") and not objections:
        objections.append(f"the run ended as {ended['status']}")
    return objections


def _unfinished_work(scheduler: Scheduler, allow_gaps: bool) -> Iterator[str]:
    steps = scheduler.steps()
    failed = scheduler.failures()
    if steps.status == "failed":
        yield from [scheduler.failure_of(name) for name in failed] or [steps.reason]
        return
    asked = [each.dispatch for each in scheduler.open.values()]
    yield from (f"{each['node']} asks for approval" for each in steps.approvals)
    retried = (each for each in asked if each["attempt"] > 1 and (each.get("check") or "smoke" in each))
    yield from (f"{each['node']} has not passed its checks" for each in retried)
    unfinished = [
        name
        for name, node in scheduler.nodes.items()
        if scheduler.of[name].status in ("pending", "running")
        and not (allow_gaps and _may_be_left_out(scheduler, node))
    ]
    if unfinished:
        yield f"{some(unfinished)} did not finish"


def _may_be_left_out(scheduler: Scheduler, node: PlanNode) -> bool:
    task = node.get("task")
    if task is None:
        return True
    owes_evidence = any(key in scheduler.plan["required_keys"] for key in node["evidence"])
    decides = task["kind"] == "command" or task.get("results") or task.get("check") or "smoke" in task
    return not owes_evidence and not decides


def _borrowed_evidence(run: Run, scheduler: Scheduler, verdict: Verdict) -> Iterator[str]:
    """Anybody can attach a file. One that stands in for a node's work is not that work."""
    owners: dict[str, list[PlanNode]] = {}
    for node in scheduler.nodes.values():
        for key in node["evidence"]:
            owners.setdefault(key, []).append(node)
    for each in verdict.keys:
        nodes = owners.get(each.key)
        if not nodes or each.state != "ok" or each.rule.command or each.signer:
            continue
        names = [node["id"] for node in nodes]
        if not any(scheduler.of[name].status == "ok" for name in names):
            yield f"{some(names)} owed the evidence '{each.key}', but did not run"
        elif all(node.get("reviews") for node in nodes) and not _is_by_one_of(names, run, each):
            yield f"the evidence '{each.key}' was not made by {some(names)}"


def _is_by_one_of(nodes: list[str], run: Run, verdict: KeyVerdict) -> bool:
    """A person's review counts too where the gate has checked that they are not an author."""
    record = verdict.record
    if record is None:
        return False
    if "agent" not in record.get("by", {}):
        return verdict.rule.is_review and "node" not in record
    return record.get("node") in nodes and record.get("run") in chain(run.root, run.meta)


def _had_to_write(scheduler: Scheduler, node: PlanNode) -> bool:
    must_write = "task" in node and node["task"].get("constraints", {}).get("must_write")
    return bool(must_write) and scheduler.of[node["id"]].status == "ok"
