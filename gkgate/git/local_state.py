"""Keeping gk's local files out of `git add -A`, whichever branch is checked out."""

from contextlib import suppress
from pathlib import Path

from gkgate.base.files import locked
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR, local_dir

# The committed .gitignore files name these too, but leave with their branch.
_POINTERS = ("active", ".last-index", ".trace-log", "runs/.active", "runs/.new/", "runs/index.jsonl")


def _common_folder(root: Path) -> Path | None:
    found = git_line(root, "rev-parse", "--git-common-dir")
    return root / found if found else None


def exclude_pointers(root: Path) -> None:
    """Add them to the clone's own ignore rules, once. A sandbox may not allow that."""
    common = _common_folder(root)
    if common is None:
        return
    lines = "".join(f"**/{STATE_DIR}/{name}\n" for name in _POINTERS)
    block = f"\n# Added by gk: its local files.\n{lines}".encode()
    with suppress(OSError):
        (common / "info").mkdir(exist_ok=True)
        with locked(common / "info"), open(common / "info/exclude", "a+b") as file:
            file.seek(0)
            if block not in file.read():
                file.write(block)


def private_folder(root: Path, name: str) -> Path:
    """A folder in git's common directory; where there is none to write in, an ignored one in the project."""
    common = _common_folder(root)
    if common:
        with suppress(OSError):
            (common / "gkgate" / name).mkdir(parents=True, exist_ok=True)
            return common / "gkgate" / name
    return local_dir(root, f"cache/{name}")
