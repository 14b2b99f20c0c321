"""What a run tells whoever watches it."""

from collections.abc import Callable

from gkgate.base.errors import counted
from gkgate.run.ledger import Line
from gkgate.run.schedule.outcome import Outcome
from gkgate.run.schedule.state import Dispatch

Progress = Callable[[str, str, str], None]  # a word such as started, what it is about, and a remark

WORKERS = ("agent", "command")  # the other kinds of dispatch are gk's own small steps


def quietly(word: str, subject: str, remark: str) -> None:
    return None


def tell_start(progress: Progress, dispatch: Dispatch) -> None:
    if dispatch["kind"] in WORKERS:
        counts = {"round": dispatch["round"], "attempt": dispatch["attempt"]}
        about = (
            "" if dispatch["purpose"] == "work" else dispatch["purpose"],
            dispatch.get("agent") or dispatch.get("command"),
            *(f"{what} {number}" for what, number in counts.items() if number > 1),
        )
        progress("started", dispatch["job"], ", ".join(filter(None, about)))


def tell_end(progress: Progress, dispatch: Dispatch, outcome: Outcome, facts: Line) -> None:
    cause = outcome["output"].strip().partition("\n")[0] if outcome["status"] == "fail" else ""
    if dispatch["kind"] == "hook" and cause:
        progress("warning", dispatch["job"], f"a hook failed: {cause}")
    elif dispatch["kind"] in WORKERS:
        about = (
            f"{facts['duration_ms'] / 1000:.1f} s",
            facts["merged"] and f"{counted(len(facts['files']), 'file')} merged",
            facts["tokens"] and counted(int(facts["tokens"]), "token"),
            facts["cost_usd"] and f"${facts['cost_usd']:.2f}",
            " -> ".join(filter(None, (facts["result"] or outcome["status"], facts["routed_to"])))
            if facts["result"] or facts["routed_to"]
            else "",
            cause,
        )
        progress(
            "ok" if outcome["status"] == "ok" else "failed", dispatch["job"], ", ".join(filter(None, about))
        )
