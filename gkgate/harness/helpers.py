"""Files that serve the tests from a place where product code could lie too, such as `src/shop/testing.py`."""

import posixpath
import re
from collections.abc import Callable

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
    users = [file for file in _files_that_refer_to(base, name) if not f"{file}/".startswith(f"{place}/")]
    users = [file for file in users if not file.endswith(conventions.PROSE) and not file.startswith(".")]
    return bool(users) and all(map(is_harness, users))


def _files_that_refer_to(base: Snapshot, name: str) -> set[str]:
    word = re.escape(name)
    reference = re.compile(rf"""\b(import|from|use|mod)\b.*\b{word}\b|[/'"]{word}\b|\b{word}[./]\w""")
    found = try_git(base.repository.root, "grep", "-IzwF", "-e", name, base.head or "").stdout
    lines = (line.partition("\0") for line in found.decode(errors="replace").split("\n"))
    return {file.partition(":")[2] for file, _, text in lines if reference.search(text)}
