"""Waits for a process to import pytest or unittest, and then loads the plug-in for it.

It runs in every Python process of the command, so it imports only what Python has loaded by then.
"""

import os
import sys

SOURCE: str  # this file's path, set by sitecustomize
_PACKAGE = "_gk_runners"
_PLUGINS = {"_pytest.config": "for_pytest", "unittest": "for_unittest"}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def _load(name: str) -> "ModuleType":
    """Load a plug-in under a name that is no file's, which keeps it out of the project's coverage."""
    full_name = f"{_PACKAGE}.{name}"
    if full_name not in sys.modules:
        with open(os.path.join(os.path.dirname(SOURCE), name + ".py"), "rb") as file:  # noqa: F821
            code = compile(file.read(), f"<gk {name}>", "exec")
        module = type(sys)(full_name)
        module.__package__ = _PACKAGE
        sys.modules.setdefault(_PACKAGE, type(sys)(_PACKAGE))
        sys.modules[full_name] = module
        exec(code, vars(module))
    return sys.modules[full_name]


def _install(module: "ModuleType") -> None:
    try:
        _load("event_recorder")
        plugin = _load(_PLUGINS[module.__name__])
    except OSError:
        return  # the process has outlived the command
    plugin.install(module)


class _ImportWatcher:
    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in _PLUGINS:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        spec = PathFinder.find_spec(name, path)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        loader: Any = spec.loader  # made for this one module

        def exec_module(module: "ModuleType") -> None:
            del loader.exec_module
            loader.exec_module(module)
            _install(module)

        loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, _ImportWatcher())
for _name in _PLUGINS:
    if _name in sys.modules:  # a .pth file imported it
        _install(sys.modules[_name])
