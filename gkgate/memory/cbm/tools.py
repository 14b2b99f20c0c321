"""CBM's tools, under the names and arguments that its server declares."""

import time
from pathlib import Path
from typing import Any

from gkgate.clock import iso
from gkgate.errors import GkError
from gkgate.files import inside, write_atomic
from gkgate.git.project import state_dir
from gkgate.memory.cbm.client import Call, Result, converse
from gkgate.memory.notes import MEMORY_DIR


def _call(root: Path, tool: str, **arguments: Any) -> Result:
    return converse(root, lambda call: call(tool, arguments))


def project_of(root: Path, project: str | None) -> str:
    """Every query needs a project, and CBM takes an indexed folder's path for its name."""
    return project or str(root)


def index_code(root: Path, mode: str | None) -> Result:
    return _call(root, "index_repository", repo_path=str(root), **({"mode": mode} if mode else {}))


def index_memory(root: Path, project: str) -> tuple[Result, str]:
    """CBM's answer, and the time at which the indexing began."""
    folder, started = inside(root, MEMORY_DIR), iso(time.time())

    async def talk(call: Call) -> Result:
        if not folder.is_dir():
            raise GkError("MEMORY_EMPTY", "there are no notes to index", "keep one with `gk memory add`")
        return await call("index_repository", {"repo_path": str(folder), "name": project})

    result = converse(root, talk)
    write_atomic(state_dir(root) / ".last-index", f"{started}\n".encode())
    return result, started


def search(root: Path, pattern: str, project: str | None) -> Result:
    return _call(root, "search_graph", name_pattern=pattern, project=project_of(root, project))


def trace(root: Path, function: str, project: str | None) -> Result:
    project = project_of(root, project)
    return _call(root, "trace_path", function_name=function, project=project, depth=3, direction="both")


def query(root: Path, cypher: str, project: str | None) -> Result:
    return _call(root, "query_graph", query=cypher, project=project_of(root, project))
