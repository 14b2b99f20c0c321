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
from string import Template
from typing import NamedTuple

from gkgate.git.process import split_paths, try_git
from gkgate.git.project import STATE_DIR, top_of
from gkgate.masking.attachments import text_encoding
from gkgate.masking.values import assignments

LOCAL_INPUTS = "cache/inputs"  # where `gk run start` keeps them, in .graphkit/

_ENV_FILE = re.compile(
    r"(?:^|/)(?:\.env[^/]*|[^/]*\.env(?:\.[^/]+)?|env\.(?:sh|fish|local)|\.flaskenv|\.dev\.vars[^/]*"
    r"|\.?secrets?(?:\.(?:sh|json|toml|ya?ml))?|\.npmrc|\.pypirc|[^/]*\.tfvars|[^/]*\.local\.(?:json|toml|ya?ml)"
    r"|local\.(?:properties|settings\.json))$|(?:^|/)\.envs/|(?:^|/)\.env/[^/]+$"
)
_EXAMPLE = re.compile(r"\b(?:example|sample|template|dist)\b(?!\.local)")
_SET_COMMAND = re.compile(r"^\s*(?:set(?: -\w+)+|setenv) (\w+) +", re.MULTILINE)  # of fish and csh
_OTHERS_CODE = {"node_modules", "site-packages", "vendor", "target", "__pycache__", ".git", STATE_DIR}
_MAX_DEEPER_FOLDERS = 200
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
        if checkout == top:
            paths = _env_files(top)
        else:
            paths = _recent_env_files(checkout, int(time.monotonic() / 10))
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
                texts = value if isinstance(value, list) else [value]
                for text in texts:
                    yield Variable(name, str(text), f"the input {name}")


@lru_cache(maxsize=4)
def _recent_env_files(checkout: Path, period: int) -> list[str]:
    """The main checkout's index may be large, and a run makes several maskers for each node."""
    return _env_files(checkout)


def _env_files(checkout: Path) -> list[str]:
    untracked = ["./"]
    if os.path.lexists(checkout / ".git"):
        listing = try_git(checkout, "ls-files", "-z", "--others", "--directory", "--exclude=.graphkit/")
        if listing.returncode == 0:
            untracked = split_paths(listing.stdout)
    with suppress(OSError):  # git lists nothing that is inside a submodule
        submodules = os.fsdecode((checkout / ".gitmodules").read_bytes())
        untracked += [f"{path}/" for name, path in assignments(submodules) if name == "path"]
    paths = [entry for entry in untracked if not entry.endswith("/")]
    paths += _files_in(checkout, [entry for entry in untracked if entry.endswith("/")])
    return sorted(path for path in paths if _is_env_file(path))


def _files_in(checkout: Path, tops: list[str]) -> Iterator[str]:
    """Level by level and up to a limit, since a folder that git does not track can be huge."""
    folders = list(tops)
    for folder in folders:
        with suppress(OSError):
            entries = sorted(os.scandir(checkout / folder), key=lambda entry: entry.name)
            names = {entry.name for entry in entries}
            if Path(folder).name in _OTHERS_CODE or names & {"pyvenv.cfg", "CACHEDIR.TAG"}:
                continue
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield f"{folder}{entry.name}".removeprefix("./")
                elif len(folders) < len(tops) + _MAX_DEEPER_FOLDERS:
                    folders.append(f"{folder}{entry.name}/")


def _is_env_file(path: str) -> bool:
    return bool(_ENV_FILE.search(path)) and not _EXAMPLE.search(os.path.basename(path))


def _variables(checkout: Path, path: str) -> Iterator[Variable]:
    # Slow to import, and many projects have no env file. `dotenv_values` would log each line that is no
    # assignment, and keep only the last value of a name.
    from dotenv.parser import parse_stream

    data = b""
    if os.path.isfile(checkout / path):  # a password manager may put a pipe here, which would block
        with suppress(OSError), open(checkout / path, "rb") as file:
            data = file.read(_MAX_BYTES)
    text = data.decode(text_encoding(data), errors="replace").removeprefix("\ufeff")
    bindings = parse_stream(io.StringIO(text, newline=None))
    values = [(binding.key, binding.value) for binding in bindings if binding.key and binding.value]
    known = dict(values)
    values += [(name, Template(value).safe_substitute(known)) for name, value in values if "$" in value]
    # Shells and other tools take more forms than dotenv does, and a line that is commented out is secret too.
    values += assignments(_SET_COMMAND.sub(r"\1=", text))
    for name, value in dict.fromkeys(values):
        yield Variable(name, value, f"{name} in {path}")
