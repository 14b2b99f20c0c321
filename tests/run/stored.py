"""Holds what runs have written to the schemas."""

import json

from gkgate.formats.schema import Schema, load_schema

_PARTS = {"meta.json": "meta", "end.json": "end", "advisor.jsonl": "advisor"}


def check_ledgers(runs):
    """Returns the names of the files that it checked."""
    events = load_schema("ledger")
    schemas = {name: Schema(events.rules["$defs"][part]) for name, part in _PARTS.items()}
    schemas |= {"trace.jsonl": events, "inherited.jsonl": events}
    files = [file for file in runs.glob("2*/*") if file.name in schemas]
    for file in files:
        raw = file.read_bytes()
        for text in raw.splitlines() if file.suffix == ".jsonl" else [raw]:
            schemas[file.name].validator.validate(json.loads(text))
    return {file.name for file in files}
