"""What commands did to the files in their own scope."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gkgate.base.errors import some
from gkgate.base.files import Files
from gkgate.evidence.policy import Rule
from gkgate.git.scope import Scope, literal_pattern
from gkgate.git.snapshot import Worktree


class Leftovers(NamedTuple):
    edited: list[str]
    made: list[str]
    ignore_lines: str  # what .gitignore needs so that `made` is not code

    def warnings(self) -> Iterator[str]:
        if self.edited:
            edited = some(self.edited)
            yield f"the command changed {edited}, so its result is stale: run it again on these files"
        if self.made:
            made = some(sorted(self.made))
            yield f"the command left {made}, so its result is stale: add to .gitignore: {self.ignore_lines}"


def leftovers(before: Files, after: Files, rules: Sequence[Rule]) -> Leftovers:
    if not isinstance(before, Worktree) or not isinstance(after, Worktree):
        return Leftovers([], [], "")
    scopes = [Scope(rule.paths) for rule in rules]
    differing = after.changed_from(before, tuple({rule.folder for rule in rules}))
    touched = [path for path in differing if any(after.in_scope(scope, path) for scope in scopes)]
    made = [path for path in touched if not before.entry(path)]
    lines = some(dict.fromkeys(_ignore_line(before, path) for path in made), 10)
    return Leftovers([path for path in touched if before.entry(path)], made, lines)


def _ignore_line(before: Worktree, path: str) -> str:
    """The outermost folder that is new, else the file."""
    parts = path.split("/")
    new = next(end for end in range(1, len(parts) + 1) if not before.entry("/".join(parts[:end])))
    if parts[new - 1] == "__pycache__":
        return "__pycache__/"
    return literal_pattern("/" + "/".join(parts[:new])) + ("/" if new < len(parts) else "")
