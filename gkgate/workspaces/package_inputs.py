"""What counts for each package, worked out for all packages of a snapshot at once."""

import hashlib
from functools import cached_property
from itertools import compress

from gkgate.git.snapshot import Snapshot
from gkgate.git.trees import SYMLINK
from gkgate.workspaces.components import components
from gkgate.workspaces.layout import Layout, bits, object_id
from gkgate.workspaces.locks import Resolutions, read_locks
from gkgate.workspaces.mentions import Mentions
from gkgate.workspaces.packages import Members, Package, Workspace
from gkgate.workspaces.uses import Unit, Uses
from gkgate.workspaces.uv import normalized

_PNPM_WORKSPACE = "pnpm-workspace.yaml"


class PackageInputs:
    def __init__(self, snapshot: Snapshot, workspace: Workspace, tree: bytes, command: Mentions) -> None:
        self._snapshot = snapshot
        self.workspace = workspace
        self.layout = Layout(snapshot.repository.trees, tree, workspace)
        self._uses = Uses(snapshot, workspace, self.layout, command)
        self._units = self._uses.units()
        self._fingerprints: dict[Package, bytes] = {}
        # For each unit, the pieces and the units that it leads to, as bits.
        self._selections: dict[Unit, int] = {}
        self._reached: dict[Unit, int] = {}
        places = {unit: place for place, unit in enumerate(self._units)}
        for component in components({unit: unit.needs for unit in self._units}):
            selection = reached = 0
            for unit in component:
                selection |= unit.selection
                reached |= 1 << places[unit]
                for need in unit.needs:
                    selection |= self._selections.get(need, 0)
                    reached |= self._reached.get(need, 0)
            self._selections.update(dict.fromkeys(component, selection))
            self._reached.update(dict.fromkeys(component, reached))

    @cached_property
    def locks(self) -> dict[str, tuple[bytes, list[bytes]]]:
        """For each file that counts only in part: what bears on all packages, and a digest for each unit."""
        found = {}
        for group in self.workspace.groups:
            for name, resolutions in read_locks(self._snapshot, group).items():
                if name in self.layout.pieces and self.layout.pieces[name].entry[0] != SYMLINK:
                    digests = [self._resolved(unit, group, resolutions) for unit in self._units]
                    found[name] = (resolutions.common, digests)
            if group.pnpm_settings and _PNPM_WORKSPACE in self.layout.pieces:
                asked = [repr(unit.package.requirements) if unit.package else "" for unit in self._units]
                digests = [hashlib.sha1(text.encode()).digest() if text else b"" for text in asked]
                found[_PNPM_WORKSPACE] = (group.pnpm_settings.encode(), digests)
        return found

    def _resolved(self, unit: Unit, group: Members, resolutions: Resolutions) -> bytes:
        package = unit.package
        if package and package.kind != group.kind:
            return b""
        digest = b""
        if package and unit is self._uses.code[package]:
            digest = resolutions.of_member(package.folder)
        if unit.outside_imports:
            declared = group.root_requirements + (package.requirements if package else ())
            names = unit.outside_imports - {name for name, _ in declared}
            if group.kind == "python":
                names = set(map(normalized, names))
            digest += resolutions.of_names(names)
        return hashlib.sha1(digest).digest() if digest else b""

    def fingerprint(self, package: Package) -> bytes:
        if package not in self._fingerprints:
            unit = self._uses.with_tests[package]
            reached = bits(self._reached[unit])
            stand_ins = {
                name: object_id(b"blob", common + b"".join(compress(digests, reached)))
                for name, (common, digests) in self.locks.items()
            }
            self._fingerprints[package] = self.layout.assemble(self._selections[unit], stand_ins)
        return self._fingerprints[package]

    def used_by(self, packages: list[Package]) -> set[Package]:
        """The packages that any of these uses, apart from itself."""
        reached = 0
        places = {unit: place for place, unit in enumerate(self._units)}
        for package in packages:
            code = self._uses.code[package]
            with_tests = self._uses.with_tests[package]
            reached |= self._reached[with_tests] & ~(1 << places[code] | 1 << places[with_tests])
        return {unit.package for unit in compress(self._units, bits(reached)) if unit.package}
