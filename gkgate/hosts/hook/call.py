"""One tool call, whichever host describes it."""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.hosts.limits import WRITING, canonical

_PATH_FIELDS = ("file_path", "filePath", "path", "notebook_path", "target_file", "target_notebook")
_PATCH_FIELDS = ("command", "input", "patchText")
_PATCHED = (
    r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"  # Codex and OpenCode
    r"|^\[(.+)#[0-9A-Fa-f]{4}\]|^MV \"?([^\"\n]+)"  # omp
)


class Call(NamedTuple):
    event: str  # in lower case, since Cursor spells them differently
    tool: str
    agent: str  # empty outside a subagent
    cwd: Path
    command: str  # of a shell tool
    files: list[Path]  # those that an editing tool changes
    message: dict[str, Any]

    def prompt(self) -> str:
        """What the subagent was asked, if the host tells. The kit's plugins send it along."""
        session, agent = self.message.get("transcript_path"), self.message.get("agent_id")
        if not (session and agent) or "turn_id" in self.message:  # Codex keeps no such file
            return str(self.message.get("agent_prompt"))
        for _ in range(20):  # Claude Code saves a new subagent's transcript a moment late
            with (
                suppress(OSError, ValueError, KeyError),
                open(f"{session.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl", "rb") as transcript,
            ):
                return str(json.loads(transcript.readline())["message"]["content"])
            time.sleep(0.05)
        return ""


def read_call(message: dict[str, Any]) -> Call:
    tool = canonical(message.get("tool_name") or "")
    fields = message.get("tool_input")
    texts = (
        {key: text for key, text in fields.items() if isinstance(text, str)}
        if isinstance(fields, dict)
        else {}
    )
    cwd = Path(message.get("cwd") or (message.get("workspace_roots") or [os.getcwd()])[0])
    command = texts.get("command", "") if tool == "Bash" else ""
    names = []
    if tool in WRITING or command.startswith("apply_patch"):
        patch = "\n".join(texts.get(field, "") for field in _PATCH_FIELDS)
        names = [texts[field] for field in _PATH_FIELDS if field in texts]
        names += ["".join(groups).strip() for groups in re.findall(_PATCHED, patch)]
    files = [Path(os.path.realpath(cwd / os.path.expanduser(name))) for name in names]
    event, agent = message["hook_event_name"].lower(), message.get("agent_type") or ""
    return Call(event, tool, agent, cwd, command, files, message)
