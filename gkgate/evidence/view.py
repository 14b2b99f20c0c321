"""`<key>.md`: the latest record, for people and agents to read. It is local and decides nothing."""

import json
import os
import re
from pathlib import Path

from gkgate.base.files import locked, write_atomic
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record
from gkgate.git.process import tracked
from gkgate.git.scope import literal_pattern

_MARK = "generated_by: gk"
_IGNORE_HEADER = "# Written by gk for this checkout: it hides the <key>.md views.\n/.gitignore\n.gk-*.tmp\n"


def is_view(data: bytes) -> bool:
    return data[:64].removeprefix(b"\xef\xbb\xbf").split()[:3] == [b"---", *_MARK.encode().split()]


def _scalar(value: object) -> str:
    text = str(value)
    if type(value) is int or re.fullmatch(r"\w(?:[\w./:-]*\w)?", text):
        return text
    return json.dumps(text)


def _render(record: Record) -> bytes:
    fields: dict[str, object] = {
        "key": record["key"],
        "run_id": record.get("run"),
        "node": record.get("node"),
        "fingerprint_head": record.get("head"),
        "fingerprint_tree": record["fingerprint"],
        "outcome": record["outcome"],
        "ts": record["time"],
        "note": record.get("note"),
    }
    if "artifact" in record:
        artifact = record["artifact"]
        path = f"{record['key']}/{artifact['file']}"
        fields |= {"artifact": path, "artifact_sha256": artifact["sha256"], "bytes": artifact["bytes"]}
        body = [f"The evidence is in {path}."]
    else:
        ran = record["command"]
        fields |= {"command": ran["text"], "exit": ran["exit"]}
        body = ["`gk evidence report` shows the output, on the machine that ran the command."]
    front = [f"{name}: {_scalar(value)}" for name, value in fields.items() if value is not None]
    return "\n".join(
        ["---", _MARK, "# gk rewrites this file; the gate does not read it.", *front, "---", "", *body, ""]
    ).encode(errors="replace")


def write_view(root: Path, rule: Rule, record: Record) -> None:
    """Leaves tracked and foreign files alone."""
    view, rules = root / rule.view, root / rule.folder / ".gitignore"
    in_git = tracked(root, rule.view, f"{rule.folder}/.gitignore")
    pattern = literal_pattern(rule.key)
    with locked(root / rule.folder):
        if os.path.lexists(rules):
            text = rules.read_text(errors="replace")
        else:
            text = _IGNORE_HEADER
        if f"{rule.folder}/.gitignore" in in_git or not text.startswith(_IGNORE_HEADER):
            return
        is_ours = not os.path.lexists(view) or (not view.is_symlink() and is_view(view.read_bytes()))
        if not is_ours or rule.view in in_git:
            return
        # A line that begins with "!" would override the user's own rules. gk 0.1 wrote such lines.
        lines = [line for line in text.splitlines() if not line.startswith("!")]
        wanted = "".join(f"{line}\n" for line in dict.fromkeys([*lines, f"/{pattern}.md"]))
        if wanted != text:
            write_atomic(rules, wanted.encode())
        write_atomic(view, _render(record))
