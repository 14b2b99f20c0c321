"""Each limit of docs/limits.md, just past it, in a real process that may use 1 GiB."""

import sys

import pytest

from tests.support import GK

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")

MIB = 1024 * 1024
ALIASES = "x-0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20)
)


def capped(repo, line):
    done = repo.run("sh", "-c", f'ulimit -v {1024 * 1024}; exec "$0" {line}', GK)
    assert "INTERNAL_ERROR" not in done.stderr
    return done


@pytest.mark.parametrize(
    ("path", "content", "line", "said"),
    [
        ("graph.yaml", 16 * MIB + 1, "gate", "limit of 16 MiB"),
        ("graph.yaml", "x-a: " + "[" * 100_000, "gate", "64"),
        ("graph.yaml", ALIASES, "gate", "1,000,000"),
        ("criteria/tests.md", MIB + 1, "gate", "limit of 1 MiB"),
        (".graphkit/templates/big.gk.yaml", 16 * MIB + 1, "template show big", "limit of 16 MiB"),
        ("../big", 4096 * MIB, "evidence add ../big --key tests", "EVIDENCE_TOO_LARGE"),
        (".graphkit/evidence/tests.md", 100 * MIB + 1, "gate", "limit of 100 MiB"),
        (".graphkit/memory/big.md", MIB + 1, "memory list", "limit of 1 MiB"),
        ("../state.json", 256 * MIB + 1, "graph import ../state.json", "limit of 256 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_input_past_a_limit_is_refused(repo, path, content, line, said):
    with repo.write(path, content if isinstance(content, str) else "").open("ab") as file:
        if isinstance(content, int):
            file.truncate(content)
    done = capped(repo, line)
    assert said in done.stdout + done.stderr


def test_a_flood_of_output_is_bounded(repo):
    repo.criterion("tests", f"command: yes | head -c {1100 * MIB}")
    assert capped(repo, "gate --run").returncode == 0
    stored = [path.stat().st_size for path in repo.path.rglob("*") if path.is_file()]
    assert max(stored) < MIB
