"""What a node may use, in Claude Code's tool names. The hook reads this, so it imports next to nothing."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

WRITING = ("Write", "Edit", "NotebookEdit")
RUNNING = ("Bash", "PowerShell", "Monitor")
DELEGATING = ("Agent", "Workflow")  # a subagent would not be held to its parent's limits

# Every host's names for a tool. They are not in the hosts' modules, which the idle hook does not load.
_OTHER_NAMES = {
    "Read": "view_image",
    "Glob": "find ls list",
    "Grep": "search ast_grep",
    "Write": "delete",
    "Edit": "multiedit apply_patch patch strreplace ast_edit",
    "NotebookEdit": "notebook editnotebook",
    "Bash": "shell exec_command eval python",
    "PowerShell": "",
    "Monitor": "",
    "WebFetch": "fetch",
    "WebSearch": "web_search",
    "Agent": "task spawn_agent",
    "Workflow": "",
}
_CANONICAL = {name: tool for tool, names in _OTHER_NAMES.items() for name in (tool.lower(), *names.split())}


def canonical(tool: str) -> str:
    """`shell` and `Bash(git *)` are both Bash. An unknown name, such as an MCP tool's, stays as it is."""
    name = tool.partition("(")[0].strip()
    return _CANONICAL.get(name.lower(), name)


def is_standard(tool: str) -> bool:
    return canonical(tool) in _OTHER_NAMES


class ToolLimits(NamedTuple):
    no_write: bool = False
    no_exec: bool = False
    tools: tuple[str, ...] | None = None  # None: whatever the host offers

    @property
    def refused(self) -> tuple[str, ...]:
        """The tools that `no_write` and `no_exec` take away."""
        taken: list[str] = []
        if self.no_write:
            taken += WRITING
        if self.no_exec:
            taken += RUNNING
        if taken:
            taken += DELEGATING
        return tuple(taken)

    def allows(self, tool: str) -> bool:
        name = canonical(tool)
        return name not in self.refused and (self.tools is None or name in map(canonical, self.tools))

    @property
    def granted(self) -> list[str]:
        """The listed tools that no other limit takes away."""
        return [tool for tool in self.tools or () if self.allows(tool)]

    @property
    def writes(self) -> bool:
        """For hosts with one switch for all editing tools."""
        return any(map(self.allows, WRITING))

    def within(self, other: "ToolLimits") -> "ToolLimits":
        """What both allow."""
        if self.tools is None:
            tools = other.tools
        else:
            tools = tuple(filter(other.allows, self.tools))
        return ToolLimits(self.no_write or other.no_write, self.no_exec or other.no_exec, tools)


def tool_names(written: str | Iterable[str]) -> tuple[str, ...]:
    """A list of tools, or one text with commas."""
    names = re.findall(r"(?:\([^)]*\)|[^,])+", written) if isinstance(written, str) else written
    return tuple(name.strip() for name in names if name.strip())


def limits_of(tools: Iterable[str], constraints: Mapping[str, Any]) -> ToolLimits:
    """A node's limits, from its `tools` and its `constraints` as one map."""
    limits = ToolLimits(tools=tool_names(tools) or None)
    if "tools_allowlist" in constraints:
        limits = limits.within(ToolLimits(tools=tool_names(constraints["tools_allowlist"])))
    no_exec = bool(constraints.get("no_exec"))
    # GraphKit's no_exec promises that nothing changes, so a node that should still edit has to say so.
    lists_writing = limits.tools is not None and limits.writes
    no_write = bool(constraints.get("no_write", no_exec and not lists_writing))
    return ToolLimits(no_write, no_exec, limits.tools)
