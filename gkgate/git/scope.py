"""Which files a list of gitignore-style patterns selects, and the tree that holds just those.

A pattern matches a file if it matches the file or a folder above it, and the last match wins. Patterns
are matched one path segment at a time, so that a folder whose fate is settled is never opened.
"""

import fnmatch
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.git.trees import EMPTY_TREE, SUBMODULE, TREE, Row, Trees

_ANY_DEPTH = "**"
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "blank": " \t",
    "space": " \t\n\r",
    "xdigit": "0-9a-fA-F",
}


@cache
def _matcher(segment: str) -> Callable[[str], object]:
    """Git's glob syntax, put in fnmatch's terms."""
    glob = re.sub(r"\[:(\w+):\]", lambda found: _POSIX_CLASSES.get(found[1], found[0]), segment)
    glob = re.sub(r"\\([*?\[])|\\(.)|\[\^", lambda m: f"[{m[1]}]" if m[1] else m[2] or "[!", glob)
    if re.search(r"[*?\[]", glob):
        return re.compile(fnmatch.translate(glob)).match
    return {glob}.__contains__


def literal_pattern(path: str) -> str:
    """`path` with git's wildcards escaped."""
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path)


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self.includes = not text.startswith("!")
        body = re.sub(r"(?<![\\ ]) +$", "", text.removeprefix("!"))
        if body == "." or body.startswith("./"):  # git matches nothing with these; people mean the root
            body = body[1:] or "/"
        self.folders_only = body.endswith("/") and body != "/"
        segments = [segment for segment in body.split("/") if segment]
        if not body or ".." in segments:
            hint = "write it as in .gitignore, from the project root: /src, *.py or !/docs"
            raise GkError("BAD_PATTERN", f"'{text}' names nothing inside the project", hint)
        if re.search(r"\\\w", body):
            raise GkError("BAD_PATTERN", f"'{text}' has a backslash between names", "separate folders with /")
        if re.search(r"(?<![{\\])\{[^{}]*,[^{}]*\}", body):
            raise GkError(
                "BAD_PATTERN", f"'{text}' has braces, which git does not expand", "write one pattern for each"
            )
        if "/" not in body.rstrip("/"):
            segments.insert(0, _ANY_DEPTH)
        if segments[-1] == _ANY_DEPTH:  # everything inside: each child, with all that is below it
            segments[-1] = "*"
        self.segments = ["*"] if segments == [_ANY_DEPTH, "*"] else segments


class _State(NamedTuple):
    """Where matching stands inside one folder."""

    winner: int  # the last pattern that matched the folder or one above it; -1 for none
    pending: frozenset[tuple[int, int]]  # later patterns that may yet match, each with its next segment


class Scope:
    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.patterns = [Pattern(text) for text in patterns]
        # Index -1 answers for files that no pattern matches.
        self._includes = [pattern.includes for pattern in self.patterns]
        self._includes.append(not any(self._includes))
        self._states: dict[tuple[int, frozenset[tuple[int, int]]], _State] = {}
        self._root = self._state(-1, {(index, 0) for index in range(len(self.patterns))})
        self._file_tests: dict[_State, list[tuple[Callable[[str], object], bool]]] = {}

    def _state(self, winner: int, steps: set[tuple[int, int]]) -> _State:
        pending = set()
        for index, step in steps:
            if index > winner:
                pending.add((index, step))
                while self.patterns[index].segments[step] == _ANY_DEPTH:  # it may match no folder at all
                    step += 1
                    pending.add((index, step))
        settled = all(self._includes[index] == self._includes[winner] for index, _ in pending)
        return _State(winner, frozenset(() if settled else pending))

    def _enter(self, state: _State, folder: str) -> _State:
        winner = state.winner
        steps = set()
        for index, step in state.pending:
            segments = self.patterns[index].segments
            if segments[step] == _ANY_DEPTH:
                steps.add((index, step))
            elif _matcher(segments[step])(folder):
                if step + 1 == len(segments):
                    winner = max(winner, index)
                else:
                    steps.add((index, step + 1))
        reached = (winner, frozenset(steps))
        if reached not in self._states:
            self._states[reached] = self._state(winner, steps)
        return self._states[reached]

    def _tests(self, state: _State) -> list[tuple[Callable[[str], object], bool]]:
        """For a file in this folder: name tests with their answers, the deciding one first."""
        if state not in self._file_tests:
            self._file_tests[state] = []
            for index, step in sorted(state.pending, reverse=True):
                pattern = self.patterns[index]
                if step + 1 == len(pattern.segments) and not pattern.folders_only:
                    self._file_tests[state].append((_matcher(pattern.segments[step]), pattern.includes))
        return self._file_tests[state]

    def _holds_submodule(self, state: _State, name: str) -> bool:
        """A submodule is one entry, so a pattern that could select a file in it selects it whole."""
        inner = self._enter(state, name)
        return self._includes[inner.winner] or any(self._includes[index] for index, _ in inner.pending)

    def _selected(self, trees: Trees, tree: bytes, state: _State) -> Iterator[tuple[Row, _State | None]]:
        """Rows in scope. A folder that is only partly in scope comes with the state inside it."""
        tests = self._tests(state)
        otherwise = self._includes[state.winner]
        encoding = sys.getfilesystemencoding()
        for row in trees.rows(tree):
            mode = row[0]
            name = row[1].decode(encoding, "surrogateescape")
            if mode == TREE:
                inner = self._enter(state, name)
                if inner.pending or self._includes[inner.winner]:
                    yield row, inner if inner.pending else None
            elif mode == SUBMODULE:
                if self._holds_submodule(state, name):
                    yield row, None
            else:
                keep = otherwise
                for matches, answer in tests:
                    if matches(name):
                        keep = answer
                        break
                if keep:
                    yield row, None

    def narrow(self, trees: Trees, tree: bytes, state: _State | None = None) -> bytes:
        """The tree of the files in scope."""
        state = state or self._root
        if not state.pending:
            return tree if self._includes[state.winner] else EMPTY_TREE
        rows = []
        for row, inner in self._selected(trees, tree, state):
            if not inner:
                rows.append(row)
                continue
            narrowed = self.narrow(trees, row[2], inner)
            if narrowed != EMPTY_TREE:
                rows.append((TREE, row[1], narrowed))
        return trees.build(rows)

    def matches_any(self, trees: Trees, tree: bytes, state: _State | None = None) -> bool:
        return any(
            not inner or self.matches_any(trees, row[2], inner)
            for row, inner in self._selected(trees, tree, state or self._root)
        )

    def holds(self, path: str) -> bool:
        """Whether the file at `path`, or the submodule at `path/`, is in scope."""
        *folders, name = path.rstrip("/").split("/")
        state = self._root
        for folder in folders:
            state = self._enter(state, folder)
        if path.endswith("/"):
            return self._holds_submodule(state, name)
        answers = (answer for matches, answer in self._tests(state) if matches(name))
        return next(answers, self._includes[state.winner])
