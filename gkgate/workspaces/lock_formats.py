"""Each package manager's lock file as a graph of entries.

YAML and TOML lock files are cut up by the layout that their managers write, which is many times quicker
than parsing them. An entry keeps its whole text, so a field that is not understood here still counts.
A reader raises ValueError for a file in another layout.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from gkgate.workspaces.javascript import DEPENDENCY_FIELDS
from gkgate.workspaces.manifests import join
from gkgate.workspaces.packages import Members

UNKNOWN = "\0unknown"  # an entry that needs this depends on the whole file


class Locked(NamedTuple):
    name: str
    text: str
    needs: list[str]  # keys of other entries


class LockFile(NamedTuple):
    settings: str  # what bears on every package
    entries: dict[str, Locked]


def member_id(folder: str) -> str:
    """The key of a workspace member's entry."""
    return f"\0member:{folder}"


def _name_before_version(text: str) -> str:
    return text[0] + text[1:].partition("@")[0]


def _needed_names(fields: dict[str, Any]) -> list[str]:
    return [name for field in DEPENDENCY_FIELDS for name in fields.get(field, ())]


def read_npm(text: str, group: Members) -> LockFile:
    """Entries are keyed by where they are installed, and names resolve upwards as they do in Node."""
    document = json.loads(text)
    installed = document.pop("packages")
    document.pop("dependencies", None)  # the same again, for npm 6
    members = {"", *(package.folder for package in group.packages)}

    def key(place: str) -> str:
        return member_id(place) if place in members else place

    def resolve(place: str, name: str) -> list[str]:
        while True:
            candidate = f"{place}/node_modules/{name}".lstrip("/")
            if candidate in installed:
                return [key(candidate)]
            if not place:
                return []  # optional, and its arrival adds a need
            place = place.rpartition("/")[0]

    entries = {}
    for place, fields in installed.items():
        needs = [found for name in _needed_names(fields) for found in resolve(place, name)]
        if fields.get("link"):
            needs.append(key(fields["resolved"]))
        for flag in ("dev", "devOptional", "peer"):  # these say who else uses it
            fields.pop(flag, None)
        entries[key(place)] = Locked(place.rpartition("node_modules/")[2], repr(fields), needs)
    return LockFile(repr(document), entries)


def read_bun(text: str, group: Members) -> LockFile:
    """Entries are keyed by the chain of names under which they are installed."""
    document = json.loads(re.sub(r",(?=\s*\n\s*[}\]])|,(?= [}\]])", "", text))
    installed = document.pop("packages")
    members = document.pop("workspaces")

    def resolve(chain: str, fields: dict[str, Any]) -> list[str]:
        parents = re.findall(r"(?:@[^/]+/)?[^/]+", chain)
        found = []
        for name in _needed_names(fields):
            places = ("/".join([*parents[:depth], name]) for depth in range(len(parents), -1, -1))
            found += [place for place in places if place in installed][:1]
        return found

    entries = {}
    for chain, parts in installed.items():
        fields = next((part for part in parts if isinstance(part, dict)), {})
        entries[chain] = Locked(_name_before_version(parts[0]), repr(parts), resolve(chain, fields))
    for folder, fields in members.items():
        chain = fields.get("name", "") if folder else ""
        entries[member_id(folder)] = Locked("", repr(fields), resolve(chain, fields))
    for repeated in ("catalog", "catalogs"):  # each entry already holds the version that it got
        document.pop(repeated, None)
    return LockFile(repr(document), entries)


_PNPM_NEEDS = re.compile(r"\n    (?:dependencies|devDependencies|optionalDependencies):((?:\n      .*)*)")
_PNPM_NEED = re.compile(r"\n      '?([^\s']+)'?:(?:\n        specifier: .*\n        version:)? '?([^\n']*)")


def _pnpm_blocks(section: str) -> dict[str, str]:
    blocks = {}
    for block in re.split(r"\n  (?=[^\s:])", section)[1:]:
        first_line = block.partition("\n")[0]
        blocks[first_line.removesuffix(" {}").removesuffix(":").strip("'\"")] = block.rstrip()
    return blocks


def _pnpm_needs(block: str, keys: dict[str, str]) -> list[str]:
    lines = "".join(_PNPM_NEEDS.findall(block))
    pairs = _PNPM_NEED.findall(lines)
    needs = []
    # A line in another layout may hide a need.
    if len(pairs) + 2 * lines.count("\n        version:") != lines.count("\n") or "ependencies: " in block:
        needs.append(UNKNOWN)
    for name, version in pairs:
        key = f"{name}@{version}"
        if key in keys:
            needs.append(key)
        elif not version.startswith("link:"):
            spellings = (version, f"/{key}", f"/{name}/{version}")  # an alias, version 6, version 5
            needs.append(next((spelling for spelling in spellings if spelling in keys), UNKNOWN))
    return needs


def read_pnpm(text: str, group: Members) -> LockFile:
    tools, _, text = text.rpartition("\n---\n")  # an earlier document locks pnpm's own plugins
    sections = {section.partition(":")[0]: section for section in re.split(r"\n(?=\w)", text)}
    if not re.match(r"lockfileVersion: '?[569]\b", sections["lockfileVersion"]):
        raise ValueError("unknown version")
    importers = _pnpm_blocks(sections.pop("importers"))
    sources = _pnpm_blocks(sections.pop("packages", ""))
    snapshots = _pnpm_blocks(sections.pop("snapshots", "")) or sources
    entries = {}
    for key, block in snapshots.items():
        source = sources.get(key) or sources.get(key.partition("(")[0])
        needs = _pnpm_needs(block, snapshots) if source else [UNKNOWN]
        entries[key] = Locked(_name_before_version(key.lstrip("/")), f"{source}\n{block}", needs)
    for folder, block in importers.items():
        entries[member_id(join("", folder))] = Locked("", block, _pnpm_needs(block, snapshots))
    for repeated in ("catalogs", "time"):
        sections.pop(repeated, None)
    return LockFile(tools + "\n".join(section.rstrip() for section in sections.values()), entries)


_YARN_NEEDS = re.compile(r"\n  (?:dependencies|optionalDependencies):((?:\n    .*)*)")
_YARN_NEED = re.compile(r'\n    "?([^\s":]+)"?:? "?([^\n"]*)')


class _YarnIndex:
    """Finds the entries that a name and range can resolve to."""

    def __init__(self, group: Members) -> None:
        self._overridden = group.overridden
        self._members = {name for package in group.packages for name in package.import_names}
        self._by_request: dict[str, str] = {}
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        self._patched: set[str] = set()

    def add(self, key: str, requests: list[str]) -> None:
        for request in requests:
            name = _name_before_version(request)
            self._by_request[request] = key
            if key not in self._by_name[name]:
                self._by_name[name].append(key)
            if "@patch:" in request:
                self._patched.add(name)

    def resolve(self, requirements: Iterable[tuple[str, str]]) -> list[str]:
        needs = []
        for name, wanted in requirements:
            key = self._by_request.get(f"{name}@{wanted}") or self._by_request.get(f"{name}@npm:{wanted}")
            if key and name not in self._overridden and name not in self._patched:
                needs.append(key)
            elif name in self._by_name:
                needs += self._by_name[name]
            elif name not in self._members:
                needs.append(UNKNOWN)
        return needs


def read_yarn(text: str, group: Members) -> LockFile:
    if "# yarn lockfile v1" not in text and "\n__metadata:" not in f"\n{text}":
        raise ValueError("unknown version")
    index = _YarnIndex(group)
    settings = ""
    bodies = {}
    for block in re.split(r"\n(?=\S)", text):
        heading, _, body = block.rstrip().partition("\n")
        if heading.startswith(("#", "__metadata")) or not body:
            settings += block.rstrip()
            continue
        requests = [request.strip('" ') for request in heading.removesuffix(":").split(",")]
        member = re.search(r'\n  resolution: "[^"]+@workspace:(.*)"', body)
        name = _name_before_version(requests[0])
        # Not the heading, which changes whenever another package asks for the same version.
        key = member_id(join("", member[1])) if member else f"{name}\n{body}"
        index.add(key, requests)
        bodies[key] = (name, body)
    entries = {}
    for key, (name, body) in bodies.items():
        requirements = _YARN_NEED.findall("".join(_YARN_NEEDS.findall(body)))
        entries[key] = Locked(name, body, index.resolve(requirements))
    if "__metadata" not in settings:  # yarn 1 does not list the members
        asked = {package.folder: package.requirements for package in group.packages}
        for folder, wanted in (asked | {"": group.root_requirements}).items():
            entries[member_id(folder)] = Locked("", "", index.resolve(wanted))
    return LockFile(settings, entries)


def _toml_blocks(text: str) -> tuple[str, list[tuple[str, str, str]]]:
    """What lies outside the packages, and the name, version and text of each package."""
    settings, *blocks = text.split("\n[[package]]\n")
    if not blocks or text.count("[[package]]") != len(blocks):
        raise ValueError("unknown layout")
    last, *tail = re.split(r"\n(?=\[+(?!\[|package\.))", blocks[-1], maxsplit=1)
    found = []
    for block in (*blocks[:-1], last):
        name, version = re.findall(r'\Aname = "(.*)"(?:\nversion = "(.*)")?', block)[0]
        found.append((name, version, block.rstrip()))
    return settings + "".join(tail), found


def read_cargo_lock(text: str, group: Members) -> LockFile:
    settings, blocks = _toml_blocks(text)
    folders = {name: package.folder for package in group.packages for name in package.import_names}
    keys = defaultdict(list)
    keyed = {}
    for name, version, block in blocks:
        is_member = name in folders and "\nsource = " not in block
        if is_member:
            key = member_id(folders[name])
        else:
            key = block.partition("\ndependencies")[0]
        if key in keyed:
            raise ValueError("two local crates have one name")
        keys[name].append(key)
        keys[f"{name} {version}"].append(key)
        keyed[key] = (name, block)
    entries = {}
    for key, (name, block) in keyed.items():
        wanted = re.findall(r'"([^" ]+(?: [^" ]+)?)[^"]*"', block.partition("\ndependencies = ")[2])
        entries[key] = Locked(name, block, [need for each in wanted for need in keys.get(each, [UNKNOWN])])
    return LockFile(settings, entries)


_UV_NEED = re.compile(r"""\{ *name = "([^"]+)\"""")


def read_uv_lock(text: str, group: Members) -> LockFile:
    """A name needs every version that is locked for it, whatever the markers and extras say."""
    settings, blocks = _toml_blocks(text)
    settings = re.sub(r"\nmembers = \[[^\]]*\]", "", settings)
    folders = {"", *(package.folder for package in group.packages)}
    keys = defaultdict(list)
    keyed = {member_id(""): ("", "")}
    for name, _, block in blocks:
        local = re.search(r'\nsource = \{ (?:editable|virtual|directory) = "(.*)" \}', block)
        key = "\n".join(block.split("\n", 3)[:3])  # name, version and source
        if local and join("", local[1]) in folders:
            key = member_id(join("", local[1]))
        keys[name].append(key)
        keyed[key] = (name, block)
    entries = {}
    for key, (name, block) in keyed.items():
        wanted = _UV_NEED.findall(block + settings if key == member_id("") else block)
        entries[key] = Locked(name, block, [need for each in wanted for need in keys.get(each, ())])
    return LockFile(settings, entries)


# go.sum is not here: it holds checksums but no graph, so it counts whole.
READERS: dict[str, dict[str, Callable[[str, Members], LockFile]]] = {
    "javascript": {
        "package-lock.json": read_npm,
        "npm-shrinkwrap.json": read_npm,
        "pnpm-lock.yaml": read_pnpm,
        "yarn.lock": read_yarn,
        "bun.lock": read_bun,
    },
    "python": {"uv.lock": read_uv_lock},
    "rust": {"Cargo.lock": read_cargo_lock},
}
