"""Files that serve the tests from a place where product code could lie too, such as `src/shop/testing.py`."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from gkgate.git.process import try_git
from gkgate.git.snapshot import Snapshot
from gkgate.harness import conventions

_HELPER_NAME = re.compile(
    r"(?:^|[-_.])(test(ing|kit|lib|util\w*|help\w*)?|helpers?|fixtures?|mocks?|fakes?|stubs?|factories|matchers?"
    r"|assert(s|ions)?|expect(ed|ations)|goldens?|snapshots?|baselines?|approved|verified|cassettes|vectors)($|[-_.])",
    re.IGNORECASE,
)


def may_be_helper(base: Snapshot, path: str, is_harness: Callable[[str], bool]) -> bool:
    """Whether it or a folder above it has a helper's name, to which only the base's harness refers."""
    parts = path.split("/")
    named = [count for count, part in enumerate(parts, 1) if _HELPER_NAME.search(part)]
    if not named or not base.head or path.startswith(".") or path.endswith((".md", ".rst")):
        return False
    place = "/".join(parts[: named[0]])
    name = posixpath.splitext(parts[named[0] - 1])[0]
    for folder in dict.fromkeys([posixpath.dirname(place) or ".", "."]):  # the product's use is mostly nearby
        files = _files_that_refer_to(name, base.repository.root, base.head, folder)
        users = [file for file in files if not f"{file}/".startswith((f"{place}/", "."))]
        users = [file for file in users if not file.endswith(conventions.PROSE)]
        if not all(map(is_harness, users)):
            return False
    return bool(users)


@lru_cache(maxsize=256)  # many files may share a folder, and a verdict is given again after each run
def _files_that_refer_to(name: str, root: Path, commit: str, folder: str) -> set[str]:
    word = re.escape(name)
    reference = re.compile(rf"""\b(import|from|use|mod)\b.*\b{word}\b|[/'"]{word}\b|\b{word}[./]\w""")
    found = try_git(root, "grep", "-IzwF", "-e", name, commit, "--", f":(literal){folder}").stdout
    lines = (line.partition("\0") for line in found.decode(errors="replace").split("\n"))
    return {file.partition(":")[2] for file, _, text in lines if reference.search(text)}
