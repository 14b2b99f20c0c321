"""What a run's ledger implies but does not store: prompts, items, who asked what, and the routes taken."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.graph.plan import APPROVAL
from gkgate.run import ledger
from gkgate.run.ledger import LedgerEvent
from gkgate.run.run import Run, overview
from gkgate.run.schedule.outcome import item_text, item_title
from gkgate.run.schedule.programs import route_for
from gkgate.run.schedule.scheduler import Scheduler
from gkgate.run.schedule.state import Dispatch

_FACTS = ("node", "job", "dispatch", "kind", "purpose", "round", "attempt", "agent", "model", "result")
_COSTS = ("duration_ms", "tokens", "cost_usd")
_ITEM_LENGTH = 200


class Retraced(NamedTuple):
    overview: dict[str, Any]
    attempts: list[dict[str, Any]]  # in the executor's shape, as far as the ledger knows
    routes: list[tuple[str, str]]  # from and to, in order
    approvals: list[dict[str, str]]  # the questions that are open, oldest first


def retrace(run: Run) -> Retraced:
    trace = run.folder / ledger.TRACE
    return _retrace(run.root, run.folder, (trace.stat().st_size if trace.exists() else 0, bool(run.ended)))


@lru_cache(maxsize=8)
def _retrace(root: Path, folder: Path, version: tuple[int, bool]) -> Retraced:
    """`version` keeps a page that asks every second from going through a run that has not moved."""
    run = Run(root, folder)
    tracer = _Tracer(run)
    for place, event in enumerate(run.all_events()):
        tracer.follow(event, place)
    return Retraced(overview(run), list(tracer.attempts.values()), tracer.routes, tracer.approvals())


class _Tracer:
    """Gives a scheduler the events one by one, and notes what it knows between them."""

    def __init__(self, run: Run) -> None:
        self.attempts: dict[object, dict[str, Any]] = {}
        self.routes: list[tuple[str, str]] = []
        self._scheduler = Scheduler(run.plan, (), run.inputs)
        self._routing = {node["id"]: 0 for node in run.plan["nodes"] if node["routes"]}
        self._askers: dict[object, dict[str, Any]] = {}  # the attempt that asked, by the question's id

    def follow(self, event: LedgerEvent, place: int) -> None:
        attempt = None
        if event.get("kind") == "approval":
            answer = {"approved": event["status"] == "ok", "text": event.get("output") or ""}
            self._askers.pop(event.get("dispatch"), {})["answer"] = answer
        elif event["status"] != "resumed":
            attempt = self._note_attempt(event, place)
        open_before = None
        if event.get("result") == APPROVAL:
            open_before = set(self._scheduler.open)
        self._scheduler.apply(event)
        if attempt and open_before is not None:
            self._askers |= dict.fromkeys(self._scheduler.open.keys() - open_before, attempt)
        self._note_routes()

    def approvals(self) -> list[dict[str, str]]:
        return [
            {
                "dispatch": each["id"],
                "node": each["node"],
                "item": self._askers.get(each["id"], {}).get("item", ""),
                "question": each["prompt"],
            }
            for each in self._scheduler.steps().approvals
        ]

    def _note_attempt(self, event: LedgerEvent, place: int) -> dict[str, Any]:
        first = {"number": len(self.attempts) + 1, "started_at": event.get("at")}
        attempt = self.attempts.setdefault(event.get("dispatch", place), first)
        attempt |= {field: event.get(field) for field in (*_FACTS, *_COSTS)}
        attempt["status"] = "running" if event["status"] == "started" else event["status"]
        attempt["output"] = event.get("output") or event.get("notes")
        asked = self._scheduler.open.get(str(event.get("dispatch")))
        if asked:
            attempt["prompt"] = asked.dispatch.get("command") or asked.dispatch["prompt"]
            attempt["item"] = self._item_of(asked.dispatch, asked.owner)
        return attempt

    def _item_of(self, dispatch: Dispatch, owner: str) -> str:
        """A fan-out's jobs are named NODE/1, NODE/2 and so on, after its items."""
        number = dispatch["job"].removeprefix(f"{dispatch['node']}/")
        items = self._scheduler.of[owner].items
        if number == dispatch["job"] or not number.isdecimal() or int(number) > len(items):
            return ""
        item = items[int(number) - 1]
        return item_text(item).partition("\n")[0][:_ITEM_LENGTH] or item_title(item, int(number))

    def _note_routes(self) -> None:
        for name, seen in self._routing.items():
            state = self._scheduler.of[name]
            if state.finished != seen:
                self._routing[name] = state.finished
                route = route_for(self._scheduler.nodes[name], state.outcome)
                if route:
                    self.routes.append((name, route["to"].removesuffix(":start")))
