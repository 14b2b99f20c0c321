"""Import aliases in the root's settings, through which packages use each other without declaring it."""

import os
import re
from typing import NamedTuple

from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import join, read_settings

_TSCONFIG = re.compile(r"[tj]sconfig.*\.json$")
_TSCONFIG_PATHS = re.compile(r'"paths"\s*:\s*\{([^}]*)')
_TSCONFIG_ALIAS = re.compile(r'"([^"]+)"\s*:\s*\[([^\]]*)\]')
_RUNNER_CONFIG = re.compile(r"(vite|vitest|jest|babel|webpack)\..*(js|ts|json)$")
# `"@ui": resolve(here, "packages/ui")`, the same with `find` and `replacement`, or jest's name mapper.
_RUNNER_ALIAS = re.compile(
    r"""(?:find:\s*["']([^"'\n]{1,200})["'],\s*replacement|["']([^"'\s]{1,200})["']|\b(\w{1,200})):\s*"""
    r"""[^"'\n]{0,200}["'](?:<rootDir>/)?([\w.@-]+/[^"'\n]*)["']"""
)


class Alias(NamedTuple):
    file: str
    pattern: re.Pattern[str]
    target: str  # from the root, with `*` for what the pattern captures

    def resolve(self, imported: str) -> str | None:
        match = self.pattern.fullmatch(imported)
        if match is None:
            return None
        return join("", self.target.replace("*", match[1] or ""))

    def is_defined_by(self, mention: str) -> bool:
        """Whether a text in the alias's file is its name or target. Defining an alias loads nothing."""
        # In a runner's settings, `setupFiles: "a/b.js"` looks like an alias too.
        is_target = _TSCONFIG.match(self.file) and self.target.removesuffix("*") == join("", mention)
        return bool(is_target or self.pattern.fullmatch(mention))


def read_aliases(snapshot: Snapshot) -> list[Alias]:
    found = []
    for name in map(os.fsdecode, snapshot.repository.trees.entries(snapshot.tree)):
        if _TSCONFIG.match(name):
            text = read_settings(snapshot, name)
            base = "".join(re.findall(r'"baseUrl"\s*:\s*"([^"]*)"', text)[:1])
            for alias, targets in _TSCONFIG_ALIAS.findall("".join(_TSCONFIG_PATHS.findall(text))):
                for target in re.findall(r'"([^"]*)"', targets):
                    found.append(_alias(name, alias, join(base, target)))
        elif _RUNNER_CONFIG.match(name):
            for *spellings, target in _RUNNER_ALIAS.findall(read_settings(snapshot, name)):
                alias = re.sub(r"\(.*\)", "*", "".join(spellings)).lstrip("^").rstrip("$").replace("\\", "")
                found.append(_alias(name, alias, join("", target.replace("$1", "*"))))
    return found


def _alias(file: str, name: str, target: str) -> Alias:
    before, star, after = name.partition("*")
    if star:
        return Alias(file, re.compile(f"{re.escape(before)}(.*){re.escape(after)}"), target)
    return Alias(file, re.compile(f"{re.escape(name)}(/.*)?"), f"{target}*")
