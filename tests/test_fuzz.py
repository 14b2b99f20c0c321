"""Damaged copies of every file that gk reads: any answer will do but a crash or a wrong MERGE."""

import os
import random

import pytest

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "15"))
TOKENS = [
    b"",
    b"\0",
    b"\xff",
    b"\n",
    b"\r",
    b": ",
    b"- ",
    b"[]",
    b"{}",
    b"null",
    b"-1",
    b"1e999",
    b"true",
    b"&a ",
    b"*a",
]
TOKENS += [
    b"../",
    b'"',
    b"'",
    b"\\ud800",
    b"{{x}}",
    b"9" * 5000,
    "\u2028é".encode(),
    b"<<: ",
    b"!",
    b"---\n",
    b'""',
]

READERS = {
    "graph.yaml": ["validate", "gate", "graph waves", "graph ascii", "gate --format sarif"],
    "criteria/tests.md": ["validate", "gate", "evidence report"],
    ".gk.json": ["evidence add docs/guide.md --key tests"],
    ".graphkit/evidence/tests/2*.json": ["gate", "evidence list", "evidence report --html"],
    ".graphkit/templates/*.gk.yaml": ["validate", "template list", "template show mine"],
    ".graphkit/memory/*.md": ["memory recall jitter", "memory list", "memory trace --dry-run"],
    ".graphkit/memory/events/*": ["memory recall jitter", "memory list"],
    ".graphkit/runs/2*/*.json*": ["status", "run list", "run next", "memory consolidate"],
}


def damaged(data, chance):
    for _ in range(chance.randrange(1, 4)):
        lines = data.split(b"\n")
        line, at = chance.randrange(len(lines)), chance.randrange(len(data) + 1)
        name, colon, value = lines[line].rpartition(b":")
        match chance.randrange(4):
            case 0:
                data = data[:at] + chance.choice(TOKENS) + data[at + chance.randrange(8) :]
                continue
            case 1:
                lines[line] = (
                    name + colon + b" " + chance.choice(TOKENS) + (b"," if value.endswith(b",") else b"")
                )
            case 2:
                del lines[line]
            case 3:
                lines.insert(chance.randrange(len(lines)), lines[line])
        data = b"\n".join(lines)
    return data


@pytest.mark.parametrize("pattern", READERS)
def test_a_damaged_file_never_crashes_gk(repo, pattern):
    repo.criterion("tests", "kind: text\npaths: ['*', '!/docs']\ntimeout: 5")
    repo.write(".gk.json", '{\n"evidence_max_bytes": 1000\n}')
    repo.add("tests", b"no", "--fail")
    for line in (
        "template pack graph.yaml --name mine",
        "memory add jitter --tag a --path src",
        "memory recall jitter",
        "memory trace",
        "run start",
        "run node verify --status started",
    ):
        repo.gk(*line.split())
    originals = {path: path.read_bytes() for path in sorted(repo.path.glob(pattern)) if path.is_file()}
    chance = random.Random(pattern)
    for _ in range(ROUNDS):
        path = chance.choice(list(originals))
        path.write_bytes(damaged(originals[path], chance))
        for line in READERS[pattern]:
            said = repo.gk(*line.split(), code=None)  # fails the test on an internal error
            assert said.code == 1 if line == "gate" and "evidence" in pattern else said.code in (0, 1)
        path.write_bytes(originals[path])
