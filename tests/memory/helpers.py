import json
import time

import yaml

from gkgate.base.clock import iso

MEMORY = ".graphkit/memory"
DAY = 24 * 3600


def days_ago(days):
    return iso(time.time() - days * DAY)


def note(repo, name, body, **fields):
    """A note as GraphKit or a person writes it."""
    front = yaml.safe_dump(fields, allow_unicode=True) if fields else ""
    return repo.write(f"{MEMORY}/{name}.md", f"---\n{front}---\n{body}\n")


def add(repo, *args, **options):
    return repo.json("memory", "add", *args, **options)["id"]


def found(repo, *args):
    return [hit["id"] for hit in repo.json("memory", "recall", *args)["results"]]


def states(repo):
    return {entry["id"]: entry["state"] for entry in repo.json("memory", "list", "--all")["memories"]}


def changes(repo):
    return repo.git("status", "--porcelain", "--untracked-files=all").splitlines()


def only_additions(repo):
    return all(line.startswith("??") for line in changes(repo))


def graphkit_run(repo, number, nodes, failed=(), advised=(), evidence=(), ended=None, graph="demo"):
    """An ended run in GraphKit's format."""
    run_id, at = f"20260101-{number:06d}-{graph}", ended or days_ago(0)
    meta = {"id": run_id, "graph": graph, "graph_path": "/old/graph.yaml", "graph_sha256": "ab" * 32}
    trace = [
        {"at": at, "node": node, "status": "fail" if node in failed else "ok", "evidence": list(evidence)}
        for node in nodes
    ]
    advice = [{"at": at, "node": node, "round": 1, "tier": "fable", "streak": 1} for node in advised]
    folder = f".graphkit/runs/{run_id}"
    repo.write(f"{folder}/meta.json", json.dumps(meta | {"started_at": at}))
    for name, lines in (("trace", trace), ("advisor", advice)):
        repo.write(f"{folder}/{name}.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
    line = meta | {"started_at": at, "ended_at": at, "status": "merged", "evidence_keys": sorted(evidence)}
    with open(repo.path / ".graphkit/runs/index.jsonl", "a") as index:
        index.write(f"{json.dumps(line)}\n")
