"""Diagram files. gk draws over its own, and never over anything else."""

import os
import re
from pathlib import Path

from gkgate.errors import GkError
from gkgate.files import create, not_a_file, write_atomic
from gkgate.git.project import local_dir
from gkgate.graph.sessions import slug
from gkgate.report.diagram.model import SIGNATURE


def default_path(root: Path, name: str, suffix: str) -> Path:
    stem = name if re.fullmatch(r"\w[\w.-]{0,59}", name) else slug(name)
    return local_dir(root, "diagrams") / f"{stem}{suffix}"


def save(path: Path, text: str) -> None:
    if create(path, text.encode()):
        return
    if path.is_symlink() or not path.is_file():
        raise not_a_file(os.path.relpath(path))
    with path.open("rb") as file:
        start = file.read(200)
    if start and SIGNATURE.encode() not in start:
        message = f"{os.path.relpath(path)} exists, and is not a diagram as gk left it"
        raise GkError("FILE_EXISTS", message, "move it away, or name another file with --output")
    write_atomic(path, text.encode())
