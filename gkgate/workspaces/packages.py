"""A workspace and its packages, as their manifests describe them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["javascript", "python", "rust", "go"]
Requirements = tuple[tuple[str, str], ...]  # names, each with a range


@dataclass(eq=False)
class Package:
    name: str  # unique in the workspace
    folder: str  # from the project's root; "" for the root package
    kind: Kind
    # The names by which other code imports it.
    import_names: tuple[str, ...] = ()
    dependencies: list["Package"] = field(default_factory=list, repr=False)
    # Needed by its own tests, but not by the packages that use it.
    test_dependencies: list["Package"] = field(default_factory=list, repr=False)
    programs: tuple[str, ...] = ()  # that it provides
    # JavaScript: the names of its scripts, the words in them, and each name and range that it asks for,
    # with the ranges of catalogs filled in.
    scripts: tuple[str, ...] = ()
    script_words: frozenset[str] = frozenset()
    requirements: Requirements = ()
    # Whether its manifest offers files that look like tests to other packages.
    exports_tests: bool = False
    # The root package's own files and folders. Whatever else lies in the root is shared by all packages.
    own_names: frozenset[str] = frozenset()


@dataclass
class Members:
    """The packages of one kind."""

    kind: Kind
    manager: str  # npm, pnpm, yarn, bun, uv, cargo or go
    packages: list[Package]
    # Packages that all others can use without asking, such as the root's development tools.
    common_dependencies: list[Package] = field(default_factory=list)
    # Files inside packages that bear on all of them.
    common_files: list[str] = field(default_factory=list)
    # JavaScript: what the root manifest asks for, and the names whose versions it overrides.
    root_requirements: Requirements = ()
    overridden: frozenset[str] = frozenset()
    # JavaScript: the settings of test runners in the root manifest.
    runner_settings: str = ""
    # pnpm: if pnpm-workspace.yaml has catalogs, the rest of it, which bears on every package.
    pnpm_settings: str = ""


class Workspace:
    def __init__(self, groups: list[Members]) -> None:
        self.groups = groups
        self.packages = [package for group in groups for package in group.packages]
        self.packages.sort(key=lambda package: (package.folder, package.kind))
        for package in self._with_shared_names():
            package.name = package.folder or "."
        for package in self._with_shared_names():
            package.name = f"{package.name}@{package.kind}"
        self.by_name = {package.name: package for package in self.packages}

    def _with_shared_names(self) -> list[Package]:
        counts = Counter(package.name for package in self.packages)
        return [package for package in self.packages if counts[package.name] > 1]


def others(package: Package | None, found: list[Package]) -> list[Package]:
    """`found` without repeats and without `package` itself."""
    return [other for other in dict.fromkeys(found) if other is not package]


def words_of(command: str) -> list[str]:
    """The words of a shell command that can be the name of a program or a package."""
    return re.findall(r"@[\w.-]+/[\w.-]+|[\w.-]+", command)
