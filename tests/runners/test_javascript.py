import json

import pytest

from tests.runners.projects import Ran, plain_output, write
from tests.tools import NODE_MODULES, program

TESTS = """
describe("sum", () => {
  it("adds", () => {});
  it("adds", () => assert.equal(1, 2, "one is not two"));
  it.skip("later", () => {});
  it.todo("some day");
});
"""
OUTCOMES = {
    "a.test.js::sum > adds": "passed",
    "a.test.js::sum > adds #2": "failed",
    "a.test.js::sum > later": "skipped",
    "a.test.js::sum > some day": "skipped",
    "broken.test.js": "failed",
}
HEADERS = {
    "node --test": 'const { describe, it } = require("node:test"), assert = require("assert");',
    "jest": 'const assert = require("assert");',
    "vitest run": 'import { describe, it } from "vitest"; import assert from "assert";',
}
RUNNERS = [
    "node --test",
    pytest.param("jest", marks=pytest.mark.tools),
    pytest.param("vitest run", marks=pytest.mark.tools),
]


def project(root, runner, files):
    write(root, {name: HEADERS[runner] + text for name, text in files.items()})
    write(root, {"package.json": json.dumps({"scripts": {"test": runner}})})
    if runner == "node --test":
        return runner
    name, _, arguments = runner.partition(" ")
    (root / "node_modules").mkdir()
    for entry in (".bin", name):
        (root / "node_modules" / entry).symlink_to(NODE_MODULES / entry)
    return f"{program(name)} {arguments}"


@pytest.mark.parametrize("runner", RUNNERS)
def test_every_outcome_behind_npm(tmp_path, runner):
    project(tmp_path, runner, {"a.test.js": TESTS, "broken.test.js": "throw new Error('cannot load');"})
    ran = Ran(tmp_path, "npm test", {"npm_config_update_notifier": "false"})
    assert ran.outcomes == OUTCOMES
    assert (ran.exit, ran.collection.finished) == (1, True)
    failure = ran.cases["a.test.js::sum > adds #2"]
    assert (failure.file, failure.line) == ("a.test.js", 4)
    assert "one is not two" in failure.message
    assert ran.cases["broken.test.js"].broken
    assert "cannot load" in ran.cases["broken.test.js"].message


@pytest.mark.parametrize("runner", RUNNERS)
def test_only_files(tmp_path, runner):
    command = project(tmp_path, runner, {"a.test.js": TESTS, "b.test.js": "it('b', () => {});"})
    ran = Ran(tmp_path, command, only_files=["b.test.js"])
    assert (ran.exit, ran.outcomes, ran.collection.selected) == (0, {"b.test.js::b": "passed"}, True)
    ran = Ran(tmp_path, command, only_files=["gone.test.js"])
    assert (ran.exit, ran.collection.cases(), ran.collection.finished) == (0, [], True)


@pytest.mark.parametrize("runner", RUNNERS)
def test_an_exit_inside_a_test_is_never_a_whole_green_run(tmp_path, runner):
    command = project(tmp_path, runner, {"a.test.js": "it('a', () => process.exit(0)); it('b', () => {});"})
    ran = Ran(tmp_path, command)
    assert "failed" in ran.outcomes.values() or not ran.collection.finished


@pytest.mark.parametrize("runner", RUNNERS)
def test_runs_inside_a_test_stay_apart(tmp_path, runner):
    outer = """
        it("outer", () => {
          const { NODE_TEST_CONTEXT, ...env } = process.env;
          const inner = require("child_process").spawnSync("node", ["--test", "inner.cjs"], { env });
          assert.equal(inner.status, 1);
        });
    """
    command = project(tmp_path, runner, {"a.test.js": outer})
    write(tmp_path, {"inner.cjs": "require('node:test')('inner', () => { throw 1; });"})
    ran = Ran(tmp_path, command, only_files=["a.test.js"])
    assert (ran.outcomes, ran.collection.finished) == ({"a.test.js::outer": "passed"}, True)


@pytest.mark.tools
@pytest.mark.parametrize(
    ("runner", "files"),
    [
        ("jest", {"jest.config.js": "module.exports = { reporters: ['./own.cjs'] };"}),
        ("vitest run", {"vitest.config.mjs": "export default { test: { reporters: ['./own.cjs'] } };"}),
    ],
)
def test_the_projects_own_reporter_stays_the_only_one(tmp_path, runner, files):
    command = project(tmp_path, runner, {"a.test.js": "it('a', () => {});"})
    own = "module.exports = class { onRunComplete = say; onTestRunEnd = say };"
    own += "function say() { console.log('own'); }"
    write(tmp_path, files | {"own.cjs": own})
    ran = Ran(tmp_path, command)
    assert (ran.output, ran.outcomes) == ("own\n", {"a.test.js::a": "passed"})


def test_nodes_reporter_and_coverage_are_as_without_gk(tmp_path):
    project(tmp_path, "node --test", {"a.test.js": "it('a', () => {});"})
    command = "node --test --test-reporter=dot && node --test --experimental-test-coverage | grep -F '|'"
    ran = Ran(tmp_path, command)
    assert (ran.output, ran.outcomes) == (plain_output(tmp_path, command), {"a.test.js::a": "passed"})


def test_a_file_that_node_runs_directly(tmp_path):
    project(tmp_path, "node --test", {"a.test.js": "it('a', () => {});"})
    ran = Ran(tmp_path, "node a.test.js", only_files=[])
    assert ran.outcomes == {"a.test.js::a": "passed"}
    assert (ran.collection.finished, ran.collection.selected) == (True, False)


def test_a_script_that_replaces_node_options(tmp_path):
    project(tmp_path, "node --test", {"a.test.js": "it('a', () => assert(process.noDeprecation));"})
    write(
        tmp_path,
        {"Makefile": "test:\n\tsh test.sh\n", "test.sh": "NODE_OPTIONS=--no-deprecation node --test"},
    )
    assert Ran(tmp_path, "make test").outcomes == {"a.test.js::a": "passed"}
