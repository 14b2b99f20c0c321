"""Going on from where a run stopped: a new run replays the old one's events, less what must be redone."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Disk
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import load_policy
from gkgate.evidence.verdict import KeyVerdict
from gkgate.git.project import RUNS_DIR
from gkgate.git.snapshot import at_worktree
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan, PlanNode, may_write, reachable
from gkgate.run import ledger
from gkgate.run.active import active_run
from gkgate.run.history import chain
from gkgate.run.inputs import complete_inputs, missing_inputs, parse_inputs
from gkgate.run.ledger import LedgerEvent, is_outcome, is_work
from gkgate.run.lifecycle import end_run, refuse_if_active, start_run
from gkgate.run.run import Run, evidence_stamp
from gkgate.run.schedule.scheduler import Scheduler

_GONE = ("missing", "empty", "corrupt", "wrong-command")


class Resumption(NamedTuple):
    run: Run | None  # None after a dry run, and where nothing is left to do
    pending: list[str]
    satisfied: list[str]
    skipped: list[str]  # no route led to them
    redo: dict[str, str]  # why each node that had ended runs again


def resume_run(
    root: Path,
    run_id: str,
    *,
    from_node: str | None = None,
    dry_run: bool = False,
    force: bool = False,
    inputs: Sequence[str] = (),
    message: str = "",
) -> Resumption:
    """If the run is still the active one, as after a crash, it is ended as `stopped` first."""
    parent = Run(root, ledger.run_folder(root, run_id, "RESUME_RUN_NOT_FOUND"))
    active = active_run(root)
    if not dry_run and not (active and active.id == run_id):
        refuse_if_active(root)
    plan = _current_plan(parent, force)
    names = {each["name"] for each in plan["inputs"]}
    again = parse_inputs(plan, inputs)
    given = {name: value for name, value in parent.inputs.items() if name in names} | again
    events = parent.all_events()
    scheduler = Scheduler(plan, events, given)
    redo = dict(_unfinished(scheduler)) | dict(_without_evidence(root, scheduler, events))
    if from_node is not None:
        redo |= dict.fromkeys(_first_steps(scheduler, from_node), "--from-node")
    resumed = ledger.resume_event(redo, parent.masked(message))
    resumed["run"] = parent.id
    scheduler.apply(resumed)

    def those(*statuses: str) -> list[str]:
        return [name for name, state in scheduler.of.items() if state.status in statuses]

    pending = those("pending", "running")
    child = None
    if pending and not dry_run:
        _require_secrets(parent, names - again.keys())
        complete_inputs(plan, given)  # so that a refusal leaves the parent as it is
        if active:
            end_run(parent, "stopped")
        child = start_run(root, plan, given, chain(root, parent.meta), [*events, resumed])
    return Resumption(child, pending, those("ok"), those("skipped", "blocked"), redo)


def last_writer(run: Run) -> str | None:
    """Where every node has passed, it is the one to mend what is still wrong."""
    writers = {node["id"] for node in run.plan["nodes"] if may_write(node)}
    work = [event for event in run.all_events() if is_work(event) and event["node"] in writers]
    merged = [event for event in work if event.get("merged")]
    return (merged or work)[-1]["node"] if work else None


def _first_steps(scheduler: Scheduler, name: str) -> list[str]:
    """Where the plan begins a node: one that runs another graph has a helper in front of it."""
    if name not in scheduler.nodes:
        hint = did_you_mean(name, list(scheduler.nodes)[:500], f"its nodes: {some(scheduler.nodes, 10)}")
        raise GkError("RESUME_BAD_FROM_NODE", f"the graph has no node '{name[:100]}'", hint)
    node = scheduler.nodes[name]
    return node["depend_on"][:1] if node["kind"] == "graph" else [name]


def _require_secrets(parent: Run, names: set[str]) -> None:
    """The ledger holds `***` for a secret, and only the checkout that began the run knows better."""
    masked = parent.meta.get("inputs", {})
    secrets = (name for name in parent.meta.get("secret_inputs", ()) if name in names)
    lost = [name for name in secrets if parent.inputs[name] == masked[name]]
    if lost:
        message = f"run {parent.id} does not keep the secret in its input {some(lost)}"
        raise missing_inputs(message, lost)


def _current_plan(parent: Run, force: bool) -> Plan:
    copy = f"{RUNS_DIR}/{parent.id}/{ledger.SNAPSHOT}"
    restore = ""
    if (parent.root / copy).exists():
        restore = f"; the graph as it ran is in {copy}"
    try:
        plan = load_plan(Disk(parent.root), parent.graph_file)
    except GkError as error:
        raise GkError("RESUME_GRAPH_INVALID", error.message, f"mend it{restore}", error.details) from None
    stored = ledger.read_object(parent.folder, ledger.PLAN)
    if stored:
        before = stored["sources"]
    else:  # GraphKit's
        before = [{"file": parent.graph_file, "sha256": parent.meta["graph_sha256"]}]
    changed = [source["file"] for source in before if source not in plan["sources"]]
    if changed and not force:
        message = f"{some(changed)} changed after run {parent.id} began"
        raise GkError("RESUME_GRAPH_DRIFT", message, f"--force resumes with the graph as it is now{restore}")
    return plan


def _unfinished(scheduler: Scheduler) -> Iterator[tuple[str, str]]:
    states = scheduler.of
    blockers = {
        dep
        for name, node in scheduler.nodes.items()
        if states[name].status == "blocked"
        for dep in node["depend_on"]
    }
    for name, node in scheduler.nodes.items():
        state = states[name]
        if state.status == "fail" and state.cut_off and "within" not in node:
            continue  # the resume takes its route
        if state.status == "fail" and (not state.routed_to or (name in blockers and not scheduler.open)):
            yield name, "it failed"
            if state.outcome.get("rejects"):
                yield name, "it rejected the work"
                yield from ((each, f"{name} rejected its work") for each in _builders(scheduler, node))
            for head in node.get("heads", ()):
                if states[head].status != "skipped":
                    yield head, "its loop failed"
        elif state.status == "ok" and any(
            states[dep].status in ("pending", "running") for dep in node["depend_on"]
        ):
            yield name, "it ran before what it depends on"


def _builders(scheduler: Scheduler, reviewer: PlanNode) -> list[str]:
    """The nearest nodes before it that change files. To review the same code again would mend nothing."""
    behind = {name: [] if may_write(node) else node["depend_on"] for name, node in scheduler.nodes.items()}
    found = reachable(behind, reviewer["depend_on"])
    writers = (name for name, node in scheduler.nodes.items() if name in found and may_write(node))
    return [name for name in writers if scheduler.of[name].status == "ok"]


def _without_evidence(
    root: Path, scheduler: Scheduler, events: list[LedgerEvent]
) -> Iterator[tuple[str, str]]:
    ended = [
        node
        for name, node in scheduler.nodes.items()
        if node["evidence"] and scheduler.of[name].status == "ok"
    ]
    snapshot = at_worktree(root) if ended else Disk(root)
    by_file: dict[str, list[PlanNode]] = {}
    for node in ended:
        by_file.setdefault(node["graph_file"], []).append(node)
    is_done = scheduler.steps().status == "done"  # until then, later nodes may change the code again
    left: dict[str, str] = {}
    for event in filter(is_outcome, events):
        left |= event.get("stamps") or {}
    for file, nodes in by_file.items():
        policy = load_policy(snapshot, file).only(key for node in nodes for key in node["evidence"])
        judged = judge(policy, snapshot).keys
        faults = {each.key: _fault(root, each, left.get(each.key), is_done) for each in judged}
        yield from ((node["id"], faults[key]) for node in nodes for key in node["evidence"] if faults[key])


def _fault(root: Path, verdict: KeyVerdict, left: str | None, is_done: bool) -> str:
    """`left` is the stamp of what the run left under the key. A newer passing run of a command is as good."""
    if verdict.state in _GONE:
        return f"its evidence '{verdict.key}' is {verdict.state}"
    is_attached = not verdict.rule.command and not verdict.rule.signers
    if is_attached and verdict.state == "ok" and verdict.blocks and is_done:
        return f"its evidence '{verdict.key}' is stale"
    is_rerun = verdict.state == "ok" and verdict.rule.command
    if left and evidence_stamp(root, verdict.rule.folder, verdict.key) != left and not is_rerun:
        return f"its evidence '{verdict.key}' was replaced"
    return ""
