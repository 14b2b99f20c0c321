"""What a host has to offer a graph, from the project and the user's home. Names only: settings hold keys."""

import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, read_file
from gkgate.hosts.agents import Definition, agent_files, read_definition
from gkgate.hosts.host import Host

_Read = TypeVar("_Read")

_COMMENTS = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_LAST_COMMAS = re.compile(r'("(?:\\.|[^"\\])*")|,(?=\s*[]}])')


def inventory(root: Path, host: Host) -> dict[str, Any]:
    """In GraphKit's shape."""
    folders = [Path.home() / host.home, root / host.folder]  # the project's come last, and win
    warnings: list[str] = []
    agent_paths = [path for folder in folders for path in agent_files(host, folder)]
    agents = {agent.path.stem: agent for agent in _read_all(agent_paths, read_definition, warnings)}

    borrowed = [base / name for base in (Path.home(), root) for name in host.borrowed_skills]
    skills = _find(folders + borrowed, "skills/*/SKILL.md") + _find(folders, "skill/*/SKILL.md")
    commands = _find(folders, "commands/**/*.md", "command/**/*.md")
    plugins = _find(folders, "plugins/*.[jt]s", "plugin/*.[jt]s", "extensions/*.[jt]s")

    settings_paths = _find(folders, *host.settings_names) + host.other_settings(root)
    settings = _read_all(settings_paths, _read_settings, warnings)
    settings += [_table(_table(one, "projects"), str(root)) for one in settings]  # Claude Code's local scope
    hooks = _names_under(settings, "hooks") - {"state"}
    servers = _names_under(settings, "mcpServers", "mcp_servers", "mcp")
    return {
        "target": host.id,
        "tools": list(host.tools),
        "agents": [_describe(agents[name]) for name in sorted(agents)],
        "skills": sorted({path.parent.name for path in skills}),
        "hooks": sorted(hooks | {path.name for path in plugins}),
        "commands": sorted({path.stem for path in commands}),
        # A server's tools are known only by starting it.
        "mcpServers": [{"name": name, "tools": []} for name in sorted(servers)],
        "warnings": warnings,
    }


def _find(folders: list[Path], *patterns: str) -> list[Path]:
    return [path for folder in folders for pattern in patterns for path in sorted(folder.glob(pattern))]


def _read_all(paths: list[Path], read: Callable[[Path], _Read], warnings: list[str]) -> list[_Read]:
    results = []
    for path in paths:
        try:
            results.append(read(path))
        except (GkError, OSError, ValueError, RecursionError):  # a parser's message can quote a key
            warnings.append(f"{path} could not be read")
    return results


def _describe(agent: Definition) -> dict[str, str]:
    described = {"name": agent.path.stem}
    if agent.text("model"):
        described["model"] = agent.text("model")
    return described


def _names_under(settings: list[object], *keys: str) -> set[str]:
    return {name for one in settings for key in keys for name in _table(one, key)}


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
