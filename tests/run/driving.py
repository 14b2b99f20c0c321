"""Drives `gk run` as the execute skill does."""

import json
import shlex
from pathlib import Path

from tests.run.scripted import graph


def start(repo, nodes, *options, **rest):
    repo.write("graph.yaml", json.dumps(graph(nodes, **rest), indent=1))
    return repo.json("run", "start", *options)["id"]


def ready(repo):
    return [each["id"] for each in repo.json("run", "next")["dispatches"]]


def report(repo, node, *options, status="ok", **expectations):
    return repo.json("run", "node", node, "--status", status, *options, **expectations)


def reply(repo, dispatch, text="done", **block):
    Path(dispatch["reply_file"]).write_text(
        f"{text}\n\n```json\n{json.dumps({'status': 'ok', **block})}\n```\n"
    )
    return repo.gk(*shlex.split(dispatch["report"])[1:])


def trace(repo, run_id):
    return [json.loads(line) for line in repo.read(f".graphkit/runs/{run_id}/trace.jsonl").splitlines()]


def states(repo):
    return {node["id"]: node["state"] for node in repo.json("run", "status")["nodes"]}
