"""The files of the memory folder."""

import os
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import inside
from gkgate.memory.notes import MEMORY_DIR

EVENTS = "events"

Stamp = tuple[int, int, int, int]

_NOT_NOTES = ("index.md", "log.md")
_NO_STAMP = (0, 0, 0, 0)


def stamp_of(status: os.stat_result) -> Stamp:
    """Changes with any write: a program can put back a file's mtime, but not its ctime."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def scan(root: Path) -> dict[str, Stamp]:
    """Notes at the top and one folder down, and event files, by their path in the memory folder."""
    found: dict[str, Stamp] = {}
    if os.path.lexists(root / MEMORY_DIR):
        for folder in _scan_folder(root, "", found):
            _scan_folder(root, f"{folder}/", found)
    return found


def is_event_file(name: str) -> bool:
    return name.endswith(".json")


def _scan_folder(root: Path, prefix: str, found: dict[str, Stamp]) -> list[str]:
    """Add one folder's files to `found`, and return the folders in it."""
    endings = (".md", ".json") if prefix == f"{EVENTS}/" else (".md",)
    folders = []
    try:
        # Through a descriptor, each stat looks up one name instead of a whole path.
        descriptor = os.open(inside(root, f"{MEMORY_DIR}/{prefix}"), os.O_RDONLY | os.O_DIRECTORY)
        try:
            for entry in os.scandir(descriptor):
                name = entry.name
                if name[0] == "." or name in _NOT_NOTES:
                    continue
                if name.endswith(endings):
                    try:
                        found[prefix + name] = stamp_of(entry.stat())
                    except OSError:  # reading it will name the cause
                        found[prefix + name] = _NO_STAMP
                elif entry.is_dir():
                    folders.append(name)
        finally:
            os.close(descriptor)
    except OSError as error:
        message = f"cannot read the folder {MEMORY_DIR}/{prefix}: {error.strerror}"
        raise GkError("MEMORY_DIR_UNREADABLE", message, "make it a folder that you may read") from error
    return folders
