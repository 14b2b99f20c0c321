"""A stack is what one language brings to a project: commands that check it, and steps that install it."""

import re
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import Table, join, parse_manifest, read_text
from gkgate.workspaces.packages import Kind, Package, Workspace


@dataclass(frozen=True)
class FoundCommand:
    key: str  # tests, lint or types
    line: str
    each_package: bool = False


@dataclass(frozen=True)
class ActionStep:
    uses: str
    inputs: dict[str, str]


WorkflowStep = ActionStep | str  # a string is a line for the shell


@dataclass
class Stack:
    language: str
    folder: str  # from the project's root
    commands: list[FoundCommand] = field(default_factory=list)
    steps: list[WorkflowStep] = field(default_factory=list)


class SourceFolder:
    """A folder of the project as CI will have it, so without the files that git ignores."""

    def __init__(self, snapshot: Snapshot, path: str, files: list[str], workspace: Workspace | None) -> None:
        self.path = path
        self.files = files  # all below the folder, as seen from it
        self._snapshot = snapshot
        self._workspace = workspace

    def has(self, name: str) -> bool:
        return self._snapshot.entry(join(self.path, name)) is not None

    def is_executable(self, name: str) -> bool:
        entry = self._snapshot.entry(join(self.path, name))
        return entry is not None and entry[0] != b"100644"

    def first(self, *names: str) -> str | None:
        return next((name for name in names if self.has(name)), None)

    def matching(self, *patterns: str) -> list[str]:
        """In these patterns, `*` also matches `/`."""
        return [file for file in self.files if any(fnmatchcase(file, pattern) for pattern in patterns)]

    def text(self, name: str) -> str:
        return read_text(self._snapshot, join(self.path, name)) or ""

    def manifest(self, name: str) -> Table:
        text = self.text(name)
        if not text.strip():
            return Table(name, {})
        return parse_manifest(join(self.path, name), text)

    def find(self, name: str, pattern: str) -> str | None:
        """The first group of the pattern's first match in a file."""
        match = re.search(pattern, self.text(name), re.M)
        return match[1] if match else None

    def tool_version(self, tool: str) -> str | None:
        """What asdf's or mise's file asks for."""
        for name in ("mise.toml", ".mise.toml"):
            version = self.find(name, rf'^{tool}(?:js)?\s*=\s*"(\d[\w.]*)"')
            if version:
                return version
        return self.find(".tool-versions", rf"^{tool}(?:js)?\s+(\d[\w.]*)")

    def subfolders(self) -> list["SourceFolder"]:
        files_by_name: dict[str, list[str]] = {}
        for file in self.files:
            name, slash, rest = file.partition("/")
            if slash:
                files_by_name.setdefault(name, []).append(rest)
        return [
            SourceFolder(self._snapshot, join(self.path, name), files, None)
            for name, files in sorted(files_by_name.items())
        ]

    def own_ci_says(self, words: str) -> bool:
        """Whether the project's workflows or task files hold these words."""
        files = self.matching(".github/workflows/*.y*ml", "Makefile", "justfile")
        return any(words in self.text(file) for file in files)

    def from_top(self, name: str) -> str:
        """A file's path as an action wants it."""
        return self._snapshot.repository.prefix + join(self.path, name)

    def packages(self, kind: Kind) -> list[Package]:
        if self._workspace is None:
            return []
        return [package for package in self._workspace.packages if package.kind == kind]

    def is_only_workspace(self, kind: Kind) -> bool:
        """`each: package` covers the packages of every kind, so one command must suit them all."""
        return self._workspace is not None and [group.kind for group in self._workspace.groups] == [kind]
