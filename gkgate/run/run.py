"""A run: its ledger, and the scheduler kept level with it. The CLI, executor and canvas share this."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, Literal, cast

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Disk, locked
from gkgate.graph.plan import Plan, PlanNode
from gkgate.run import ledger
from gkgate.run.active import active_run, graph_file_of
from gkgate.run.inputs import masker_for
from gkgate.run.ledger import Line, append, events_in, now, read_bytes, read_object
from gkgate.run.schedule.outcome import Outcome, as_meant, clip
from gkgate.run.schedule.scheduler import Scheduler, Steps
from gkgate.run.schedule.state import Dispatch
from gkgate.run.stamps import stamp

MAX_OUTPUT = 32_000  # characters of one output, or of one field of an item, that the ledger keeps
MAX_EVIDENCE = 2_000_000  # the same, for a reply that gk is going to record as evidence
LOCAL_INPUTS = "cache/inputs"

NodeStatus = Literal["pending", "ready", "running", "waiting", "ok", "failed", "skipped", "blocked"]
_SHOWN_AS: dict[str, NodeStatus] = {"fail": "failed", "running": "ready"}


def current_run(root: Path) -> "Run":
    if active := active_run(root):
        return Run(root, active.folder)
    raise GkError("NO_ACTIVE_RUN", "no run is active", "begin one with `gk run start`")


def find_run(root: Path, run_id: str | None) -> "Run":
    """The run with this id, else the active one."""
    return Run(root, ledger.run_folder(root, run_id)) if run_id else current_run(root)


class Run:
    """Safe to share between threads; other processes may write the same run meanwhile."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder, self.id = root, folder, folder.name
        self.meta = ledger.read_meta(folder)
        self.graph_file = graph_file_of(root, self.meta["graph_path"])
        self._turn = RLock()
        self._is_held = False
        self._replayed = 0  # bytes of the trace

    @cached_property
    def plan(self) -> Plan:
        plan: Plan | None = read_object(self.folder, ledger.PLAN)
        return plan or self._graphkits_plan()

    def _graphkits_plan(self) -> Plan:
        """GraphKit keeps no copy of the graph. If that is gone, the nodes of the trace stand in for it."""
        from gkgate.graph.load import check_graph
        from gkgate.graph.lowering.build import load_plan, plan_of

        disk = Disk(self.root)
        try:
            return load_plan(disk, self.graph_file)
        except GkError:
            nodes = {event["node"]: {"agent": "unknown"} for event in self.events() if event.get("node")}
            graph = {"metadata": {"name": "unknown"}, "topology": "custom", "nodes": nodes}
            return plan_of(disk, check_graph(disk, self.graph_file, ledger.encode(graph), thorough=False))

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """As they were given, where this checkout still knows; the ledger has them masked."""
        local = read_object(self.root / ".graphkit" / LOCAL_INPUTS, f"{self.id}.json")
        return dict((local or self.meta).get("inputs", {}))

    @property
    def timeout(self) -> float:
        return self.plan["limits"]["timeout"]

    def is_news(self, key: str, stamp: str) -> bool:
        known = [self.meta.get("stamps", {}), *(event.get("stamps") or {} for event in self.events())]
        return bool(stamp) and all(each.get(key) != stamp for each in known)

    @property
    def ended(self) -> Line | None:
        found: Line | None = read_object(self.folder, ledger.END)
        return found

    def events(self) -> list[Line]:
        """This run's own, without those that it took over from the runs that it resumes."""
        return list(events_in(read_bytes(self.folder, ledger.TRACE)))

    def inherited(self) -> list[Line]:
        return list(events_in(read_bytes(self.folder, ledger.INHERITED)))

    @cached_property
    def _scheduler(self) -> Scheduler:
        return Scheduler(self.plan, self.inherited(), self.inputs)

    @contextmanager
    def held(self) -> Iterator[Scheduler]:
        """Keep other writers out, and give the scheduler as of the last line. It may be nested."""
        with self._turn, nullcontext() if self._is_held else locked(self.folder):
            was_held, self._is_held = self._is_held, True
            try:
                self._catch_up()
                yield self._scheduler
            finally:
                self._is_held = was_held

    def _catch_up(self) -> None:
        if os.path.isfile(trace := self.folder / ledger.TRACE):
            with open(trace, "rb") as file:
                file.seek(self._replayed)
                new = file.read()
            self._replayed += len(new)
            for event in events_in(new):
                self._scheduler.apply(event)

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
        self.write(self._about(dispatch) | {"status": "started"})

    def finish(self, dispatch: Dispatch, outcome: Outcome, **facts: Any) -> Line:
        """Record an outcome. `facts` such as duration_ms, tokens, cost_usd and notes go into its line."""
        keys = () if dispatch["kind"] == "evidence" else dispatch.get("keys", ())
        name, number = dispatch["node"], dispatch["round"]
        line = self._about(dispatch) | self.outcome_fields(name, as_meant(dispatch, outcome), keys)
        with self.held():
            line = self.write(line | facts)
            if dispatch["purpose"] == "advisor" and "streak" not in facts:  # else its caller has noted it
                self.note_advisor(name, number, dispatch.get("model"), number)
        return line

    def outcome_fields(self, name: str, outcome: Outcome, keys: Iterable[str]) -> Line:
        node = self.node(name)
        stamps = {key: stamp(self.root, node["evidence_dir"], key) for key in keys} if node else {}
        found = {"evidence": [key for key in stamps if stamps[key]], "stamps": stamps} if stamps else {}
        return {key: value for key, value in outcome.items() if value or key == "items"} | found

    def approve(self, answer: str = "", reject: bool = False, node: str | None = None) -> Dispatch:
        """Answer the oldest question, or that of `node`."""
        with self.held() as scheduler:
            asked = [each for each in scheduler.steps().approvals if node in (None, each["node"])]
            if not asked:
                who = f"'{node}' is not" if node else "nothing is"
                raise GkError("NO_APPROVAL_PENDING", f"{who} waiting for approval", "see `gk run status`")
            self.finish(asked[0], {"status": "fail" if reject else "ok", "output": answer})
            return asked[0]

    def note_advisor(self, node: str, number: int, tier: str | None, streak: int | None) -> Line:
        line = {"at": now(), "node": node, "round": number, "tier": tier, "streak": streak}
        with self.held():
            append(self.folder / ledger.ADVISOR, line)
        return line

    def write(self, fields: Mapping[str, Any]) -> Line:
        """Append a line with GraphKit's fields first, its text masked and bounded."""
        blank = {"at": now(), "node": None, "wave": None, "agent": None, "model": None, "status": None}
        line: Line = blank | {"evidence": [], "duration_ms": None, "notes": None} | dict(fields)
        node = self._scheduler.nodes.get(line["node"])
        line |= {key: self.masked(line[key]) for key in ("notes", "items", "agent", "model") if line.get(key)}
        if line.get("output"):
            most = MAX_EVIDENCE if node and "record" in node else MAX_OUTPUT
            line["output"] = clip(self._mask(line["output"]), most)
        offered = node["task"].get("results", ()) if node and "task" in node else ()
        if line.get("result") not in (None, *offered) and line.get("kind") != "evidence":
            line["result"] = self.masked(line["result"])  # a result that the graph names has to stay routable
        with self.held():
            if os.path.exists(self.folder / ledger.END):
                raise GkError(
                    "RUN_ENDED", f"run {self.id} has ended", f"go on with `gk run resume {self.id}`"
                )
            append(self.folder / ledger.TRACE, line)
        return line

    def masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.masked(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self.masked(each) for each in value]
        return clip(self._mask(value), MAX_OUTPUT) if isinstance(value, str) else value

    @cached_property
    def _mask(self) -> Callable[[str], str]:
        return masker_for(self.root, self.inputs).mask

    @staticmethod
    def _about(dispatch: Dispatch) -> Line:
        fields = ("node", "agent", "model", "kind", "purpose", "job", "round", "attempt")
        return {key: value for key, value in dispatch.items() if key in fields} | {"dispatch": dispatch["id"]}
