"""gk's package graph against each package manager's own, and its reading of the lock file that it writes."""

import io
import json
import os
import re
import shutil
import tarfile
import tomllib
from pathlib import Path

import pytest

from tests.support import OUTER_ENVIRONMENT
from tests.tools import program
from tests.workspaces.support import due, graph, write

pytestmark = pytest.mark.tools

EXPECTED = {"a": set(), "b": {"a"}, "c": {"a", "b"}, "d": set()}


def output(repo, *argv, **env):
    done = repo.run(*argv, **env)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pack(repo):
    """A library that installs without a registry."""
    content = json.dumps({"name": "left", "version": "1.0.0"}).encode()
    with tarfile.open(repo.path / "left.tgz", "w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


def npm_graph(repo):
    output(repo, "npm", "install", "--offline", "--no-audit")
    listed = json.loads(output(repo, "npm", "ls", "--all", "--json"))["dependencies"]
    return {name: set(fields.get("dependencies", ())) for name, fields in listed.items()}


def pnpm_graph(repo):
    output(repo, program("pnpm"), "install", "--offline")
    listed = json.loads(output(repo, program("pnpm"), "ls", "-r", "--json"))
    return {
        each["name"]: {*each.get("dependencies", ()), *each.get("devDependencies", ())} for each in listed
    }


def yarn_graph(repo):
    output(repo, program("yarn"), "install", "--offline")
    listed = json.loads(output(repo, program("yarn"), "--silent", "workspaces", "info"))
    return {name: set(fields["workspaceDependencies"]) for name, fields in listed.items()}


def bun_graph(repo):
    output(repo, program("bun"), "install", DO_NOT_TRACK="1")
    listed = json.loads(re.sub(r",(\s*[}\]])", r"\1", repo.read("bun.lock")))["workspaces"].values()
    return {
        each["name"]: {*each.get("dependencies", ()), *each.get("devDependencies", ())} for each in listed
    }


@pytest.mark.parametrize(
    ("their_graph", "lock"),
    [
        (npm_graph, "package-lock.json"),
        (pnpm_graph, "pnpm-lock.yaml"),
        (yarn_graph, "yarn.lock"),
        (bun_graph, "bun.lock"),
    ],
)
def test_javascript(repo, their_graph, lock):
    repo.git("rm", "-rq", "src")
    pack(repo)
    wanted = "workspace:*" if their_graph is pnpm_graph else "1.0.0"
    fields = {
        "a": {},
        "b": {"dependencies": {"a": wanted, "left": "file:../../left.tgz"}},
        "c": {"dependencies": {"b": wanted}, "devDependencies": {"a": wanted}},
        "d": {},
    }
    for name in fields:
        write(repo, {f"p/{name}/package.json": {"name": name, "version": "1.0.0", **fields[name]}})
    root = {"name": "root", "private": True, "workspaces": ["p/*"]}
    write(repo, {"package.json": root, ".gitignore": "node_modules\n", "other/package.json": {"name": "no"}})
    if their_graph is pnpm_graph:
        write(repo, {"pnpm-workspace.yaml": "packages: [p/*]\n"})
    theirs = {name: needs - {"left"} for name, needs in their_graph(repo).items() if name != "root"}
    assert graph(repo) == theirs == EXPECTED
    assert due(repo, {lock: re.sub("(sha512-|tgz#)", r"\1A", repo.read(lock))}) == {"b", "c"}


def test_uv(repo):
    repo.git("rm", "-rq", "src")
    root = '[tool.uv.workspace]\nmembers = ["p/*"]\nexclude = ["p/no"]\n[tool.uv.sources]\n'
    write(repo, {"pyproject.toml": root + "a = { workspace = true }\nb = { workspace = true }\n"})
    fields = {
        "b": 'dependencies = ["A>=1"]',
        "c": '[project.optional-dependencies]\nx = ["b"]\n[dependency-groups]\ndev = ["a"]',
    }
    for name in (*"abcd", "no"):
        text = f'[project]\nname = "{name}"\nversion = "1.0"\n{fields.get(name, "")}'
        write(repo, {f"p/{name}/pyproject.toml": text})
    output(repo, program("uv"), "lock", "--offline", "--no-python-downloads")
    theirs = {}
    for package in tomllib.loads(repo.read("uv.lock"))["package"]:
        groups = package.get("optional-dependencies", {}) | package.get("dev-dependencies", {})
        lists = [package.get("dependencies", []), *groups.values()]
        theirs[package["name"]] = {need["name"] for needs in lists for need in needs}
    assert graph(repo) == theirs == EXPECTED
    edited = repo.read("uv.lock").replace('"b"\nversion = "1.0"', '"b"\nversion = "2"')
    assert due(repo, {"uv.lock": edited}) == {"b", "c"}


def test_cargo(repo):
    root = '[workspace]\nmembers = ["p/*"]\nexclude = ["p/no"]\n[workspace.dependencies]\na = { path = "a" }'
    fields = {
        "b": "[build-dependencies]\na.workspace = true",
        "c": '[target."cfg(unix)".dependencies]\nx = { package = "b", path = "../b" }\n'
        '[dev-dependencies]\na = { path = "../../a" }',
    }
    write(repo, {"Cargo.toml": root})
    for folder in ("a", "p/b", "p/c", "p/d", "p/no"):
        name = folder.removeprefix("p/")
        text = f'[package]\nname = "{name}"\nversion = "1.0.0"\n{fields.get(name, "")}'
        write(repo, {f"{folder}/Cargo.toml": text, f"{folder}/src/lib.rs": ""})
    assert shutil.which("cargo"), "put cargo on PATH"
    rustup = os.environ.get("RUSTUP_HOME") or str(Path(OUTER_ENVIRONMENT["HOME"], ".rustup"))
    said = output(repo, "cargo", "metadata", "--offline", "--format-version=1", RUSTUP_HOME=rustup)
    theirs = {
        package["name"]: {need["name"] for need in package["dependencies"]}
        for package in json.loads(said)["packages"]
    }
    assert graph(repo) == theirs == EXPECTED
    edited = repo.read("Cargo.lock").replace('"b"\nversion = "1.0.0"', '"b"\nversion = "2.0.0"')
    assert due(repo, {"Cargo.lock": edited}) == {"b", "c"}


@pytest.mark.parametrize("modules", [False, True])
def test_go(repo, modules):
    sources = {
        "b/b.go": 'import _ "example.com/a"',
        "c/c.go": 'import (\n\t_ "fmt"\n\t_ "example.com/b" // a comment (with brackets)\n)',
        "c/c_test.go": 'import _ "example.com/a"',
        "a/a.go": "",
        "d/d.go": "",
        "d/testdata/d.go": 'import _ "example.com/a"',
    }
    write(repo, {path: f"package {path[0]}\n{text}\n" for path, text in sources.items()})
    if modules:
        write(repo, {"go.work": "go 1.22\nuse (\n./a\n./b\n./c\n./d\n)\n"})
        for name, needs in EXPECTED.items():
            lines = [f"require example.com/{n} v0.0.0\nreplace example.com/{n} => ../{n}\n" for n in needs]
            write(repo, {f"{name}/go.mod": f"module example.com/{name}\ngo 1.22\n" + "".join(lines)})
    else:
        write(repo, {"go.mod": "module example.com\ngo 1.22\n"})
    form = '{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}}'
    said = output(repo, program("go"), "list", "-f", form, "example.com/...", GOPROXY="off", GOFLAGS="")
    theirs = {name: set(needs) - {"fmt"} for name, *needs in map(str.split, said.splitlines())}
    assert graph(repo) == theirs
    assert len(theirs["example.com/c"]) == 2
