"""An import-linter contract: other packages import only the modules that a package's `__all__` names."""

import importlib

from importlinter import Contract, ContractCheck, output


class PublicModules(Contract):
    def check(self, graph, verbose):
        faults = []
        for package in sorted(graph.find_children("gkgate")):
            public = getattr(importlib.import_module(package), "__all__", ())
            for module in sorted(graph.find_descendants(package)):
                if module.removeprefix(f"{package}.") not in public:
                    users = graph.find_modules_that_directly_import(module)
                    outsiders = (user for user in users if not f"{user}.".startswith(f"{package}."))
                    faults += [
                        f"{user} imports {module}, which {package} does not offer" for user in outsiders
                    ]
        return ContractCheck(kept=not faults, metadata={"faults": faults})

    def render_broken_contract(self, check):
        for fault in check.metadata["faults"]:
            output.print_error(fault)
