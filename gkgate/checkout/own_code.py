"""The environment under which a command uses the code of the checkout that it runs in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from gkgate.checkout.node_links import refuse_foreign_links
from gkgate.checkout.others import OtherCheckouts, names_in, real, text_of, words_of, wrong_checkout
from gkgate.checkout.python_installs import (
    OWN_ENVIRONMENT,
    Install,
    copied_installs,
    editable_installs,
    site_folders,
)

_STARTUP = str(Path(__file__).parent / "startup")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "MYPYPATH", "GOWORK")
_TASK_FILES = {"make": "Makefile", "just": "justfile"}
_SETS_PYTHONPATH = re.compile(r"""\bPYTHONPATH ?:?= ?((?:"[^"\n]*"|'[^'\n]*'|[^\s;&|])*)""")
_IGNORES_PYTHONPATH = re.compile(r"\bpython[\d.]* +(-\w+ +)*-[bBsuO]*[IE]|\benv +-i\b|(-u|unset) +PYTHONPATH")
_INSTALLS_PROJECT = re.compile(
    r"\bpip3? +install\b[^;&|\n]* ['\"]?(-e|--editable|\.)|\b(poetry|pdm) +install"
)
UV_SYNC = re.compile(r"\buv +sync\b")


def environment_for(top: Path, cwd: Path, command: str, env: Mapping[str, str]) -> dict[str, str]:
    """The variables to add to `env` so that `command`, run in `cwd`, uses the checkout at `top`.

    Raises WRONG_CHECKOUT where the command would reach another checkout's code and no variable prevents it.
    """
    others = OtherCheckouts(real(top))
    cwd = real(cwd)
    added = redirections(others, cwd, command, env, projects=[])
    named = [cwd / word for word in words_of(command) if os.path.isdir(cwd / word)]
    searched = [cwd / entry for entry in {**env, **added}.get("NODE_PATH", "").split(":") if entry]
    refuse_foreign_links(others, cwd, named, searched)
    return added


def redirections(
    others: OtherCheckouts, cwd: Path, command: str, env: Mapping[str, str], projects: list[Path]
) -> dict[str, str]:
    """The variables for search paths and Python. An installed copy of one of `projects` must not win."""
    added = _moved_search_paths(others, cwd, words_of(command), env)
    words = [_expanded(word, {**env, **added}) for word in words_of(command)]
    _refuse_named_paths(others, cwd, words)
    script = with_scripts(command, cwd)
    words += [_expanded(word, env) for word in words_of(script) if "/bin/" in word]
    installs: list[Install] = []
    for site in site_folders(others.top, cwd, words, env):
        found = [*editable_installs(site, others), *copied_installs(site, others, projects)]
        if found and not site.is_relative_to(others.top):
            added |= _protect_shared(site, others.top, cwd, command, env)
        installs += found
    if installs:
        _refuse_lost_pythonpath(installs, cwd, script)
    if others.found():
        search_path = {**env, **added}.get("PYTHONPATH")
        sources = dict.fromkeys(str(install.import_folder) for install in installs if install.is_copy)
        added |= {
            "PYTHONPATH": ":".join(filter(None, [_STARTUP, search_path])),
            "GK_CHECKOUT": str(others.top),
            "GK_OTHER_CHECKOUTS": "\n".join(map(str, others.found())),
            "GK_SOURCE_FOLDERS": "\n".join(sources),
        }
    return added


def with_scripts(command: str, cwd: Path) -> str:
    """The command, and the text of the shell scripts and task files that it names."""
    texts = [command]
    for word in words_of(command):
        if word in _TASK_FILES:
            texts.append(text_of(cwd / _TASK_FILES[word]))
        elif word.endswith(".sh") or "/" in word:
            text = text_of(cwd / word)
            if word.endswith(".sh") or re.match(r"#!.*sh\b", text):
                texts.append(text)
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))


def _expanded(word: str, env: Mapping[str, str]) -> str:
    word = re.sub(r"^~/", "$HOME/", word)
    return re.sub(r"\$\{?(?!PWD)(\w+)\}?", lambda found: env.get(found[1], found[0]), word)


def _refuse_named_paths(others: OtherCheckouts, cwd: Path, words: list[str]) -> None:
    for word in words:
        path = cwd / word
        if "/" not in word or os.path.basename(word).startswith(".env") or not os.path.exists(path):
            continue
        other = others.around(path)
        # A command that names a worktree inside this one does so to leave it out.
        if other and not other.is_relative_to(others.top):
            cause = f"it names {word}, which is in the checkout at {other}"
            raise wrong_checkout(cause, "name the project's files by relative paths")


def _moved_search_paths(
    others: OtherCheckouts, cwd: Path, words: list[str], env: Mapping[str, str]
) -> dict[str, str]:
    added = {}
    for variable in _SEARCH_PATHS:
        entries = env.get(variable, "").split(":")
        moved = []
        for entry in entries:
            ours = others.counterpart(cwd / entry)
            if variable == "PATH" and entry.endswith("node_modules/.bin"):
                moved += _own_node_programs(cwd / entry, others)
            if variable == "PATH" and ours:
                _refuse_missing_programs(cwd / entry, ours, words)
            moved.append(str(ours or entry))
        if moved != entries:
            added[variable] = ":".join(moved)
    return added


def _own_node_programs(folder: Path, others: OtherCheckouts) -> list[str]:
    """This checkout's `node_modules/.bin`, to go in front of another's."""
    package = others.counterpart(folder.parent.parent)
    if package and (package / "node_modules/.bin").is_dir():
        return [str(package / "node_modules/.bin")]
    for name in names_in(folder) if package else []:
        if others.around(folder / name):
            cause = f"PATH holds {folder}, where {name} is a program of another checkout"
            raise wrong_checkout(cause, f"take it off PATH, or install the dependencies in {others.top}")
    return []


def _refuse_missing_programs(theirs: Path, ours: Path, words: list[str]) -> None:
    for name in names_in(theirs):
        if name in words and os.path.isfile(theirs / name) and not os.path.exists(ours / name):
            cause = f"PATH finds {name} in {theirs}, which is in another checkout"
            raise wrong_checkout(cause, f"build or install it in {ours}")


def _protect_shared(site: Path, top: Path, cwd: Path, command: str, env: Mapping[str, str]) -> dict[str, str]:
    """Keep the command from pointing an environment that another checkout uses at this one."""
    name = env.get("UV_PROJECT_ENVIRONMENT") or ".venv"
    of_uv = [folder / name for folder in (cwd, *cwd.parents) if folder.is_relative_to(top)]
    if "--active" in command and env.get("VIRTUAL_ENV"):
        of_uv.append(Path(env["VIRTUAL_ENV"]))
    uv_uses_it = any(site.is_relative_to(real(folder)) for folder in of_uv)
    installs = _INSTALLS_PROJECT.search(command)
    if (installs and "venv " not in command) or (uv_uses_it and UV_SYNC.search(command)):
        raise wrong_checkout(f"it installs into {site}, which another checkout uses", OWN_ENVIRONMENT)
    if uv_uses_it:
        return {"UV_NO_SYNC": "1"}
    return {}


def _refuse_lost_pythonpath(installs: list[Install], cwd: Path, script: str) -> None:
    """Redirection travels in PYTHONPATH. A command that replaces it must itself list the right folders."""
    fix = f"keep the variable, as in PYTHONPATH=src:$PYTHONPATH, or {OWN_ENVIRONMENT}"
    values = [value for value in _SETS_PYTHONPATH.findall(script) if "PYTHONPATH" not in value]
    for install in installs:
        cause = f"{install.file} leads to {install.theirs}, and the command"
        if _IGNORES_PYTHONPATH.search(script):
            raise wrong_checkout(f"{cause} ignores PYTHONPATH", fix)
        for value in values:
            entries = re.sub(r"\$[{(]?(PWD|pwd|CURDIR)[})]?", ".", re.sub("[\"']", "", value)).split(":")
            listed = install.import_folder in [real(cwd / entry) for entry in entries]
            if not listed or _has_lost_modules(install):
                raise wrong_checkout(f"{cause} replaces PYTHONPATH", fix)


def _has_lost_modules(install: Install) -> bool:
    """Whether Python could fall back on the other checkout for a module that this one lacks."""
    for name in set(names_in(install.theirs)) - set(names_in(install.ours)):
        is_module = name.endswith(".py") or os.path.exists(install.theirs / name / "__init__.py")
        if is_module and not name.startswith(("test", "conftest")):
            return True
    return False
