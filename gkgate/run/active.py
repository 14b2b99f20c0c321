"""The run in progress. Hooks ask on every tool call, so this imports next to nothing."""

import os
from pathlib import Path
from typing import NamedTuple

from gkgate.git.project import RUNS_DIR

POINTER = f"{RUNS_DIR}/.active"


class ActiveRun(NamedTuple):
    id: str
    folder: Path
    graph_file: str  # from the project root


def active_run(root: Path) -> ActiveRun | None:
    """None also where the pointer outlived its run, whose folder was deleted or which has ended."""
    try:
        # GraphKit writes an absolute path. Only its last part counts, so a project can be moved.
        name = os.path.basename(os.fsdecode((root / POINTER).read_bytes()).strip())
        folder = root / RUNS_DIR / name
        import json  # only now: most hook calls find no run

        graph_file = graph_file_of(root, json.loads((folder / "meta.json").read_bytes())["graph_path"])
    except (OSError, ValueError, KeyError, TypeError):
        return None
    if (folder / "end.json").exists():
        return None
    return ActiveRun(name, folder, graph_file)


def graph_file_of(root: Path, recorded: str) -> str:
    """GraphKit records an absolute path, maybe in another clone: take its longest tail that exists here."""
    if not os.path.isabs(recorded):
        return recorded
    parts = Path(recorded).parts
    tails = ("/".join(parts[start:]) for start in range(1, len(parts)))
    return next((tail for tail in tails if (root / tail).is_file()), "graph.yaml")
