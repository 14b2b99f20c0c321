"""What a host has to offer a graph, from the project and the user's home. Names only: settings hold keys."""

import json
import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, read_file
from gkgate.hosts.agents import Definition, agent_files, read_definition
from gkgate.hosts.catalog import Host

_Read = TypeVar("_Read")

_TOOLS = {
    "claude": "Agent Bash Edit Glob Grep NotebookEdit Read Skill WebFetch WebSearch Workflow Write",
    "cursor": "Delete Grep Read Shell Task Write",
    "opencode": "apply_patch bash edit glob grep read skill task webfetch write",
    "codex": "apply_patch exec_command spawn_agent view_image web_search",
    "pi": "bash edit eval glob grep read task web_search write",
}
# Beside a host's own, in the project and in the home folder alike.
_MORE_SKILLS = {"cursor": (".agents", ".claude"), "opencode": (".agents", ".claude"), "codex": (".agents",)}
# The files, within the host's two folders, that name hooks or MCP servers.
_SETTINGS = {
    "claude": ("settings.json", "settings.local.json"),
    "cursor": ("hooks.json", "mcp.json"),
    "opencode": ("opencode.json", "opencode.jsonc"),
    "codex": ("hooks.json", "config.toml"),
    "pi": ("mcp.json",),
}
_COMMENTS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LAST_COMMAS = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])')


def inventory(root: Path, host: Host) -> dict[str, Any]:
    """In GraphKit's shape."""
    warnings: list[str] = []

    def read_all(paths: Iterable[Path], read: Callable[[Path], _Read]) -> list[_Read]:
        results = []
        for path in paths:
            try:
                results.append(read(path))
            except (GkError, OSError, ValueError, RecursionError):  # a parser's message can quote a key
                warnings.append(f"{path} could not be read")
        return results

    home = Path.home()
    folders = [home / host.home, root / host.folder]  # the project's come last, and win

    def found(*patterns: str) -> list[Path]:
        return [path for folder in folders for pattern in patterns for path in sorted(folder.glob(pattern))]

    agents = read_all((path for folder in folders for path in agent_files(host, folder)), read_definition)
    shared = [base / name for base in (home, root) for name in _MORE_SKILLS.get(host.id, ())]
    skills = found("skills/*/SKILL.md", "skill/*/SKILL.md")
    skills += [path for folder in shared for path in folder.glob("skills/*/SKILL.md")]
    files = found(*_SETTINGS[host.id])
    if host.id == "claude":
        files += [home / ".claude.json", root / ".mcp.json"]
    elif host.id == "opencode":
        files += [root / name for name in _SETTINGS[host.id]]
    settings = read_all(files, _read_settings)
    settings += [_table(_table(one, "projects"), str(root)) for one in settings]  # Claude Code's local scope

    def named(*keys: str) -> set[str]:
        return {name for one in settings for key in keys for name in _table(one, key)}

    plugins = found("plugins/*.[jt]s", "plugin/*.[jt]s", "extensions/*.[jt]s")
    return {
        "target": host.id,
        "tools": _TOOLS[host.id].split(),
        "agents": [_agent(agent) for _, agent in sorted({one.path.stem: one for one in agents}.items())],
        "skills": sorted({path.parent.name for path in skills}),
        "hooks": sorted(named("hooks") - {"state"} | {path.name for path in plugins}),
        "commands": sorted({path.stem for path in found("commands/**/*.md", "command/**/*.md")}),
        # A server's tools are known only by starting it.
        "mcpServers": [
            {"name": name, "tools": []} for name in sorted(named("mcpServers", "mcp_servers", "mcp"))
        ],
        "warnings": warnings,
    }


def _agent(agent: Definition) -> dict[str, str]:
    return {"name": agent.path.stem} | ({"model": agent.text("model")} if agent.text("model") else {})


def _table(settings: object, key: str) -> dict[str, Any]:
    value = settings.get(key) if isinstance(settings, dict) else None
    return value if isinstance(value, dict) else {}


def _read_settings(path: Path) -> object:
    text = (read_file(path, 64 * MIB, str(path)) or b"").decode("utf-8-sig")
    if path.suffix == ".toml":
        return tomllib.loads(text)
    if path.stem == "opencode":  # OpenCode allows comments and trailing commas
        text = _LAST_COMMAS.sub(r"\1", _COMMENTS.sub(r"\1", text))
    return json.loads(text.strip() or "{}")
