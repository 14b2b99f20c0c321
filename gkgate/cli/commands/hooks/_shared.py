import os
import sys
from collections.abc import Iterable
from pathlib import Path

from gkgate.git.project import top_of
from gkgate.git.repository import Repository, require_repository


def whole_repository() -> Repository:
    return require_repository(top_of(Path.cwd().resolve()), "a hook")


def this_program() -> Path | None:
    """The `gk` that is running, for hooks that an editor starts with another PATH."""
    candidates = (Path(sys.argv[0]).absolute(), Path(sys.executable).with_name("gk"))
    return next((path for path in candidates if path.name == "gk" and path.is_file()), None)


def outcomes(changes: Iterable[tuple[Path, str]]) -> dict[str, str]:
    return {os.path.relpath(path): outcome for path, outcome in changes}
