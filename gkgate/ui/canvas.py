"""All that one `gk ui` holds between requests."""

import copy
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import inside, locked, outside_project
from gkgate.ui.jobs import Jobs
from gkgate.ui.working_copy import WorkingCopy


class Canvas:
    def __init__(self, root: Path, file: str) -> None:
        self.root = root
        self.jobs = Jobs()
        self.file = self.graph_path(file)  # the graph that the page opens with
        self._copies: dict[str, WorkingCopy] = {}
        self._accepted: dict[str, dict[str, str]] = {}  # by tab
        self._tab = ""

    def seen_from(self, tab: str) -> "Canvas":
        """The same graphs and jobs, with one browser tab's own steps to undo and acceptances."""
        view = copy.copy(self)
        view._tab = tab
        return view

    @property
    def accepted(self) -> dict[str, str]:
        """Who has accepted each question of the working tree's verdict in this tab. It is never stored."""
        return self._accepted.setdefault(self._tab, {})

    def graph_path(self, file: str) -> str:
        """The page may name any YAML file in the project, and nothing else."""
        path = posixpath.normpath(file)
        if path.startswith(("/", "../")) or not path.isprintable():
            raise outside_project(file[:200])
        real = inside(self.root, path).relative_to(self.root)
        if real.suffix not in (".yaml", ".yml") or ".git" in (part.lower() for part in real.parts):
            raise GkError("NOT_A_GRAPH", f"{file[:200]} is not a graph file", "name a .yaml or .yml file")
        return path

    @contextmanager
    def copy_of(self, file: str) -> Iterator[WorkingCopy]:
        path = self.graph_path(file)
        with locked(self.root):  # against other requests, and against another `gk ui`
            if path not in self._copies:
                self._copies[path] = WorkingCopy(self.root, path)
            self._copies[path].serve(self._tab)
            yield self._copies[path]
