"""What a dispatch or a node comes back with, and how that is put into a later prompt."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from gkgate.graph.plan import APPROVAL, FAILED, Task

HANDOVER = 24_000  # characters of earlier results in one section of a prompt
_SMALLEST_SHARE = 200

Item = dict[str, str]
PromptSection = tuple[str, str]  # a title and its text


class Outcome(TypedDict):
    status: Literal["ok", "fail"]
    output: str
    result: NotRequired[str]
    items: NotRequired[list[Item]]
    retry: NotRequired[bool]  # a check failed, so another attempt is due
    printed: NotRequired[bool]  # all but the first line of `output` is what a program printed
    rejects: NotRequired[bool]  # it is a failure because no route took its rejection
    final: NotRequired[bool]  # a failure that no further round may overrule


def success(output: str) -> Outcome:
    return {"status": "ok", "output": output}


def failure(output: str, final: bool = False) -> Outcome:
    return {"status": "fail", "output": output, "final": final}


def try_again(output: str) -> Outcome:
    return {"status": "fail", "output": output, "retry": True}


def as_meant(task: Task, outcome: Outcome) -> Outcome:
    """A result counts whatever its case, and the result `failed` is a failure whatever the status."""
    said = outcome.get("result", "")
    known = [*task.get("results", ()), FAILED, APPROVAL]
    if said in known:
        meant = said
    else:
        meant = next((each for each in known if each.lower() == said.lower()), "")
    if meant == FAILED:
        return {**outcome, "status": "fail"}
    return {**outcome, "result": meant} if meant else outcome


def complaint(task: Task, outcome: Outcome) -> str:
    """Why a success does not answer the task, if it does not."""
    outcome = as_meant(task, outcome)
    result = outcome.get("result", "")
    if outcome["status"] == "fail" or result == APPROVAL:
        return ""
    if task.get("needs_result") and result not in task["results"]:
        return f"The result must be one of: {', '.join(task['results'])}."
    if task.get("items") == "required" and "items" not in outcome:
        return "The items are missing."
    return ""


def clip(text: str, limit: int) -> str:
    """The head and the tail, since a log ends with its cause and a report with its conclusion."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters left out ...]\n{text[-half:]}"


def listing(parts: Sequence[PromptSection]) -> str:
    return "\n\n".join(f"### {title}\n\n{text}" for title, text in parts)


def digest(parts: Sequence[PromptSection]) -> str:
    """A listing of about HANDOVER characters at most. Short parts leave their share to long ones."""
    shown = parts[: HANDOVER // _SMALLEST_SHARE]
    room = HANDOVER
    share = HANDOVER
    for done, size in enumerate(sorted(len(text) for _, text in shown)):
        share = room // (len(shown) - done)
        if size > share:
            break
        room -= size
    if len(parts) > len(shown):
        rest = [(f"{len(parts) - len(shown)} more", "Left out.")]
    else:
        rest = []
    return listing([*((title, clip(text, share)) for title, text in shown), *rest])


def item_text(item: Item) -> str:
    others = [f"{field}: {item[field]}" for field in sorted(item) if field not in ("id", "title", "body")]
    return "\n".join(line for line in (item.get("title"), item.get("body"), *others) if line)


def item_title(item: Item, number: int) -> str:
    return clip(item.get("title") or item.get("id") or f"item {number}", 200)


def item_list(items: Sequence[Item]) -> str:
    return digest([(str(number), item_text(item)) for number, item in enumerate(items, 1)]) or "None."


def described(name: str, outcome: Outcome) -> PromptSection:
    label = outcome.get("result")
    if outcome["status"] == "fail" and not outcome.get("rejects"):
        label = "failed"
    items = ""
    if outcome.get("items"):
        items = f"\n\nItems:\n\n{item_list(outcome['items'])}"
    return (f"{name} ({label})" if label else name), outcome["output"] + items


def whole_reply(outcome: Outcome) -> str:
    """As evidence keeps it: with the items and the result, and nothing cut."""
    parts = [outcome["output"]]
    if "items" in outcome:
        items = [(str(number), item_text(item)) for number, item in enumerate(outcome["items"], 1)]
        parts.append(f"Items:\n\n{listing(items) or 'None.'}")
    if outcome.get("result"):
        parts.append(f"Result: {outcome['result']}")
    return "\n\n".join(filter(None, parts))
