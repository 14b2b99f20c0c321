"""Telling a formatter's pass over a kit file, such as prettier's or mdformat's, from a person's edit."""

import re
from pathlib import Path

from gkgate.base.files import MIB, Disk

MDFORMAT_HINT = "install mdformat-frontmatter with it; `gk kit install` repairs the kit's files"

_LIST_NUMBER = re.compile(r"^[ \t]*\d+[.)](?=\s)", re.MULTILINE)  # mdformat numbers every item 1
# Formatters change white space, quotes, escapes, list and emphasis marks, rules, fences and table borders;
# in the plugins also commas, semicolons and round brackets. What is left is the wording.
_WORDING = re.compile(r"--?(?=[a-z])|[^\s\\'\"`*_+#|,;()-]")
_MDFORMAT_SETTINGS = (".pre-commit-config.yaml", "prek.toml", "pyproject.toml", ".mdformat.toml")
_FRONTMATTER_PLUGIN = re.compile(rb"mdformat[-_](?:front[-_]?matter|myst)")


def wording(text: str) -> str:
    return "".join(_WORDING.findall(_LIST_NUMBER.sub("", text)))


def lost_frontmatter(present: str, wanted: str) -> bool:
    """Without a plugin, mdformat makes a rule and a heading of it, and hosts no longer load the file."""
    return wanted.startswith("---\n") and not present.startswith("---")


def mdformat_warning(root: Path) -> str | None:
    """For a project that uses mdformat with no plugin for frontmatter. No mark in a file keeps it away."""
    settings = {name: Disk(root).read(name, 16 * MIB) for name in _MDFORMAT_SETTINGS}
    if any(_FRONTMATTER_PLUGIN.search(text or b"") for text in settings.values()):
        return None
    for name, text in settings.items():
        if text is not None and (b"mdformat" in text or "mdformat" in name):
            return f"{name} sets up mdformat, which will destroy the frontmatter of agents and skills"
    return None
