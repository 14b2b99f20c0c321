"""Telling a change of tools, such as of the test runner, from a change to the product."""

import re
from collections.abc import Collection

from gkgate.git.diffs import changed_lines, text_in
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.harness import conventions
from gkgate.harness.shared_files import are_alike_without

_TOOLS = (*conventions.LINTERS, conventions.RUNNERS)
_NAMES_TOOL = re.compile(rf"mock|sinon|chai|{conventions.RUNNERS.words}|\b({conventions.ANY_LINTER})\b")
_LISTS_OF_TOOLS = Scope(
    [
        *("*requirements*dev*", "*requirements*test*", "dev*requirements*", "test*requirements*"),
        *("requirements/dev*", "requirements/test*"),
    ]
)
_PARTS_FOR_TOOLS = (
    *(part for tool in _TOOLS for part in tool.parts),
    *("package.json:devDependencies", "package.json:scripts", "pyproject.toml:dependency-groups"),
    *(f"pyproject.toml:project.optional-dependencies.{extra}" for extra in ("dev", "test", "tests")),
    *(f"pyproject.toml:tool.{name}" for name in ("poetry.group", "poetry.dev-dependencies", "tox")),
)
_CHANGES_ALONG_WITH_TOOLS = Scope(
    [
        *(pattern for tool in _TOOLS for pattern in tool.files),
        *("*.lock", "package-lock.json", "pnpm-lock.yaml", "bun.lockb", "tox.ini", "noxfile.py"),
        *("/.github/", "/.circleci/", "/.travis.yml", "/.gitlab-ci.yml", ".vscode/"),
        *(".gitignore", ".npmignore", "*.md", "*.rst"),
    ]
)


def leaves_product_alone(base: Snapshot, change: Snapshot, code: Collection[str]) -> bool:
    """`code` are the changed files outside the harness."""
    rest = [path for path in code if not _only_lists_other_tools(base, change, path)]
    if len(rest) == len(code):
        return not code
    return all(map(_CHANGES_ALONG_WITH_TOOLS.holds, rest))


def _only_lists_other_tools(base: Snapshot, change: Snapshot, path: str) -> bool:
    """An application may keep all that it needs in devDependencies, so a changed line must name a tool."""
    parts = conventions.parts_of(path, _PARTS_FOR_TOOLS)
    if not parts and not _LISTS_OF_TOOLS.holds(path):
        return False
    if not any(_NAMES_TOOL.search(line.text) for line in changed_lines(base, change, path)):
        return False
    return not parts or are_alike_without(path, text_in(base, path), text_in(change, path), parts)
