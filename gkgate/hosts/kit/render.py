"""The kit's sources as one host's files."""

import json
from pathlib import Path
from typing import Any

from gkgate.base.files import bundled
from gkgate.formats.yaml_writer import to_yaml
from gkgate.hosts.agents import Definition, read_definition
from gkgate.hosts.catalog import Host
from gkgate.hosts.kit.slots import HOOK_COMMAND, Hooks, Section
from gkgate.hosts.models import model_for

_HOOK_TIMEOUT = 20  # seconds


def render_kit(root: Path, host: Host) -> dict[str, str]:
    """The kit's part of each file, by path from the project root."""
    files = {}
    for agent in _sources("agents"):
        model = model_for(root, host, agent.text("tier"))
        files[f"{host.agents}/{agent.name}{host.agent_suffix}"] = _agent(host, agent, model)
    for skill in _sources("skills"):
        if skill.text("host") in ("", host.id):
            # Bodies are the same everywhere, because Cursor and OpenCode also load other hosts' skills.
            name = skill.name.replace("gk-", "gk:") if host.id in ("claude", "opencode") else skill.name
            fields = {"name": name, "description": skill.text("description")}
            files[f"{host.skills}/{skill.name}/SKILL.md"] = _markdown(fields, skill.body)
    return files | _rules(host) | _hooks(host)


def _sources(kind: str) -> list[Definition]:
    return [read_definition(path) for path in sorted(bundled(f"kits/{kind}").glob("*.md"))]


def _markdown(fields: dict[str, Any], body: str) -> str:
    # One line a field: some hosts read frontmatter line by line.
    lines = (" ".join(map(str.strip, to_yaml({key: value}).splitlines())) for key, value in fields.items())
    return "\n".join(["---", *lines, "---", "", body, ""])


def _agent(host: Host, agent: Definition, model: str | None) -> str:
    fields = {"name": agent.name, "description": agent.text("description")}
    if model or host.id == "cursor":
        fields["model"] = model or "inherit"
    if host.id == "codex":
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
        return "\n".join([*lines, "developer_instructions = '''", agent.body, "'''", ""])
    if host.id == "opencode":
        del fields["name"]  # the file's name is the agent's
        fields["mode"] = "all"  # `opencode run --agent` ignores a mere subagent
    return _markdown(fields, agent.body)


def _rules(host: Host) -> dict[str, str]:
    rules = _sources("rules")
    if host.id == "claude":
        return {f".claude/rules/{rule.name}.md": f"{rule.body}\n" for rule in rules}
    if host.id == "cursor":
        return {
            f".cursor/rules/{rule.name}.mdc": _markdown(rule.fields | {"alwaysApply": True}, rule.body)
            for rule in rules
        }
    return {"AGENTS.md": "\n\n".join([Section.START, *(rule.body for rule in rules), Section.END]) + "\n"}


def _hooks(host: Host) -> dict[str, str]:
    if host.id in ("opencode", "pi"):
        path = ".opencode/plugins/gk.ts" if host.id == "opencode" else ".omp/extensions/gk.ts"
        return {path: "\n".join(bundled(f"kits/hooks/{name}.ts").read_text() for name in ("call", host.id))}
    handler = {"command": HOOK_COMMAND, "timeout": _HOOK_TIMEOUT}
    if host.id == "cursor":
        return {".cursor/hooks.json": Hooks.part({"preToolUse": [handler], "postToolUse": [handler]})}
    group = {"hooks": [{"type": "command"} | handler]}
    changing = {"matcher": "Write|Edit|Bash|apply_patch"}
    events = {"PreToolUse": [group], "PostToolUse": [changing | group], "SubagentStart": [group]}
    return {".claude/settings.json" if host.id == "claude" else ".codex/hooks.json": Hooks.part(events)}
