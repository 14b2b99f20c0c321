"""The one place that decides what runs next. It is pure: a plan and a list of events go in."""

from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from heapq import heappop, heappush
from typing import Any, Literal, NamedTuple, cast

from gkgate.graph.plan import Plan, PlanNode, reachable, waits_for
from gkgate.run.ledger import WORKERS, LedgerEvent, OutcomeEvent
from gkgate.run.schedule.outcome import Outcome, PromptSection, described, failure
from gkgate.run.schedule.programs import AGAIN, NodeVisit, is_rejection, program, route_for
from gkgate.run.schedule.state import Dispatch, NodeState, Program, RunState


class Steps(NamedTuple):
    status: Literal["ready", "waiting", "done", "failed"]
    reason: str
    ready: list[Dispatch]
    running: list[Dispatch]  # reported as started, and not as ended
    approvals: list[Dispatch]  # the prompt is the question


class _Open(NamedTuple):
    dispatch: Dispatch
    owner: str
    then: Callable[[Outcome], None]


def next_steps(plan: Plan, events: Iterable[LedgerEvent], inputs: dict[str, Any] | None = None) -> Steps:
    return Scheduler(plan, events, inputs).steps()


def _out_of_steps(node: PlanNode, outcome: Outcome, reason: str) -> Outcome:
    """A rejection keeps its findings, for the run that resumes this one."""
    if is_rejection(node, outcome.get("result", "")):
        return {**outcome, **failure(f"{reason}\n\n{outcome['output']}", final=True), "rejects": True}
    return failure(reason, final=True)


class Scheduler(RunState):
    def __init__(
        self, plan: Plan, events: Iterable[LedgerEvent] = (), inputs: dict[str, Any] | None = None
    ) -> None:
        super().__init__(plan, inputs or {})
        self.open: dict[str, _Open] = {}
        self.started: set[str] = set()
        self.issued: Counter[str] = Counter()
        self.spent = {"tokens": 0.0, "cost_usd": 0.0}
        self._finished = 0
        self._place = {name: place for place, name in enumerate(self.nodes)}
        self._followers: dict[str, list[str]] = {name: [] for name in self.nodes}
        for name, node in self.nodes.items():
            for earlier in waits_for(node):
                self._followers[earlier].append(name)
        self._due = list(range(len(self.nodes)))  # a heap of the places of nodes that may be able to start
        self._held: list[int] = []  # a heap of those that wait until no detour is running
        self._detours: set[str] = set()  # the running nodes that only a route led to
        self._advance()
        for event in events:
            self.apply(event)

    def apply(self, event: LedgerEvent) -> None:
        """An event for a dispatch that is not open changes nothing but the budget."""
        if event["status"] == "resumed":
            self.first_run = self.first_run or event.get("run", "")
            self._resume(event["redo"])
        elif event["status"] == "started":
            self.started.add(event["dispatch"])
        else:
            self._apply_outcome(event)
        self._advance()

    def _apply_outcome(self, event: OutcomeEvent) -> None:
        self.spent["tokens"] += event.get("tokens") or 0
        self.spent["cost_usd"] += event.get("cost_usd") or 0
        fields = ("status", "output", "result", "items", "retry")
        given = {key: value for key, value in event.items() if key in fields and value is not None}
        outcome = cast(Outcome, {"output": "", **given})
        if "printed" in event:
            outcome["printed"] = True
        name = event["node"]
        if "dispatch" not in event and name in self.nodes:  # a node's outcome, recorded by hand
            if self.of[name].status in ("ok", "fail"):  # its dependents saw the old one
                self._reopen([name])
            self._withdraw(name)
            outcome["output"] = outcome["output"] or event.get("notes") or ""  # GraphKit keeps only notes
            self._finish(self.nodes[name], outcome)
        elif self._is_awaited(event):
            self.open.pop(event["dispatch"]).then(outcome)

    def _is_awaited(self, event: OutcomeEvent) -> bool:
        """After a forced resume, an id may stand for another step: an advisor's reply is not the work."""
        asked = self.open.get(event.get("dispatch", ""))
        return asked is not None and all(
            event.get(field) in (None, asked.dispatch.get(field)) for field in ("kind", "purpose")
        )

    def steps(self) -> Steps:
        asked = [each.dispatch for each in self.open.values()]
        approvals = [each for each in asked if each["kind"] == "approval"]
        running = [each for each in asked if each["id"] in self.started]
        ready = [each for each in asked if each["id"] not in self.started and each["kind"] != "approval"]
        reason = self._why_failed(ready)
        if reason:
            return Steps("failed", reason, [], running, [])
        if approvals:
            return Steps("waiting", f"{approvals[0]['node']} asks for approval", [], running, approvals)
        ready = self._within_max_workers(ready, running)
        if ready:
            return Steps("ready", "", ready, running, [])
        if running:
            return Steps("waiting", "dispatches are at work", [], running, [])
        return Steps("done", "nothing is left to run", [], [], [])

    def _why_failed(self, ready: list[Dispatch]) -> str:
        """Empty while the run can go on."""
        failed = self.failures()
        if failed:
            cause = self.of[failed[0]].outcome["output"]
            return self.failure_of(failed[0]) + (f": {cause}" if cause else "")
        for measure, limit in (("tokens", "budget_tokens"), ("cost_usd", "budget_usd")):
            most = cast(float | None, self.plan["limits"].get(limit))
            if most and self.spent[measure] >= most and any(each["kind"] == "agent" for each in ready):
                return f"limits.{limit} is spent: {self.spent[measure]:g} of {most:g}"
        return ""

    def _within_max_workers(self, ready: list[Dispatch], running: list[Dispatch]) -> list[Dispatch]:
        """gk's own steps come first, and do not count."""
        workers = [each for each in ready if each["kind"] in WORKERS]
        if "max_workers" in self.plan["limits"]:
            room = self.plan["limits"]["max_workers"] - sum(each["kind"] in WORKERS for each in running)
            workers = workers[: max(0, room)]
        return [each for each in ready if each["kind"] not in WORKERS] + workers

    def is_correctable(self, name: str) -> bool:
        """Whether the node's failure is only somebody's word: no check, cap, refuter or rejection made it."""
        node = self.nodes[name]
        task = node.get("task")
        if not task or task["kind"] != "agent" or task.get("check") or "smoke" in task:
            return False
        is_judged = node["kind"] == "loop" or "gate" in node or "refuters" in node
        outcome = self.of[name].outcome
        return node["rounds"] == 1 and not (is_judged or outcome.get("final") or outcome.get("rejects"))

    def failure_of(self, name: str) -> str:
        if self.of[name].outcome.get("rejects"):
            return f"{name} rejected the work"
        return f"{name} failed"

    def failures(self) -> list[str]:
        """The failed nodes that no route, loop or calling graph takes care of."""
        failed = (name for name, state in self.of.items() if state.status == "fail" and not state.routed_to)
        return [name for name in failed if "within" not in self.nodes[name]]

    def _advance(self) -> None:
        """Start or pass over every node that has nothing left to wait for."""
        reminders = len(self.injections)
        reminded = False
        while self._due or (self._held and not self._detours):
            is_released = not self._due
            place = heappop(self._due or self._held)
            node = self.plan["nodes"][place]
            state = self.of[node["id"]]
            readiness = self._readiness(node) if state.status == "pending" else None
            if readiness == "held" and not is_released:
                heappush(self._held, place)
            elif readiness == "skipped" or readiness == "blocked":
                state.status = readiness
                self._look_at(self._followers[node["id"]])
            elif readiness:
                if "task" in node and node["kind"] != "loop" and node["task"]["kind"] == "agent":
                    reminded = True
                self._start(node, state)
        if reminded:
            del self.injections[:reminders]

    def _readiness(self, node: PlanNode) -> Literal["start", "held", "skipped", "blocked"] | None:
        state = self.of[node["id"]]
        awaited = node["depend_on"] + node["after"]
        if not state.woken:
            awaited += node["wakers"]
        if any(self.of[name].status in ("pending", "running") for name in reversed(awaited)):
            return None
        earlier = [self.of[name] for name in node["depend_on"]]
        is_joined = any(self.of[name].status == "ok" for name in node.get("joins", ()))
        if node["sleeps"] and not state.woken and not is_joined:
            return "skipped"
        if self._is_blocked(node, earlier):
            return "blocked"
        if earlier and not state.woken and all(each.status == "skipped" for each in earlier):
            return "skipped"
        # A route may yet lead back, so the other dependents of its source wait until the detour is over.
        if not state.woken and any(each.routed_to for each in earlier):
            return "held"
        return "start"

    def _is_blocked(self, node: PlanNode, earlier: list[NodeState]) -> bool:
        """A failure stops all that depends on it, except where it was routed to and what waits for that."""
        if node["kind"] == "graph":  # it reports on its inner nodes, whatever became of them
            return earlier[0].status == "blocked"
        failed = [each for each in earlier if each.status == "fail"]
        if any(not each.routed_to for each in failed):
            return node["kind"] != "loop"
        if self.of[node["id"]].woken and any(
            each.status == "fail" and each.routed_to == node["id"] for each in self.of.values()
        ):
            return False
        # A `graph` node is routed to at its start.
        handlers = {name.removesuffix(":start") for name in node["depend_on"]}
        is_handled = all(each.routed_to.removesuffix(":start") in handlers for each in failed)
        return not is_handled or any(each.status == "blocked" for each in earlier)

    def _start(self, node: PlanNode, state: NodeState) -> None:
        state.status = "running"
        state.notes = state.inbox
        state.inbox = []
        state.runs += 1
        if node["kind"] != "loop":
            state.round = 0
        if state.woken or node["optional"]:
            self._detours.add(node["id"])
        self._drive(node["id"], program(NodeVisit(self, node)), partial(self._finish, node), None)

    def _drive(self, owner: str, running: Program, then: Callable[[Outcome], None], value: Any) -> None:
        """Send `value` to a program, and see to what it wants next."""
        try:
            wanted = running.send(value)
        except StopIteration as end:
            return then(end.value)
        proceed = partial(self._drive, owner, running, then)
        if isinstance(wanted, dict):
            self.issued[wanted["node"]] += 1
            wanted["id"] = f"{wanted['node']}#{self.issued[wanted['node']]}"
            self.open[wanted["id"]] = _Open(wanted, owner, proceed)
            return None
        outcomes: dict[int, Outcome] = {}

        def gather(place: int, outcome: Outcome) -> None:
            outcomes[place] = outcome
            if len(outcomes) == len(wanted):
                proceed([outcomes[place] for place in range(len(wanted))])

        for place, part in enumerate(wanted):
            self._drive(owner, part, partial(gather, place), None)
        return None if wanted else proceed([])

    def _finish(self, node: PlanNode, outcome: Outcome) -> None:
        name = node["id"]
        state = self.of[node["id"]]
        self._detours.discard(name)
        if node["kind"] == "loop" and outcome.get("result") == AGAIN:
            return self._next_round(node, outcome)
        route = route_for(node, outcome)
        too_many = route and self.take_step()
        state.cut_off = outcome if too_many and outcome["status"] == "ok" else None
        if too_many:
            route = None
            outcome = _out_of_steps(node, outcome, too_many)
        self._finished += 1
        state.status = outcome["status"]
        state.outcome = outcome
        state.finished = self._finished
        state.routed_to = route["to"] if route else ""
        self._look_at(self._followers[name])
        waiting = state.inbox
        state.inbox = []
        if route:
            self._wake(route["to"], [described(name, outcome)])
        if waiting:  # routed to while it was at work
            self._wake(name, waiting)
        return None

    def _next_round(self, loop: PlanNode, outcome: Outcome) -> None:
        heads = [name for name in loop["heads"] if self.of[name].status != "skipped"]
        self._reopen([*loop["heads"], *loop["depend_on"]])
        for name in heads:
            self.of[name].woken = self.nodes[name]["sleeps"]
            self.of[name].inbox = [(loop["id"], outcome["output"])]

    def _wake(self, name: str, notes: list[PromptSection]) -> None:
        state = self.of[name]
        inbox = state.inbox + notes
        if state.status != "running":
            self._reopen([name])
        state.woken = True
        state.inbox = inbox

    def _reopen(self, names: list[str]) -> None:
        """Make these nodes and their dependents pending. A sleeper that did run stays as it is."""
        pending = list(names)
        seen = set(names)
        while pending:
            name = pending.pop()
            state = self.of[name]
            if state.status in ("ok", "fail"):
                state.round = state.dry_rounds = 0
                state.seen = {}
            if state.status == "running":
                self._withdraw(name)
            state.status = "pending"
            state.woken = False
            state.routed_to = ""
            state.inbox = []
            self._look_at([name])
            for later in self._followers[name]:
                only_wakes = name in self.nodes[later]["wakers"] and self.of[later].status != "skipped"
                if later not in seen and not only_wakes:
                    seen.add(later)
                    pending.append(later)

    def _withdraw(self, name: str) -> None:
        self._detours.discard(name)
        self.open = {key: each for key, each in self.open.items() if each.owner != name}

    def _look_at(self, names: Iterable[str]) -> None:
        for name in names:
            heappush(self._due, self._place[name])

    def _resume(self, redo: list[str]) -> None:
        """A new run goes on from here, with new budgets and nothing at work."""
        self.routed_steps = 0
        self.spent = dict.fromkeys(self.spent, 0.0)
        self.started.clear()
        names = sorted(
            (name for name in redo if name in self.nodes), key=self._place.__getitem__, reverse=True
        )
        failures = {name: described(name, self.of[name].outcome) for name in self.failures()}
        earlier = {name: waits_for(node) for name, node in self.nodes.items()}
        led_to = {name: reachable(earlier, earlier[name]) for name in failures}
        before = [(name, copy(self.of[name])) for name in names]
        for name, was in before:
            self._reopen([name])
            self.of[name].woken = was.woken or was.status == "skipped"
            # Whoever is redone because a later node failed must hear why.
            reasons = [why for failed, why in failures.items() if name in led_to[failed]]
            self.of[name].inbox = reasons or was.inbox or was.notes
        for name in failures:
            cut_off = self.of[name].cut_off
            if cut_off and self.of[name].status == "fail":
                self._reopen([name])  # for the sake of the nodes that its failure blocked
                self._finish(self.nodes[name], cut_off)
