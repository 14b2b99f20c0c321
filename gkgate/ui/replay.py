"""What a run's ledger implies but does not store: each dispatch's prompt, and every route that was taken."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.run import ledger
from gkgate.run.run import Run, overview
from gkgate.run.schedule.programs import route_for
from gkgate.run.schedule.scheduler import Scheduler

_FACTS = ("node", "dispatch", "kind", "purpose", "round", "attempt", "agent", "model", "status", "result")
_COSTS = ("duration_ms", "tokens", "cost_usd")


class Replay(NamedTuple):
    overview: dict[str, Any]
    attempts: list[dict[str, Any]]  # in the executor's shape, as far as the ledger knows
    routes: list[tuple[str, str]]  # from and to, in order
    questions: list[dict[str, str]]


def replay(run: Run) -> Replay:
    trace = run.folder / ledger.TRACE
    return _replay(run.root, run.folder, (trace.stat().st_size if trace.exists() else 0, bool(run.ended)))


@lru_cache(maxsize=8)
def _replay(root: Path, folder: Path, version: tuple[int, bool]) -> Replay:
    """`version` keeps a page that asks every second from replaying a run that has not moved."""
    run = Run(root, folder)
    scheduler = Scheduler(run.plan, (), run.inputs)
    routing = {node["id"]: 0 for node in run.plan["nodes"] if node["routes"]}
    attempts: dict[object, dict[str, Any]] = {}
    routes = []
    for place, event in enumerate(run.all_events()):
        if event["status"] != "resumed":
            asked = scheduler.open.get(event.get("dispatch", ""))
            attempt = attempts.setdefault(
                event.get("dispatch", place), {"number": len(attempts) + 1, "started_at": event.get("at")}
            )
            attempt |= {field: event.get(field) for field in (*_FACTS, *_COSTS)}
            attempt["status"] = "running" if event["status"] == "started" else event["status"]
            attempt["output"] = event.get("output") or event.get("notes")
            if asked:
                attempt["prompt"] = asked.dispatch.get("command") or asked.dispatch["prompt"]
        scheduler.apply(event)
        for name, seen in routing.items():
            state = scheduler.of[name]
            if state.finished != seen:
                routing[name] = state.finished
                route = route_for(scheduler.nodes[name], state.outcome)
                if route:
                    routes.append((name, route["to"].removesuffix(":start")))
    questions = [
        {"dispatch": each["id"], "node": each["node"], "question": each["prompt"]}
        for each in scheduler.steps().approvals
    ]
    return Replay(overview(run), list(attempts.values()), routes, questions)
