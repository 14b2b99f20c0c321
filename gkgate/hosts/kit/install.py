"""Bringing a project's kit up to date, or removing it, without losing anything that the user wrote."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk, inside, locked, write_atomic
from gkgate.git.project import state_dir
from gkgate.hosts.catalog import Host
from gkgate.hosts.kit.manifest import Manifest, digest, installed_hosts, manifest_path, read_manifest
from gkgate.hosts.kit.render import render_kit
from gkgate.hosts.kit.slots import slot_of

# edited: ours, but changed by the user. foreign: the user's own, in the place of one of ours. Both are kept.
Action = Literal["added", "updated", "reset", "removed", "unchanged", "edited", "foreign"]
_WRITES = ("added", "updated", "reset", "removed")
_BOM = "\ufeff"


class KitChange(NamedTuple):
    path: str
    action: Action


def install(root: Path, host: Host, force: bool = False, dry_run: bool = False) -> list[KitChange]:
    changes = _sync(root, host, render_kit(root, host), force, dry_run)
    if not dry_run:
        state_dir(root)
    return changes


def uninstall(root: Path, host: Host, force: bool = False, dry_run: bool = False) -> list[KitChange]:
    return _sync(root, host, {}, force, dry_run)


def update_agents(root: Path, host: Host) -> list[KitChange]:
    """Only the installed agents' files, which name their models."""
    return _sync(root, host, render_kit(root, host), False, False, only=f"{host.agents}/")


def _sync(
    root: Path, host: Host, wanted: dict[str, str], force: bool, dry_run: bool, only: str = ""
) -> list[KitChange]:
    """Everything is worked out before anything is written, so that a refusal changes nothing."""
    with locked(root):
        plan = _Plan(root, host, force)
        paths = [path for path in plan.before.files if path.startswith(only)] + ([] if only else [*wanted])
        changes = [plan.settle(path, wanted.get(path)) for path in sorted(set(paths))]
        if plan.after.files != plan.before.files:
            # Last, since a file that already is what gk would write is taken as ours after a crash.
            plan.writes[manifest_path(host)] = plan.after.text().encode() if plan.after.files else None
        targets = {inside(root, path): data for path, data in plan.writes.items()}
        for target, data in () if dry_run else targets.items():
            if data is None:
                _delete(root, target)
            else:
                write_atomic(target, data)
    return changes


class _Plan:
    def __init__(self, root: Path, host: Host, force: bool) -> None:
        self.root, self.force = root, force
        self.before = read_manifest(root, host)
        self.after = Manifest(dict(self.before.files), list(self.before.created))
        self.others = [read_manifest(root, other) for other in installed_hosts(root) if other != host]
        self.their_files = {os.path.realpath(root / path) for other in self.others for path in other.files}
        self.writes: dict[str, bytes | None] = {}  # None deletes

    def settle(self, path: str, wanted: str | None) -> KitChange:
        slot = slot_of(path)
        manifests = (self.before, *self.others)
        self.after.files.pop(path, None)
        if wanted is None and any(path in other.files for other in self.others):
            return KitChange(path, "unchanged")  # AGENTS.md serves several hosts
        is_theirs = path not in self.before.files and os.path.realpath(self.root / path) in self.their_files
        if is_theirs and not slot.shared and (self.root / path).exists():
            return KitChange(path, "unchanged")  # teams link one host's skills folder to another's
        if not slot.shared and os.path.islink(self.root / path):
            return KitChange(path, "foreign")
        raw = Disk(self.root).read(path, 16 * MIB)
        try:
            text = _plain(raw or b"")
            present = None if raw is None else slot.take(text)
        except GkError as error:
            raise GkError(error.code, f"{path}: {error.message}", error.hint) from None
        written = [manifest.files[path] for manifest in manifests if path in manifest.files]
        action = self._action(present, wanted, written, ours=slot.shared or bool(written))

        created = slot.shared and (raw is None or any(path in manifest.created for manifest in manifests))
        if action in _WRITES:
            text = slot.put(text, wanted)
            empty = slot.is_empty(text) and (created or not slot.shared)
            self.writes[path] = None if empty else _saved_like(raw or b"", text)
        if action == "edited":
            self.after.files[path] = written[0] if written else ""
        elif wanted is not None and action != "foreign":
            self.after.files[path] = digest(wanted)
        if created:
            self.after.created.append(path)
        return KitChange(path, action)

    def _action(self, present: str | None, wanted: str | None, written: list[str], ours: bool) -> Action:
        if present == wanted:
            return "unchanged"
        if present is None:
            return "added"
        if not ours:
            return "foreign"
        untouched = digest(present) in written
        if not untouched and not self.force:
            return "edited"
        return "removed" if wanted is None else "updated" if untouched else "reset"


def _plain(raw: bytes) -> str:
    """A checkout with CRLF, or an editor's byte order mark, is no edit."""
    text = raw.decode(errors="surrogateescape").removeprefix(_BOM)
    return text.replace("\r\n", "\n") if _uses_crlf(raw) else text


def _uses_crlf(raw: bytes) -> bool:
    return 0 < raw.count(b"\r\n") == raw.count(b"\n")


def _saved_like(raw: bytes, text: str) -> bytes:
    mark = _BOM * raw.startswith(_BOM.encode())
    return (mark + (text.replace("\n", "\r\n") if _uses_crlf(raw) else text)).encode(errors="surrogateescape")


def _delete(root: Path, target: Path) -> None:
    target.unlink()
    with suppress(OSError):  # a folder that still holds something stays
        for folder in target.relative_to(root).parents[:-1]:
            (root / folder).rmdir()
