"""Any failure inside a command fails it, unless the user says otherwise."""

import pytest

from gkgate.base.processes import run_command

FAILING = [
    "false | cat",
    "true | false | cat",
    "false 2>&1 | grep -v DEBUG || false",
    "true && false 2>&1 | cat",
    "(false; true) | cat",
    "{ false; true; } | cat",
    "false |& cat",
    "false; true",
    "false\ntrue",
    "false && true\ntrue",
    "true && false && true; true",
    "false && true > out  # why\ntrue",
    "! true\ntrue",
    "! echo FIXME | grep -q FIXME\ntrue",
    "for n in 1 2; do test $n = 2 && true; done",
    "if true; then false && true; true; fi",
    "case a in a) false && true; true;; esac",
    "f() { false && true; true; }\nf",
    "x=$(false; true)\ntrue",
    "false && cat <<END\ntext\nEND\ntrue",
    "cat <<END | false | cat\ntext\nEND",
    "false &&\n  true\ntrue",
    "yes | false",
    "[ -d . ] && false && exit 0; true",
    "false && true\nset -- 1; for x do true; done",
    "false && true\nexec 3<>file\ntrue",
    "for n in 1 2; do test $n = 2; done && true",
    "f() { false; true; }; true && f && true",
    "(false; true) 2>&1 && true 2>&1 | cat",
    "false && exit 0\ntrue",
    "for n in 1 2; do false && break; true; done",
    "false & true & wait",
    "false tests/skills & wait",
    "true &\nfalse && true &\nwait\ntrue",
    "export A=$(false); true",
    'f() { local a="$(false)"; }; f',
    "ls $(exit 2)",
    'test -z "`exit 2`" && true',
    "for n in $(ls absent); do true; done",
    "diff <(exit 2) /dev/null",
]
PASSING = [
    'test -z "$(echo a | grep b)"',
    'echo "$(exit 2 || true)" "$(yes | head -1)" || true',
    'echo $(ls absent || true) $((6 & 3)) $(); if [ -z "$(exit 2)" ]; then true; fi',
    'while [ -n "$(exit 2)" ]; do exit 1; done',
    'echo a > f; test "$(<f)" = a; test "$(echo "$(cat f)")" = a; cat <<END | grep -q a\n$(cat f)\nEND',
    "sleep 60 & kill $!; wait",
    "sleep 60 &\ntrue",
    "set +e; echo $(exit 2); false & wait",
    "{ false || true; } & wait",
    "yes | head -1",
    "f() { false && exit 0 && true; }; if f; then exit 1; fi; (false; true) && true || true",
    "true && cat <<END && true\ntext\nEND\ntrue",
    "yes | cat | head -1 && true\ntrue",
    "x=$(yes | head -1); test $x = y",
    "true && yes 2>&1 | head -1",
    "false || true\ntrue",
    "for n in 1 2; do [ $n = 2 ] && break; done\necho | grep FIXME && exit 1\ntrue",
    "false | cat || true",
    "false && true || true\ntrue",
    "{ false && true; false; } || true",
    "if false && true; then exit 1; fi\ntrue",
    "if false | cat; then exit 1; elif ! true; then exit 1; fi",
    "while false && true; do exit 1; done; true",
    "f() { false && true; }\nif f; then exit 1; fi",
    "! false\n! echo a | grep -q b\ntrue",
    "mkdir d && cd d 2>&1 && true 2>&1 | cat; test ${PWD##*/} = d",
    "true && cat <<END\na | b; false && c\nEND\ntrue",
    "cat <<END | grep -q text\ntext\nEND\ntrue",
    "test 'a | b; c' = \"a | b; c\"  # false && true",
    "true && true &\nwait",
    "[[ é =~ (a|é) ]]; echo é | grep -q é",
    "echo a |\n  # a remark\n  cat",
]


@pytest.mark.parametrize("script", FAILING)
def test_a_hidden_failure_fails_the_command(tmp_path, script):
    assert run_command(script, tmp_path, 30).exit == 1


@pytest.mark.parametrize("script", PASSING)
def test_what_is_no_failure_passes(tmp_path, script):
    finished = run_command(script, tmp_path, 30)
    assert finished.passed, finished.output.masked(str)


@pytest.mark.parametrize("script", ['test -z "$(no-such-formatter -l .)"', "a=$(no-such-formatter)"])
def test_a_program_that_is_not_installed_keeps_its_status(tmp_path, script):
    assert run_command(script, tmp_path, 30).exit == 127
