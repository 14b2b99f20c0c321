"""What the project offers: graphs, hosts, agents and memory."""

import shutil
from pathlib import Path
from typing import Any

from gkgate.base.files import Disk, bundled
from gkgate.formats.schema import load_schema
from gkgate.git.process import split_paths, try_git
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.graph.project_checks import installed_agents
from gkgate.graph.sessions import sessions
from gkgate.graph.templates import SUFFIX
from gkgate.hosts.catalog import HOSTS
from gkgate.memory.recall import recall
from gkgate.ui.canvas import Canvas

_NOTES = 12


def project(canvas: Canvas) -> dict[str, Any]:
    root = canvas.root
    agents = installed_agents(Disk(root)) or {path.stem for path in bundled("kits/agents").glob("*.md")}
    files = [canvas.file, GRAPH_FILE, *(session.path for session in reversed(sessions(root)))]
    files += _other_graphs(root)
    return {
        "name": root.name,
        "file": canvas.file,
        "files": list(dict.fromkeys(files)),
        "schema": load_schema("graph").rules,
        "agents": sorted(agents),
        "hosts": [
            {"id": host.id, "title": host.title, "installed": bool(shutil.which(host.program))}
            for host in HOSTS.values()
        ],
    }


def _other_graphs(root: Path) -> list[str]:
    """YAML files that git does not ignore and that have a graph's top keys; no templates or runs' copies."""
    search = ("grep", "--no-index", "--exclude-standard", "--no-full-name", "--no-color", "-lzE")
    top_key = "^(\ufeff)?(topology|evidence):"
    files = ("*.yaml", "*.yml", f":(exclude)*{SUFFIX}", f":(exclude,glob)**/{STATE_DIR}/**")
    return sorted(split_paths(try_git(root, *search, top_key, "--", *files).stdout))


def memory(canvas: Canvas, query: str) -> list[dict[str, Any]]:
    return [hit.to_json() for hit in recall(canvas.root, query, _NOTES).hits]


def jobs(canvas: Canvas) -> dict[str, dict[str, Any]]:
    return canvas.jobs.states()


def drop_job(canvas: Canvas, kind: str) -> None:
    canvas.jobs.drop(kind)


READS = (project, memory, jobs)
CHANGES = (drop_job,)
