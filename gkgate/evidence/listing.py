"""The history of records, for `gk evidence list`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from gkgate.base.errors import counted
from gkgate.base.files import Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Name
from gkgate.evidence.results import Results, Slot
from gkgate.evidence.scopes import fingerprint
from gkgate.evidence.store import Store
from gkgate.git.snapshot import Snapshot


class ListedRecord(NamedTuple):
    key: str
    id: str
    path: str
    time: str
    outcome: str
    standing: Literal["fresh", "superseded", "stale", "unknown"]
    what: str
    fingerprint: str | None = None
    node: str | None = None
    run: str | None = None
    note: str | None = None


def list_records(files: Files, rules: Sequence[Rule], per_key: int | None) -> tuple[list[ListedRecord], int]:
    """The newest records of each key, and how many there are in all."""
    rows = []
    total = 0
    for rule in rules:
        store = Store(files, rule)
        total += len(store.names)
        standing = set(store.standing(store.current)[0])
        rows += [_row(store, name, name in standing) for name in store.names[::-1][:per_key]]
        local = _local_result(files, rule)
        if local:
            rows.insert(len(rows) - len(store.names[:per_key]), local)
            total += 1
    return rows, total


def _local_result(files: Files, rule: Rule) -> ListedRecord | None:
    """For a key that CI runs: this clone's result for the code as it is, else its last pass."""
    if rule.is_committed or not isinstance(files, Snapshot):
        return None
    results = Results.of(files.repository)
    fresh = results.find(Slot(rule, fingerprint(rule, files).hex()))
    result = fresh or results.last_pass(rule, "")
    if result is None:
        return None
    what = f"$ {result['command']['text']} (a local result)"
    facts = (result["fingerprint"], result.get("node"), result.get("run"), result.get("note"))
    return ListedRecord(
        rule.key,
        result["id"],
        "",
        result["time"],
        result["outcome"],
        "fresh" if fresh else "stale",
        what,
        *facts,
    )


def _row(store: Store, name: Name, stands: bool) -> ListedRecord:
    record = store.read(name)
    known = (store.rule.key, name.id, store.path(name))
    if record is None:
        return ListedRecord(*known, "", "corrupt", "unknown", f"{name.file} {store.faults[name]}")
    if "command" in record:
        what = f"$ {record['command']['text']}"
        if not store.rule.is_committed:
            what += " (CI runs this key, so it does not count)"
    else:
        source = record["source"]["path"] if "source" in record else "a file"
        what = f"{source}, {counted(record['artifact']['bytes'], 'byte')}"
    if "signature" in record:
        what += ", signed"
    if "note" in record:
        what += f": {record['note']:.60}"
    facts = (record["fingerprint"], record.get("node"), record.get("run"), record.get("note"))
    row = ListedRecord(*known, record["time"], record["outcome"], "unknown", what, *facts)
    if store.matches(record):
        return row._replace(standing="fresh" if stands else "superseded")
    if store.snapshot and record["fingerprint"]:
        return row._replace(standing="stale")
    return row
