"""What a run adds to a diagram."""

from contextlib import suppress
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.git.project import RUNS_DIR
from gkgate.graph.load import Loaded
from gkgate.graph.lowering.build import graph_sha256
from gkgate.report.diagram.elements import Badge, Diagram, Tone
from gkgate.run import ledger
from gkgate.run.active import active_run
from gkgate.run.run import Run
from gkgate.run.schedule.outcome import clip

_RECENT = 50  # runs to look through, so that drawing stays quick however many there are
_OUTPUT = 1500  # characters of a node's reply
_TONES: dict[str, Tone] = {
    "ok": "good",
    "merged": "good",
    "done": "good",
    "failed": "bad",
    "ready": "busy",
    "running": "busy",
    "waiting": "warn",
    "blocked": "warn",
}


def latest_run(root: Path, loaded: Loaded) -> Run | None:
    """The active run of this graph, else the newest one that ran it as it is now."""
    file = loaded.document.file
    sha256 = graph_sha256(loaded.document.raw)
    active = active_run(root)
    if active and active.graph_file == file:
        return Run(root, active.folder)
    recent = []
    for run_id in ledger.run_ids(root)[-_RECENT:]:
        with suppress(GkError):  # a damaged run may well be another graph's
            recent.append(Run(root, root / RUNS_DIR / run_id))
    ours = (run for run in recent if (run.graph_file, run.meta["graph_sha256"]) == (file, sha256))
    return max(ours, key=lambda run: run.meta["started_at"], default=None)


def with_run(diagram: Diagram, run: Run) -> Diagram:
    cards = dict(diagram.cards)
    with run.held() as scheduler:
        steps = scheduler.steps()
        awaited = {each["node"] for each in steps.ready if each["purpose"] != "support"}
        states = run.node_states()
        for name, state in states.items():
            if name in cards:
                if state == "pending" and states.get(f"{name}:start") == "ok":  # the graph that it runs
                    state = "running"
                if state == "ready" and name not in awaited:  # only gk's own steps are left
                    state = "running"
                past = scheduler.of[name]
                result = past.outcome.get("result") if state == "ok" else None
                word = f"{state}: {result}" if result else state
                if past.runs > 1:
                    word += f", {past.runs} runs"
                status = Badge(word, _TONES.get(state, "idle"), clip(past.outcome["output"], _OUTPUT))
                cards[name] = cards[name]._replace(status=status)
        ended = run.ended
    if ended:
        word = ended["status"]
    elif steps.status == "ready":
        word = "running"
    else:
        word = steps.status
    return diagram._replace(cards=cards, run=Badge(word, _TONES.get(word, "idle"), run.id))
