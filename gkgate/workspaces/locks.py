"""What each package resolves to in a lock file, as a digest that changes only when that does."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.components import components
from gkgate.workspaces.lock_formats import READERS, UNKNOWN, Locked, LockFile, member_id
from gkgate.workspaces.manifests import read_text
from gkgate.workspaces.packages import Members

_MAX_LOCK = 64 * MIB


class Resolutions:
    def __init__(self, lock: LockFile, whole_file: bytes) -> None:
        self._whole_file = whole_file
        self._digests = _digests(lock.entries, whole_file)
        self._by_name = defaultdict(list)
        for key, entry in lock.entries.items():
            self._by_name[entry.name].append(self._digests[key])
        self.common = _digest(lock.settings) + self._digests.get(member_id(""), b"")

    def of_member(self, folder: str) -> bytes:
        return self._digests.get(member_id(folder), self._whole_file)

    def of_names(self, names: Iterable[str]) -> bytes:
        """Every version of these names, for a package that imports them without asking for one."""
        return b"".join(sorted(digest for name in names for digest in self._by_name.get(name, ())))


def read_locks(snapshot: Snapshot, group: Members) -> dict[str, Resolutions]:
    """The group's lock files by name. One that gk cannot follow is left out, and so counts whole."""
    found = {}
    for name, read in READERS.get(group.kind, {}).items():
        entry = snapshot.entry(name)
        try:
            text = read_text(snapshot, name, _MAX_LOCK)
            if entry and text and "\n<<<<<<<" not in text:
                found[name] = Resolutions(read(text, group), _digest(text))
        except (GkError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
    return found


def _digest(text: str) -> bytes:
    return hashlib.sha1(text.encode(errors="replace")).digest()


def _digests(entries: dict[str, Locked], whole_file: bytes) -> dict[str, bytes]:
    """For each entry, a hash of it and all that it needs. Workspace members are followed by the caller."""
    entries = entries | {UNKNOWN: Locked("", whole_file.hex(), [])}
    members = member_id("")
    edges = {
        key: [need if need in entries else UNKNOWN for need in entry.needs if not need.startswith(members)]
        for key, entry in entries.items()
    }
    digests: dict[str, str] = {}
    for component in components(edges):
        lines: list[str] = []
        for key in sorted(component):
            lines += (key, entries[key].text)
            lines += [digests.get(need, need) for need in edges[key]]
        digests.update(dict.fromkeys(component, _digest("\0".join(lines)).hex()))
    return {key: digest.encode() for key, digest in digests.items()}
