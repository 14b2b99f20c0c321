"""Beginning a run. Its folder appears whole or not at all."""

import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import Disk, create, locked, write_atomic
from gkgate.git.project import local_dir, state_dir
from gkgate.git.snapshot import Worktree, at_worktree
from gkgate.graph.load import read_graph
from gkgate.graph.plan import Plan
from gkgate.run import ledger
from gkgate.run.active import POINTER, active_run
from gkgate.run.inputs import as_input, as_text, complete_inputs, masker_for
from gkgate.run.ledger import Line, Meta, encode, sealed
from gkgate.run.run import LOCAL_INPUTS, Run
from gkgate.run.stamps import stamp

# Committed, so these bytes must be the same on every branch.
_IGNORE = b"""\
# Written by gk. Commit this file, and the runs beside it.
!*
/.active
/.new/
/index.jsonl
.gk-*.tmp
"""
_ATTRIBUTES = b"""\
# Written by gk. Where two branches added to one run, a merge keeps the lines of both.
*.jsonl merge=union
"""


def start_run(
    root: Path,
    plan: Plan,
    given: Mapping[str, Any],
    parents: Sequence[str] = (),
    inherited: Sequence[Line] = (),
) -> Run:
    """Make a run of `plan` the active one. A resumed run has `parents`, and inherits their events."""
    refuse_if_active(root)  # again below, under the lock
    inputs = complete_inputs(plan, given)
    meta = _meta(root, plan, inputs, parents)
    files = {
        ledger.META: sealed(meta, indent=2),
        ledger.PLAN: sealed(plan),
        ledger.SNAPSHOT: read_graph(Disk(root), meta["graph_path"]),
        ledger.TRACE: b"",
    }
    if inherited:
        files[ledger.INHERITED] = b"".join(map(encode, inherited))
    runs = state_dir(root, "runs")
    create(runs / ".gitignore", _IGNORE)
    create(runs / ".gitattributes", _ATTRIBUTES)
    with locked(runs):
        refuse_if_active(root)
        if meta["inputs"] != inputs:
            write_atomic(local_dir(root, LOCAL_INPUTS) / f"{meta['id']}.json", sealed({"inputs": inputs}))
        shutil.rmtree(runs / ".new", ignore_errors=True)  # what a start that was killed left
        for name, data in files.items():
            write_atomic(runs / ".new" / name, data)
        # The pointer goes first: until its folder is there it counts for nothing.
        write_atomic(root / POINTER, os.fsencode(runs / meta["id"]))
        os.rename(runs / ".new", runs / meta["id"])
    return Run(root, runs / meta["id"])


def refuse_if_active(root: Path) -> None:
    if active := active_run(root):
        try:
            ledger.read_meta(active.folder)
        except GkError:
            return  # it can neither go on nor end, so it must not stand in the way
        hint = "go on with `gk run next`, or close it with `gk run end --status stopped`"
        raise GkError("RUN_ACTIVE", f"run {active.id} is still active", hint, {"id": active.id})


def _meta(root: Path, plan: Plan, inputs: dict[str, Any], parents: Sequence[str]) -> Meta:
    slug = "-".join(re.findall("[a-z0-9]+", plan["name"].lower()))[:40].rstrip("-") or "graph"
    snapshot, masker = at_worktree(root), masker_for(root, inputs)
    folders = {key: node["evidence_dir"] for node in plan["nodes"] for key in node["evidence"]}
    fingerprint: dict[str, str | None] = {"head": None, "tree": None}
    if isinstance(snapshot, Worktree):
        tree = snapshot.fingerprint((), tuple(sorted({node["evidence_dir"] for node in plan["nodes"]})))
        fingerprint = {"head": snapshot.head, "tree": tree.hex()}
    # A default needs no mask: the graph shows it anyway.
    defaults = {each["name"]: as_input(each["type"], each.get("default")) for each in plan["inputs"]}
    typed = {name: value for name, value in inputs.items() if value != defaults[name]}
    meta: Meta = {
        "format": ledger.FORMAT,
        "id": f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{slug}-{os.urandom(3).hex()}",
        "graph": plan["name"],
        "graph_path": plan["sources"][0]["file"],
        "graph_sha256": plan["sources"][0]["sha256"],
        "fingerprint": fingerprint,
        "started_at": ledger.now(),
        "inputs": inputs
        | {
            name: masker.mask(value) if isinstance(value, str) else [*map(masker.mask, value)]
            for name, value in typed.items()
        },
        "stamps": {key: stamp(root, folder, key) for key, folder in folders.items()},
    }
    if secrets := [name for name, value in typed.items() if masker.finds_secret(as_text(value))]:
        meta["secret_inputs"] = secrets
    if parents:
        meta["resumes"], meta["parents"] = parents[0], list(parents)
    return meta
