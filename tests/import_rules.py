"""An import-linter contract: from outside a package, only the modules in its `__all__` may be imported."""

import importlib

from importlinter import Contract, ContractCheck, output


def entered_packages(user, module):
    """Each package that `user` enters from outside to reach `module`, with the name that it takes there."""
    parts = module.split(".")
    for depth in range(2, len(parts)):
        package = ".".join(parts[:depth])
        if not f"{user}.".startswith(f"{package}."):
            yield package, parts[depth]


class PublicModules(Contract):
    def check(self, graph, verbose):
        faults = []
        for module in sorted(graph.modules):
            for user in sorted(graph.find_modules_that_directly_import(module)):
                for package, name in entered_packages(user, module):
                    if name not in getattr(importlib.import_module(package), "__all__", ()):
                        faults.append(f"{user} imports {module}, but {package}.__all__ lacks {name!r}")
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault)
