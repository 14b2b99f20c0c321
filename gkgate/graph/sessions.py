"""Session graphs, made for one task each, and the local pointer to the one in use."""

import os
import re
import time
import zlib
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError, did_you_mean
from gkgate.base.files import Disk, create, write_atomic
from gkgate.git.project import GRAPH_FILE, STATE_DIR, find_root, locate_graph, state_dir

GRAPHS_DIR = f"{STATE_DIR}/graphs"
POINTER = f"{STATE_DIR}/active"
MAX_SLUG = 40

_ID = re.compile(r"\w[\w.-]{0,200}")


class Session(NamedTuple):
    id: str

    @property
    def path(self) -> str:
        """From the project root."""
        return f"{GRAPHS_DIR}/{self.id}.yaml"


def sessions(root: Path) -> list[Session]:
    """Oldest day first."""
    stems = (name.removesuffix(".yaml") for name in Disk(root).names(GRAPHS_DIR) if name.endswith(".yaml"))
    return [Session(stem) for stem in sorted(stems) if _ID.fullmatch(stem)]


def find_session(root: Path, session_id: str) -> Session:
    """By its id, or by the path that gk printed."""
    if os.path.realpath(os.path.dirname(session_id)) == str(root / GRAPHS_DIR):
        session_id = os.path.basename(session_id).removesuffix(".yaml")
    hint = "`gk graph list` shows the ids"
    if not _ID.fullmatch(session_id):
        raise GkError("INVALID_SESSION_ID", f"'{session_id[:100]}' is not a session id", hint)
    if not _exists(root, session_id):
        known = [session.id for session in sessions(root)]
        message = f"there is no session graph '{session_id}'"
        raise GkError("GRAPH_NOT_FOUND", message, did_you_mean(session_id, known, hint), {"available": known})
    return Session(session_id)


def pointed_id(root: Path) -> str | None:
    """What the pointer holds, whether or not that graph exists."""
    return (Disk(root).read(POINTER, 4096) or b"").decode("utf-8-sig", "replace").strip() or None


def active_session(root: Path) -> Session | None:
    session_id = pointed_id(root)
    if session_id is None:
        return None
    if not _exists(root, session_id):
        raise GkError(
            "ACTIVE_POINTER_DANGLING",
            f"{POINTER} names the session graph '{session_id[:100]}', which is not in {GRAPHS_DIR}",
            f"run `gk graph switch ID`, or `gk graph switch --clear` to return to {GRAPH_FILE}",
            {"id": session_id},
        )
    return Session(session_id)


def resolve_graph(argument: str | None) -> tuple[Path, str]:
    """The project root and the graph's path in it: a file or session id, else the pointer, else graph.yaml.

    The gate and hooks use `locate_graph` instead, so that a local pointer never changes a verdict.
    """
    root = find_root()
    if argument is None:
        session = active_session(root)
        return root, session.path if session else GRAPH_FILE
    if not os.path.lexists(argument) and _exists(root, argument):
        return root, Session(argument).path
    return locate_graph(argument)


def switch(root: Path, session: Session | None) -> None:
    """Point at `session`, or with None at no session graph."""
    if session:
        from gkgate.git.local_state import exclude_pointers  # `gk validate` would otherwise load subprocess

        exclude_pointers(root)
        write_atomic(state_dir(root) / "active", f"{session.id}\n".encode())
    else:
        (root / POINTER).unlink(missing_ok=True)


def save_session(root: Path, title: str, text: str) -> Session:
    """Add a session graph named after today and `title`. No existing one is ever replaced."""
    from gkgate.git.process import git_line  # `gk validate` would otherwise load subprocess

    state_dir(root, "graphs")
    stem = f"{time.strftime('%Y-%m-%d')}-{slug(title)}"
    if git_line(root, "rev-parse", "--abbrev-ref", "HEAD") not in (None, "main", "master"):
        stem += f"-{zlib.crc32(text.encode()):08x}"  # or two branches would add one name, and conflict
    candidates = (Session(stem if number == 1 else f"{stem}-{number}") for number in count(1))
    return next(session for session in candidates if create(root / session.path, text.encode()))


def slug(title: str, otherwise: str = "graph") -> str:
    """Lower-case words joined by hyphens, in any script."""
    return "-".join(re.findall(r"[^\W_]+", title.lower()))[:MAX_SLUG].rstrip("-") or otherwise


def file_stem(name: str) -> str:
    """A graph's name as it is, if that makes a safe file name."""
    return name if re.fullmatch(r"\w[\w.-]{0,59}", name) else slug(name)


def _exists(root: Path, session_id: str) -> bool:
    return bool(_ID.fullmatch(session_id)) and os.path.isfile(root / Session(session_id).path)
