"""Validate, the gate and the hooks."""

import json
import os
import random
import sys
from unittest import mock

from gkgate.evidence.draft import Draft, Origin
from gkgate.evidence.policy import load_policy
from gkgate.git.snapshot import at_worktree
from gkgate.masking import Masker
from tests.bench.harness import FLOOR, Command, Row
from tests.support import GK, PROJECT, Repo, seeded


def gk(repo, *args, **options):
    return Command([GK, *args], repo.path, **options)


def validate_rows(folder):
    repo, chance = Repo(folder), random.Random(1)
    for size, speedup in ((10, 2), (1000, 5), (10_000, 9)):
        nodes = "".join(
            f"  n{number}:\n    agent: qa-engineer\n    objective: Check part {number}\n    model: sonnet\n"
            f"    depend_on: {[f'n{each}' for each in chance.sample(range(number), min(2, number))]}\n"
            f"    evidence: [k{number}]\n"
            for number in range(size)
        )
        repo.write("graph.yaml", f"metadata: {{name: big}}\ntopology: custom\nnodes:\n{nodes}")
        peer = Command(
            ["check-jsonschema", "--schemafile", PROJECT / "schemas/graph.schema.json", "graph.yaml"], folder
        )
        name = f"`validate`, {size:,} nodes"
        yield Row(
            name, gk(repo, "validate"), (peer,), "check-jsonschema", 1 / speedup, 21 if size < 1000 else 3
        )


def with_records(path, keys, each):
    """Every record is for another tree, as on a busy main, and the last one matches."""
    repo = seeded(path)
    repo.graph(", ".join(f"k{number}" for number in range(keys)))
    policy = load_policy(at_worktree(repo.path))
    snapshot = at_worktree(repo.path)
    with (
        mock.patch("os.fsync"),
        mock.patch("gkgate.evidence.draft.ignored", return_value=[]),
        mock.patch("gkgate.evidence.draft.write_view"),
    ):
        for rule in policy.rules.values():
            draft = Draft(repo.path, snapshot, rule, Origin(), Masker(repo.path))
            for number in range(each):
                draft.record["fingerprint"] = os.urandom(20).hex()
                draft.attach(b"%d passed\n" % number, ".txt")
    for key in policy.rules:
        repo.add(key)
    repo.commit()
    return repo


def large(path):
    repo = seeded(path)
    for number in range(100_000):
        suffix = ("py", "md", "js", "txt")[number % 4]
        repo.write(f"pkg{number // 2000}/mod{number // 40 % 50}/f{number}.{suffix}", f"{number % 997}\n")
    repo.commit()
    repo.git("gc", "-q")
    repo.add()
    repo.commit()
    return repo


def rows(folder):
    yield from validate_rows(folder / "validate")

    small = seeded(folder / "small")
    small.criterion("tests", "command: 'true'")
    small.merges("--run")
    small.commit()
    yield Row("`gate`, small repository", gk(small, "gate"), target=1.35, runs=41)
    yield from hook_rows(small)
    yield Row("`evidence run` of `true`", gk(small, "evidence", "run", "--key", "tests"))
    yield Row("`evidence add`", gk(small, "evidence", "add", "docs/guide.md", "--key", "tests"))

    for keys, each in ((50, 200), (1, 10_000)):
        repo = with_records(folder / f"records{keys}", keys, each)
        yield Row(f"`gate`, {keys} x {each:,} records", gk(repo, "gate"), target=5, runs=7)

    big = large(folder / "large")
    name = "`gate --rev HEAD`, 100,000 files"
    yield Row(name, gk(big, "gate", "--rev", "HEAD"), (gk(small, "gate"),), "small gate", 1.15)
    for number in range(0, 12, 4):
        big.write(f"pkg0/mod0/f{number}.py", "edited\n")
    both = (Command(FLOOR), Command(["git", "status"], big.path))
    yield Row("`gate`, 100,000 files, 3 changed", gk(big, "gate", code=1), both, "floor + `git status`", 1)
    big.criterion("tests", "paths: ['*.py']")
    big.add()
    yield Row("`gate`, `*.py` over 100,000 files", gk(big, "gate"), target=5, runs=7)

    for number in range(5000):
        small.write(f"src/part{number // 100}/f{number}.py", "before\n")
    small.merges("--run")
    small.commit()
    for number in range(5000):
        small.write(f"src/part{number // 100}/f{number}.py", f"{number}\n")
    yield Row("`gate`, 5,000 changed files", gk(small, "gate", code=1), target=5, runs=7)


def hook_rows(repo):
    clone = repo.clone()
    clone.gk("hooks", "install")
    clone.git("switch", "-qc", "topic")
    clone.write("src/app.py", "x = 2\n")
    clone.merges("--run")
    clone.git("commit", "-qam", "a change")
    yield Row("`gate` on a branch, against `origin/main`", gk(clone, "gate"), runs=41)
    head = clone.git("rev-parse", "HEAD")
    commit = Command([clone.path / ".git/hooks/pre-commit"], clone.path)
    yield Row("commit hook", commit, (gk(clone, "validate", "--staged"),), "`validate --staged`", 1.1, 41)
    line = f"refs/heads/topic {head} refs/heads/topic {'0' * 40}\n".encode()
    push = Command([clone.path / ".git/hooks/pre-push", "origin", "url"], clone.path, stdin=line)
    plain = gk(clone, "gate", "--rev", head, "--base", "origin/main")
    yield Row("push hook", push, (plain,), "`gate --rev --base`", 1.1, 41)
    yield Row("push hook, nothing due", push, target=1.5, runs=41)
    hook = {
        "id": "gk",
        "name": "gk",
        "entry": "gk hooks commit",
        "language": "system",
        "pass_filenames": False,
    }
    for name, entry in (("ours", hook["entry"]), ("idle", "true")):
        clone.write(
            f"../{name}.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [hook | {"entry": entry}]}]})
        )
    ours, idle = (
        Command([sys.executable, "-m", "pre_commit", "run", "-a", "-c", f"../{name}.yaml"], clone.path)
        for name in ("ours", "idle")
    )
    yield Row("`gk-validate` through pre-commit", ours, (idle, Command(FLOOR)), "idle pre-commit + floor")
