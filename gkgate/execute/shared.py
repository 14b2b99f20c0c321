"""Evidence and memory, which pass between worktrees as files and not as commits.

So a node that fails or changes no code still hands them on, and no agent can alter or delete a record.
A record is copied as it is: it stays bound to the tree that it was made for.
"""

import os
import re
from pathlib import Path

from gkgate.base.files import write_atomic
from gkgate.git.project import STATE_DIR, own_folder
from gkgate.graph.plan import Plan
from gkgate.memory.notes import MEMORY_DIR
from gkgate.run.active import RUNS_DIR

_RECORD_OR_ARTIFACT = re.compile(r"\d{8}T\d{9}-.*\.json|[0-9a-f]{64}.*")

Listing = dict[str, int | None]  # when each file was changed; None for one that never may be


class Shared:
    def __init__(self, plan: Plan) -> None:
        evidence = {os.path.normpath(node["evidence_dir"]) for node in plan["nodes"]}
        self.folders = (*sorted(evidence), MEMORY_DIR)
        self.not_code = (*self.folders, RUNS_DIR)
        self._views_ignored = {f"{folder}/.gitignore" for folder in evidence}

    def listing(self, root: Path) -> Listing:
        found: Listing = {}
        pending = [folder for folder in self.folders if own_folder(root, folder).is_dir()]
        while pending:
            folder = pending.pop()
            for entry in os.scandir(root / folder):
                path = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    pending.append(path)
                elif entry.is_file(follow_symlinks=False) and not entry.name.startswith(".gk-"):
                    is_fixed = path.startswith(f"{MEMORY_DIR}/") or _RECORD_OR_ARTIFACT.fullmatch(entry.name)
                    found[path] = None if is_fixed else entry.stat().st_mtime_ns
        return found

    def hand_out(self, run_root: Path, root: Path) -> Listing:
        """Make a worktree's files those of the run. Returns what it then holds."""
        ours, theirs = self.listing(run_root), self.listing(root)
        for path in theirs.keys() - ours.keys():
            (root / path).unlink()
        for path, changed in ours.items():
            if changed or path not in theirs:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes((run_root / path).read_bytes())
                os.utime(root / path, ns=(1, 1))  # so that a write in the same tick of the clock shows
        return self.listing(root)

    def take_in(self, root: Path, run_root: Path, before: Listing) -> Listing:
        """Copy what is new in a worktree to the run. Returns what the worktree holds."""
        now = self.listing(root)
        new = [path for path, changed in now.items() if path not in before or changed != before[path]]
        # Records come last, as they do when they are written.
        for path in sorted(new, key=lambda path: path.endswith(".json") and "T" in os.path.basename(path)):
            data, target = (root / path).read_bytes(), run_root / path
            if path in self._views_ignored and target.exists():
                lines = dict.fromkeys([*target.read_bytes().splitlines(), *data.splitlines()])
                data = b"\n".join([*lines, b""])
            if now[path] or not target.exists():
                write_atomic(target, data)
        return now

    def clean_options(self, prefix: str) -> list[str]:
        """For `git clean`, which should leave these alone."""
        return [f"--exclude=/{prefix}{folder}" for folder in (STATE_DIR, *self.folders)]
