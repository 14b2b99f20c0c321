"""One tool call or other event, whichever host describes it.

The hook reads every host's field names here, so that it need not load the hosts' modules to find itself idle.
"""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.hosts.limits import RUNNING, WRITING, canonical

_PATH_FIELDS = ("file_path", "filePath", "path", "notebook_path", "target_file", "target_notebook")
_FOLDER_FIELDS = ("cwd", "working_directory", "workdir")  # where a shell tool starts
_PATCH_FIELDS = ("command", "input", "patchText")
_PATCHED = (
    r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"  # Codex and OpenCode
    r"|^\[(.+)#[0-9A-Fa-f]{4}\]|^MV \"?([^\"\n]+)"  # omp
)


class ToolCall(NamedTuple):
    event: str  # in lower case, since Cursor spells them differently
    tool: str
    agent: str  # empty outside a subagent
    cwd: Path
    command: str  # of a shell tool
    files: list[Path]  # those that an editing tool changes
    message: dict[str, Any]

    @property
    def arguments(self) -> dict[str, Any]:
        arguments = self.message.get("tool_input")
        return arguments if isinstance(arguments, dict) else {}

    @property
    def is_from_cursor(self) -> bool:
        """Cursor also runs the hooks in Claude Code's settings, so only the message tells them apart."""
        return "conversation_id" in self.message or self.message["hook_event_name"][0].islower()

    @property
    def can_ask_user(self) -> bool:
        """Codex, which alone sends turn_id, lets a call through if the hook answers "ask"."""
        if self.agent or self.is_from_cursor or "turn_id" in self.message:
            return False
        mode = self.message.get("permission_mode")
        return mode in ("default", "acceptEdits", "plan") or self.message.get("can_ask") is True


def read_call(message: dict[str, Any]) -> ToolCall:
    tool = canonical(message.get("tool_name") or "")
    arguments = _text_arguments(message.get("tool_input"))
    workspaces = message.get("workspace_roots") or [os.getcwd()]  # Cursor may send these and no cwd
    cwd = Path(message.get("cwd") or workspaces[0])
    command = ""
    if tool in RUNNING:
        command = arguments.get("command", "")
        cwd /= next((arguments[field] for field in _FOLDER_FIELDS if arguments.get(field)), "")
    files = []
    if tool in WRITING or command.startswith("apply_patch"):
        files = [Path(os.path.realpath(cwd / os.path.expanduser(name))) for name in _named_files(arguments)]
    event = message["hook_event_name"].lower()
    return ToolCall(event, tool, message.get("agent_type") or "", cwd, command, files, message)


def _text_arguments(tool_input: object) -> dict[str, str]:
    if not isinstance(tool_input, dict):
        return {}
    return {name: value for name, value in tool_input.items() if isinstance(value, str)}


def _named_files(arguments: dict[str, str]) -> list[str]:
    patch = "\n".join(arguments.get(field, "") for field in _PATCH_FIELDS)
    patched = ["".join(groups).strip() for groups in re.findall(_PATCHED, patch)]
    return [arguments[field] for field in _PATH_FIELDS if field in arguments] + patched
