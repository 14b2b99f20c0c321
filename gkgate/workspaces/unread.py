"""The prose, and the settings of other tools, that a command does not read.

This is worked out anew for each snapshot, so a test that begins to read a page brings that page back.
A *clue* is a piece of text that a file holds. Each path that contains a clue counts as read, and the
empty clue stands for all of them.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, write_atomic
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import SUBMODULE, SYMLINK, TREE, Entry
from gkgate.workspaces.discovery import read_workspace
from gkgate.workspaces.known_commands import known_calls, only_reads_source
from gkgate.workspaces.manifests import files_below, join

_CACHE_FILE = "workspaces/clues-1.json"  # raise the number when a pattern below changes
_MAX_CACHED = 50_000

_PROSE_ENDINGS = (".md", ".rst")
_PROSE_FOLDERS = ("doc", "docs", ".github", ".changeset", "changelog.d")
_PROSE_OF_PACKAGES = ("README.md", "CHANGELOG.md")
_TOOLS = (
    "eslint|oxlint|stylelint|markdownlint|commitlint|prettier|oxfmt|biome|renovate|netlify|codecov|mkdocs"
)
_TOOL_SETTINGS = re.compile(rf"\.?({_TOOLS})(rc|ignore|rc\.\w+|\.config\.\w+|\.(json.?|ya?ml|toml))")

# These name the README or the docs to ship them or to build them, which no known command does.
_PACKAGING = (
    "package.json",
    "pyproject.toml",
    "Cargo.toml",
    "setup.py",
    "setup.cfg",
    "conf.py",
    "noxfile.py",
)
_NEVER_LOADED = re.compile(r"\.(md|rst|lock|sum|png|jpe?g|gif|svg|ico|woff2?)$|-lock\.|^Makefile$")
_CODE = re.compile(r"\.([cm]?[jt]sx?|py|go|rs)$|^\.?(jest|mocha|vitest)")
_CHECKS_THE_PROJECT = re.compile(r"(?<![a-z])(test|spec|script|tool|check|lint|e2e)|conftest|Test")

_COMMENT_OR_ADDRESS = re.compile(r"\n[ \t]*(?:#|//|\*) .*|https?://[^\s\"'`]*")
_PROSE_ENDING = re.compile(r"\.(?:md|rst)\b", re.I)
_QUOTE = "\"'`"
_BARE_ENDING = re.compile(r"""["'{,|](md|rst)["'},|)]|\((md|rst)\|""")  # "md", *.{js,md} or (md|mdx)
_STEM = re.compile(rf"[{_QUOTE}/](README|CHANGE|HISTORY|CONTRIBUTING)[A-Z]*[{_QUOTE}*{{]")
_FOLDER = re.compile(rf"[{_QUOTE}/]({'|'.join(map(re.escape, _PROSE_FOLDERS))})(?=[{_QUOTE}/])")
_TOOL = re.compile(rf"[{_QUOTE}][\w@./-]*?({_TOOLS})")
_TESTS_PROSE = re.compile(
    r"doctest|sybil|pytest[-_](markdown|md|readme|code|examples|rst|sphinx)"
    r"|(testpaths|addopts)\s*=\s*(\[[^\]]*|.*(\n[ \t].*)*)\.rst"
)
_LISTS_FILES = re.compile(
    r"""\bwalk\(|[gG]lob[\w.]*\(\s*\[?["'`][*/]+["'`]|iterdir|listdir|scandir|[rR]ead_?[dD]ir|Walk|copytree"""
    r"""|["'](sphinx|mkdocs|mdformat|markdownlint|prettier|remark|codespell|cspell|typos|twine)\b"""
)
_FINDS_THE_ROOT = re.compile(
    r"""parent\.parent|parents\[|dirname\(.*dirname|cwd\(\)|[gG]etwd|current_dir|(Path|listdir|scandir)\(\)"""
    r"""|["'](\.\./?)+["']|(?<!split)\(["']\./?["']|["']\*\*|ROOT|[rR]oot_?([dD]ir|[pP]ath)|MANIFEST_DIR|toplevel"""
)
# In a test, this clue becomes the empty one. In other code, it is about the user's files.
_ALL_IF_IN_A_TEST = "\0"


def unread_files(snapshot: Snapshot, command: str, folder: str, per_package: bool) -> tuple[str, ...]:
    """`folder` is where the command runs. Where gk cannot tell, every file is read."""
    try:
        calls = known_calls(snapshot, command, folder)
        if calls is None:
            return ()
        clues = frozenset(clue for call in calls for clue in _clues_of_call(call))
        if not all(map(only_reads_source, calls)):
            clues |= _clues_of_project(snapshot)
        return _unread(snapshot, clues, per_package)
    except (GkError, OSError):  # a file that cannot be had
        return ()


@lru_cache(maxsize=64)
def _clues_of_call(call: str) -> set[str]:
    return _in_a_test(_clues_in(_quoted(call)))


@lru_cache(maxsize=32)
def _unread(snapshot: Snapshot, clues: frozenset[str], per_package: bool) -> tuple[str, ...]:
    unread = dict(_candidates(snapshot, per_package))
    while clues and "" not in clues:
        read = [path for path in unread if any(clue in path.lower() for clue in clues)]
        # One page may include another, and one tool's settings may load another's.
        clues = frozenset().union(*(_clues_in(_text(snapshot, unread.pop(path))) for path in read))
    return () if clues else tuple(unread)


def _candidates(snapshot: Snapshot, per_package: bool) -> Iterator[tuple[str, Entry]]:
    for mode, raw_name, oid in snapshot.repository.trees.rows(snapshot.tree):
        name = os.fsdecode(raw_name)
        if mode == TREE and name in _PROSE_FOLDERS:
            files = files_below(snapshot, name, (mode, oid))
            yield from ((path, entry) for path, entry in files if path.endswith(_PROSE_ENDINGS))
        elif mode != TREE and (name.endswith(_PROSE_ENDINGS) or _TOOL_SETTINGS.fullmatch(name)):
            yield name, (mode, oid)
    workspace = read_workspace(snapshot) if per_package else None
    if workspace is None:
        return
    for package in workspace.packages:
        for name in _PROSE_OF_PACKAGES:
            entry = snapshot.entry(join(package.folder, name))
            if entry and entry[0] != TREE:
                yield join(package.folder, name), entry


@lru_cache(maxsize=8)
def _clues_of_project(snapshot: Snapshot) -> frozenset[str]:
    """Those of each folder are kept by its tree's id, so a later commit costs only what it changed."""
    file = snapshot.repository.local / _CACHE_FILE
    known: dict[str, list[str]] = {}
    with suppress(OSError, ValueError, TypeError):
        known = dict(json.loads(file.read_bytes()))
    if len(known) > _MAX_CACHED:
        known = {}
    count = len(known)
    clues = _clues_of_folder(snapshot, snapshot.tree, known, is_root=True)
    if len(known) > count:
        with suppress(OSError):  # a read-only repository is only slower
            write_atomic(file, json.dumps(known, separators=(",", ":")).encode())
    return frozenset(clues)


def _clues_of_folder(snapshot: Snapshot, tree: bytes, known: dict[str, list[str]], is_root: bool) -> set[str]:
    key = tree.hex() + ("/" if is_root else "")
    if key in known:
        return set(known[key])
    clues: set[str] = set()
    for mode, raw_name, oid in snapshot.repository.trees.rows(tree):
        name = os.fsdecode(raw_name)
        if mode != TREE:
            found = _clues_of_file(snapshot, name, (mode, oid), is_root)
        elif is_root and name.startswith("."):  # for hosts, editors and agents
            found = set()
        else:
            found = _clues_of_folder(snapshot, oid, known, is_root=False)
        if _CHECKS_THE_PROJECT.search(name):
            found = _in_a_test(found)
        clues |= found
        if "" in clues:
            clues = {""}
            break
    known[key] = sorted(clues)
    return clues


def _clues_of_file(snapshot: Snapshot, name: str, entry: Entry, is_in_root: bool) -> set[str]:
    if is_in_root and (_TOOL_SETTINGS.fullmatch(name) or name.endswith(_PROSE_ENDINGS)):
        return set()  # until something reads it
    if entry[0] == SYMLINK:
        return _clues_in(_text(snapshot, entry))
    if _NEVER_LOADED.search(name):
        return set()
    if name in _PACKAGING or (is_in_root and not _CODE.search(name)):
        return {""} if name != "conf.py" and _TESTS_PROSE.search(_text(snapshot, entry)) else set()
    text = _text(snapshot, entry)
    if is_in_root and _LISTS_FILES.search(text):  # its own folder is the root
        return _clues_in(text) | {_ALL_IF_IN_A_TEST}
    return _clues_in(text)


def _text(snapshot: Snapshot, entry: Entry) -> str:
    """Empty for a recording, a bundle or a binary file."""
    mode, oid = entry
    if mode == SUBMODULE or snapshot.repository.size(oid) > MIB:
        return ""
    text = snapshot.repository.read(oid).decode(errors="replace")
    if mode == SYMLINK:
        return _quoted(text)
    return "" if "\0" in text else text


def _quoted(words: str) -> str:
    """In code, a path stands in quotes."""
    return " ".join(f'"{word}"' for word in re.split(r"[\s=]+", words))


def _clues_in(text: str) -> set[str]:
    text = _COMMENT_OR_ADDRESS.sub("", "\n" + text)
    embedded = " ".join(re.findall(r"//go:embed (.*)", text)).replace("all:", "")
    text += _quoted(embedded)
    clues = {_name_ending_at(text, ending) for ending in _PROSE_ENDING.finditer(text)}
    clues.update(f".{first or second}" for first, second in _BARE_ENDING.findall(text))
    clues.update(f"{folder}/" for folder in _FOLDER.findall(text))
    clues.update(_STEM.findall(text), _TOOL.findall(text))
    if "*" in embedded.split():
        clues.add("")
    if re.search("ls-files|ls-tree|git grep", text) or (
        _LISTS_FILES.search(text) and _FINDS_THE_ROOT.search(text)
    ):
        clues.add(_ALL_IF_IN_A_TEST)
    return {clue.lower() for clue in clues}


def _name_ending_at(text: str, ending: re.Match[str]) -> str:
    """As much of the file's name as is written out. Of `*.md`, `%s.md` or `${page}.md`, that is `.md`."""
    before = text[max(0, ending.start() - 100) : ending.start()]
    stem = re.split(r"[^\w.%$-]", before)[-1]
    if "%" in stem or "$" in stem or stem.endswith("."):
        return ending[0]
    return stem + ending[0]


def _in_a_test(clues: set[str]) -> set[str]:
    return {""} if _ALL_IF_IN_A_TEST in clues else clues
