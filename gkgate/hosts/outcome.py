"""What a headless host printed, read as one result. Hosts exit 0 on some failures, so that never decides."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from gkgate.hosts.catalog import Host

Events = Iterator[dict[str, Any]]


class HostResult(NamedTuple):
    text: str = ""  # the agent's last message
    error: str = ""  # why it failed; empty if it did not
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost: float | None = None  # in dollars, where the host says
    denied: tuple[str, ...] = ()  # tools that the host refused for want of permission; no failure by itself

    @property
    def ok(self) -> bool:
        return not self.error


_UNFINISHED = "it ended without a result"


def read_outcome(host: Host, lines: Iterable[str], status: int = 0, stderr: str = "") -> HostResult:
    """`lines` is all of standard output, such as an open file. It is read once and not kept."""
    try:
        outcome = _READERS[host.id](_events(lines))
    except (AttributeError, KeyError, TypeError) as error:
        outcome = HostResult(error=f"its output has a shape that gk does not know ({error!r})")
    if outcome.error == _UNFINISHED or (status and outcome.ok):
        cause = f"it exited with status {status}" if status else _UNFINISHED
        outcome = outcome._replace(error=f"{cause}: {stderr.strip()[-1000:]}".removesuffix(": "))
    return outcome if outcome.ok else outcome._replace(error=f"{host.title} failed: {outcome.error}")


def _events(lines: Iterable[str]) -> Events:
    for line in lines:
        with suppress(ValueError, RecursionError):  # hosts and their plugins print other things too
            event = json.loads(line)
            # With `verbose` in its settings, Claude Code prints one list of all events.
            yield from (
                one for one in (event if isinstance(event, list) else [event]) if isinstance(one, dict)
            )


def _claude(events: Events) -> HostResult:
    """Cursor's result has the same shape, without the figures."""
    outcome = HostResult(error=_UNFINISHED)
    for result in (event for event in events if event.get("type") == "result"):
        text = result.get("result") or ""
        failed = result.get("is_error") or result.get("subtype", "success") != "success"
        error = text or "; ".join(result.get("errors", ())) or result.get("subtype") or "no reason given"
        models = result.get("modelUsage", {}).values()  # unlike `usage`, this counts subagents
        inputs = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
        outcome = HostResult(
            "" if failed else text,
            error if failed else "",
            sum(model.get(kind, 0) for model in models for kind in inputs),
            sum(model.get("outputTokens", 0) for model in models),
            result.get("total_cost_usd"),
            tuple(dict.fromkeys(denial["tool_name"] for denial in result.get("permission_denials", ()))),
        )
    return outcome


def _codex(events: Events) -> HostResult:
    outcome = HostResult(error=_UNFINISHED)
    for event in events:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                outcome = outcome._replace(text=text)
            case {"type": "turn.failed"}:
                outcome = outcome._replace(error=event["error"]["message"] or _UNFINISHED)
            case {"type": "turn.completed", "usage": usage}:
                outcome = HostResult(outcome.text, "", usage["input_tokens"], usage["output_tokens"])
    return outcome


def _spent(outcome: HostResult, input_tokens: int, output_tokens: int, cost: float) -> HostResult:
    return outcome._replace(
        input_tokens=outcome.input_tokens + input_tokens,
        output_tokens=outcome.output_tokens + output_tokens,
        cost=(outcome.cost or 0) + cost,
    )


def _opencode(events: Events) -> HostResult:
    outcome = HostResult(error=_UNFINISHED)
    failure = ""
    for event in events:
        match event:
            case {"type": "text", "part": {"text": text}}:
                outcome = outcome._replace(text=text)
            case {"type": "tool_use", "part": {"tool": tool, "state": {"error": error}}}:
                if "rejected permission" in error and tool not in outcome.denied:
                    outcome = outcome._replace(denied=(*outcome.denied, tool))
            case {"type": "error", "error": error}:
                failure = error.get("data", {}).get("message") or error["name"]
            case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost, "reason": reason}}:
                used = tokens["input"] + sum(tokens["cache"].values()), tokens["output"] + tokens["reasoning"]
                # A refused permission ends the run in the middle of the work, with exit status 0.
                cut_short = reason in ("tool-calls", "length", "content-filter", "error")
                outcome = _spent(outcome, *used, cost)._replace(error=_UNFINISHED if cut_short else "")
    return outcome._replace(error=failure or outcome.error)


def _pi(events: Events) -> HostResult:
    outcome = HostResult(error=_UNFINISHED)
    for event in events:
        if event.get("type") == "message_end" and (message := event["message"])["role"] == "assistant":
            usage = message["usage"]
            read = usage["input"] + usage["cacheRead"] + usage["cacheWrite"]
            outcome = _spent(outcome, read, usage["output"], usage["cost"]["total"])._replace(
                text="".join(part["text"] for part in message["content"] if part["type"] == "text"),
                error="" if message["stopReason"] == "stop" else message.get("errorMessage") or _UNFINISHED,
            )
    return outcome


_READERS: dict[str, Callable[[Events], HostResult]] = {
    "claude": _claude,
    "cursor": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "pi": _pi,
}
