"""The kit's sources as one host's files."""

import json
from collections.abc import Mapping
from pathlib import Path

from gkgate.base.files import bundled
from gkgate.formats.yaml_writer import to_yaml
from gkgate.hosts.agents import Definition, kit_sources, read_definition
from gkgate.hosts.host import Host
from gkgate.hosts.kit.file_parts import HOOK_COMMAND, RULES_FILE, HookEntries, MarkedSection
from gkgate.hosts.models import model_for

_HOOK_TIMEOUT = 20  # seconds


def render_kit(root: Path, host: Host) -> dict[str, str]:
    """The kit's part of each file, by path from the project root."""
    files = {host.hook_file: _hook(host)}
    for agent in map(read_definition, kit_sources("agents")):
        model = model_for(root, host, agent.text("tier"))
        files[f"{host.agents}/{agent.name}{host.agent_suffix}"] = _agent(host, agent, model)
    for skill in map(read_definition, kit_sources("skills")):
        if skill.text("host") in ("", host.id):
            # Bodies are the same everywhere, because Cursor and OpenCode also load other hosts' skills.
            name = skill.name.replace("gk-", host.skill_prefix)
            fields = {"name": name, "description": skill.text("description")}
            files[f"{host.skills}/{skill.name}/SKILL.md"] = _markdown(fields, skill.body)
    return files | _rules(host)


def _markdown(fields: Mapping[str, object], body: str) -> str:
    if not fields:
        return f"{body}\n"
    # One line a field: some hosts read frontmatter line by line.
    lines = [" ".join(map(str.strip, to_yaml({key: value}).splitlines())) for key, value in fields.items()]
    return "\n".join(["---", *lines, "---", "", body, ""])


def _agent(host: Host, agent: Definition, model: str | None) -> str:
    fields = host.agent_fields(agent.name, agent.text("description"), model)
    if host.agent_suffix == ".toml":
        lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in fields.items()]
        return "\n".join([*lines, "developer_instructions = '''", agent.body, "'''", ""])
    return _markdown(fields, agent.body)


def _rules(host: Host) -> dict[str, str]:
    rules = [read_definition(path) for path in kit_sources("rules")]
    if host.rule_file is None:
        blocks = [MarkedSection.START, *(rule.body for rule in rules), MarkedSection.END]
        return {RULES_FILE: "\n\n".join(blocks) + "\n"}
    files = {}
    for rule in rules:
        fields = host.rule_fields(rule.text("description"))
        files[host.rule_file.format(name=rule.name)] = _markdown(fields, rule.body)
    return files


def _hook(host: Host) -> str:
    if host.hook_file.endswith(".ts"):
        return "\n".join(bundled(f"kits/hooks/{name}.ts").read_text() for name in ("call", host.id))
    return HookEntries.part(host.hook_events({"command": HOOK_COMMAND, "timeout": _HOOK_TIMEOUT}))
