"""The files that a tool's settings have it load, such as a setup file or the settings that they extend."""

import json
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress

from gkgate.git.diffs import text_in
from gkgate.git.snapshot import Snapshot
from gkgate.harness import conventions

_MAY_BE_SETTINGS = re.compile(r"^\.|conf|\.toml$|^package\.json$")
_LOADING_SETTING = re.compile(
    r"\b(?:setupFiles\w*|global(?:Setup|Teardown)|(?:testE|e)nvironment|preset|resolver|(?:testR|r)unner"
    r"|testSequencer|snapshot(?:Serializers|Resolver)|transform|require|preload|extends?)"
    r"""["']?\s*[:=]\s*(\[[^\]]*|\{[^}]*|.*)"""
)
_IMPORT = re.compile(r"""(?:from|import|require\()\s*["'](\.[^"']+)""")
# Settings may also import the product, as those of a plug-in for the tool do.
_NAMED_LIKE_SETTINGS = re.compile(
    r"config|base|shared|common|preset|rules|ignore|setup|settings|lint|jest|test"
)
_SUFFIXES = ("", ".js", ".mjs", ".cjs", ".ts", ".mts", ".json")


def loaded_files(
    base: Snapshot, folders: Iterable[str], is_settings: Callable[[str], bool], parts: Collection[str]
) -> set[str]:
    """Follows the base's settings in `folders`. `parts` are the tools' parts of shared files."""
    pending = [
        path
        for path in base.paths_in(folders)
        if _MAY_BE_SETTINGS.search(posixpath.basename(path))
        and (is_settings(path) or conventions.parts_of(path, parts))
    ]
    loaded: set[str] = set()
    while pending:
        settings = pending.pop()
        found = _named_by(base, settings, _settings_text(base, settings, parts)) - loaded
        loaded |= found
        pending += filter(_NAMED_LIKE_SETTINGS.search, found)
    return {path for path in loaded if posixpath.basename(path) not in conventions.SHARED_FILES}


def may_be_product(path: str) -> bool:
    """A tool may be told to load code that users run too, such as polyfills."""
    is_code = path.endswith((".py", *conventions.JAVASCRIPT))
    return is_code and not _NAMED_LIKE_SETTINGS.search(posixpath.basename(path))


def _settings_text(base: Snapshot, path: str, parts: Collection[str]) -> str:
    text = text_in(base, path)
    if posixpath.basename(path) != "package.json":
        return text
    with suppress(ValueError, AttributeError):  # elsewhere in it, `require` names the product
        return json.dumps([json.loads(text).get(key) for key in conventions.parts_of(path, parts)], indent=0)
    return ""


def _named_by(base: Snapshot, settings: str, text: str) -> set[str]:
    values = " ".join(_LOADING_SETTING.findall(text)).replace("<rootDir>", ".")
    names = [name for name in re.findall(r"[\w./@-]+", values) if "." in name or "/" in name]
    names += [
        name for name in _IMPORT.findall(text) if _NAMED_LIKE_SETTINGS.search(name) and "/src/" not in name
    ]
    stems = [posixpath.normpath(posixpath.join(posixpath.dirname(settings), name)) for name in names]
    return {stem + suffix for stem in stems for suffix in _SUFFIXES if base.entry(stem + suffix)}
