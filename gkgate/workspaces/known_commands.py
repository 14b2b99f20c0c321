"""Whether a command starts only programs that read no prose unless the project's code tells them to."""

import json
import re
from functools import lru_cache

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.git.snapshot import Snapshot
from gkgate.workspaces.manifests import Table, join, read_manifest, read_text

_LAUNCHERS = re.compile(
    r"(?:(?:\w+=\S*|cross-env|npx|bunx|c8|nyc|(?:uv|poetry|pdm) run|python3? -m|(?:pnpm|yarn) exec"
    r"|--(?:group|extra|with) \S+|--\S+) )*"
)
_SOURCE_CHECKERS = "ruff check|flake8|mypy|pyright|tsc|vue-tsc|tsd|oxlint"
_KNOWN_PROGRAM = re.compile(
    rf"({_SOURCE_CHECKERS}|eslint|pytest|unittest|python3? manage\.py test|go (test|vet)|cargo (test|clippy)"
    r"|vitest|jest|mocha|ava|tap|bun test|(node|bun) -e|node( --\S+)* (--test|(scripts|tests?)/\S+)"
    r"|test|true)( |$)"
)
_SCRIPT_CALL = re.compile(
    r"(?!bun test( |$))(?:npm|pnpm|yarn|bun)(?: run)?(?: --if-present| -s)* (?P<call>.+)"
)
_IN_OTHER_PACKAGES = re.compile(r" (-r|-ws?|-F|-C|--(recursive|workspaces?|filter|prefix|dir|cwd))\b")
_MARKDOWN_FOR_ESLINT = re.compile(r"eslint[-/](plugin-)?(markdown|md)|eslint-parser-plain")
_LOCK_FILES = ("package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")


def known_calls(snapshot: Snapshot, command: str, folder: str) -> list[str] | None:
    """Each program call that the command makes in `folder`, also through scripts. None if one is unknown."""
    try:
        calls = _calls(snapshot, command, folder, ())
        if any(re.search(r"\beslint( |$)", call) for call in calls or ()) and _may_lint_markdown(snapshot):
            return None
    except GkError:  # a broken package.json, which the command will report
        return None
    return calls


def only_reads_source(call: str) -> bool:
    """Whether one of the known calls runs none of the project's code, which could read anything."""
    program = _without_launchers(call)
    return bool(re.match(f"({_SOURCE_CHECKERS})( |$)", program))


@lru_cache(maxsize=256)
def _without_launchers(call: str) -> str:
    return _LAUNCHERS.sub("", call, count=1)


def _calls(snapshot: Snapshot, command: str, folder: str, running: tuple[str, ...]) -> list[str] | None:
    if "$(" in command or "`" in command:
        return None
    calls = []
    for link in re.split(r"&&?|\|\|?|[;\n]", command):
        call = " ".join(link.split())
        if re.fullmatch(r"cd [\w./-]+", call):
            folder = join(folder, call.removeprefix("cd "))
        elif call:
            inner = _calls_of_link(snapshot, call, folder, running)
            if inner is None:
                return None
            calls += inner
    return calls


def _calls_of_link(snapshot: Snapshot, call: str, folder: str, running: tuple[str, ...]) -> list[str] | None:
    program = _without_launchers(call)
    script_call = _SCRIPT_CALL.fullmatch(program)
    if script_call is None:
        return [call] if _KNOWN_PROGRAM.match(program) else None
    name, _, arguments = script_call["call"].partition(" ")
    package = read_manifest(snapshot, folder, "package.json")
    if package is None or name in running or _IN_OTHER_PACKAGES.search(call):
        return None
    scripts = package.table("scripts")
    if name not in scripts.values:
        if "--if-present" in call:
            return []
        return _calls_of_link(snapshot, script_call["call"], folder, running)  # a program of that name
    body = f"{scripts.text('pre' + name)}\n{scripts.text(name)} {arguments}\n{scripts.text('post' + name)}"
    inner = _calls(snapshot, body, folder, (*running, name))
    if inner is None or all(map(only_reads_source, inner)):
        return inner
    return inner + _runner_settings(package)


def _runner_settings(package: Table) -> list[str]:
    """They are as good as arguments."""
    return [json.dumps(package.values[key]) for key in ("jest", "mocha", "ava") if key in package.values]


@lru_cache(maxsize=8)
def _may_lint_markdown(snapshot: Snapshot) -> bool:
    """A shared ESLint configuration can bring the plug-in along, which only a lock file shows."""
    manifest = read_text(snapshot, "package.json") or ""
    locks = "".join(read_text(snapshot, name, 64 * MIB) or "" for name in _LOCK_FILES)
    if not locks and (not manifest or "eslint-config" in manifest):
        return True
    return _MARKDOWN_FOR_ESLINT.search(manifest + locks) is not None
