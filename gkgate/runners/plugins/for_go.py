"""Stands in for `go test`: runs it with -json, records the events, and prints what the user asked to see.

Unlike the other plug-ins it runs in gk's own Python.
"""

from __future__ import annotations

import glob
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from typing import Any

from .event_recorder import Recorder, start_recording

_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_NOT_A_PLAIN_RUN = {"bench", "c", "fuzz", "h", "help", "list", "n"}
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME|ATTR)\b")
_RESULT = re.compile(r"\s*--- (PASS|FAIL|SKIP): ")
_SUMMARY = re.compile(r"(ok  |\?   |FAIL)?\t")
_UNBUILT = re.compile(r"FAIL\t(\S+) \[((?:build|setup) failed)\]")
_PLACE = re.compile(r"^\s*(\S+\.go):(\d+):", re.MULTILINE)
_DEFINITION = re.compile(r"func ((?:Test|Example|Fuzz)\w*)\(")


class _Package:
    def __init__(self) -> None:
        self.outcomes: dict[str, str] = {}  # by test; "" while it runs
        self.output: dict[str, list[str]] = defaultdict(list)  # by test; "" is the package's own
        self.failed = False
        self.build_errors: str | None = None

    def note(self, test: str, action: str) -> None:
        if action not in ("run", *_OUTCOMES) or self.outcomes.get(test) == "failed":  # -count repeats a test
            return
        # When the process exits with 0 inside a test, Go credits the package's pass to that test.
        if action == "pass" and not any("--- PASS: " in line for line in self.output[test]):
            return
        self.outcomes[test] = _OUTCOMES.get(action, "")

    def cause(self, test: str) -> str:
        lines = [line for line in self.output[test] if not _PROGRESS.match(line) and not _RESULT.match(line)]
        return "\n".join(line.strip() for line in lines[:20])

    def quiet_output(self) -> str:
        """What `go test` prints for the package without -v."""
        own = self.output[""]
        if not self.failed:
            return "".join([line for line in own if _SUMMARY.match(line)][-1:])
        lines = []
        for test, outcome in self.outcomes.items():
            if outcome in ("failed", ""):
                indent = "    " * test.count("/")
                output = [line for line in self.output[test] if not _PROGRESS.match(line)]
                lines += [indent + line.lstrip() for line in output if _RESULT.match(line)]
                lines += [indent + line for line in output if not _RESULT.match(line)]
        return "".join(lines + own)


class _Run:
    """Takes in the events of `go test -json`, and prints as `go test` would with the user's flags."""

    def __init__(self, flags: set[str]) -> None:
        self.packages: dict[str, _Package] = defaultdict(_Package)
        self._builds: dict[str, str] = defaultdict(str)
        self._prints_json = "json" in flags
        self._verbose = "v" in flags

    def take(self, line: bytes) -> None:
        try:
            event = json.loads(line)
            action = event["Action"]
        except (ValueError, TypeError, KeyError):
            _write(sys.stdout, line)
            unbuilt = _UNBUILT.match(line.decode(errors="replace"))
            if unbuilt:  # before Go 1.24, this is no event
                self.packages[unbuilt[1]].build_errors = unbuilt[2]
            return
        if self._prints_json:
            _write(sys.stdout, line)
        if action == "build-output":
            self._builds[event["ImportPath"]] += event["Output"]
            self.print(sys.stderr, event["Output"])
        elif "Package" in event:
            self._take_test_event(self.packages[event["Package"]], action, event)

    def _take_test_event(self, package: _Package, action: str, event: dict[str, Any]) -> None:
        test = event.get("Test", "")
        if action == "output":
            package.output[test].append(event["Output"])
            if self._verbose:
                self.print(sys.stdout, event["Output"])
        elif test:
            package.note(test, action)
        elif action in _OUTCOMES:
            package.failed = action == "fail"
            if "FailedBuild" in event:
                package.build_errors = self._builds[event["FailedBuild"]]
            if not self._verbose:
                self.print(sys.stdout, package.quiet_output())

    def print(self, stream: Any, text: str) -> None:
        if not self._prints_json:
            _write(stream, text.encode(errors="replace"))


def _write(stream: Any, data: bytes) -> None:
    stream.buffer.write(data)
    stream.buffer.flush()


def _flags(go: str, arguments: list[str]) -> set[str]:
    """The names of the flags that are on, in GOFLAGS or in the command."""
    settings = subprocess.run([go, "env", "GOFLAGS"], capture_output=True, text=True).stdout.split()
    flags = set()
    for word in settings + arguments:
        name, _, value = word.lstrip("-").partition("=")
        if word.startswith("-"):
            name = name.removeprefix("test.")
            if value == "false":
                flags.discard(name)
            else:
                flags.add(name)
    return flags


def _folders(go: list[str], packages: list[str]) -> dict[str, str]:
    if not packages:
        return {}
    listing = [*go, "list", "-e", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}", *packages]
    lines = subprocess.run(listing, capture_output=True).stdout.splitlines()
    return dict(os.fsdecode(line).split("\t", 1) for line in lines if b"\t" in line)


def _definitions(folder: str) -> dict[str, tuple[str, int]]:
    places = {}
    for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*_test.go"))):
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                for number, line in enumerate(file, 1):
                    found = _DEFINITION.match(line)
                    if found:
                        places[found[1]] = (path, number)
    return places


def _record(recorder: Recorder, name: str, package: _Package, folder: str, cwd: str) -> None:
    places = _definitions(folder or cwd)
    for test, outcome in package.outcomes.items():
        path, line = places.get(test.partition("/")[0], ("", 0))
        title = test if path else f"{name}::{test}"
        if outcome:
            recorder.case(path, title, line, outcome, "" if outcome == "passed" else package.cause(test))
        elif package.failed:  # it was running at a crash or a timeout
            recorder.case(path, title, line, "failed", package.cause(test))
        else:
            recorder.unrun(path, title)
    if package.build_errors is not None:
        place = _PLACE.search(package.build_errors)
        if place:
            message = package.build_errors[place.start() :]
            recorder.case(os.path.join(cwd, place[1]), "", int(place[2]), "failed", message, broken=True)
        else:
            recorder.case("", name, 0, "failed", package.build_errors, broken=True)
    elif package.failed and not {"failed", ""} & set(package.outcomes.values()):
        recorder.case("", name, 0, "failed", package.cause(""), broken=not package.outcomes)


def main(command: list[str]) -> int:
    """`command` is the real go, then `[-C FOLDER] test ARGUMENTS...`."""
    split = 3 if command[1] == "-C" else 1
    go = command[:split]
    arguments = command[split + 1 :]
    flags = _flags(go[0], arguments)
    recorder = None
    if not flags & _NOT_A_PLAIN_RUN and not any(word.lstrip("-") == "json=false" for word in arguments):
        recorder = start_recording("go test", selects=False)
    if recorder is None:
        os.execv(command[0], command)
    if arguments[:1] == ["-C"]:  # it must stay the first flag
        go += arguments[:2]
        arguments = arguments[2:]
    cwd = os.path.abspath(go[2] if len(go) > 1 else ".")

    run = _Run(flags)
    with subprocess.Popen([*go, "test", "-json", *arguments], stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            run.take(line)
    if process.returncode and run.packages and any(word.startswith(".") for word in arguments):
        run.print(sys.stdout, "FAIL\n")  # the last line after a list of packages, which -json leaves out
    folders = _folders(go, [name for name, package in run.packages.items() if package.outcomes])
    for name, package in run.packages.items():
        _record(recorder, name, package, folders.get(name, ""), cwd)
    recorder.close(finished=process.returncode >= 0)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode
