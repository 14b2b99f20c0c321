"""Builds the environment that makes runners report.

Each variable is harmless without the others, because a command may replace any of them.
"""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

FOLDER_PREFIX = "gk-runners-"
_PLUGINS = Path(__file__).parent / "plugins"
_REDIRECTION = Path(__file__).parent.parent / "checkout/startup"  # leads Python to the right checkout
_THROUGH_TOX = "GK_RUNNERS,PYTHONPATH,GK_CHECKOUT,GK_OTHER_CHECKOUTS,GK_SOURCE_FOLDERS"
_SCRIPT_BYTES = 256 * 1024
_TASK_FILES = ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "Taskfile.yml", "package.json")
_TOX_FILES = ("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml")
_PYTHON_STARTERS = ("pytest", "py.test", "python", "python3", "coverage", "uv", "poetry", "pdm", "pipenv")
# These only read the code, so to leave them out changes no test's result.
_LINTERS = ("ruff", "mypy", "flake8", "pylint", "pyright", "black", "isort", "eslint", "golangci-lint")

# Stands in front of a program on PATH. It leaves PATH before it looks for the real one, so it cannot loop.
_SHIM = """\
#!/bin/sh
folder={folder}
rest=":$PATH:"
while case $rest in *":$folder/bin:"*) true ;; *) false ;; esac; do
  rest="${{rest%%":$folder/bin:"*}}:${{rest#*":$folder/bin:"}}"
done
rest=${{rest#:}}
program=$(PATH=${{rest%:}}; command -v {name}) || {{ echo "{name}: command not found" >&2; exit 127; }}
if [ "$GK_RUNNERS" = "$folder" ]; then
  {action}
fi
exec "$program" "$@"
"""
_RESTORE_PYTHONPATH = """\
case :$PYTHONPATH: in
    *":$folder/python:"*) ;;
    *) export PYTHONPATH="$folder/python${PYTHONPATH:+:$PYTHONPATH}" ;;
  esac"""
_RESTORE_NODE_OPTIONS = """\
case $NODE_OPTIONS in
    *{preload}*) ;;
    *) export NODE_OPTIONS="$NODE_OPTIONS "{preload} ;;
  esac"""
_WATCH_GO = """\
if [ "$1" = test ] || {{ [ "$1" = -C ] && [ "$3" = test ]; }}; then
    exec {python} -I -S -B -c 'import sys
sys.path.append(sys.argv[1])
from plugins.for_go import main
sys.exit(main(sys.argv[2:]))' "$folder" "$program" "$@"
  fi"""


def ask_runners(
    folder: Path, root: Path, cwd: Path, command: str | Sequence[str], env: Mapping[str, str], selecting: bool
) -> dict[str, str]:
    """Put the plug-ins in `folder`, and return the variables to lay over `env`.

    A run that is `selecting` test files is only about them, so it leaves out the command's linters.
    """
    if os.pathsep in str(folder):
        return {}  # no search path can name it
    (folder / "plugins").symlink_to(_PLUGINS)
    (folder / "python").mkdir()
    shutil.copyfile(_PLUGINS / "sitecustomize.py", folder / "python/sitecustomize.py")
    variables = {
        "GK_RUNNERS": str(folder),
        "PYTHONPATH": _in_front(folder / "python", env.get("PYTHONPATH", "")),
    }

    text = _command_text(command, cwd)
    shims = {}
    if "PYTHONPATH" in text:
        shims = dict.fromkeys(_PYTHON_STARTERS, _RESTORE_PYTHONPATH)
    if selecting:
        shims |= {name: "exit 0" for name in _LINTERS if name in text}
    # A PYTHONPATH of the user's would pass into tox's environments along with ours.
    is_only_ours = variables["PYTHONPATH"].split(os.pathsep)[1:] in ([], [str(_REDIRECTION)])
    if re.search(r"\btox\b", text) and is_only_ours:
        variables |= _tox_variables(cwd, env.get("TOX_OVERRIDE", ""))

    # Node fails on a preload that it cannot read. So this names the installed file, since a daemon may
    # outlive the folder, and stays away from Node's permission model.
    preload = "--require " + json.dumps(str(_PLUGINS / "preload.cjs"), ensure_ascii=False)
    options = env.get("NODE_OPTIONS", "")
    if not re.search(r"--(experimental-)?permission\b", f"{text} {options}"):
        if preload not in options:
            variables["NODE_OPTIONS"] = f"{options} {preload}".lstrip()
        if "NODE_OPTIONS" in text:
            shims["node"] = _RESTORE_NODE_OPTIONS.format(preload=shlex.quote(preload))

    if re.search(r"\b(go|gotestsum)\s", text) or (cwd / "go.mod").exists() or (root / "go.mod").exists():
        shims["go"] = _WATCH_GO.format(python=shlex.quote(sys.executable))
    path = env.get("PATH", os.defpath)
    if _write_shims(folder, shims, path):
        variables["PATH"] = _in_front(folder / "bin", path)
    return variables


def _in_front(entry: Path, search_path: str) -> str:
    """Also drops the entries of an outer gk, which runs this one."""
    entries = search_path.split(os.pathsep) if search_path else []
    kept = [old for old in entries if not Path(old).parent.name.startswith(FOLDER_PREFIX)]
    return os.pathsep.join([str(entry), *kept])


def _command_text(command: str | Sequence[str], cwd: Path) -> str:
    """The command, with the scripts that it names and the folder's task files: a hint at what it starts."""
    text = command if isinstance(command, str) else " ".join(command)
    names = {*re.findall(r"[\w./-]+", text), *_TASK_FILES}
    text = "\n".join([text, *(_script_text(os.path.join(cwd, name)) for name in names)])
    scripts = {word for word in re.findall(r"[\w./-]+", text) if word.endswith(".sh")} - names
    return "\n".join([text, *(_script_text(os.path.join(cwd, name)) for name in scripts)])


def _script_text(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        content = file.read(_SCRIPT_BYTES)
    return "" if b"\0" in content else content.decode(errors="replace")


def _tox_variables(cwd: Path, existing: str) -> dict[str, str]:
    """tox hides the environment from its commands, except for what `pass_env` names.

    That setting has two spellings. In tox 4.15, adding to one of them drops what the other names.
    """
    settings = "\n".join(_script_text(os.path.join(cwd, name)) for name in _TOX_FILES)
    spellings = set(re.findall(r"\bpass_?env\b", settings)) or {"pass_env"}
    if not re.search(r"testenv|env_run_base", settings) or len(spellings) > 1:
        return {}
    setting = spellings.pop()
    overrides = [existing] if existing else []
    for section in ("testenv", "env_run_base", "tool.tox.env_run_base"):
        overrides.append(f"{section}.{setting}+={_THROUGH_TOX}")
    return {"TOX_OVERRIDE": ";".join(overrides)}


def _write_shims(folder: Path, actions: Mapping[str, str], path: str) -> bool:
    """Only a program that exists gets a shim, so that `command -v` still tells the truth."""
    written = False
    for name, action in actions.items():
        if shutil.which(name, path=path):
            shim = folder / "bin" / name
            shim.parent.mkdir(exist_ok=True)
            shim.write_text(_SHIM.format(folder=shlex.quote(str(folder)), name=name, action=action))
            shim.chmod(0o755)
            written = True
    return written
