"""The environment under which a command uses the code of the checkout that it runs in."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from gkgate.checkout.command_text import expanded, with_scripts, words_of
from gkgate.checkout.node_links import refuse_foreign_links
from gkgate.checkout.others import OtherCheckouts, git_folder, names_in, real, wrong_checkout
from gkgate.checkout.python_installs import (
    OWN_ENVIRONMENT,
    Install,
    copied_installs,
    editable_installs,
    outdated_copies,
    site_folders,
)

_STARTUP = str(Path(__file__).parent / "startup")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "MYPYPATH", "GOWORK")
_SETS_PYTHONPATH = re.compile(r"""\bPYTHONPATH ?:?= ?((?:"[^"\n]*"|'[^'\n]*'|[^\s;&|])*)""")
_IGNORES_PYTHONPATH = re.compile(r"\bpython[\d.]* +(-\w+ +)*-[bBsuO]*[IE]|\benv +-i\b|(-u|unset) +PYTHONPATH")
_PIP_INSTALLS_PROJECT = re.compile(r"(?i)\bpip3?\b[^;&|\n]* install\b[^;&|\n]* ['\"]?(-q*e|--editable|\.)")
_OTHER_INSTALLER = re.compile(r"\b(poetry|pdm) +(install|sync)\b")
MAKES_VIRTUALENV = re.compile(r"(-m +|\buv +)venv\b|\bvirtualenv ")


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
    words = [expanded(word, {**env, **added}) for word in words_of(command)]
    _refuse_named_paths(others, cwd, words)
    script = with_scripts(command, cwd)
    words += [expanded(word, env) for word in words_of(script) if "/bin/" in word]
    installs: list[Install] = []
    for site in site_folders(others.top, cwd, words, env):
        found = [*editable_installs(site, others), *copied_installs(site, others, projects)]
        holder = site.parent.parent.parent.parent  # of <virtualenv>/lib/python3.x/site-packages
        if not site.is_relative_to(others.top) and (found or others.around(holder)):
            added |= _protect_shared(site, others, cwd, script, env)
        installs += found
        if not _PIP_INSTALLS_PROJECT.search(script):
            installs += outdated_copies(site, others)
    if installs:
        _refuse_lost_pythonpath(installs, cwd, script)
    if installs or others.found():
        search_path = {**env, **added}.get("PYTHONPATH")
        sources = dict.fromkeys(str(install.import_folder) for install in installs if install.is_copy)
        added |= {
            "PYTHONPATH": ":".join(filter(None, [_STARTUP, search_path])),
            "GK_CHECKOUT": str(others.top),
            "GK_OTHER_CHECKOUTS": "\n".join(map(str, others.found())),
            "GK_SOURCE_FOLDERS": "\n".join(sources),
        }
    return added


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
    if package is None:
        return []
    if (package / "node_modules/.bin").is_dir():
        return [str(package / "node_modules/.bin")]
    for name in names_in(folder):
        if others.around(folder / name):
            cause = f"PATH holds {folder}, where {name} is a program of another checkout"
            raise wrong_checkout(cause, f"take it off PATH, or install the dependencies in {others.top}")
    return []


def _refuse_missing_programs(theirs: Path, ours: Path, words: list[str]) -> None:
    for name in names_in(theirs):
        if name in words and os.path.isfile(theirs / name) and not os.path.exists(ours / name):
            cause = f"PATH finds {name} in {theirs}, which is in another checkout"
            raise wrong_checkout(cause, f"build or install it in {ours}")


def _protect_shared(
    site: Path, others: OtherCheckouts, cwd: Path, script: str, env: Mapping[str, str]
) -> dict[str, str]:
    """Keep the command from pointing an environment that another checkout uses at this one."""
    folders = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(others.top)]

    def is_at(name: str) -> bool:
        return any(site.is_relative_to(real(folder / name)) for folder in folders)

    if MAKES_VIRTUALENV.search(script) and not is_at(".venv") and not is_at("venv"):
        return {}
    added = {}
    syncs = re.search(r"\buv +sync\b", script)
    uses_active = "--active" in script and is_at(env.get("VIRTUAL_ENV") or ".venv")
    installs = _PIP_INSTALLS_PROJECT.search(script)
    if installs and others.user_top and "uv pip" not in script:
        # The run in the user's own checkout has installed all that is needed, so this one's is thrown away.
        added = {"PIP_PREFIX": str(git_folder(others.top) / "gk-pip"), "PIP_IGNORE_INSTALLED": "1"}
    elif installs or _OTHER_INSTALLER.search(script) or (syncs and uses_active):
        raise wrong_checkout(f"it installs into {site}, which another checkout uses", OWN_ENVIRONMENT)
    if uses_active or is_at(env.get("UV_PROJECT_ENVIRONMENT") or ".venv"):
        if syncs:
            added["UV_PROJECT_ENVIRONMENT"] = str(git_folder(others.top) / "gk-venv")
        else:
            added["UV_NO_SYNC"] = "1"
    return added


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
