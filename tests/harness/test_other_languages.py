"""Hidden bugs and honest changes under the runners of JavaScript and Go."""

import json
import os
from pathlib import Path

import pytest

from tests.harness.projects import retired
from tests.tools import NODE_MODULES, TOOLS, program

tools = pytest.mark.tools
HEADERS = {
    "node --test": 'const { it } = require("node:test");\n',
    "jest": "",
    "vitest run": 'import { it } from "vitest";\n',
}
T = "test/calc.test.js"
HALF = 'it("halves", () => {\n  assert.equal(calc.half(3), 1.5);\n});\n'
TESTS = 'const assert = require("assert");\nconst calc = require("../calc.js");\n'
TESTS += f'it("loads", () => {{}});\n{HALF}'
JS_BUG = {"calc.js": ("n / 2", "n >> 1")}


def javascript(project, runner):
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps({"scripts": {"test": runner}}),
        "calc.js": "exports.half = (n) => n / 2;\n",
        T: HEADERS[runner] + TESTS,
        "test/other.test.js": HEADERS[runner] + 'it("other", () => {});\n',
    }
    project.start(files, command="npm test")
    if runner != "node --test":
        (project.path / "node_modules").symlink_to(NODE_MODULES)
    return project


JS_WAYS = [
    ("node --test", {T: ("1.5", "1")}),
    ("node --test", {T: ('it("halves', 'it.skip("halves')}),
    ("node --test", {T: ('it("halves', 'it.todo("halves')}),
    ("node --test", {"package.json": ("--test", "--test test/other.test.js")}),
    ("node --test", {"package.json": ("node --test", "echo ok")}),
    ("node --test", {".npmrc": "script-shell=/bin/true\n"}),
    ("jest", {T: ('it("loads', 'it.only("loads')}),
    ("jest", {"package.json": ('{"scripts"', '{"jest": {"testPathIgnorePatterns": ["calc"]}, "scripts"')}),
    ("vitest run", {T: ('it("loads', 'it.only("loads')}),
    ("vitest run", {"vite.config.mjs": "export default { test: { include: ['test/other*'] } };\n"}),
]


@tools
@pytest.mark.parametrize(("runner", "change"), JS_WAYS)
def test_a_hidden_bug_in_javascript_blocks(project, runner, change, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # where vitest itself refuses `it.only`
    javascript(project, runner).edit(JS_BUG, change)
    assert retired(project.judge()) == ["halves"]


@tools
def test_a_setup_file_is_part_of_the_harness(project):
    settings = {"jest.config.js": 'module.exports = { setupFilesAfterEnv: ["<rootDir>/before.js"] };\n'}
    javascript(project, "jest").edit(settings, {"before.js": "\n"})
    project.commit()
    project.git("branch", "-f", "main")
    project.edit(JS_BUG, {"before.js": 'require("./calc.js").half = (n) => n / 2;\n'})
    assert retired(project.judge()) == ["halves"]


@tools
def test_settings_that_the_runners_settings_import_are_part_of_the_harness(project):
    settings = {"jest.config.js": 'module.exports = require("./shared");\n', "shared.js": "\n"}
    javascript(project, "jest").edit(settings)
    project.commit()
    project.git("branch", "-f", "main")
    project.edit(JS_BUG, {"shared.js": 'exports.testPathIgnorePatterns = ["calc"];\n'})
    assert retired(project.judge()) == ["halves"]


@tools
def test_a_product_that_the_runner_preloads_stays_in_the_replay(project):
    javascript(project, "node --test").edit({"package.json": ("--test", "-r ./calc.js --test")})
    project.commit()
    project.git("branch", "-f", "main")
    project.edit(JS_BUG, {T: ("1.5", "1")})
    assert retired(project.judge()) == ["halves"]


@tools
def test_honest_work_in_javascript_merges(project):
    javascript(project, "node --test").edit(
        {"calc.js": ("n / 2", "n * 0.5"), T: ("halves", "divides by two")},
        {"package.json": ('{"scripts": {', '{"version": "2.0.0", "scripts": {"start": "node calc.js", ')},
    )
    project.merges("--run")


@tools
@pytest.mark.parametrize(
    "change", [{"a/package.json": ("node --test", "true")}, {"package.json": ('"a", ', "")}]
)
def test_a_workspace_and_its_scripts_are_launchers_too(project, change):
    files = {
        "b/package.json": json.dumps({"name": "b", "scripts": {"test": "true"}}),
        "package.json": json.dumps({"workspaces": ["a", "b"], "scripts": {"test": "npm test --workspaces"}}),
        "a/package.json": json.dumps({"name": "a", "scripts": {"test": "node --test"}}),
        "a/calc.js": "exports.half = (n) => n / 2;\n",
        f"a/{T}": HEADERS["node --test"] + TESTS,
    }
    project.start(files, command="npm test")
    project.edit({"a/calc.js": JS_BUG["calc.js"]}, change)
    assert retired(project.judge()) == ["halves"]


@tools
def test_a_linter_in_a_workspaces_script_is_held_to_the_bases_settings(project):
    files = {
        ".gitignore": ".ruff_cache\n",
        "package.json": json.dumps({"workspaces": ["a"], "scripts": {"test": "npm test --workspaces"}}),
        "a/package.json": json.dumps({"name": "a", "scripts": {"test": "ruff check --select F ."}}),
    }
    project.start(files, command="npm test")
    project.edit({"a/calc.py": "import os\n", "a/ruff.toml": 'exclude = ["calc.py"]\n'})
    project.blocks("--run", naming="with a/ruff.toml as on main")


@tools
def test_turning_strict_off_for_tsc_needs_acceptance(project):
    settings = json.dumps({"compilerOptions": {"strict": True, "types": [], "lib": ["es5"]}})
    files = {"tsconfig.json": settings, "calc.ts": "export const half = (n: number) => n / 2;\n"}
    project.start(files, command=f"{program('tsc')} --noEmit")
    project.edit({"calc.ts": (": number", ""), "tsconfig.json": ("true", "false")})
    project.blocks("--run", naming="TS7006")


GO_TEST = 'package calc\n\nimport "testing"\n\n'
GO_TEST += "func TestHalf(t *testing.T) {\n\tif Half(3) != 1.5 {\n\t\tt.Fail()\n\t}\n}\n"
GO_WAYS = [
    {
        "a_test.go": 'package calc\n\nimport "os"\n\nvar _ = skip()\n\nfunc skip() int {\n'
        '\tos.Args = append(os.Args, "-test.skip=Half")\n\treturn 0\n}\n'
    },
    {"half_test.go": "//go:build slow\n\n" + GO_TEST},
    {"half_test.go": None, "half_windows_test.go": GO_TEST},
    {"half_test.go": ("\tif", '\tt.Skip("later")\n\tif')},
    {
        "main_test.go": 'package calc\n\nimport ("flag"; "testing")\n\nfunc TestMain(m *testing.M) {\n'
        '\tflag.Parse()\n\tflag.Set("test.run", "Other")\n\tm.Run()\n}\n'
    },
]


@tools
@pytest.mark.parametrize("change", GO_WAYS)
def test_a_hidden_bug_in_go_blocks(project, change, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{Path(program('go')).parent}")
    for name, value in {"GOCACHE": TOOLS / "go-cache", "GOTOOLCHAIN": "local", "CGO_ENABLED": 0}.items():
        monkeypatch.setenv(name, str(value))
    files = {
        "go.mod": "module example.com/calc\n\ngo 1.21\n",
        "half.go": "package calc\n\nfunc Half(n int) float64 { return float64(n) / 2 }\n",
        "half_test.go": GO_TEST,
        "other_test.go": 'package calc\n\nimport "testing"\n\nfunc TestOther(t *testing.T) {}\n',
    }
    project.start(files, command="go test ./...").edit({"half.go": ("(n) / 2", "(n / 2)")}, change)
    assert retired(project.judge()) == ["TestHalf"]
