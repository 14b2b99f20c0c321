"""The one place that decides what runs next. It is pure: a plan and a list of events go in."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from functools import partial
from heapq import heappop, heappush
from typing import Any, Literal, NamedTuple, cast

from gkgate.graph.plan import Plan, PlanNode, waits_for
from gkgate.run.schedule.asking import Job, route_for
from gkgate.run.schedule.closing import AGAIN
from gkgate.run.schedule.outcome import Outcome, Section, described, failure
from gkgate.run.schedule.programs import program
from gkgate.run.schedule.state import Dispatch, NodeState, Program, RunState

Event = Mapping[str, Any]  # a line of trace.jsonl
_WORKERS = ("agent", "command")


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


def next_steps(plan: Plan, events: Iterable[Event], inputs: dict[str, Any] | None = None) -> Steps:
    return Scheduler(plan, events, inputs).steps()


class Scheduler(RunState):
    def __init__(
        self, plan: Plan, events: Iterable[Event] = (), inputs: dict[str, Any] | None = None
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
        self._held: list[int] = []
        self._detours: set[str] = set()  # the running nodes that only a route led to
        self._advance()
        for event in events:
            self.apply(event)

    def apply(self, event: Event) -> None:
        """An event for a dispatch that is not open changes nothing but the budget."""
        for measure in self.spent:
            self.spent[measure] += event.get(measure) or 0
        fields = ("status", "output", "result", "items", "retry")
        outcome = cast(
            Outcome, {"output": ""} | {key: event[key] for key in fields if event.get(key) is not None}
        )
        if event["status"] == "resumed":
            self._resume(event["redo"])
        elif event["status"] == "started":
            self.started.add(event["dispatch"])
        elif "dispatch" not in event and event["node"] in self.nodes:  # a node's outcome, recorded by hand
            if self.of[event["node"]].status in ("ok", "fail"):  # its dependents saw the old one
                self._reopen([event["node"]])
            self._withdraw(event["node"])
            outcome["output"] = outcome["output"] or event.get("notes") or ""  # GraphKit keeps only notes
            self._finish(self.nodes[event["node"]], outcome)
        elif self._is_awaited(event):
            self.open.pop(event["dispatch"]).then(outcome)
        self._advance()

    def _is_awaited(self, event: Event) -> bool:
        """After a forced resume, an id may stand for another step: an advisor's reply is not the work."""
        asked = self.open.get(event.get("dispatch", ""))
        return asked is not None and all(
            event.get(field) in (None, asked.dispatch.get(field)) for field in ("kind", "purpose")
        )

    def steps(self) -> Steps:
        limits = self.plan["limits"]
        asked = [each.dispatch for each in self.open.values()]
        approvals = [each for each in asked if each["kind"] == "approval"]
        running = [each for each in asked if each["id"] in self.started]
        ready = [each for each in asked if each["id"] not in self.started and each["kind"] != "approval"]
        if failed := self.failures():
            cause = self.of[failed[0]].outcome["output"]
            return Steps("failed", f"{failed[0]} failed{f': {cause}' if cause else ''}", [], running, [])
        for measure, limit in (("tokens", "budget_tokens"), ("cost_usd", "budget_usd")):
            most = cast(float | None, limits.get(limit))
            if most and self.spent[measure] >= most and any(each["kind"] == "agent" for each in ready):
                return Steps(
                    "failed", f"limits.{limit} is spent: {self.spent[measure]:g} of {most:g}", [], running, []
                )
        if approvals:
            return Steps("waiting", f"{approvals[0]['node']} asks for approval", [], running, approvals)
        workers = [each for each in ready if each["kind"] in _WORKERS]
        if "max_workers" in limits:
            workers = workers[
                : max(0, limits["max_workers"] - sum(each["kind"] in _WORKERS for each in running))
            ]
        if ready := [each for each in ready if each["kind"] not in _WORKERS] + workers:
            return Steps("ready", "", ready, running, [])
        if running:
            return Steps("waiting", "dispatches are at work", [], running, [])
        return Steps("done", "nothing is left to run", [], [], [])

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
            verdict = self._verdict(node) if state.status == "pending" else None
            if verdict == "held" and not is_released:
                heappush(self._held, place)
            elif verdict == "skipped" or verdict == "blocked":
                state.status = verdict
                self._look_at(self._followers[node["id"]])
            elif verdict:
                reminded = reminded or (
                    "task" in node and node["kind"] != "loop" and node["task"]["kind"] == "agent"
                )
                self._start(node, state)
        if reminded:
            del self.injections[:reminders]

    def _verdict(self, node: PlanNode) -> Literal["start", "held", "skipped", "blocked"] | None:
        state = self.of[node["id"]]
        awaited = (*node["depend_on"], *node["after"], *(() if state.woken else node["wakers"]))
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
        return "held" if not state.woken and any(each.routed_to for each in earlier) else "start"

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
        state.status, state.notes, state.inbox = "running", state.inbox, []
        state.runs += 1
        if node["kind"] != "loop":
            state.round = 0
        if state.woken or node["optional"]:
            self._detours.add(node["id"])
        self._drive(node["id"], program(Job(self, node)), partial(self._finish, node), None)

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
        name, state = node["id"], self.of[node["id"]]
        self._detours.discard(name)
        if node["kind"] == "loop" and outcome.get("result") == AGAIN:
            return self._next_round(node, outcome)
        route = route_for(node, outcome)
        if route and (too_many := self.take_step()):
            route, outcome = None, failure(too_many, final=True)
        self._finished += 1
        state.status, state.outcome, state.finished = outcome["status"], outcome, self._finished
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

    def _wake(self, name: str, notes: list[Section]) -> None:
        state = self.of[name]
        inbox = state.inbox + notes
        if state.status != "running":
            self._reopen([name])
        state.woken, state.inbox = True, inbox

    def _reopen(self, names: list[str]) -> None:
        """Make these nodes and their dependents pending. A sleeper that did run stays as it is."""
        pending, seen = list(names), set(names)
        while pending:
            name = pending.pop()
            state = self.of[name]
            if state.status in ("ok", "fail"):
                state.round, state.dry_rounds, state.seen = 0, 0, {}
            if state.status == "running":
                self._withdraw(name)
            state.status, state.woken, state.routed_to, state.inbox = "pending", False, "", []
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
        before = [(name, copy(self.of[name])) for name in names]
        for name, was in before:
            self._reopen([name])
            self.of[name].woken = was.woken or was.status == "skipped"
            self.of[name].inbox = was.inbox or was.notes
