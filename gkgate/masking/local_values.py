"""Values that are kept out of git: a project's untracked env files, and the inputs of its runs."""

import io
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gkgate.git.process import split_paths, try_git
from gkgate.git.project import STATE_DIR, top_of
from gkgate.masking.attachments import text_encoding

LOCAL_INPUTS = "cache/inputs"  # where `gk run start` keeps them, in .graphkit/

_ENV_FILE = re.compile(r"\.env\..+|.*\.env|\.envrc(?:\..+)?|\.dev\.vars")
_EXAMPLE = re.compile(r"\b(?:example|sample|template|dist)\b")
_MAX_BYTES = 1024 * 1024
_LATEST_RUNS = 20


class Variable(NamedTuple):
    name: str
    value: str
    label: str


def local_variables(root: Path) -> Iterator[Variable]:
    top = top_of(root)
    checkouts = _checkouts(top)
    # A linked worktree has no copy of the main checkout's ignored files, but its commands can read them.
    for checkout in dict.fromkeys([top, checkouts[0]]):
        paths = (
            _env_files(top) if checkout == top else _recent_env_files(checkout, int(time.monotonic() / 10))
        )
        for path in paths:
            yield from _variables(checkout, path)
    # The agents of an execution work in other worktrees than the one that holds its run.
    for checkout in dict.fromkeys([top, *checkouts]):
        yield from _run_inputs(checkout / root.relative_to(top))


def _checkouts(top: Path) -> list[Path]:
    """For a linked worktree, all checkouts of its repository, with the main one first."""
    if not os.path.isfile(top / ".git"):
        return [top]
    lines = os.fsdecode(try_git(top, "worktree", "list", "--porcelain").stdout).split("\n")
    return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")] or [top]


def _run_inputs(root: Path) -> Iterator[Variable]:
    """The inputs that the latest runs kept out of their ledgers. A run's id starts with its time."""
    for file in sorted((root / STATE_DIR / LOCAL_INPUTS).glob("*.json"))[-_LATEST_RUNS:]:
        # Whoever goes on with that run is told of a damaged file.
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            for name, value in json.loads(file.read_bytes())["inputs"].items():
                for text in value if isinstance(value, list) else [value]:
                    yield Variable(name, str(text), f"the input {name}")


@lru_cache(maxsize=4)
def _recent_env_files(checkout: Path, period: int) -> list[str]:
    """The main checkout's index may be large, and a run makes several maskers for each node."""
    return _env_files(checkout)


def _env_files(checkout: Path) -> list[str]:
    """Of a folder with no tracked file, such as node_modules, only the top is searched."""
    untracked = ["./"]
    if os.path.lexists(checkout / ".git"):
        listing = try_git(checkout, "ls-files", "-z", "--others", "--directory", "--exclude=.graphkit/")
        if listing.returncode == 0:
            untracked = split_paths(listing.stdout)
    paths = []
    for entry in untracked:
        if not entry.endswith("/"):
            paths.append(entry)
            continue
        with suppress(OSError):
            paths += [os.path.normpath(entry + name) for name in os.listdir(checkout / entry)]
    return sorted(path for path in paths if _is_env_file(os.path.basename(path)))


def _is_env_file(name: str) -> bool:
    return bool(_ENV_FILE.fullmatch(name)) and not _EXAMPLE.search(name)


def _variables(checkout: Path, path: str) -> Iterator[Variable]:
    # Slow to import, and many projects have no env file. `dotenv_values` would log each line that is no
    # assignment, and keep only the last value of a name.
    from dotenv.parser import parse_stream

    data = b""
    if os.path.isfile(checkout / path):  # a password manager may put a pipe here, which would block
        with suppress(OSError), open(checkout / path, "rb") as file:
            data = file.read(_MAX_BYTES)
    text = data.decode(text_encoding(data), errors="replace").removeprefix("\ufeff")
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key and binding.value:
            yield Variable(binding.key, binding.value, f"{binding.key} in {path}")
