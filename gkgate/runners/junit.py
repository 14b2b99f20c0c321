"""Reads the JUnit files that a command wrote."""

import glob
import os
import stat
from pathlib import Path
from xml.etree.ElementTree import Element

from junitparser import Error, Failure, JUnitXml, JUnitXmlError, Skipped, TestCase

from gkgate.runners.cases import Case, CaseOutcome
from gkgate.runners.tally import Tally

SIZE_LIMIT_MB = 100


class JUnitFiles:
    """The files that a path or glob names. Made before the command starts, to tell old files from new."""

    def __init__(self, cwd: Path, pattern: str) -> None:
        self._cwd = cwd
        self._pattern = pattern
        self._before = self._versions()

    def _versions(self) -> dict[str, tuple[int, int, int]]:
        names = glob.glob(self._pattern, root_dir=self._cwd, recursive=True, include_hidden=True)
        versions = {}
        for name in [self._pattern, *names]:  # a plain path may hold brackets
            try:
                status = os.stat(self._cwd / name)
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode):
                versions[name] = (status.st_ino, status.st_mtime_ns, status.st_size)
        return versions

    def read(self, tally: Tally) -> None:
        tally.all_selected = False
        written = [name for name, version in self._versions().items() if version != self._before.get(name)]
        if not written:
            tally.problems.append(f"the command wrote no report at {self._pattern}")
        for name in sorted(written):
            tally.reported = True
            try:
                self._read_file(self._cwd / name, tally)
            except (OSError, SyntaxError, ValueError, LookupError, RecursionError, JUnitXmlError) as error:
                tally.problems.append(tally.message(f"{name} cannot be read as JUnit XML: {error}"))

    def _read_file(self, path: Path, tally: Tally) -> None:
        if path.stat().st_size > SIZE_LIMIT_MB * 1024 * 1024:
            raise ValueError(f"it is larger than {SIZE_LIMIT_MB} MB")
        files = {"": ""}
        for suite in JUnitXml.fromfile(str(path)):
            suite_name = suite.name
            # junitparser has no accessor for `file` and `line`, and is slow to wrap each of many tests.
            for test in suite._elem.iter("testcase"):
                named = test.get("file", "")
                if named not in files:
                    files[named] = self._locate(named, tally)
                group = test.get("classname") or suite_name
                name = test.get("name")
                case_id = tally.portable(f"{group}::{name}" if group and name else group or name or "")
                line = test.get("line", "")
                number = int(line) if line.isdecimal() else 0
                if len(test) == 0:  # most tests
                    tally.add(Case(case_id, files[named], number, "passed"))
                else:
                    outcome, message = _outcome(test)
                    tally.add(Case(case_id, files[named], number, outcome, tally.message(message)))

    def _locate(self, named: str, tally: Tally) -> str:
        path = os.path.join(self._cwd, named)
        return tally.file(os.path.abspath(path)) if os.path.isfile(path) else ""


def _outcome(test: Element) -> tuple[CaseOutcome, str]:
    results = TestCase.fromelem(test).result  # type: ignore[no-untyped-call]
    for result in results:
        if isinstance(result, Failure | Error):
            return "failed", result.message or result.text or ""
    for result in results:
        if isinstance(result, Skipped):
            return "skipped", result.message or result.text or ""
    return "passed", ""
