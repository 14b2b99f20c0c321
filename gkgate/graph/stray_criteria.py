"""Criteria that gk would not read. Their key would have no command, and any attached file would pass it."""

import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.formats.findings import KeyPath, Problem
from gkgate.git.project import STATE_DIR
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.model import Graph, declared_keys

_FOLDER_NAMES = ("criteria", "criterias", "criterion", "criterions", ".criteria")
_MAX_DEPTH = 5
_MAX_ENTRIES = 5000  # a folder of that name may also hold a program's data

# These are compiled when first used, which most runs never do.
_FIELDS = r"command|paths|freshness|signers|when|kind|run\\?_by|harness|new\\?_tests"
_SETTING_LINE = rf"(?m)^[ \t]*({_FIELDS})[ \t]*:"
_SETTING_ANYWHERE = rf"""(?<![\w-])({_FIELDS})["']?[ \t]*[:=]"""
# A Markdown formatter that knows no frontmatter makes a rule of the first ---, and a heading of the rest.
_RULE = r"(?:[_*-] ?){3,}\n"
_COMMAND_HEADING = r"(?m)^## (command|paths|signers):"


def check_criterion_body(body: str, has_frontmatter: bool) -> Iterator[Problem]:
    """Settings that stand outside frontmatter."""
    if has_frontmatter:
        return
    if re.match(_RULE, body):
        setting = re.search(_SETTING_ANYWHERE, body)
    else:
        setting = re.search(_COMMAND_HEADING, body)
    if setting:
        message = (
            f"'{setting[1]}:' has no effect: a Markdown formatter seems to have destroyed the frontmatter"
        )
        hint = (
            "restore the file and keep the formatter off it (mdformat needs mdformat-frontmatter), "
            "or move the criterion to evidence.criteria in the graph"
        )
        yield Problem("criteria-frontmatter", (), message, hint)
        return
    setting = re.search(_SETTING_LINE, body)
    if setting:
        message = f"'{setting[1]}:' has no effect, because the file does not start with frontmatter"
        yield Problem("criteria-frontmatter", (), message, "put settings first, between two lines of ---")


def criteria_file_names(files: Files) -> set[str]:
    """What `criteria/` holds. Nothing if it is really `Criteria/`, even where the disk ignores case."""
    names = set(files.names(CRITERIA_DIR))
    if names:
        spellings = [name for name in files.names("") if name.casefold() == CRITERIA_DIR]
        if spellings and CRITERIA_DIR not in spellings:
            return set()
    return names


def check_stray_criteria(
    files: Files, file: str, graph: Graph, defined: Collection[str]
) -> Iterator[Problem]:
    """Files that are meant for a key of the graph in `file`, other than the keys that are `defined`."""
    candidates = list(islice(_candidates(files, file), _MAX_ENTRIES))
    if not candidates:
        return
    in_use = {f"{CRITERIA_DIR}/{key}.md" for key in defined}
    undefined = {_comparable(key): key for key in declared_keys(graph) if key not in defined}
    for path in candidates:
        key = None if path in in_use else _key_meant(files, path, undefined)
        if key:
            del undefined[_comparable(key)]
            message = f"gk does not read {path}, so the key '{key}' has no criterion"
            hint = f"move it to {CRITERIA_DIR}/{key}.md, spelt exactly so, with its settings as frontmatter"
            yield Problem("criteria-file", _place_of(graph, key), message, hint)


def _candidates(files: Files, graph_file: str) -> Iterator[str]:
    for parent in dict.fromkeys(("", STATE_DIR, ".github", posixpath.dirname(graph_file))):
        for name in _names(files, parent):
            if name.casefold() in _FOLDER_NAMES:
                yield from _walk(files, posixpath.join(parent, name), _MAX_DEPTH)


def _walk(files: Files, folder: str, depth: int) -> Iterator[str]:
    for name in _names(files, folder):
        yield f"{folder}/{name}"
        if depth > 1 and not name.endswith(".md"):
            yield from _walk(files, f"{folder}/{name}", depth - 1)


def _names(files: Files, folder: str) -> list[str]:
    with suppress(GkError, OSError):  # a link out of the project, or a folder that may not be read
        return sorted(files.names(folder))
    return []


def _key_meant(files: Files, path: str, keys: dict[str, str]) -> str | None:
    """Markdown is meant for the key that it is named after. Another file must also hold a setting."""
    folder, name = posixpath.split(_comparable(path))
    stem, suffix = posixpath.splitext(name)
    if suffix in (".md", ".markdown", ".mdx") and stem in keys:
        return keys[stem]
    if suffix not in ("", ".md", ".txt", ".yaml", ".yml", ".json", ".toml"):
        return None
    for spelling in (name, stem, posixpath.splitext(stem)[0], posixpath.basename(folder)):
        if spelling in keys and _holds_a_setting(files, path):
            return keys[spelling]
    return None


def _holds_a_setting(files: Files, path: str) -> bool:
    with suppress(GkError, OSError):  # a folder, or far too large for a criterion
        return bool(re.search(_SETTING_ANYWHERE, (files.read(path, MIB) or b"").decode(errors="replace")))
    return False


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _place_of(graph: Graph, key: str) -> KeyPath:
    required = graph["evidence"].get("required_keys", [])
    if key in required:
        return ("evidence", "required_keys", required.index(key))
    return next(
        ("nodes", name, "evidence") for name, node in graph["nodes"].items() if key in node["evidence"]
    )
