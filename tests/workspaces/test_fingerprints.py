import pytest

from gkgate.git.scope import Scope
from gkgate.git.snapshot import at_worktree
from gkgate.git.trees import EMPTY_TREE
from gkgate.workspaces.discovery import read_workspace
from gkgate.workspaces.fingerprints import dependency_folders, why_due
from tests.workspaces.generated import EXCLUSIONS, GeneratedWorkspace
from tests.workspaces.support import differing, due, fingerprints, head, write

ALL = {"parse", "read", "cli", "@x/color"}


@pytest.fixture
def mono(repo):
    """cli depends on read, and read on parse. @x/color stands alone."""
    repo.git("rm", "-rq", "src")
    files = {
        "package.json": {"workspaces": ["p/*"]},
        "p/parse/package.json": {"name": "parse"},
        "p/read/package.json": {"name": "read", "dependencies": {"parse": "*"}},
        "p/cli/package.json": {"name": "cli", "devDependencies": {"read": "*"}},
        "p/color/package.json": {"name": "@x/color", "bin": {"paint": "src/index.js"}},
    }
    for name in ("parse", "read", "cli", "color"):
        files[f"p/{name}/src/index.js"] = ""
        files[f"p/{name}/test/helper.js"] = ""
    write(repo, files)
    repo.commit()
    return repo


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("p/parse/src/index.js", {"parse", "read", "cli"}),
        ("p/parse/src/test/helper.js", {"parse", "read", "cli"}),
        ("p/parse/test/helper.js", {"parse"}),
        ("p/parse/src/index.test.ts", {"parse"}),
        ("p/parse/src/__tests__/a.js", {"parse"}),
        ("p/cli/README.md", {"cli"}),
        ("p/tsconfig.json", ALL),
        ("patches/left-pad.patch", ALL),
        (".cargo/config.toml", ALL),
        ("yarn.lock", ALL),
        ("docs/guide.md", set()),
        (".changeset/new.md", set()),
        (".graphkit/evidence/a.json", set()),
    ],
)
def test_which_packages_a_file_counts_for(mono, path, expected):
    assert due(mono, {path: "changed"}) == expected


COLOR = "p/color/src/index.js"
COLOR_TEST = "p/color/test/helper.js"
CLI_TEST = "p/cli/test/a.js"


@pytest.mark.parametrize(
    ("files", "changed"),
    [
        ({CLI_TEST: 'import "@x/color"'}, COLOR),
        ({CLI_TEST: 'require("@x/color/test/helper")'}, COLOR_TEST),
        ({CLI_TEST: 'import { a } from "../../color/test/helper"'}, COLOR_TEST),
        ({CLI_TEST: 'read("../color/src/index.js")'}, COLOR),
        ({CLI_TEST: 'join(here, "..", "..", "color", "src")'}, COLOR),
        ({CLI_TEST: "read(`${here}/../../color/src`)"}, COLOR),
        ({CLI_TEST: 'join(root, "docs/guide.md")'}, "docs/guide.md"),
        ({CLI_TEST: 'join(root, "docs", "guide.md")'}, "docs/guide.md"),
        ({CLI_TEST: 'resolve(process.cwd(), "p", "color", "src")'}, COLOR),
        ({"p/cli/test/a.py": '(ROOT / "docs").glob("*")'}, "docs/new.md"),
        ({"p/parse/index.js": 'join(__dirname, "test", "helper.js")'}, "p/parse/test/helper.js"),
        ({CLI_TEST: 'import "../../color/vitest.config"'}, "p/color/vitest.config.ts"),
        ({CLI_TEST: 'list("../../../docs")'}, "docs/new.md"),
        ({CLI_TEST: 'execSync("paint red")'}, COLOR),
        ({CLI_TEST: 'import "../../../tools/a"', "tools/a.js": 'import "@x/color"'}, COLOR),
        ({CLI_TEST: 'import "../../../tools"', "tools/lib/a.js": 'import "@x/color"'}, COLOR),
        ({"package.json": {"workspaces": ["p/*"], "jest": {"setupFiles": [COLOR_TEST]}}}, COLOR_TEST),
        ({"p/cli/tsconfig.json": {"extends": "@x/color/base.json"}}, COLOR),
        ({"p/cli/run.sh": "cat ../color/src/index.js"}, COLOR),
        ({"p/cli/package.json": {"name": "cli", "scripts": {"test": "paint"}}}, COLOR),
        ({"p/parse/src/index.js": 'export * from "../test/helper"'}, "p/parse/test/helper.js"),
        ({"p/parse/package.json": {"name": "parse", "main": "test/helper.js"}}, "p/parse/test/helper.js"),
        ({"vitest.config.js": 'setupFiles: "./p/color/test/helper.js"'}, COLOR_TEST),
        ({CLI_TEST: 'import "~ink"', "vite.config.js": '"~ink": resolve(here, "p/color/src")'}, COLOR),
        ({CLI_TEST: 'import "#/color"', "jest.config.js": '"^#/(.*)$": "<rootDir>/p/$1/src"'}, COLOR),
        ({CLI_TEST: 'import "~/color"', "tsconfig.json": {"paths": {"~/*": ["p/*/src"]}}}, COLOR),
        ({"package.json": {"workspaces": ["p/*"], "resolutions": {"ink": "link:p/color"}}}, COLOR),
    ],
)
def test_what_a_package_uses_without_declaring_it_counts(mono, files, changed):
    assert "cli" not in due(mono, {changed: "one"})
    write(mono, files)
    assert "cli" in due(mono, {changed: "two"})


def test_reading_a_manifest_is_less_than_locating_its_package(mono):
    write(mono, {COLOR: 'import { version } from "read/package.json"'})
    assert "@x/color" not in due(mono, {"p/parse/src/index.js": "one"})
    write(mono, {COLOR: 'spawn(join(require.resolve("read/package.json"), "../bin.js"))'})
    assert "@x/color" in due(mono, {"p/parse/src/index.js": "two"})


def test_defining_aliases_or_installing_a_program_in_the_root_uses_nothing(mono):
    files = {
        "package.json": {"workspaces": ["p/*"], "devDependencies": {"@x/color": "*"}},
        "p/cli/tsconfig.json": {"extends": "../../tsconfig.json"},
    }
    write(mono, files)
    assert due(mono, {COLOR: "1"}) == {"@x/color"}
    assert due(mono, {COLOR: "2"}, command="paint --check") == ALL
    write(mono, {"package.json": {"workspaces": ["p/*"]}})
    write(mono, {"tsconfig.json": {"paths": {"@x/color": ["p/color/src/index.js"]}}})
    assert due(mono, {COLOR: "3"}) == {"@x/color"}


def test_the_targets_of_symlinks_count(mono):
    (mono.path / "p/cli/data").symlink_to("../color/test")
    (mono.path / "p/color/test/guide").symlink_to("../../../docs/guide.md")
    assert due(mono, {COLOR_TEST: "changed"}) == {"cli", "@x/color"}
    assert due(mono, {"docs/guide.md": "changed"}) == {"cli", "@x/color"}


def test_symlinks_in_the_root_may_lead_anywhere(mono):
    write(mono, {"package.json": {"workspaces": ["p/*"], "devDependencies": {"@x/color": "*"}}})
    for name, target in {
        ".agent": "docs",
        ".env": "../.env",
        "vite.config.js": "/nowhere",
        ".loop": ".loop",
    }.items():
        (mono.path / name).symlink_to(target)
    assert due(mono, {COLOR: "a"}) == {"@x/color"}


def test_patterns_only_exclude(mono):
    patterns = ("!*.md", "/p/read/*.md")
    assert due(mono, {"README.md": "a", "p/parse/a.md": "a"}, excluded_patterns=patterns) == set()
    assert due(mono, {"p/read/a.md": "a"}, excluded_patterns=patterns) == {"read", "cli"}
    assert due(mono, {COLOR: "a"}, excluded_patterns=patterns) == {"@x/color"}
    assert due(mono, {"graph.yaml": "a"}, leave_out=("graph.yaml",)) == set()


def test_the_root_package_owns_its_code_and_shares_the_rest(mono):
    root = {"name": "app", "workspaces": ["p/*"], "dependencies": {"@x/color": "*"}}
    write(mono, {"package.json": root, "src/app.js": ""})
    assert due(mono, {"src/app.js": "a"}) == {"app"}
    assert due(mono, {COLOR: "a"}) == {"app", "@x/color"}
    assert due(mono, {"scripts/a.js": "a"}) == {"app", *ALL}


def test_a_package_inside_another(mono):
    write(mono, {"package.json": {"workspaces": ["p/**"]}, "p/read/x/y/package.json": {"name": "inner"}})
    assert due(mono, {"p/read/x/y/a.js": "a"}) == {"inner", "read"}
    assert due(mono, {"p/read/tsconfig.json": "a"}) == {"inner", "read", "cli"}
    assert due(mono, {"p/read/src/index.js": "a"}) == {"read", "cli"}


def test_a_fingerprint_is_the_tree_that_git_makes_of_the_same_files(mono):
    snapshot = head(mono)
    tree = fingerprints(snapshot)["read"]
    held = list(snapshot.repository.trees.differences(EMPTY_TREE, tree))
    assert "p/read/test/helper.js" in held
    mono.git("rm", "-rq", "--cached", ".")
    mono.git("add", *held)
    assert mono.git("write-tree") == tree.hex()


def test_why_each_package_is_due(mono):
    def reasons(files):
        old = head(mono)
        write(mono, files)
        mono.commit()
        new = head(mono)
        return {package.name: why_due(old, new, package) for package in read_workspace(new).packages}

    assert reasons({"p/parse/src/index.js": "a", "p/new/package.json": {"name": "new"}}) == {
        "parse": "its files changed",
        "read": "depends on parse, which changed",
        "cli": "depends on parse, which changed",
        "@x/color": "",
        "new": "it is new",
    }
    assert reasons({"tsconfig.json": "{}"})["cli"] == "tsconfig.json changed"


def test_the_folders_that_an_ordinary_scope_depends_on(mono):
    def folders(*patterns):
        return dependency_folders(head(mono), Scope(patterns).holds)

    assert folders("/p/cli/test") == ["p/parse", "p/read"]
    assert folders("/p/parse") == folders("*.py") == []


def test_python_members_share_one_environment(repo):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["p/*"]'}
    for name in "abc":
        files[f"p/{name}/pyproject.toml"] = f'[project]\nname = "{name}"'
        files[f"p/{name}/src/{name}_lib/__init__.py"] = ""
    write(repo, files | {"p/b/src/b_lib/x.py": "from a_lib import y\n", "p/c/tests/t.py": "import os, b_lib"})
    assert due(repo, {"p/a/src/a_lib/test_utils.py": "a"}) == {"a", "b", "c"}
    assert due(repo, {"p/a/tests/test_a.py": "a"}) == {"a"}
    write(repo, {"p/b/check.py": "from tests.test_a import helper\n"})
    assert "b" in due(repo, {"p/a/tests/test_a.py": "b"})


@pytest.mark.parametrize(
    ("tool", "test"),
    [
        ('[project.entry-points.pytest11]\ntool = "tool"', ""),
        ('[project.entry-points."core.plugins"]\ntool = "tool"', ""),
        ('[project.scripts]\nmy-tool = "tool:main"', 'subprocess.run(["my-tool", "-h"])'),
        ("", 'subprocess.run([sys.executable, "-m", "tool.cli"])'),
    ],
)
def test_python_members_use_each_others_plugins_and_programs(repo, tool, test):
    files = {
        "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]',
        "libs/core/pyproject.toml": '[project]\nname = "core"',
        "libs/core/tests/test_a.py": test,
        "libs/tool/pyproject.toml": f'[project]\nname = "tool"\n{tool}',
        "libs/tool/src/tool/cli.py": "",
    }
    write(repo, files)
    assert due(repo, {"libs/tool/src/tool/cli.py": "changed"}) == {"core", "tool"}


def test_a_crate_s_dev_dependencies_do_not_reach_its_users(repo):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["c"]',
        "a/Cargo.toml": '[package]\nname = "a"',
        "b/Cargo.toml": '[package]\nname = "b"\n[dev-dependencies]\na = { path = "../a" }',
        "c/Cargo.toml": '[package]\nname = "c"\n[dependencies]\nb = { path = "../b" }',
    }
    write(repo, files)
    assert due(repo, {"a/src/lib.rs": "a"}) == {"a", "b"}
    assert due(repo, {"b/examples/a.rs": "a"}) == {"b"}
    write(repo, {"b/src/lib.rs": '#![doc = include_str!("../examples/a.rs")]'})
    assert due(repo, {"b/examples/a.rs": "b"}) == {"b", "c"}


def test_a_crate_outside_the_workspace_can_lead_back_into_it(repo):
    files = {
        "Cargo.toml": '[workspace]\nmembers = ["a", "c"]\nexclude = ["b"]',
        "a/Cargo.toml": '[package]\nname = "a"',
        "b/Cargo.toml": '[package]\nname = "b"\n[dependencies]\na = { path = "../a" }',
        "c/Cargo.toml": '[package]\nname = "c"\n[dependencies]\nb = { path = "../b" }',
    }
    write(repo, files)
    assert due(repo, {"a/src/lib.rs": "a"}) == {"a", "c"}


def test_the_packages_of_one_go_module(repo):
    files = {
        "go.mod": "module example.com/m\n",
        "main.go": 'package main\nimport "example.com/m/a"\n',
        "a/a.go": 'package a\nimport (\n\tx "example.com/m/a/b"\n)\n',
        "a/b/b.go": "package b\n",
        "c/c.go": "package c\n",
    }
    write(repo, files)
    root, a, b, c = (f"example.com/m{folder}" for folder in ("", "/a", "/a/b", "/c"))
    assert due(repo, {"a/b/more.go": "package b\n"}) == {root, a, b}
    assert due(repo, {"a/more.go": "package a\n"}) == {root, a}
    assert due(repo, {"a/b/b_test.go": "package b\n", "a/b/testdata/x": ""}) == {b}
    assert due(repo, {"more.go": "package main\n"}) == {root}
    assert due(repo, {"go.sum": "x"}) == {root, a, b, c}


def test_any_module_can_raise_a_version_for_a_whole_go_workspace(repo):
    write(repo, {"go.work": "use ./a\nuse ./b\n", "a/go.mod": "module a\n", "b/go.mod": "module b\n"})
    assert due(repo, {"a/a.go": "package a\n"}) == {"a"}
    assert due(repo, {"a/go.mod": "module a\nrequire example.com/x v1.2.0\n"}) == {"a", "b"}


def test_exactly_the_affected_packages_are_due_through_a_generated_history(repo):
    repo.git("rm", "-rq", "src")
    workspace = GeneratedWorkspace(repo, size=20, libraries=40)
    repo.commit()
    before = fingerprints(head(repo), excluded_patterns=EXCLUSIONS)
    for _ in range(25):
        affected = workspace.change()
        after = fingerprints(at_worktree(repo.path), excluded_patterns=EXCLUSIONS)
        assert differing(before, after) == affected
        before = after


def test_a_damaged_cache_changes_nothing(repo):
    GeneratedWorkspace(repo, size=20, libraries=5)
    repo.commit()
    first = fingerprints(head(repo))
    (cache,) = (repo.path / ".git/gkgate/workspaces").iterdir()
    assert fingerprints(head(repo)) == first
    cache.write_text('{"cut')
    assert fingerprints(head(repo)) == first
