"""The variables in a project's env files that git does not track."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.git.process import split_paths, try_git
from gkgate.git.project import top_of
from gkgate.masking.attachments import text_encoding

_ENV_FILE = re.compile(r"\.env\..+|.*\.env|\.envrc(?:\..+)?|\.dev\.vars")
_EXAMPLE = re.compile(r"\b(?:example|sample|template|dist)\b")
_MAX_BYTES = 1024 * 1024


class Variable(NamedTuple):
    name: str
    value: str
    label: str


def env_file_variables(root: Path) -> Iterator[Variable]:
    for checkout in _checkouts(top_of(root)):
        for path in _env_files(checkout):
            yield from _variables(checkout, path)


def _checkouts(top: Path) -> list[Path]:
    """A linked worktree has no copy of the main checkout's ignored files, but its commands can read them."""
    if not os.path.isfile(top / ".git"):
        return [top]
    main = os.fsdecode(try_git(top, "worktree", "list", "--porcelain").stdout).partition("\n")[0]
    if not main.startswith("worktree "):
        return [top]
    return [top, Path(main.removeprefix("worktree "))]


def _env_files(checkout: Path) -> list[str]:
    """Of a folder with no tracked file, such as node_modules, only the top is searched."""
    untracked = ["./"]
    if os.path.lexists(checkout / ".git"):
        listing = try_git(checkout, "ls-files", "-z", "--others", "--directory")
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
