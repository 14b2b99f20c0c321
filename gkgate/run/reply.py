"""How an agent is asked to end its reply, and how the reply is read.

A node may leave its items in a briefs.json among its evidence instead, as with GraphKit.
"""

import json
import re
from contextlib import suppress
from datetime import datetime
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk
from gkgate.graph.plan import APPROVAL, APPROVING, REJECTING, PlanNode, Task
from gkgate.run.inputs import as_text
from gkgate.run.run import Run
from gkgate.run.schedule.outcome import Item, Outcome, as_meant, success, try_again
from gkgate.run.schedule.state import Dispatch

MAX_ITEMS = 1000
_FIELDS = frozenset(("status", "result", "items"))
_SUCCESSES = ("ok", "success", "completed", "done", "pass", "passed")
_FAILURES = ("fail", "failed", "failure", "error", "blocked")
_SAYS_FAIL = re.compile(rf'\{{\s*"status"\s*:\s*"(?:{"|".join(_FAILURES)})"', re.IGNORECASE)
_OPENING = re.compile(r'(?:```(?:json)?\s{0,9})?(?=^\{|\{\s*"(?:status|result|items)")', re.MULTILINE)
_SOUNDS_LIKE_A_REJECTION = re.compile(
    r"^\W{0,9}(?:(?:verdict|result|review)\W{1,9})?(?:reject(?:ed)?|block(?:ed|er)?|fail(?:ed)?|nack|no.go)\b"
    r"|\b(?:I|we) reject|(?:not|n't) (?:be |ready to )?(?:approve|merge|ship)|request\w{0,3}.changes"
    r"|(?<!nothing )\b(?:must.?(?:be )?fix|needs.(?:work|changes|fix))"
    r"|(?<!no )\bchanges.(?:requested|required)",
    re.IGNORECASE | re.MULTILINE,
)
_MOST_TRIED = 20
_MAX_BRIEFS_BYTES = 16 * MIB
_CLOCK_LAG = 0.02  # seconds that file times may be behind the clock


def reply_format(task: Task) -> str:
    """The last section of a prompt whose reply `read_reply` will read."""
    if task["purpose"] == "curator":
        return ""
    example: dict[str, Any] = {"status": "ok"}
    notes = ["Say what later steps need to know, then end with this block."]
    notes.append('`status` is "fail" if you could not do the task.')
    if task.get("results"):
        example["result"] = "..."
        if task.get("needs_result") or task.get("gives_verdict"):
            need = "is one of"
        else:
            need = "may be one of"
        notes.append(f"`result` {need}: {', '.join(task['results'])}.")
    if "items" in task:
        example["items"] = [dict.fromkeys(("id", "title", "body", *task.get("item_fields", ())), "...")]
    return f"\n\n## Your reply\n\n{' '.join(notes)}\n\n```json\n{json.dumps(example)}\n```"


def read_reply(text: str) -> Outcome:
    """A success, unless the reply's last JSON block says otherwise. That block is taken out."""
    text = text.replace("\r\n", "\n").strip()
    for opening in reversed(list(_OPENING.finditer(text))[-_MOST_TRIED:]):
        try:
            said, end = json.JSONDecoder().raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            if _SAYS_FAIL.match(text, opening.end()):  # a stray comma must not turn it into a success
                return {"status": "fail", "output": text}
            continue
        if _FIELDS.isdisjoint(said):
            continue
        after = text[end:].lstrip()
        is_fenced = bool(opening[0]) and after.startswith("```")
        if is_fenced:
            after = after.removeprefix("```").strip()
        # Models add a closing sentence, so our own block may stand before one; other JSON must end the reply.
        is_ours = _FIELDS.issuperset(said)
        has_our_status = said.get("status") in ("ok", "fail") or (is_ours and "status" in said)
        if not after or (is_fenced and has_our_status):
            rest = "\n\n".join(filter(None, (text[: opening.start()].rstrip(), after)))
            says_only_ok = not rest and said == {"status": "ok"}  # that is still a reply to record
            return _outcome(said, rest if is_ours and not says_only_ok else text)
    return {"status": "ok", "output": text}


def verdict_fault(node: PlanNode | None, outcome: Outcome, *, must_say: bool) -> str:
    """Why a reviewer's success is no approval, if it is none. It is then asked again.

    Without `must_say` no result is needed, unless the text sounds like a rejection: programs and
    GraphKit's users approve by succeeding.
    """
    if not node or "task" not in node or not node["task"].get("gives_verdict") or outcome["status"] == "fail":
        return ""
    results = node["task"]["results"]
    result = as_meant(node["task"], outcome).get("result", "")
    if result in (*results, APPROVAL) or APPROVING.fullmatch(result) or REJECTING.fullmatch(result):
        return ""
    if not result and not must_say and not _SOUNDS_LIKE_A_REJECTION.search(outcome["output"]):
        return ""
    return f"The reply does not say whether it approves. Its result must be one of: {', '.join(results)}."


def lacks_block(node: PlanNode | None, reply: str) -> bool:
    """Whether a node that the graph gives a way to reject has answered in prose, beyond a bare "LGTM"."""
    text = reply.replace("\r\n", "\n").strip()
    if not node or "rejections" not in node or APPROVING.fullmatch(text.rstrip(".!")):
        return False
    return read_reply(text) == success(text) and not _OPENING.match(text)


def read_output(task: Task, text: str) -> Outcome:
    """Of a command that exited 0. It may print any JSON, so a `status` in it means nothing to gk."""
    outcome = success(text.strip())
    results = task.get("results", ())
    last_line = outcome["output"].rpartition("\n")[2].strip()
    if last_line in results:
        outcome["result"] = last_line
    elif results or "items" in task:
        said = read_reply(text)
        if "result" in said or "items" in said:
            return {**said, "status": "ok"}
    return outcome


def _outcome(said: dict[str, Any], output: str) -> Outcome:
    status = as_text(said.get("status", "ok")).lower()
    # In our own block an unknown word, such as "blocked", is no success; in other JSON it may mean anything.
    if _FIELDS.issuperset(said):
        has_failed = status not in _SUCCESSES
    else:
        has_failed = status in _FAILURES
    outcome: Outcome = {"status": "fail" if has_failed else "ok", "output": output}
    if said.get("result"):
        outcome["result"] = as_text(said["result"]).strip()
    if isinstance(said.get("items"), list):
        outcome["items"] = items_of(said["items"])
    return outcome


def items_of(listed: list[Any]) -> list[Item]:
    """Items as the scheduler takes them: maps of text."""
    if len(listed) > MAX_ITEMS:
        raise GkError(
            "TOO_MANY_ITEMS", f"{len(listed)} items are more than {MAX_ITEMS}", "give fewer, larger ones"
        )
    maps = (each if isinstance(each, dict) else {"body": as_text(each)} for each in listed)
    return [{field: as_text(value) for field, value in each.items() if value is not None} for each in maps]


def read_items(raw: bytes, shown: str) -> list[Item]:
    """A briefs.json: a list of {id, title, body}."""
    try:
        listed = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise GkError("BAD_ITEMS", f"{shown} is not JSON: {error}") from None
    if not isinstance(listed, list):
        raise GkError("BAD_ITEMS", f"{shown} is not a list", 'write [{"id": ..., "title": ..., "body": ...}]')
    return items_of(listed)


def with_briefs(run: Run, dispatch: Dispatch, outcome: Outcome) -> Outcome:
    """A success that owes items gets those of this run's briefs.json. A broken one costs an attempt."""
    if outcome["status"] == "fail" or "items" not in dispatch or "items" in outcome:
        return outcome
    node = run.node(dispatch["node"])
    if not node:
        return outcome
    try:
        briefs = _find_briefs(run, node)
    except GkError as error:
        return try_again(error.message)
    return outcome if briefs is None else {**outcome, "items": briefs}


def _find_briefs(run: Run, node: PlanNode) -> list[Item] | None:
    disk = Disk(run.root)
    folder = node["evidence_dir"]
    began = datetime.fromisoformat(run.meta["started_at"]).timestamp() - _CLOCK_LAG
    own_paths = [f"{folder}/{name}/briefs.json" for name in (node["id"], *node["evidence"])]
    for path in (*own_paths, f"{folder}/briefs.json"):
        with suppress(OSError):
            if (run.root / path).stat().st_mtime >= began:
                return read_items(disk.read(path, _MAX_BRIEFS_BYTES) or b"", path)
    attached = (_attached_briefs(run, disk, folder, key) for key in node["evidence"])
    return next((items for items in attached if items is not None), None)


def _attached_briefs(run: Run, disk: Disk, folder: str, key: str) -> list[Item] | None:
    """The key's newest file, if it came during this run and is a list."""
    # Most calls of `gk run node` do without this import.
    from gkgate.evidence.record import MAX_RECORD_BYTES, Unreadable, names_among, parse

    names = names_among(disk.names(f"{folder}/{key}"))
    if names and not run.meta.get("stamps", {}).get(key, "").startswith(names[-1].id):
        with suppress(GkError, Unreadable):
            raw = disk.read(f"{folder}/{key}/{names[-1].file}", MAX_RECORD_BYTES) or b""
            artifact = parse(raw, key, names[-1]).get("artifact")
            if artifact:
                return read_items(
                    disk.read(f"{folder}/{key}/{artifact['file']}", _MAX_BRIEFS_BYTES) or b"", key
                )
    return None
