"""What a record remembers of its tree, so that a stale verdict can name the files that changed."""

import os

from gkgate.evidence.record import Record
from gkgate.evidence.store import Store, entry_text
from gkgate.git.scope import Scope
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import EMPTY_TREE, TREE, Entry

_MAX_ENTRIES = 2000  # past this, the top folder is remembered by this clone alone


def remember(snapshot: Snapshot, fingerprint: bytes, leave_out: tuple[str, ...]) -> dict[str, str]:
    """The record's `entries`. Any clone has a committed folder whole, but not narrowed to a scope."""
    repository = snapshot.repository
    scoped = repository.trees.entries(fingerprint)
    if len(scoped) > _MAX_ENTRIES:
        repository.keep(fingerprint)
        return {}
    whole = repository.trees.entries(snapshot.fingerprint((), leave_out))
    entries = {}
    for name, entry in scoped.items():
        if entry[0] == TREE:
            repository.keep(whole[name][1])
        entries[os.fsdecode(name)] = entry_text(entry) + (
            "" if whole[name] == entry else f" {whole[name][1].hex()}"
        )
    return entries


def changed_since(store: Store, snapshot: Snapshot, record: Record) -> list[str]:
    """Files in the record's scope that differ now; folders, where this clone lacks the old tree."""
    repository, trees = snapshot.repository, snapshot.repository.trees
    source = (record["source"]["path"],) if "source" in record else ()
    leave_out = (store.rule.folder, *source)
    now = snapshot.fingerprint(tuple(record["scope"]), leave_out)
    if record["entries"]:
        scoped, whole = trees.entries(now), trees.entries(snapshot.fingerprint((), leave_out))
        before: dict[bytes, Entry] = {}
        after = dict(scoped)
        for name, text in record["entries"].items():
            key = os.fsencode(name)
            mode, *ids = text.split()
            if scoped.get(key) == (mode.encode(), bytes.fromhex(ids[0])):
                del after[key]
            else:
                before[key] = (mode.encode(), bytes.fromhex(ids[-1]))
        old, now = trees.build_from(before), trees.build_from({name: whole[name] for name in after})
    else:
        old = bytes.fromhex(record["fingerprint"] or EMPTY_TREE.hex())
        if old != EMPTY_TREE and not repository.has(old):
            return ["./"]
    scope = Scope(record["scope"])
    changed = [path for path in trees.differences(old, now, repository.has) if snapshot.in_scope(scope, path)]
    return sorted([*changed, *source] if store.source_changed(record) else changed)
