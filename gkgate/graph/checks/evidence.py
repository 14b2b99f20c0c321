"""Evidence keys, output paths and criteria."""

import posixpath
import re
from collections.abc import Collection, Iterator

from gkgate.errors import GkError, did_you_mean
from gkgate.git.project import STATE_DIR
from gkgate.git.scope import Pattern
from gkgate.graph.findings import KeyPath, Problem
from gkgate.graph.model import Criterion, Graph, declared_keys

CRITERIA_DIR = "criteria"
MAX_KEY_BYTES = 200

_FRONTMATTER_LINE = re.compile(r"^[ \t]*(command|paths|freshness|signers|when|kind)[ \t]*:", re.MULTILINE)


def is_key(key: str) -> bool:
    """Whether `key` can name a folder on every system, and no file of git's."""
    one_name = key.isprintable() and not re.search(r"[/\\]", key) and len(key.encode()) <= MAX_KEY_BYTES
    return one_name and key == key.strip() and key.strip(".") != "" and not key.lower().startswith(".git")


def leaves_project(path: str) -> bool:
    parts = posixpath.normpath(path.replace("\\", "/")).split("/")
    return parts[0] in ("", "..", "~") or parts[0].endswith(":") or "\0" in path


def check_evidence(graph: Graph, criteria_files: Collection[str]) -> Iterator[Problem]:
    required = graph["evidence"].get("required_keys", [])
    yield from _key_names(("evidence", "required_keys"), required)
    for name, node in graph["nodes"].items():
        if node["evidence"]:
            yield from _key_names(("nodes", name, "evidence"), node["evidence"])

    produced = {key for node in graph["nodes"].values() for key in node["evidence"]}
    calls_others = any("graph" in node for node in graph["nodes"].values())  # which may produce any key
    for index, key in enumerate(required if graph["nodes"] and not calls_others else ()):
        if key not in produced and is_key(key):
            hint = "add it to a node's `evidence`, unless a person or a command provides it"
            path = ("evidence", "required_keys", index)
            yield Problem(
                "evidence-keys", path, f"no node produces the required key '{key}'", hint, "warning"
            )

    # Where the file system ignores case, such a file seems to apply, and its command would go unenforced.
    folded = {name.casefold(): name for name in criteria_files}
    for index, key in enumerate(required):
        if f"{key}.md" not in criteria_files and (near := folded.get(f"{key}.md".casefold())):
            message = f"{CRITERIA_DIR}/{near} differs from the key '{key}' in case"
            yield Problem(
                "criteria-file", ("evidence", "required_keys", index), message, f"rename it to {key}.md"
            )

    unlisted = set(declared_keys(graph))
    for index, key in enumerate(graph["evidence"]["report_keys"]):
        if key not in unlisted:
            hint = did_you_mean(key, unlisted, "list only required or produced keys")
            yield Problem("report-keys", ("evidence", "report_keys", index), f"there is no key '{key}'", hint)
    for index, key in enumerate(graph["evidence"]["criteria"]):
        path = ("evidence", "criteria", index)
        if key not in unlisted:
            message = f"the criterion '{key}' is listed twice, or is for a key that the graph does not have"
            yield Problem("criteria-keys", path, message, "list each required or produced key at most once")
        elif f"{key}.md" not in criteria_files:
            message = f"{CRITERIA_DIR}/{key}.md does not exist"
            yield Problem("criteria-file", path, message, "create it, or take the key out of this list")
        unlisted.discard(key)
    yield from _outputs(graph)


def _key_names(path: KeyPath, keys: list[str]) -> Iterator[Problem]:
    for index, key in enumerate(keys):
        if not is_key(key):
            hint = f"a key names a folder: no slashes, not only dots, at most {MAX_KEY_BYTES} bytes"
            yield Problem("evidence-key-path", (*path, index), f"'{key}' cannot be an evidence key", hint)


def _outputs(graph: Graph) -> Iterator[Problem]:
    folder, report = graph["outputs"]["evidence_dir"], graph["outputs"]["report"]
    for field, path in (("evidence_dir", folder), ("report", report)):
        if leaves_project(path) or ".git" in path.lower().split("/"):
            hint = "use a relative path that stays inside it and out of .git"
            yield Problem("output-path", ("outputs", field), f"'{path}' is not in the project", hint)
    plain = posixpath.normpath(folder)
    taken = f"{plain}/".startswith((f"{STATE_DIR}/runs/", f"{STATE_DIR}/memory/"))
    if taken or plain in (".", CRITERIA_DIR, STATE_DIR) or "\\" in folder:
        hint = "give evidence a folder of its own, written with /, such as .graphkit/evidence"
        yield Problem("output-path", ("outputs", "evidence_dir"), f"'{folder}' cannot hold evidence", hint)


def check_criterion(key: str, criterion: Criterion, body: str, has_frontmatter: bool) -> Iterator[Problem]:
    if criterion.get("id", key) != key:
        message = f"the id '{criterion['id']}' differs from the file's name"
        yield Problem("criteria-file", ("id",), message, f"write id: {key}, or remove the line")
    if not has_frontmatter and (line := _FRONTMATTER_LINE.search(body)):
        message = f"'{line[1]}:' has no effect, because the file does not start with frontmatter"
        yield Problem("criteria-frontmatter", (), message, "put settings first, between two lines of ---")
    if "\0" in criterion.get("command", ""):
        yield Problem("schema", ("command",), "'command' holds a NUL character", "remove it")

    paths = criterion["paths"]
    for index, text in enumerate(paths):
        try:
            Pattern(text)
        except GkError as error:
            yield Problem("criteria-paths", ("paths", index), error.message, error.hint)
    if paths and paths[0].startswith("!") and not all(text.startswith("!") for text in paths):
        message = "this exclusion has no effect: a list with a positive pattern starts from no files"
        hint = 'put "*" first to start from the whole project'
        yield Problem("criteria-paths", ("paths", 0), message, hint, "warning")
