"""Runs at the start of the project's own Python, and points its editable installs at the right checkout.

Putting the right folders first would not do: a module that this checkout has deleted would still be found
in the other. This file needs Python 3.7 and imports nothing of gk's. Each variable holds one path a line.
"""

from __future__ import annotations

import os
import sys

_TOP = os.environ.get("GK_CHECKOUT", "")
_OTHERS = os.environ.get("GK_OTHER_CHECKOUTS", "").splitlines()
_SOURCES = os.environ.get("GK_SOURCE_FOLDERS", "").splitlines()  # of packages that are installed as copies


def _moved(path: str) -> str:
    if not os.path.isabs(path):
        return path
    real = os.path.realpath(path) + "/"
    if "/site-packages/" in real or real.startswith(os.path.realpath(sys.base_prefix) + "/lib/"):
        return path
    # Checkouts may lie inside one another, so the longest match decides.
    for checkout in sorted([_TOP, *_OTHERS], key=len, reverse=True):
        if real.startswith(checkout + "/"):
            if _is_a_dependency(real, checkout):
                return path
            return (_TOP + real[len(checkout) :]).rstrip("/")
    return path


def _is_a_dependency(folder: str, checkout: str) -> bool:
    """Whether the folder is in a virtualenv, or in another project's clone, inside the checkout."""
    while folder.rstrip("/") != checkout:
        if os.path.isdir(folder + "/.git") or os.path.exists(folder + "/pyvenv.cfg"):
            return True
        folder = os.path.dirname(folder)
    return False


def _move_values(table: dict[str, str]) -> None:
    table.update({name: _moved(path) for name, path in table.items()})


def _redirect() -> None:
    sys.path[:] = [_moved(path) for path in sys.path]
    installed = [at for at, path in enumerate(sys.path) if path.endswith(("site-packages", "dist-packages"))]
    first = min(installed, default=len(sys.path))
    sys.path[first:first] = _SOURCES
    for name, module in list(sys.modules.items()):
        members = getattr(module, "__dict__", {})
        if name.startswith("__editable__"):  # setuptools
            _move_values(members.get("MAPPING", {}))
            for folders in members.get("NAMESPACES", {}).values():
                folders[:] = map(_moved, folders)
        elif name == "editables.redirector":  # hatchling and pdm
            _move_values(module.RedirectingFinder._redirections)
        elif isinstance(members.get("__path__"), list):  # a namespace package that a .pth file has made
            members["__path__"][:] = map(_moved, members["__path__"])


def _run_the_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    this = sys.modules.pop("sitecustomize", None)
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        if this:
            sys.modules.setdefault("sitecustomize", this)


if _TOP:
    _redirect()
_run_the_hidden_sitecustomize()
