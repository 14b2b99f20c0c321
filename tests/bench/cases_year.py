"""Everyday commands after a year of gk 0.1, against the same in a fresh repository."""

import json
import random
import shutil
import subprocess

from gkgate.evidence.record import digest, id_of, name_of, sha256
from tests.bench.cases_action import action
from tests.bench.cases_gate import gk
from tests.bench.harness import Command, Row
from tests.github.forge import pull_request
from tests.support import LONG_AGO, seeded

PULL_REQUESTS = 5000
RUNS = 2000
RECORDS_EACH = {"tests": 6, "lint": 6, "review": 3}
GRAPH = """\
metadata: {name: year}
topology: custom
nodes:
  one: {run: "true"}
  two: {run: "true", depend_on: [one]}
  three: {run: "true", depend_on: [two]}
evidence:
  required_keys: [tests, lint, review]
  criteria: {tests: {command: "true"}, lint: {command: "true"}}
"""


def old_records(key, count, chance):
    """In format 1, each for another tree. One review in twenty is a rejection."""
    for number in range(count):
        record = {"format": 1, "key": key, "time": "2026-01-01T00:00:00.000Z", "outcome": "pass", "scope": []}
        record |= {"fingerprint": chance.randbytes(20).hex(), "supersedes": []}
        record["entries"] = {f"file{each}": f"100644 {chance.randbytes(20).hex()}" for each in range(15)}
        record["earlier"] = {"digest": digest(()), "failures": 0}
        if key == "review":
            record["artifact"] = {
                "file": f"{sha256('Reviewed.')}.txt",
                "sha256": sha256("Reviewed."),
                "bytes": 9,
            }
            record["outcome"] = "fail" if number % 20 == 0 else "pass"
        else:
            ran = {"text": "true", "sha256": sha256("true"), "exit": 0, "timed_out": False, "milliseconds": 1}
            record["command"] = ran | {"output": [f"test {each} passed" for each in range(40)]}
        record["id"] = id_of(record)
        yield name_of(record, f"20260101T{number:09}").file, json.dumps(record, indent=2)


def project(path, is_old):
    """A clone, on a branch whose change has all of its evidence."""
    origin = seeded(path / "origin")
    origin.write("graph.yaml", GRAPH)
    origin.gk("memory", "add", "Retries need jitter")
    origin.commit()
    run = origin.json("run", "start")["id"]
    origin.gk("run", "next")
    origin.gk("run", "end", "--status", "stopped")
    if is_old:
        for key, each in RECORDS_EACH.items():
            for name, text in old_records(key, PULL_REQUESTS * each, random.Random(key)):
                origin.write(f".graphkit/evidence/{key}/{name}", text)
        origin.write(f".graphkit/evidence/review/{sha256('Reviewed.')}.txt", "Reviewed.")
        runs = origin.path / ".graphkit/runs"
        for number in range(RUNS):
            shutil.copytree(runs / run, runs / f"20260101-{number:06}-year-{number:06x}")
    origin.commit(**LONG_AGO)
    subprocess.run(["git", "gc", "-q"], cwd=origin.path, check=True)
    clone = origin.clone()
    clone.gk("hooks", "install")
    clone.git("switch", "-qc", "topic")
    clone.write("src/app.py", "x = 2\n")
    clone.add("review")
    clone.merges("--run")
    clone.commit()
    clone.git("push", "-q", "origin", "topic")
    return origin, clone


def commands(path, is_old):
    origin, clone = project(path, is_old)
    line = f"refs/heads/topic {clone.git('rev-parse', 'HEAD')} refs/heads/other {'0' * 40}\n".encode()
    hooks = clone.path / ".git/hooks"
    return {
        "`gate`": gk(clone, "gate"),
        "`gate --no-base`": gk(clone, "gate", "--no-base"),
        "`gate --rerun`": gk(clone, "gate", "--rerun"),
        "commit hook": Command([hooks / "pre-commit"], clone.path),
        "push hook": Command([hooks / "pre-push", "origin", "url"], clone.path, stdin=line),
        "the action": action(pull_request(origin), path),
        "`status`": gk(clone, "status"),
        "`memory recall`": gk(clone, "memory", "recall", "jitter"),
        "`execute`, three nodes": gk(clone, "execute"),
        "`evidence add`": gk(clone, "evidence", "add", "docs/guide.md", "--key", "review"),
        "`evidence prune --dry-run`": gk(origin, "evidence", "prune", "--dry-run"),
    }


def rows(folder):
    fresh, old = commands(folder / "fresh", False), commands(folder / "old", True)
    for name, command in old.items():
        is_rare = "prune" in name
        runs = 3 if is_rare or "execute" in name else 11
        yield Row(f"{name}, after a year", command, (fresh[name],), "fresh", None if is_rare else 2, runs)
