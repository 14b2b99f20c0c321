"""Agents and skills as files: the kit's sources, and whatever a user has given a host."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import MIB, bundled, read_file
from gkgate.formats.frontmatter import split_frontmatter
from gkgate.formats.yaml_reader import YamlError, parse
from gkgate.graph.project_checks import agent_slug
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.host import Host

_ENTRY = re.compile(r"^([\w-]+):.*(?:\n(?:[ \t-].*)?$)*", re.MULTILINE)


class Definition(NamedTuple):
    path: Path
    fields: dict[str, Any]
    body: str

    def text(self, field: str) -> str:
        value = self.fields.get(field)
        return value if isinstance(value, str) else ""

    @property
    def name(self) -> str:
        return self.text("name") or self.path.stem


def read_definition(path: Path) -> Definition:
    text = (read_file(path, MIB, str(path)) or b"").decode("utf-8-sig", "replace")
    if path.suffix == ".toml":
        try:
            fields = tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise GkError("AGENT_INVALID", f"{path} is not valid TOML: {error}") from None
        return Definition(path, fields, str(fields.get("developer_instructions", "")).strip())
    parts = split_frontmatter(text)
    fields = {entry[1]: _value(entry) for entry in _ENTRY.finditer(parts.frontmatter)}
    return Definition(path, fields, parts.body)


def _value(entry: re.Match[str]) -> Any:
    """Hosts take `description: a: b` for text although YAML refuses it, so each entry is read alone."""
    try:
        return parse(entry[0])[0][entry[1]]
    except (YamlError, TypeError):
        return entry[0].partition(":")[2].strip()


def agent_files(host: Host, settings: Path) -> list[Path]:
    """The agents in one of the host's settings folders."""
    folders = [settings / name for name in host.agent_folders]
    return [path for folder in folders for path in sorted(folder.rglob(f"*{host.agent_suffix}"))]


def kit_sources(kind: str) -> list[Path]:
    """The kit's own agents, skills or rules."""
    return sorted(bundled(f"kits/{kind}").glob("*.md"))


class Agent(NamedTuple):
    definition: Definition
    native: bool  # whether it lies where the host finds it by itself


def find_agent(host: Host, root: Path, name: str) -> Agent:
    """The host's own agent of that name; else another host's in the project; else the kit's."""
    known = []
    for path, native in _candidates(host, root):
        if agent_slug(path.stem) == agent_slug(name):
            return Agent(read_definition(path), native)
        known.append(path.stem)
    hint = did_you_mean(name, known, f"add it to {host.agents}/, or see `gk inventory --target {host.id}`")
    raise GkError("AGENT_NOT_FOUND", f"{host.title} has no agent '{name}'", hint)


def _candidates(host: Host, root: Path) -> Iterator[tuple[Path, bool]]:
    for settings in (root / host.folder, Path.home() / host.home):
        for path in agent_files(host, settings):
            yield path, host.finds_agent(path, settings)
    for other in HOSTS.values():
        yield from ((path, False) for path in agent_files(other, root / other.folder))
    yield from ((path, False) for path in kit_sources("agents"))
