"""A run: its ledger, and a scheduler that has seen every event in it. Shared by CLI, executor and canvas."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Disk, locked
from gkgate.graph.plan import Plan, PlanNode
from gkgate.run import ledger
from gkgate.run.active import active_run, graph_file_of
from gkgate.run.history import chain
from gkgate.run.inputs import map_texts, masker_for
from gkgate.run.ledger import (
    AdvisorCall,
    EventDetails,
    LedgerEvent,
    OutcomeEvent,
    RunSummary,
    append,
    events_in,
    is_outcome,
    now,
    read_bytes,
    read_object,
)
from gkgate.run.printed import PrintedTexts
from gkgate.run.schedule.outcome import Outcome, as_meant, clip
from gkgate.run.schedule.scheduler import Scheduler, Steps
from gkgate.run.schedule.state import Dispatch

if TYPE_CHECKING:
    from gkgate.masking import Masker

MAX_OUTPUT = 32_000  # characters of one output, or of one field of an item, that the ledger keeps
MAX_EVIDENCE = 2_000_000  # the same, for a reply that gk is going to record as evidence
LOCAL_INPUTS = "cache/inputs"
_TASK_LENGTH = 200

NodeStatus = Literal["pending", "ready", "running", "waiting", "ok", "failed", "skipped", "blocked"]
_Event = TypeVar("_Event", bound=LedgerEvent)
_PRINTING = ("command", "hook", "evidence", "record")  # kinds of dispatch
_SHOWN_AS: dict[str, NodeStatus] = {"fail": "failed", "running": "ready"}


def current_run(root: Path) -> "Run":
    active = active_run(root)
    if active:
        return Run(root, active.folder)
    raise GkError("NO_ACTIVE_RUN", "no run is active", "begin one with `gk run start`")


def find_run(root: Path, run_id: str | None) -> "Run":
    """The run with this id, else the active one."""
    if run_id:
        return Run(root, ledger.run_folder(root, run_id))
    return current_run(root)


class Run:
    """Safe to share between threads; other processes may write the same run meanwhile."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root = root
        self.folder = folder
        self.id = folder.name
        self.meta = ledger.read_meta(folder)
        self.graph_file = graph_file_of(root, self.meta["graph_path"])
        self._printed = PrintedTexts(root)
        self._lock = RLock()
        self._is_held = False
        self._replayed = 0  # bytes of the trace

    @cached_property
    def plan(self) -> Plan:
        plan: Plan | None = read_object(self.folder, ledger.PLAN)
        return plan or self._graphkits_plan()

    def _graphkits_plan(self) -> Plan:
        """GraphKit keeps no copy of the graph. If that is gone, the nodes of the trace stand in for it."""
        # These take longer to import than all the rest of `gk run next`.
        from gkgate.graph.load import check_graph
        from gkgate.graph.lowering.build import load_plan, plan_of

        disk = Disk(self.root)
        try:
            return load_plan(disk, self.graph_file)
        except GkError:
            nodes = {
                event["node"]: {"agent": "unknown"}
                for event in self.events()
                if is_outcome(event) and event["node"]
            }
            graph = {"metadata": {"name": "unknown"}, "topology": "custom", "nodes": nodes}
            return plan_of(disk, check_graph(disk, self.graph_file, ledger.encode(graph), thorough=False))

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """As they were given, where this checkout still knows; the ledger has them masked."""
        local = read_object(self.root / ".graphkit" / LOCAL_INPUTS, f"{self.id}.json")
        return dict((local or self.meta).get("inputs", {}))

    @cached_property
    def task(self) -> str:
        """On one line: the input `task`, else the graph's task, else the first input that is a text."""
        inputs = self.meta.get("inputs", {})
        values = (inputs.get("task"), self.meta.get("task"), *inputs.values())
        first = next((value for value in values if isinstance(value, str) and value.strip()), "")
        return " ".join(first[: 10 * _TASK_LENGTH].replace("\0", "").split())[:_TASK_LENGTH]

    @property
    def start_point(self) -> dict[str, str | None]:
        """The `head` and `tree` that the work began from, before any resume."""
        return {"head": None, "tree": None} | self.meta.get("start", self.meta.get("fingerprint") or {})

    @property
    def timeout(self) -> float:
        return self.plan["limits"]["timeout"]

    def is_news(self, key: str, stamp: str) -> bool:
        """Whether somebody has recorded this evidence since the run last looked."""
        known = [self.meta.get("stamps", {})]
        known += [event.get("stamps") or {} for event in self.events() if is_outcome(event)]
        return bool(stamp) and all(each.get(key) != stamp for each in known)

    @property
    def ended(self) -> RunSummary | None:
        found: RunSummary | None = read_object(self.folder, ledger.END)
        return found

    def events(self) -> list[LedgerEvent]:
        """This run's own, without those that it took over from the runs that it resumes."""
        return events_in(read_bytes(self.folder, ledger.TRACE))

    def _inherited(self) -> list[LedgerEvent]:
        return events_in(read_bytes(self.folder, ledger.INHERITED))

    def all_events(self) -> list[LedgerEvent]:
        """Those that it took over, then its own."""
        return self._inherited() + self.events()

    def with_printed(self, event: _Event) -> _Event:
        """The event with all that its program printed, where this machine still has that."""
        whole = None
        if is_outcome(event) and event.get("printed"):
            whole = self._printed.read(event["printed"])
        if whole is None:
            return event
        return cast(_Event, {**event, "output": whole})

    def messages(self) -> list[str]:
        """What the agents were to be told at each resume."""
        resumes = (event for event in self.all_events() if event["status"] == "resumed")
        return list(dict.fromkeys(event["message"] for event in resumes if event.get("message")))

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self.plan, map(self.with_printed, self._inherited()), self.inputs)

    @contextmanager
    def held(self) -> Iterator[Scheduler]:
        """Keep other writers out, and give the scheduler as of the last line. It may be nested."""
        with self._lock, nullcontext() if self._is_held else locked(self.folder):
            was_held = self._is_held
            self._is_held = True
            try:
                self._catch_up()
                yield self._scheduler
            finally:
                self._is_held = was_held

    def _catch_up(self) -> None:
        trace = self.folder / ledger.TRACE
        if os.path.isfile(trace):
            with open(trace, "rb") as file:
                file.seek(self._replayed)
                new = file.read()
            self._replayed += len(new)
            for event in events_in(new):
                self._scheduler.apply(self.with_printed(event))

    def steps(self) -> Steps:
        with self.held() as scheduler:
            return scheduler.steps()

    def node(self, name: str) -> PlanNode | None:
        """None for a curator, which runs between the plan's nodes. An unknown id is an error."""
        nodes = self._scheduler.nodes
        known = [*nodes, *(curator["task"]["node"] for curator in self.plan["curators"])]
        if name not in known:
            hint = did_you_mean(name, known[:500], f"its nodes: {some(known, 10) or 'none'}")
            raise GkError("UNKNOWN_NODE", f"run {self.id} has no node '{name[:100]}'", hint)
        return nodes.get(name)

    def node_states(self) -> dict[str, NodeStatus]:
        """`ready` has a dispatch that nobody has reported as started; `waiting` asks for approval."""
        with self.held() as scheduler:
            states: dict[str, NodeStatus] = {
                name: _SHOWN_AS.get(state.status) or cast(NodeStatus, state.status)
                for name, state in scheduler.of.items()
            }
            for dispatch, owner, _ in scheduler.open.values():
                if dispatch["kind"] == "approval":
                    states[owner] = "waiting"
                elif dispatch["id"] in scheduler.started and states[owner] != "waiting":
                    states[owner] = "running"
            return states

    def start(self, dispatch: Dispatch) -> None:
        """Say that work on it has begun, so that it is no longer listed as ready."""
        self.write(cast(ledger.StartEvent, _about(dispatch) | {"status": "started"}))

    def finish(
        self, dispatch: Dispatch, outcome: Outcome, details: EventDetails | None = None
    ) -> OutcomeEvent:
        """Record the outcome of a dispatch."""
        details = details or {}
        keys = () if dispatch["kind"] == "evidence" else dispatch.get("keys", ())
        event = self.outcome_event(dispatch["node"], as_meant(dispatch, outcome), keys, details)
        with self.held():
            event = self.write(cast(OutcomeEvent, {**_about(dispatch), **event}))
            if dispatch["purpose"] == "advisor" and "streak" not in details:  # else its caller has noted it
                self.note_advisor(
                    dispatch["node"], dispatch["round"], dispatch.get("model"), dispatch["round"]
                )
        return event

    def outcome_event(
        self, name: str, outcome: Outcome, keys: Collection[str], details: EventDetails
    ) -> OutcomeEvent:
        """An event, not yet written, that also says what evidence is under `keys` now."""
        given = {field: value for field, value in outcome.items() if value or field == "items"}
        event = cast(OutcomeEvent, {"node": name, **given})
        node = self.node(name)
        if node and keys:
            stamps = {key: evidence_stamp(self.root, node["evidence_dir"], key) for key in keys}
            event["evidence"] = [key for key in stamps if stamps[key]]
            event["stamps"] = stamps
        return cast(OutcomeEvent, {**event, **details})

    def approve(self, answer: str = "", reject: bool = False, node: str | None = None) -> Dispatch:
        """Answer the oldest question, or that of `node`."""
        with self.held() as scheduler:
            asked = [each for each in scheduler.steps().approvals if node in (None, each["node"])]
            if not asked:
                who = f"'{node}' is not" if node else "nothing is"
                raise GkError("NO_APPROVAL_PENDING", f"{who} waiting for approval", "see `gk run status`")
            self.finish(asked[0], {"status": "fail" if reject else "ok", "output": answer})
            return asked[0]

    def note_advisor(self, node: str, number: int, tier: str | None, streak: int | None) -> AdvisorCall:
        line: AdvisorCall = {"at": now(), "node": node, "round": number, "tier": tier, "streak": streak}
        with self.held():
            append(self.folder / ledger.ADVISOR, line)
        return line

    def write(self, event: _Event) -> _Event:
        """Append a line with GraphKit's fields first, its text masked and bounded."""
        blank = {"at": now(), "node": None, "wave": None, "agent": None, "model": None, "status": None}
        line: dict[str, Any] = {**blank, "evidence": [], "duration_ms": None, "notes": None, **event}
        node = self._scheduler.nodes.get(line["node"])
        texts = ("notes", "items", "agent", "model", "message")
        line |= {key: self.masked(line[key]) for key in texts if line.get(key)}
        if line.get("output"):
            most = MAX_EVIDENCE if node and "record" in node else MAX_OUTPUT
            line["output"] = clip(self.masker.mask(line["output"]), most)
        offered = node["task"].get("results", ()) if node and "task" in node else ()
        if line.get("result") not in (None, *offered) and line.get("kind") != "evidence":
            line["result"] = self.masked(line["result"])  # a result that the graph names has to stay routable
        with self.held():
            if os.path.exists(self.folder / ledger.END):
                raise GkError(
                    "RUN_ENDED", f"run {self.id} has ended", f"go on with `gk run resume {self.id}`"
                )
            append(self.folder / ledger.TRACE, self._for_committing(line))
        return cast(_Event, line)

    def _for_committing(self, line: dict[str, Any]) -> dict[str, Any]:
        """Without what a program printed. Of a failure, gk's own first line about it stays."""
        is_printed = line.pop("printed", False) or line.get("retry") or line.get("kind") in _PRINTING
        first_line = ""
        if line["status"] == "fail":
            first_line = line.get("output", "").partition("\n")[0]
        if not is_printed or line.get("output", "") == first_line:
            return line
        return line | {"output": first_line, "printed": self._printed.keep(line["output"])}

    def masked(self, value: Any) -> Any:
        return map_texts(value, lambda text: clip(self.masker.mask(text), MAX_OUTPUT))

    @cached_property
    def masker(self) -> "Masker":
        return masker_for(self.root, self.inputs)


def _about(dispatch: Dispatch) -> dict[str, object]:
    fields = ("node", "agent", "model", "kind", "purpose", "job", "round", "attempt")
    return {key: value for key, value in dispatch.items() if key in fields} | {"dispatch": dispatch["id"]}


def evidence_stamp(root: Path, folder: str, key: str) -> str:
    """A text that changes whenever a key's evidence does, and is empty if there is none.

    It is the id of the newest record, then `+` and the hash of a plain `<key>.md`.
    """
    # Most calls of `gk run next` and `gk run node` do without these imports.
    from gkgate.evidence.content import MAX_ARTIFACT_BYTES
    from gkgate.evidence.record import names_among, sha256
    from gkgate.evidence.view import is_view

    disk = Disk(root)
    newest_first = sorted(disk.names(f"{folder}/{key}"), reverse=True)  # a record's name begins with its time
    stamp = next((name.id for file in newest_first for name in names_among([file])), "")
    plain = disk.read(f"{folder}/{key}.md", MAX_ARTIFACT_BYTES)
    if plain and not is_view(plain):
        stamp += "+" + sha256(plain.replace(b"\r\n", b"\n"))[:20]
    return stamp


def overview(run: Run) -> dict[str, Any]:
    """Where a run stands, as `gk run status --json` gives it."""
    ended = run.ended
    with run.held() as scheduler:
        steps = scheduler.steps()
        passed = (name for name, state in scheduler.of.items() if state.status == "ok")
        with_result = {name for name in passed if scheduler.nodes[name]["kind"] != "start"}
        nodes = [
            {
                "id": name,
                "state": state,
                "result": scheduler.of[name].outcome.get("result") if name in with_result else None,
                "routed_to": scheduler.of[name].routed_to or None,
                "runs": scheduler.of[name].runs,
                "rounds": scheduler.of[name].round,
            }
            for name, state in run.node_states().items()
        ]
        # A node counts the round that it is in; a loop group, those that it has closed.
        rounds = [
            scheduler.of[name].round + (node["kind"] == "loop")
            for name, node in scheduler.nodes.items()
            if node["rounds"] > 1 and scheduler.of[name].status in ("pending", "running")
        ]
        return {
            "id": run.id,
            "graph": run.meta["graph"],
            "graph_path": run.graph_file,
            "started_at": run.meta["started_at"],
            "ended": ended and ended["status"],
            "state": steps.status,
            "reason": steps.reason,
            "round": max([1, *rounds]),
            "nodes": nodes,
            "approvals": [{"node": each["node"], "question": each["prompt"]} for each in steps.approvals],
            "routed_steps": scheduler.routed_steps,
            "tokens": int(scheduler.spent["tokens"]),
            "cost_usd": scheduler.spent["cost_usd"],
            "advisor_events": len(ledger.advisor_calls(run.folder)),
            "resumes_chain": chain(run.root, run.meta),
        }
