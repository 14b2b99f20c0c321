"""Where the project is, and its `.graphkit/` folder."""

import os
import stat
from pathlib import Path

from gkgate.base.environment import home
from gkgate.base.errors import GkError
from gkgate.base.files import create

GRAPH_FILE = "graph.yaml"
STATE_DIR = ".graphkit"
EVIDENCE_DIR = f"{STATE_DIR}/evidence"  # unless a graph names another
RUNS_DIR = f"{STATE_DIR}/runs"

# Committed, so these bytes must be the same on every branch. Ignore new local files from inside
# their own folder (see `local_dir`) instead of adding a line here. No line may begin with "!", which
# would override the user's own rules.
_STATE_IGNORE = b"""\
# Written by gk. Commit this file.
/.last-index
/.trace-log
/active
/cache/
/reports/
/tmp/
.gk-*.tmp
"""
_STATE_ATTRIBUTES = b"""\
# Written by gk: GitHub collapses these files in a diff.
/evidence/*/*.json linguist-generated
/runs/** linguist-generated
/memory/events/** linguist-generated
"""


def enclosing_project(start: Path) -> Path | None:
    """The nearest folder with `graph.yaml` or `.graphkit/`, else the top of the repository."""
    for folder in (start, *start.parents):
        if os.path.lexists(folder / GRAPH_FILE) or _has_git(folder):
            return folder
        if (folder / STATE_DIR).is_dir() and not _is_common_ground(folder):
            return folder
    return None


def _has_git(folder: Path) -> bool:
    """Git overlooks an empty .git folder, and sandboxes leave those behind."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git/HEAD")


def _is_common_ground(folder: Path) -> bool:
    """~/.graphkit holds the user's templates, and a stray one in / or /tmp must not claim all below it."""
    return folder in (home().resolve(), folder.parent) or bool(folder.stat().st_mode & stat.S_ISVTX)


def find_root(start: Path | None = None) -> Path:
    start = (start or Path.cwd()).resolve()
    return enclosing_project(start) or start


def top_of(folder: Path) -> Path:
    """The top of the repository around `folder`, without asking git; outside one, `folder` itself."""
    return next((each for each in (folder, *folder.parents) if _has_git(each)), folder)


def locate_graph(argument: str | None) -> tuple[Path, str]:
    """The project root and the graph's path within it, for an optional FILE argument."""
    if argument is None:
        return find_root(), GRAPH_FILE
    folder = Path(argument).parent.resolve()
    root = enclosing_project(folder)
    if root is None:
        root = find_root() if folder.is_relative_to(find_root()) else folder
    return root, (folder / Path(argument).name).relative_to(root).as_posix()


def split_project(graph: str) -> tuple[str, str]:
    """A graph's path as its project's folder and the rest. Unlike `locate_graph`, no change can alter it."""
    folder, _, name = os.path.normpath(graph).rpartition("/")
    if name == GRAPH_FILE:
        return (folder, name)
    return ("", os.path.normpath(graph))


def own_folder(root: Path, path: str) -> Path:
    """A folder that gk writes in. Git cannot track files behind a symlink, so none may be on the way."""
    folder = root / path
    if Path(os.path.realpath(folder)) != folder:
        raise GkError(
            "PATH_OUTSIDE_PROJECT",
            f"{path} is reached through a symlink, so git cannot hold its files",
            "make it a real folder inside the project",
        )
    return folder


def state_dir(root: Path, name: str = "") -> Path:
    """Create `.graphkit/<name>` for writing, with the ignore rules that go with it."""
    folder = own_folder(root, f"{STATE_DIR}/{name}")
    folder.mkdir(parents=True, exist_ok=True)
    create(root / STATE_DIR / ".gitignore", _STATE_IGNORE)
    create(root / STATE_DIR / ".gitattributes", _STATE_ATTRIBUTES)
    return folder


def local_dir(root: Path, name: str) -> Path:
    """Create `.graphkit/<name>` for files that never show in `git status`."""
    folder = own_folder(root, f"{STATE_DIR}/{name}")
    create(folder / ".gitignore", b"*\n")
    return folder
