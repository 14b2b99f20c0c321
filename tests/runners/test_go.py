import json
import os
import re
from pathlib import Path

import pytest

from tests.runners.projects import Ran, plain_output, write
from tests.tools import TOOLS, program

pytestmark = pytest.mark.tools


def go_file(package, body):
    return f'package {package}\nimport "testing"\n{body}\n'


MODULE = {
    "go.mod": "module example.com/m\ngo 1.21\n",
    "good/good_test.go": go_file("good", 'func TestGood(t *testing.T) { t.Log("quiet") }'),
    "empty/empty.go": "package empty\n",
    "bad/bad_test.go": go_file(
        "bad",
        'func TestBad(t *testing.T) { t.Run("sub", func(t *testing.T) { t.Error("wrong sum") }) }\n'
        'func TestSkip(t *testing.T) { t.Skip("later") }',
    ),
    "broken/broken_test.go": go_file("broken", "func TestBroken(t *testing.T) { missing() }"),
}


@pytest.fixture
def env():
    path = f"{Path(program('go')).parent}{os.pathsep}{os.environ['PATH']}"
    return {"PATH": path, "GOCACHE": str(TOOLS / "go-cache"), "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}


def without_times(output):
    return re.sub(r"\d+\.\d+s|\(cached\)", "", output)


def test_every_outcome_and_the_same_output(tmp_path, env):
    write(tmp_path, MODULE | {"Makefile": "test:\n\tgo test -p 1 ./...\n"})
    ran = Ran(tmp_path, "make test 2>errors", env)
    assert ran.outcomes == {
        "good/good_test.go::TestGood": "passed",
        "bad/bad_test.go::TestBad": "failed",
        "bad/bad_test.go::TestBad/sub": "failed",
        "bad/bad_test.go::TestSkip": "skipped",
        "broken/broken_test.go": "failed",
    }
    assert ran.collection.finished
    assert ran.cases["bad/bad_test.go::TestBad/sub"][2:5] == (3, "failed", "bad_test.go:3: wrong sum")
    assert ran.cases["broken/broken_test.go"].broken
    assert "undefined: missing" in (tmp_path / "errors").read_text()
    assert without_times(ran.output) == without_times(plain_output(tmp_path, "make test 2>errors", env))


def test_a_cached_pass_still_lists_its_tests(tmp_path, env):
    write(tmp_path, MODULE)
    Ran(tmp_path, "go test ./good", env)
    ran = Ran(tmp_path, "go test ./good", env, only_files=[])
    assert "(cached)" in ran.output
    assert (ran.outcomes, ran.collection.selected) == ({"good/good_test.go::TestGood": "passed"}, False)


def test_the_users_own_format_is_kept(tmp_path, env):
    write(tmp_path, MODULE)
    ran = Ran(tmp_path, "go test -json ./good", env)
    assert json.loads(ran.output.splitlines()[-1])["Action"] == "pass"
    ran = Ran(tmp_path, "go -C good test -v", env)
    assert without_times(ran.output) == without_times(plain_output(tmp_path, "go -C good test -v", env))
    assert list(ran.cases) == ["good/good_test.go::TestGood"]
    ran = Ran(tmp_path, "go version && go test -list . ./good", env)
    assert (ran.exit, ran.collection.cases()) == (0, None)


def test_a_green_exit_before_the_end_is_seen(tmp_path, env):
    body = 'import "syscall"\nfunc TestA(t *testing.T) { syscall.Exit(0) }'
    write(tmp_path, {"go.mod": MODULE["go.mod"], "a_test.go": go_file("a", body)})
    ran = Ran(tmp_path, "go test ./...", env)
    assert "failed" in ran.outcomes.values() or not ran.collection.finished
