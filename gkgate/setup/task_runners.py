"""What tox or Hatch would install to run a Python project's tests."""

import configparser
import re
from typing import NamedTuple

from gkgate.setup.stack import SourceFolder
from gkgate.workspaces.manifests import Table

# Leaves out tox's conditions (`py39: mock`) and substitutions, pip's options, and addresses.
_PLAIN_REQUIREMENT = re.compile(r"-r ?[\w./-]+|\w[^:{}@]*")


class NeededByTests(NamedTuple):
    requirements: list[str]  # also `-r FILE`
    extras: list[str]
    groups: list[str]


def needed_by_tests(folder: SourceFolder) -> NeededByTests:
    tools = folder.manifest("pyproject.toml").table("tool")
    tox = _tox_environment(folder, tools.table("tox"))
    hatch = _hatch_environment(folder.manifest("hatch.toml"), tools.table("hatch"))
    lines = _texts(tox, "deps") + _texts(hatch, "dependencies") + _texts(hatch, "extra-dependencies")
    lines = [re.sub(r"\{(toxinidir|tox_root)\}/|\s*#.*", "", line).strip() for line in lines]
    return NeededByTests(
        [line for line in lines if _PLAIN_REQUIREMENT.fullmatch(line)],
        _texts(tox, "extras") + _texts(hatch, "features"),
        _texts(tox, "dependency_groups") + _texts(hatch, "dependency-groups"),
    )


def _tox_environment(folder: SourceFolder, in_pyproject: Table) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(folder.text("tox.ini") or in_pyproject.text("legacy_tox_ini"))
    except configparser.Error:
        return Table("tox.ini", {})  # tox could not use it either
    if not parser.has_section("testenv"):
        if folder.has("tox.toml"):
            settings = folder.manifest("tox.toml")
        else:
            settings = in_pyproject
        return settings.table("env_run_base")
    section = parser["testenv"]
    values = {key: re.split(r"\s*[,\n]\s*", section.get(key, "")) for key in ("extras", "dependency_groups")}
    return Table("tox.ini", values | {"deps": section.get("deps", "").splitlines()})


def _hatch_environment(*settings: Table) -> Table:
    """The one for tests, over the default one that it inherits from."""
    environments = {name: each.table("envs", name) for each in settings for name in each.table("envs").values}
    values: dict[str, object] = {}
    for name in ("default", "test", "tests", "hatch-test"):
        if name in environments:
            values |= environments[name].values
    return Table("hatch.toml", values)


def _texts(table: Table, key: str) -> list[str]:
    """A list may also hold tables, which refer to other settings."""
    items = table.values.get(key)
    if not isinstance(items, list):
        return []
    return [item for item in items if isinstance(item, str) and item]
