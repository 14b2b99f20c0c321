"""Collects per-test results from one command.

with collecting(root, cwd, command, env) as collection:
    run_command(command, cwd, timeout, env={**env, **collection.env})
cases = collection.cases()
"""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from gkgate.base.errors import counted, some
from gkgate.runners.asking import FOLDER_PREFIX, ask_runners
from gkgate.runners.cases import Case
from gkgate.runners.event_files import read_events
from gkgate.runners.tally import Tally

if TYPE_CHECKING:
    from gkgate.runners.junit import JUnitFiles


class Collection:
    """Give `env` to the command. Read the rest once it has ended, inside the `with` block or after it."""

    def __init__(self, root: Path, env: dict[str, str], source: "Path | JUnitFiles", selecting: bool) -> None:
        self.env = env
        self._root = root
        self._source = source
        self._selecting = selecting

    @cached_property
    def _tally(self) -> Tally:
        tally = Tally(self._root)
        if isinstance(self._source, Path):
            read_events(self._source, tally)
        else:
            self._source.read(tally)
        return tally

    def cases(self) -> list[Case] | None:
        """One case for each id. None if no runner reported, and empty if a runner ran no test."""
        if not self._tally.reported:
            return None
        return list(self._tally.cases.values())

    @property
    def unrun(self) -> list[str]:
        """The ids of tests that were collected and never ran. They are not among the cases."""
        return sorted(self._tally.unrun - self._tally.cases.keys())

    @property
    def problem(self) -> str:
        """Why the results are not whole, as a clause for a message, or ""."""
        if self._tally.problems:
            return self._tally.problems[0]
        if self.unrun:
            return f"{counted(len(self.unrun), 'collected test')} never ran: {some(self.unrun, 3)}"
        return ""

    @property
    def finished(self) -> bool:
        """Every runner that started ran all that it collected, and a named report was written."""
        return not self.problem

    @property
    def selected(self) -> bool:
        """`only_files` was given, and every runner that reported kept to it."""
        return self._selecting and self._tally.reported and self._tally.all_selected


@contextmanager
def collecting(
    root: Path,
    cwd: Path,
    command: str | Sequence[str],
    env: Mapping[str, str] | None,
    report: str | None = None,
    only_files: Iterable[str] | None = None,
    keep_going: bool = False,
) -> Iterator[Collection]:
    """Ask the runners that `command` starts for their results.

    `env` is what the caller adds to gk's own environment; the collection's `env` goes on top of it.
    `report` is a JUnit path or glob from `cwd`; with it, no runner is asked.
    `only_files` are test files, from `root`.
    `keep_going` makes a runner go on after a failure or a broken file, in spite of `-x` or `--bail`.
    """
    if report:
        from gkgate.runners.junit import JUnitFiles  # junitparser is slow to import

        yield Collection(root, {}, JUnitFiles(cwd, report), selecting=False)
        return

    selection = None
    if only_files is not None:
        selection = [os.path.realpath(root / file) for file in only_files]
    with tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "request.json").write_text(json.dumps({"only_files": selection, "keep_going": keep_going}))
        variables = ask_runners(
            folder, root, cwd, command, {**os.environ, **(env or {})}, selection is not None
        )
        collection = Collection(root, variables, folder, selecting=selection is not None)
        yield collection
        collection.cases()  # read them before the folder goes
