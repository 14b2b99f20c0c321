import json
import random
import sys

import networkx
import pytest

from gkgate.base.errors import GkError
from gkgate.git.repository import open_repository
from gkgate.git.snapshot import at_index, at_worktree
from gkgate.workspaces.components import components
from gkgate.workspaces.discovery import read_workspace
from tests.workspaces.support import graph, head, write


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"package.json": "{ broken"},
        {"pyproject.toml": "[tool.uv]\n"},
        {"Cargo.toml": '[package]\nname = "a"\n[workspace]\n'},
        {"package.json": {"name": "a"}, "pnpm-workspace.yaml": "onlyBuiltDependencies: [esbuild]\n"},
        {"go.mod": "module a\n", "main.go": "package main\n"},
    ],
)
def test_a_single_project_is_no_workspace(repo, files):
    write(repo, files)
    assert read_workspace(at_worktree(repo.path)) is None


def test_a_project_without_a_workspace_loads_no_reader(repo):
    program = """
import sys, pathlib
from gkgate.git.snapshot import at_worktree
from gkgate.workspaces.fingerprints import dependency_folders
print(dependency_folders(at_worktree(pathlib.Path.cwd()), bool))
print([name for name in ("tomllib", "gkgate.workspaces.package_inputs") if name in sys.modules])
"""
    assert repo.run(sys.executable, "-c", program).stdout.split() == ["[]", "[]"]


def test_every_way_to_name_a_javascript_dependency(repo):
    names = ["dev", "peer", "optional", "file", "link", "relative", "alias", "npm", "catalog", "unused"]
    write(repo, {f"p/{name}/package.json": {"name": name} for name in names})
    wanted = {
        "f": "file:../file",
        "l": "link:../link",
        "r": "workspace:../relative",
        "a": "workspace:alias@*",
        "n": "npm:npm@^1",
        "c": "catalog:",
    }
    manifest = {
        "name": "app",
        "scripts": {"test": "vitest"},
        "dependencies": wanted,
        "devDependencies": {"dev": "workspace:^"},
        "peerDependencies": {"peer": "*"},
        "optionalDependencies": {"optional": "1.0.0"},
    }
    settings = "packages: [p/*]\ncatalog:\n  c: workspace:catalog@*\n"
    write(repo, {"p/app/package.json": manifest, "pnpm-workspace.yaml": settings})
    assert graph(repo)["app"] == set(names) - {"unused"}
    assert read_workspace(at_worktree(repo.path)).by_name["app"].scripts == ("test",)


def test_globs_exclusions_and_the_root_package(repo):
    patterns = ["./{apps,libs}/**", "!**/fixtures/**", "tool/"]
    write(repo, {"package.json": {"name": "root", "workspaces": {"packages": patterns}}})
    members = ["apps/a", "libs/deep/b", "tool"]
    for folder in (*members, "apps/a/fixtures/x", "apps/a/node_modules/y", "apps/.hidden", "other"):
        write(repo, {f"{folder}/package.json": {}})
    assert set(graph(repo)) == {"root", *members}
    repo.git("rm", "-rq", "src")
    assert set(graph(repo)) == set(members)


def test_commit_index_and_working_tree_each_have_their_own_packages(repo):
    write(repo, {"package.json": {"workspaces": ["p/*"]}, "p/a/package.json": {"name": "a"}})
    repo.commit()
    write(repo, {"p/b/package.json": {"name": "b"}})
    repo.git("add", "-A")
    write(repo, {"p/c/package.json": {"name": "c"}, "p/build/package.json": {"name": "ignored"}})
    views = (head(repo), at_index(open_repository(repo.path)), at_worktree(repo.path))
    assert ["".join(read_workspace(view).by_name) for view in views] == [".a", ".ab", ".abc"]


def test_several_kinds_with_one_name_stay_apart(repo):
    files = {
        "pnpm-workspace.yaml": "packages: [js]",
        "js/package.json": {"name": "core"},
        "Cargo.toml": '[workspace]\nmembers = ["native"]',
        "native/Cargo.toml": '[package]\nname = "core"',
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["native"]',
        "native/pyproject.toml": '[project]\nname = "core"',
    }
    write(repo, files)
    assert set(graph(repo)) == {"js", "native@python", "native@rust"}


def test_manifests_saved_with_a_bom_and_crlf(repo):
    files = {
        "package.json": json.dumps({"name": "root", "workspaces": ["пакеты/*"]}, indent=2),
        "пакеты/a/package.json": '{"name": "a"}\n',
        "Cargo.toml": '[workspace]\nmembers = ["b"]\n',
        "b/Cargo.toml": '[package]\nname = "b"\n',
        "go.work": "use (\n\t./c\n)\n",
        "c/go.mod": "module c\n",
    }
    write(repo, {path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()})
    assert set(graph(repo)) == {"root", "a", "b", "c"}


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("p/a/package.json", '{\n "name": }', "p/a/package.json:2:10"),
        ("p/a/package.json", '{"dependencies": ["b"]}', "p/a/package.json: dependencies must be a map"),
        ("p/a/package.json", "[" * 100_000, "p/a/package.json: the file nests too deeply"),
        ("package.json", '{"workspaces": "p/*"}', "package.json: workspaces must be a list"),
        ("pnpm-workspace.yaml", "packages:\n  - [a\n", "pnpm-workspace.yaml:3"),
        ("Cargo.toml", "[workspace]\nmembers = =\n", "Cargo.toml: Invalid value (at line 2"),
        ("go.work", "go 1.22\nuse (\n./a\n", "go.work:2"),
    ],
    ids=range(7),
)
def test_a_broken_manifest_is_named_with_the_place(repo, path, text, message):
    write(repo, {"package.json": {"workspaces": ["p/*"]}} | {path: text})
    with pytest.raises(GkError) as caught:
        graph(repo)
    assert message in caught.value.message


def test_components_agree_with_networkx_and_come_in_order():
    chance = random.Random(1)
    for _ in range(200):
        size = chance.randint(1, 15)
        edges = {vertex: chance.choices(range(size), k=chance.randint(0, 3)) for vertex in range(size)}
        found = list(components(edges))
        expected = networkx.strongly_connected_components(networkx.DiGraph(edges))
        assert sorted(map(sorted, found)) == sorted(map(sorted, expected))
        places = {vertex: place for place, component in enumerate(found) for vertex in component}
        assert all(places[target] <= places[vertex] for vertex in edges for target in edges[vertex])
