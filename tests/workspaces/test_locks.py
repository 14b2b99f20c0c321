"""In each lock file, `a` uses `left`, which uses `deep`, and `b` uses `right`."""

import json

import pytest

from gkgate.git.snapshot import at_worktree
from gkgate.workspaces.discovery import read_workspace
from gkgate.workspaces.fingerprints import why_due
from tests.workspaces.support import due, head, write

JAVASCRIPT = {
    "package.json": {"workspaces": ["p/*"]},
    "p/a/package.json": {"name": "a", "dependencies": {"left": "^1"}},
    "p/b/package.json": {"name": "b", "dependencies": {"right": "^1"}},
}
UV = {
    "pyproject.toml": '[tool.uv.workspace]\nmembers = ["p/*"]',
    **{f"p/{name}/pyproject.toml": f'[project]\nname = "{name}"' for name in "ab"},
}
CARGO = {
    "Cargo.toml": '[workspace]\nmembers = ["p/*"]',
    **{f"p/{name}/Cargo.toml": f'[package]\nname = "{name}"' for name in "ab"},
}
NEEDS = {"left": "deep", "deep": "left", "right": None}
MEMBERS = {"a": "left", "b": "right"}


def npm():
    packages = {f"p/{name}": {"dependencies": {need: "^1"}} for name, need in MEMBERS.items()}
    packages["node_modules/left"] = {"integrity": "left-sum", "peerDependencies": {"deep": "^1"}}
    packages["node_modules/left/node_modules/deep"] = {"integrity": "deep-sum"}
    packages["node_modules/right"] = {"integrity": "right-sum", "dependencies": {"deep": "^2"}}
    packages["node_modules/deep"] = {"integrity": "other"}
    return json.dumps({"lockfileVersion": 3, "packages": {"": {}, **packages}})


def bun():
    return """{
  "lockfileVersion": 1,
  "workspaces": {
    "": {},
    "p/a": { "name": "a", "dependencies": { "left": "^1", }, },
    "p/b": { "name": "b", "dependencies": { "right": "^1", }, },
  },
  "packages": {
    "a/left": ["left@1.0.0", "", { "dependencies": { "deep": "^1" } }, "left-sum"],
    "a/left/deep": ["deep@1.0.0", "", {}, "deep-sum"],
    "deep": ["deep@2.0.0", "", {}, "other"],
    "right": ["right@1.0.0", "", { "dependencies": { "deep": "^2" } }, "right-sum"],
  }
}
"""


def pnpm(version=9):
    text = f"lockfileVersion: '{version}.0'\n\nimporters:\n\n  .: {{}}\n"
    for name, need in MEMBERS.items():
        text += f"\n  p/{name}:\n    dependencies:\n      {need}:\n"
        text += "        specifier: ^1\n        version: 1.0.0\n"
    text += "\npackages:\n"
    snapshots = "\nsnapshots:\n"
    for name, need in NEEDS.items():
        needs = f"    dependencies:\n      {need}: 1.0.0\n" if need else ""
        source = f"{name}@1.0.0:\n    resolution: {{integrity: {name}-sum}}\n"
        text += f"\n  {source}" if version == 9 else f"\n  /{source}{needs}"
        snapshots += f"\n  {name}@1.0.0:\n{needs}"
    return text + snapshots if version == 9 else text


def yarn_classic():
    text = "# yarn lockfile v1\n\n"
    for name, need in NEEDS.items():
        text += f'\n{name}@^1, "{name}@>= 1":\n  version "1.0.0"\n  integrity {name}-sum\n'
        text += f'  dependencies:\n    {need} "^1"\n' if need else ""
    return text


def yarn_berry():
    text = "__metadata:\n  version: 8\n"
    for name, need in (NEEDS | MEMBERS).items():
        request = f"{name}@workspace:p/{name}" if name in MEMBERS else f"{name}@npm:^1"
        text += f'\n"{request}":\n  version: 1.0.0\n  resolution: "{request}"\n'
        text += f'  dependencies:\n    {need}: "npm:^1"\n' if need else ""
        text += f"  checksum: {name}-sum\n"
    return text


def uv():
    text = 'version = 1\n\n[manifest]\nmembers = [\n    "a",\n    "b",\n]\n'
    for name, need in (NEEDS | MEMBERS).items():
        source = f'editable = "p/{name}"' if name in MEMBERS else 'registry = "https://example.com"'
        text += f'\n[[package]]\nname = "{name}"\nversion = "1"\nsource = {{ {source} }}\n'
        text += f'sdist = {{ hash = "{name}-sum" }}\n'
        text += f'\n[package.dev-dependencies]\ndev = [\n    {{ name = "{need}" }},\n]\n' if need else ""
    return text


def cargo():
    text = "version = 4\n"
    for name, need in (NEEDS | MEMBERS).items():
        text += f'\n[[package]]\nname = "{name}"\nversion = "1.0.0"\n'
        text += "" if name in MEMBERS else f'source = "registry"\nchecksum = "{name}-sum"\n'
        text += f'dependencies = [\n "{need} 1.0.0",\n]\n' if need else ""
    return text


@pytest.fixture
def bare(repo):
    repo.git("rm", "-rq", "src")
    return repo


@pytest.mark.parametrize(
    ("manifests", "name", "text"),
    [
        (JAVASCRIPT, "package-lock.json", npm()),
        (JAVASCRIPT, "bun.lock", bun()),
        (JAVASCRIPT, "pnpm-lock.yaml", pnpm()),
        (JAVASCRIPT, "pnpm-lock.yaml", pnpm().replace("\n", "\r\n")),
        (JAVASCRIPT, "pnpm-lock.yaml", pnpm(6)),
        (JAVASCRIPT, "yarn.lock", yarn_classic()),
        (JAVASCRIPT, "yarn.lock", yarn_berry()),
        (UV, "uv.lock", uv()),
        (CARGO, "Cargo.lock", cargo()),
    ],
    ids=["npm", "bun", "pnpm", "pnpm-crlf", "pnpm-6", "yarn", "berry", "uv", "cargo"],
)
def test_only_what_a_package_resolves_to_counts(bare, manifests, name, text):
    write(bare, manifests | {name: text})
    bare.commit()
    text = text.replace("deep-sum", "new")
    assert due(bare, {name: text}) == {"a"}
    now = at_worktree(bare.path)
    reason = why_due(head(bare), now, read_workspace(now).by_name["a"])
    assert reason == f"{name} changed what it resolves to"
    assert due(bare, {name: text.replace("right-sum", "new")}) == {"b"}
    write(bare, {name: "unreadable 1"})
    assert due(bare, {name: "unreadable 2"}) == {"a", "b"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("right@1.0.0", "right@2.0.0"),
        lambda text: text.replace("p/b:", "p/other:"),
        lambda text: text.replace("'9.0'", "'12.0'"),
        lambda text: text.replace("  right@1.0.0:\n", "  right@1.0.0:\n    dependencies: {deep: 1.0.0}\n"),
    ],
)
def test_the_whole_file_counts_where_gk_cannot_tell(bare, edit):
    write(bare, JAVASCRIPT | {"pnpm-lock.yaml": edit(pnpm())})
    assert "b" in due(bare, {"pnpm-lock.yaml": edit(pnpm()).replace("deep-sum", "new")})


def test_a_hoisted_package_counts_for_whoever_imports_it(bare):
    write(bare, JAVASCRIPT | {"yarn.lock": yarn_classic(), "p/b/index.js": 'require("deep/sub")'})
    assert due(bare, {"yarn.lock": yarn_classic().replace("deep-sum", "new")}) == {"a", "b"}


def test_the_root_s_tools_count_for_every_package(bare):
    root = {"workspaces": ["p/*"], "devDependencies": {"right": "^1"}}
    write(bare, JAVASCRIPT | {"package.json": root, "yarn.lock": yarn_classic()})
    assert due(bare, {"yarn.lock": yarn_classic().replace("right-sum", "new")}) == {"a", "b"}


def test_a_catalog_entry_counts_for_the_packages_that_use_it(bare):
    settings = "packages: [p/*]\ncatalog:\n  left: ^1\n"
    manifest = {"name": "a", "dependencies": {"left": "catalog:"}}
    write(bare, JAVASCRIPT | {"p/a/package.json": manifest, "pnpm-workspace.yaml": settings})
    settings = settings.replace("^1", "^2")
    assert due(bare, {"pnpm-workspace.yaml": settings}) == {"a"}
    assert due(bare, {"pnpm-workspace.yaml": settings + "nodeLinker: hoisted\n"}) == {"a", "b"}
