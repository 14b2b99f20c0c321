"""The hosts tier must fail on a machine that cannot run it."""

import pytest

from tests.hosts.sandbox import installed


@pytest.mark.parametrize(
    ("programs", "cause"),
    [(("git", "unshare"), "needs node, npm"), (("git", "unshare", "node", "npm"), "namespaces: refused")],
)
def test_a_missing_program_or_namespace_is_a_failure(programs, cause, tmp_path, monkeypatch):
    for name in programs:
        (tmp_path / name).write_text("#!/bin/sh\necho refused >&2; exit 1\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(AssertionError, match=cause):
        installed.__wrapped__()
