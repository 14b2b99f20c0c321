"""The three places that hold templates. The first to have a name wins."""

import os
import re
from pathlib import Path
from typing import Literal, NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import bundled, inside, read_file
from gkgate.formats.document import MAX_BYTES, Document
from gkgate.git.project import STATE_DIR
from gkgate.graph.templates.template import SUFFIX, load_template

StoreName = Literal["project", "global", "gallery"]
TEMPLATES_DIR = f"{STATE_DIR}/templates"
MAX_NAME = 100

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


class Stored(NamedTuple):
    name: str
    origin: StoreName
    path: Path
    shadows: bool = False  # a later store has this name too

    @property
    def shown(self) -> str:
        return os.path.relpath(self.path) if self.origin == "project" else str(self.path)

    def load(self, root: Path) -> Document:
        # A repository may not link to files outside it; the user's own store may.
        path = inside(root, str(self.path)) if self.origin == "project" else self.path
        return load_template(self.shown, read_template(path, self.shown))


def read_template(path: Path, shown: str) -> bytes:
    raw = read_file(path, MAX_BYTES, shown)
    if raw is None:
        raise GkError("MISSING_FILE", f"{shown} does not exist, or is a link to nothing")
    return raw


def folders(root: Path) -> dict[StoreName, Path]:
    return {
        "project": root / TEMPLATES_DIR,
        "global": Path.home().resolve() / TEMPLATES_DIR,
        "gallery": bundled("kits/gallery"),
    }


def templates(root: Path) -> dict[str, Stored]:
    """By name, in alphabetical order."""
    found: dict[str, Stored] = {}
    for origin, folder in folders(root).items():
        for path in folder.glob(f"[!.]*{SUFFIX}"):
            name = path.name.removesuffix(SUFFIX)
            first = found.setdefault(name, Stored(name, origin, path))
            if first.path != path:
                found[name] = first._replace(shadows=True)
    return dict(sorted(found.items()))


def find_template(root: Path, name: str) -> Stored:
    known = templates(root)
    if name in known:
        return known[name]
    from difflib import get_close_matches

    close = get_close_matches(name[:MAX_NAME].lower(), known)
    close += [other for other in known if name.lower() in other and other not in close]
    hint = f"did you mean '{close[0]}'?" if close else f"choose from {some(known, 12)}"
    details = {"closeMatches": close, "available": list(known)}
    raise GkError("TEMPLATE_NOT_FOUND", f"there is no template '{name}'", hint, details)


def check_name(name: str) -> None:
    if len(name) > MAX_NAME or not _NAME.fullmatch(name):
        hint = f"use up to {MAX_NAME} lower-case letters, digits and single hyphens, such as release-check"
        raise GkError("BAD_TEMPLATE_NAME", f"'{name}' cannot name a template", hint)
