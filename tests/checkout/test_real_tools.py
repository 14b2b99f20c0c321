"""Real installers and test runners. The Python build backends come from the package index."""

import json
import os
import sys
from pathlib import Path

import pytest

from gkgate.base.errors import GkError
from tests.checkout.projects import commit, files_of, on_path, output, run_in, run_own, scratch_of, worktree
from tests.support import OUTER_ENVIRONMENT, Repo
from tests.tools import NODE_MODULES, program

pytestmark = pytest.mark.tools

SETUPTOOLS = ("setuptools", "setuptools.build_meta")
EXACT = "[tool.hatch.build]\ndev-mode-exact = true"
# The installer's arguments, the backend, the package's folder and more of pyproject.toml.
INSTALLS = {
    "setuptools src": ("-e .", SETUPTOOLS, "src/calc", ""),
    "setuptools finder": ("-e .", SETUPTOOLS, "calc", '[tool.setuptools]\npackages = ["calc"]'),
    "setuptools namespace": ("-e .", SETUPTOOLS, "ns/calc", '[tool.setuptools]\npackages = ["ns.calc"]'),
    "hatchling": ("-e .", ("hatchling", "hatchling.build"), "calc", ""),
    "hatchling exact": ("-e . editables", ("hatchling", "hatchling.build"), "src/calc", EXACT),
    "flit": ("-e .", ("flit_core", "flit_core.buildapi"), "calc", ""),
    "poetry": ("-e .", ("poetry-core", "poetry.core.masonry.api"), "src/calc", ""),
    "pdm": ("-e .", ("pdm-backend", "pdm.backend"), "src/calc", ""),
    "copy": (".", SETUPTOOLS, "src/calc", ""),
}
CODE = "def main():\n    print('{}')\n"


def install(repo, *argv):
    done = repo.run(*argv, **OUTER_ENVIRONMENT)
    assert done.returncode == 0, done.stdout + done.stderr


def python_project(repo, backend, folder, more=""):
    module = folder.removeprefix("src/").replace("/", ".")
    settings = f"""
        [build-system]
        requires = ["{backend[0]}"]
        build-backend = "{backend[1]}"
        [project]
        name = "calc"
        version = "1"
        description = ""
        requires-python = ">=3.11"
        scripts = {{calc = "{module}:main"}}
        {more}"""
    files = {f"{folder}/__init__.py": CODE.format("main"), f"{folder}/gone.py": ""}
    ignored = ".venv\n__pycache__\n*.egg-info\nbuild\n"
    commit(repo, files | {"pyproject.toml": settings.replace("  ", ""), ".gitignore": ignored})
    install(repo, program("uv"), "venv", "-q", "--python", sys.executable)
    return module


@pytest.mark.parametrize(
    ("installer", "kind"), [("pip", "setuptools finder"), *(("uv", kind) for kind in INSTALLS)]
)
def test_python_installs(repo, tmp_path, installer, kind):
    arguments, backend, folder, more = INSTALLS[kind]
    module = python_project(repo, backend, folder, more)
    python = str(repo.path / ".venv/bin/python")
    pip = {
        "pip": (program("pip"), "--python", python, "install"),
        "uv": (program("uv"), "pip", "install", "-p", python),
    }
    install(repo, *pip[installer], *arguments.split())
    active = on_path(repo.path / ".venv/bin")
    deleted = f"cd docs; python -c 'import {module}.gone'"

    other = worktree(repo, tmp_path / "other")
    other.write(f"{folder}/__init__.py", CODE.format("own"))
    (other.path / folder / "gone.py").unlink()
    assert output(other, "calc", active) == "main"
    assert run_own(other, "calc", **active) == "own"
    assert "No module named" in run_own(other, deleted, **active)

    before = files_of(repo.path)
    with scratch_of(
        repo, {f"{folder}/__init__.py": CODE.format("scratch"), f"{folder}/gone.py": None}
    ) as scratch:
        assert run_in(scratch, ".venv/bin/calc") == "scratch"
        assert "No module named" in run_in(scratch, deleted, **active)
    assert files_of(repo.path) == before


def test_pip_in_a_scratch_leaves_the_users_virtualenv_as_it_is(repo):
    python_project(repo, ("flit_core", "flit_core.buildapi"), "calc")
    command = f"{program('pip')} --python .venv/bin/python install -qe . && .venv/bin/calc"
    install(repo, "sh", "-c", command)
    before = files_of(repo.path)
    with scratch_of(repo, {"calc/__init__.py": CODE.format("scratch")}) as scratch:
        assert run_in(scratch, command, **OUTER_ENVIRONMENT).startswith("scratch")
    assert files_of(repo.path) == before


def test_uv_run_leaves_a_shared_virtualenv_as_it_is(repo, tmp_path):
    uv = program("uv")
    python_project(repo, ("uv_build", "uv_build"), "src/calc")
    install(repo, uv, "sync")
    commit(repo, {})
    other = worktree(repo, tmp_path / "other")
    other.write("src/calc/__init__.py", CODE.format("own"))
    (other.path / ".venv").symlink_to(repo.path / ".venv")
    assert run_own(other, f"{uv} run calc") == "own"
    assert run_own(other, f"{uv} sync -q && {uv} run calc", **OUTER_ENVIRONMENT) == "own"
    for command in (f"{uv} run calc", f"{uv} sync -q && {uv} run calc"):
        with scratch_of(repo, {"src/calc/__init__.py": CODE.format("scratch")}) as scratch:
            assert run_in(scratch, command, **OUTER_ENVIRONMENT).startswith("scratch")
    assert output(repo, ".venv/bin/calc", {}) == "main"


@pytest.mark.parametrize(("manager", "runner"), [("npm", "jest"), ("pnpm", "vitest")])
def test_node_workspaces(repo, tmp_path, manager, runner):
    version = {"npm": "*", "pnpm": "workspace:*"}[manager]
    test = {"jest": "jest", "vitest": "vitest run --globals"}[runner]
    app = {"name": "app", "dependencies": {"@demo/lib": version}, "scripts": {"test": test}}
    app["devDependencies"] = {
        runner: json.loads((NODE_MODULES / runner / "package.json").read_text())["version"]
    }
    load = {"jest": "const lib = require('@demo/lib')", "vitest": "import lib from '@demo/lib'"}[runner]
    files = {
        ".gitignore": "node_modules/\ndist/\n",
        "package.json": '{"private": true, "workspaces": ["packages/*"]}',
        "pnpm-workspace.yaml": "packages: ['packages/*']",
        "packages/app/package.json": json.dumps(app),
        "packages/app/a.test.js": f"{load}; test('where', () => expect(lib.where).toBe(process.env.WHERE))",
        "packages/lib/package.json": '{"name": "@demo/lib", "version": "1.0.0"}',
        "packages/lib/index.js": "require('./dist/built'); exports.where = 'main'",
        "packages/lib/dist/built.js": "",
    }
    commit(repo, files)
    tool = {"npm": "npm", "pnpm": program("pnpm")}[manager]
    install(repo, tool, "install", "--prefer-offline", "--ignore-scripts")
    commit(repo, {})
    command = f"cd packages/app && {tool} test && echo PASSED"

    before = files_of(repo.path)
    with scratch_of(
        repo, {"packages/lib/index.js": files["packages/lib/index.js"].replace("main", "own")}
    ) as scratch:
        said = run_in(scratch, command, WHERE="own")
        assert "PASSED" in said, said
    assert files_of(repo.path) == before

    other = worktree(repo, tmp_path / "other")
    for folder in ("node_modules", "packages/app/node_modules"):
        (other.path / folder).symlink_to(repo.path / folder)
    with pytest.raises(GkError, match=r"node_modules/(app|@demo/lib) leads to"):
        run_own(other, f"{tool} test")
    assert run_own(repo, "echo fine") == "fine"


def test_an_installed_package_that_loads_a_workspace_package(repo, tmp_path):
    plugin = Repo(tmp_path / "plugin")
    manifest = {"name": "plugin", "version": "1.0.0", "peerDependencies": {"lib": "*"}, "bin": "cli.js"}
    plugin.write("package.json", json.dumps(manifest))
    plugin.write("cli.js", "#!/usr/bin/env node\nconsole.log(require('lib'))")
    install(plugin, "npm", "pack")
    files = {".gitignore": "node_modules", "package.json": '{"workspaces": ["lib"]}'}
    files |= {
        "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
        "lib/index.js": "module.exports = 'main'",
    }
    commit(repo, files)
    install(repo, "npm", "install", "--offline", str(plugin.path / "plugin-1.0.0.tgz"))
    with scratch_of(repo, {"lib/index.js": "module.exports = 'own'"}) as scratch:
        assert run_in(scratch, "node_modules/.bin/plugin") == "own"


def test_go_with_a_module_beside_the_repository(repo, tmp_path):
    (tmp_path / "beside").mkdir()
    (tmp_path / "beside/go.mod").write_text("module beside\n")
    (tmp_path / "beside/b.go").write_text('package beside\nconst Name = "beside"\n')
    code = 'package main\nimport "beside"\nfunc main() { println(beside.Name, "%s") }\n'
    manifest = "module demo\ngo 1.20\nrequire beside v0.0.0\nreplace beside => ../beside\n"
    commit(repo, {"go.mod": manifest, "main.go": code % "main"})
    env = on_path(Path(program("go")).parent) | {
        "CGO_ENABLED": "0",
        "GOCACHE": f"{os.environ['HOME']}/go-cache",
    }
    for word in ("one", "two"):
        with scratch_of(repo, {"main.go": code % word}) as scratch:
            assert run_in(scratch, "go run ./...", **env) == f"beside {word}"
