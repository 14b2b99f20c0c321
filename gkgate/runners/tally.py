"""The results of all the runs in one command, with paths that mean the same in every checkout."""

import os
import re
from pathlib import Path

from gkgate.runners.cases import MESSAGE_LIMIT, Case

_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Tally:
    def __init__(self, root: Path) -> None:
        self.cases: dict[str, Case] = {}
        self.reported = False
        self.unrun: set[str] = set()
        self.problems: list[str] = []
        self.all_selected = True
        # The longer first, because one may end with the other, as /private/tmp does with /tmp.
        self._roots = sorted({os.path.abspath(root), os.path.realpath(root)}, key=len, reverse=True)
        either_root = "|".join(map(re.escape, self._roots))
        self._root_pattern = re.compile(rf"(?<![\w.-])(?:{either_root})(?![\w.-])(/?)")
        self._files: dict[str, str] = {"": ""}

    def add(self, case: Case) -> None:
        """Of a test that ran several times, a failure outweighs a pass, and a pass outweighs a skip."""
        earlier = self.cases.get(case.id)
        if earlier is None or _WEIGHT[case.outcome] > _WEIGHT[earlier.outcome]:
            self.cases[case.id] = case

    def file(self, path: str) -> str:
        """An absolute path as seen from the root, or "" if it lies outside."""
        if path not in self._files:
            self._files[path] = self._below_root(os.path.normpath(path))
            if not self._files[path]:
                self._files[path] = self._below_root(os.path.realpath(path))
        return self._files[path]

    def _below_root(self, path: str) -> str:
        for root in self._roots:
            if path.startswith(root + "/"):
                return path[len(root) + 1 :]
        return ""

    def portable(self, text: str) -> str:
        """The text without this checkout's path, and without the lone surrogates that UTF-8 cannot hold."""
        if "/" in text and any(root in text for root in self._roots):
            text = self._root_pattern.sub(lambda found: "" if found[1] else ".", text)
        if not text.isascii():
            text = text.encode(errors="backslashreplace").decode()
        return text

    def message(self, text: str) -> str:
        if not text:
            return ""
        text = self.portable(_COLOUR.sub("", text)).strip()
        if len(text) > MESSAGE_LIMIT:
            return text[: MESSAGE_LIMIT - 3] + "..."
        return text
