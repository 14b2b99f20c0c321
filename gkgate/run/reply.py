"""How an agent is asked to end its reply, and how the reply is read."""

import json
import re
from typing import Any

from gkgate.errors import GkError
from gkgate.graph.plan import Task
from gkgate.run.inputs import as_text
from gkgate.run.schedule.outcome import Item, Outcome

MAX_ITEMS = 1000
_FIELDS = frozenset(("status", "result", "items"))
_FAILURES = ("fail", "failed", "failure", "error")


def reply_format(task: Task) -> str:
    """The last section of a prompt whose reply `read_reply` will read."""
    if task["purpose"] == "curator":
        return ""
    example: dict[str, Any] = {"status": "ok"}
    notes = ["Say what later steps need to know, then end with this block."]
    notes.append('`status` is "fail" if you could not do the task.')
    if task.get("results"):
        example["result"] = "..."
        need = "is one of" if task.get("needs_result") else "may be one of"
        notes.append(f"`result` {need}: {', '.join(task['results'])}.")
    if "items" in task:
        example["items"] = [dict.fromkeys(("id", "title", "body", *task.get("item_fields", ())), "...")]
    return f"\n\n## Your reply\n\n{' '.join(notes)}\n\n```json\n{json.dumps(example)}\n```"


def read_reply(text: str) -> Outcome:
    """A success, unless the JSON object that ends the text says otherwise. That object is taken off."""
    text = text.replace("\r\n", "\n").strip()
    body = text.removesuffix("```").rstrip()
    starts = (
        [found.start() for found in re.finditer(r"^\{", body, re.MULTILINE)] if body.endswith("}") else []
    )
    for start in starts[-1:]:
        try:
            said = json.loads(body[start:])
        except (ValueError, RecursionError):
            break
        if _FIELDS.isdisjoint(said):
            break
        # A reply that is nothing but JSON with fields of its own is a result in itself, so it stays.
        before = re.sub(r"```(?:json)?\s*\Z", "", body[:start]).rstrip() if _FIELDS.issuperset(said) else text
        has_failed = as_text(said.get("status")).lower() in _FAILURES
        outcome: Outcome = {"status": "fail" if has_failed else "ok", "output": before}
        if said.get("result"):
            outcome["result"] = as_text(said["result"]).strip()
        if isinstance(said.get("items"), list):
            outcome["items"] = items_of(said["items"])
        return outcome
    return {"status": "ok", "output": text}


def items_of(listed: list[Any]) -> list[Item]:
    """Items as the scheduler takes them: maps of text."""
    if len(listed) > MAX_ITEMS:
        raise GkError(
            "TOO_MANY_ITEMS", f"{len(listed)} items are more than {MAX_ITEMS}", "give fewer, larger ones"
        )
    return [
        {field: as_text(value) for field, value in each.items() if value is not None}
        if isinstance(each, dict)
        else {"body": as_text(each)}
        for each in listed
    ]


def read_items(raw: bytes, shown: str) -> list[Item]:
    """A briefs.json: a list of {id, title, body}."""
    try:
        listed = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise GkError("BAD_ITEMS", f"{shown} is not JSON: {error}") from None
    if not isinstance(listed, list):
        raise GkError("BAD_ITEMS", f"{shown} is not a list", 'write [{"id": ..., "title": ..., "body": ...}]')
    return items_of(listed)
