"""Bringing a project's kit up to date, or removing it, without losing anything that the user wrote."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk, inside, locked, write_atomic
from gkgate.git.project import state_dir
from gkgate.hosts.host import Host
from gkgate.hosts.kit.file_parts import KitPart, part_in
from gkgate.hosts.kit.formatters import lost_frontmatter, wording
from gkgate.hosts.kit.manifest import (
    Manifest,
    digest,
    installed_hosts,
    is_untouched,
    manifest_path,
    read_manifest,
)
from gkgate.hosts.kit.render import render_kit

# edited: ours, but changed by the user. foreign: the user's own, in the place of one of ours. Both are kept.
KitAction = Literal["added", "updated", "reset", "removed", "unchanged", "edited", "foreign"]
_WRITES = ("added", "updated", "reset", "removed")
_BOM = "\ufeff"


class KitChange(NamedTuple):
    path: str
    action: KitAction


def install(root: Path, host: Host, force: bool = False, dry_run: bool = False) -> list[KitChange]:
    changes = _sync(root, host, render_kit(root, host), force, dry_run)
    if not dry_run:
        state_dir(root)
    return changes


def uninstall(root: Path, host: Host, force: bool = False, dry_run: bool = False) -> list[KitChange]:
    return _sync(root, host, {}, force, dry_run)


def update_agents(root: Path, host: Host) -> list[KitChange]:
    """Only the installed agents' files, which name their models."""
    return _sync(root, host, render_kit(root, host), force=False, dry_run=False, only=f"{host.agents}/")


def _sync(
    root: Path, host: Host, wanted: dict[str, str], force: bool, dry_run: bool, only: str = ""
) -> list[KitChange]:
    """Everything is worked out before anything is written, so that a refusal changes nothing."""
    with locked(root):
        sync = _KitSync(root, host, force)
        paths = {path for path in sync.before.files if path.startswith(only)}
        if not only:
            paths.update(wanted)
        changes = [KitChange(path, sync.settle(path, wanted.get(path))) for path in sorted(paths)]
        if sync.after.files != sync.before.files:
            # Last, since a file that already is what gk would write is taken as ours after a crash.
            sync.writes[manifest_path(host)] = sync.after.text().encode() if sync.after.files else None
        targets = {inside(root, path): data for path, data in sync.writes.items()}
        if dry_run:
            return changes
        for target, data in targets.items():
            if data is None:
                _delete(root, target)
            else:
                write_atomic(target, data)
    return changes


class _KitSync:
    """Works out, file by file, the writes and the new manifest for one host."""

    def __init__(self, root: Path, host: Host, force: bool) -> None:
        self.root = root
        self.force = force
        self.before = read_manifest(root, host)
        self.after = Manifest(dict(self.before.files), list(self.before.created))
        self.others = [read_manifest(root, other) for other in installed_hosts(root) if other != host]
        self.their_files = {os.path.realpath(root / path) for other in self.others for path in other.files}
        self.writes: dict[str, bytes | None] = {}  # None deletes

    def settle(self, path: str, wanted: str | None) -> KitAction:
        part = part_in(path)
        self.after.files.pop(path, None)
        if self._serves_another_host(path, part, wanted):
            return "unchanged"
        if not part.shared and os.path.islink(self.root / path):
            return "foreign"
        raw = Disk(self.root).read(path, 16 * MIB)
        present = _take(part, path, raw)
        manifests = [self.before, *self.others]
        written = [manifest.files[path] for manifest in manifests if path in manifest.files]
        action = self._action(part, present, wanted, written)

        if part.shared and (raw is None or any(path in manifest.created for manifest in manifests)):
            self.after.created.append(path)
        if action in _WRITES:
            self._write(part, path, raw or b"", wanted)
        if action == "edited":
            self.after.files[path] = written[0] if written else ""
        elif wanted is not None and action != "foreign":
            self.after.files[path] = digest(wanted)
        return action

    def _serves_another_host(self, path: str, part: KitPart, wanted: str | None) -> bool:
        if wanted is None and any(path in other.files for other in self.others):
            return True  # AGENTS.md serves several hosts
        if part.shared or path in self.before.files:
            return False
        # Teams link one host's skills folder to another's.
        return os.path.realpath(self.root / path) in self.their_files and (self.root / path).exists()

    def _action(
        self, part: KitPart, present: str | None, wanted: str | None, written: list[str]
    ) -> KitAction:
        if present == wanted:
            return "unchanged"
        if present is None:
            return "added"
        if not part.shared and not written:
            return "foreign"
        if wanted is not None and wording(present) == wording(wanted):
            return "updated" if lost_frontmatter(present, wanted) else "unchanged"
        untouched = is_untouched(present, written)
        if not untouched and not self.force:
            return "edited"
        if wanted is None:
            return "removed"
        return "updated" if untouched else "reset"

    def _write(self, part: KitPart, path: str, raw: bytes, wanted: str | None) -> None:
        text = part.put(_plain(raw), wanted)
        if part.is_empty(text) and (not part.shared or path in self.after.created):
            self.writes[path] = None
        else:
            self.writes[path] = _saved_like(raw, text)


def _take(part: KitPart, path: str, raw: bytes | None) -> str | None:
    if raw is None:
        return None
    try:
        return part.take(_plain(raw))
    except GkError as error:
        raise GkError(error.code, f"{path}: {error.message}", error.hint) from None


def _plain(raw: bytes) -> str:
    """A checkout with CRLF, or an editor's byte order mark, is no edit."""
    text = raw.decode(errors="surrogateescape").removeprefix(_BOM)
    return text.replace("\r\n", "\n") if _uses_crlf(raw) else text


def _uses_crlf(raw: bytes) -> bool:
    return 0 < raw.count(b"\r\n") == raw.count(b"\n")


def _saved_like(raw: bytes, text: str) -> bytes:
    if _uses_crlf(raw):
        text = text.replace("\n", "\r\n")
    if raw.startswith(_BOM.encode()):
        text = _BOM + text
    return text.encode(errors="surrogateescape")


def _delete(root: Path, target: Path) -> None:
    target.unlink()
    with suppress(OSError):  # a folder that still holds something stays
        for folder in target.relative_to(root).parents[:-1]:
            (root / folder).rmdir()
