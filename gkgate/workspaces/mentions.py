"""The modules and paths that a file names. They show what a package uses without declaring it."""

import json
import os
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, write_atomic
from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import SUBMODULE, SYMLINK, Entry
from gkgate.workspaces.manifests import is_stored, read_entry

# Larger files are bundles, recordings or other data.
_MAX_SOURCE = MIB
_MAX_SETTINGS = 32 * 1024
_CACHE_FILE = "workspaces/mentions-3.json"  # raise the number when a pattern below changes
_MAX_CACHED = 200_000
_WORTH_SAVING = 50

_ENDINGS = {
    "javascript": "js jsx mjs cjs ts tsx mts cts vue svelte astro mdx css scss sass less html",
    "python": "py pyi",
    "go": "go",
    "other": "rs c cc cpp h hpp proto graphql",
    "settings": "json jsonc json5 toml yaml yml ini cfg sh bash mk Makefile justfile babelrc eslintrc swcrc",
}
_LANGUAGES = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}

# Rust runs the examples in its /// comments, and TypeScript follows /// references.
_COMMENT_LINE = re.compile(r"\n[ \t]*(?:\* |// ).*")
_EXCLUDED = re.compile(r"""exclude["']?\s*[:=]\s*\[[^\][]*\]""")  # paths that a tool does not read
_QUOTED_PATH = re.compile(r"""["'`](?:<rootDir>/)?([\w@.][\w@.+-]*/[\w@./+-]*)""")
_UPWARD_PATH = re.compile(r"\.\.(?<![\w./]\.\.)/[\w@./+-]*")
_AFTER_VARIABLE = re.compile(r"/(?<=[}\"')>]/)(\.\./[\w@./+-]*)")  # ${here}/../data
_PATH_IN_PARTS = re.compile(r"""["']\.\.[\w./-]*["'](?:\s*[,/]\s*["'][\w@./-]+["'])+""")  # "..", "data"
# root / "docs" / "a.md", or join(root, "docs", "a.md")
_JOINED_PATH = re.compile(
    r"""(?:[\w)\]] / |(?:[jJ]oin|joinpath|resolve)\((?:[\w.()]+,\s*)?)("""
    r"""["']\w[\w@.-]*["'](?:\s*[,/]\s*["'][\w@./-]+["'])*)"""
)
_IMPORTS = {
    "javascript": re.compile(
        r"""(?:from|import|require|resolve|[mM]ock|Actual|@use|exec\w*|spawn\w*)"""
        r"""\s*(?:\(\s*)?["'`](?:npx )?([\w@.#~$][^"'`\s]*)"""
    ),
    "python": re.compile(
        r"""\n[ \t]*(?:from +(\w[\w.]*) +import|import +([\w., ]+)|pytest_plugins *=([^\])]*))"""
        r"""|(?:import(?:_module|orskip)\(|(?:run|call|check_output|Popen|which)\(\s*\[?\s*|["']-m["'],\s*)"""
        r"""["']([\w.-]+)"""
    ),
    "go": re.compile(r'[\n;(][ \t]*(?:import[ \t]*)?(?:[\w.]+[ \t]+)?["`]([\w.~/+-]+)["`]'),
}
# Code that asks where a package's manifest is, rather than what it says, goes on to start the package.
_LOCATED_PACKAGE = re.compile(r"""resolve\(\s*["'`]([\w@][^"'`\s]*)/package\.json""")
_GO_EMBED = re.compile(r"\n[ \t]*//go:embed (.*)")


class Mentions(NamedTuple):
    imports: list[str]  # with `/` between the parts, in every language
    paths: list[str]


_NOTHING = Mentions([], [])


def language_of(path: str) -> str:
    """Empty for a file that is not read."""
    return _LANGUAGES.get(path.rpartition("/")[2].rpartition(".")[2], "")


def find_mentions(text: str, language: str) -> Mentions:
    text = _COMMENT_LINE.sub("", "\n" + text.removeprefix("\ufeff"))
    text = _EXCLUDED.sub("", text)
    paths = _QUOTED_PATH.findall(text)
    in_parts = _JOINED_PATH.findall(text)
    if ".." in text:
        paths += _UPWARD_PATH.findall(text) + _AFTER_VARIABLE.findall(text)
        in_parts += _PATH_IN_PARTS.findall(text)
    paths += ["/".join(re.findall(r"""["']([\w@./-]+)["']""", parts)) for parts in in_parts]
    imports = _IMPORTS[language].findall(text) if language in _IMPORTS else []
    if language == "javascript":
        imports += _LOCATED_PACKAGE.findall(text)
    if language == "python":
        names = re.findall(r"\w[\w.-]*", " ".join(map(" ".join, imports)))
        imports = [name.replace(".", "/") for name in names]
    if language == "go":
        for pattern in " ".join(_GO_EMBED.findall(text)).split():
            paths.append("./" + re.split(r"[^/]*[*?\[]", pattern.strip('"`').removeprefix("all:"))[0])
    return Mentions(sorted(set(imports)), sorted(set(paths) - set(imports)))


class Scanner:
    """Finds mentions, and remembers them by blob id from one gk command to the next."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._file = snapshot.repository.local / _CACHE_FILE
        self._known: dict[str, list[list[str]]] = {}
        self._unsaved = 0
        with suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(self._file.read_bytes()))
        if len(self._known) > _MAX_CACHED:
            self._known = {}

    def mentions(self, path: str, entry: Entry) -> Mentions:
        language = language_of(path)
        if not language or entry[0] in (SYMLINK, SUBMODULE):
            return _NOTHING
        key = entry[1].hex() + language[0]
        if key in self._known:
            return Mentions(*self._known[key])
        limit = _MAX_SETTINGS if language == "settings" else _MAX_SOURCE
        try:
            content = read_entry(self._snapshot, path, entry, limit)
        except GkError as error:
            if error.code != "FILE_TOO_LARGE":
                raise
            content = b""
        found = find_mentions(content.decode(errors="replace"), language)
        if is_stored(self._snapshot, entry[1]):  # a file on disk may have changed since it was hashed
            self._known[key] = list(found)
            self._unsaved += 1
        return found

    def link_target(self, path: str, entry: Entry) -> str:
        return os.fsdecode(read_entry(self._snapshot, path, entry, _MAX_SOURCE))

    def save(self) -> None:
        if self._unsaved >= _WORTH_SAVING:
            with suppress(OSError):  # a read-only repository is only slower
                write_atomic(self._file, json.dumps(self._known, separators=(",", ":")).encode())
            self._unsaved = 0


@lru_cache(maxsize=4)
def scanner_for(snapshot: Snapshot) -> Scanner:
    return Scanner(snapshot)
