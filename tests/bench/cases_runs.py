"""The scheduler and the ledger."""

import json
import shutil
from functools import partial

from tests.bench.cases_year import project
from tests.bench.harness import Command, Row
from tests.run.driving import report, start
from tests.run.scripted import graph
from tests.support import GK, seeded


def layered(size):
    """Waves of five, each node with evidence and two dependencies."""
    deps = [[f"n{each - 5}", f"n{each // 5 * 5 - 1}"] if each >= 5 else [] for each in range(size)]
    return {f"n{each}": {"depend_on": deps[each], "evidence": [f"k{each}"]} for each in range(size)}


def half_done(folder, size):
    repo = seeded(folder)
    trace = repo.path / ".graphkit/runs" / start(repo, layered(size)) / "trace.jsonl"
    report(repo, "n0", "--notes", "a result " * 200)
    line = json.loads(trace.read_text())
    ids = ({"node": f"n{each}", "dispatch": f"n{each}#1"} for each in range(size // 2))
    trace.write_text("".join(json.dumps(line | each) + "\n" for each in ids))
    return repo, trace


def with_past_runs(folder, count):
    repo = seeded(folder)
    first = repo.path / ".graphkit/runs" / start(repo, layered(5), evidence={"required_keys": ["k0"]})
    repo.gk("run", "end", "--status", "failed")
    for number in range(1, count):
        shutil.copytree(first, f"{first}-{number}")
    repo.commit()
    repo.gk("run", "start")
    return repo


def steps_after_a_year(path, is_old):
    """Each command on a new run of two agents, of which the second reviews."""
    _, clone = project(path, is_old)
    reviewer = {"depend_on": ["build"], "evidence": ["review"], "results": ["approved", "rejected"]}
    nodes = graph({"build": {}, "review": reviewer}, evidence={"required_keys": ["review"]})
    file = str(clone.write(".graphkit/graphs/two.yaml", json.dumps(nodes)))
    steps = {
        "start": ["start", file],
        "next": ["next"],
        "node": ["node", "build", "--status", "ok", "--notes", "done"],
        "node, a review": ["node", "review", "--status", "ok", "--result", "approved"],
        "end": ["end"],
    }

    def begin(count):
        clone.gk("run", "end", "--status", "stopped", code=None)
        for words in list(steps.values())[:count]:
            clone.gk("run", *words)

    return {
        name: Command([GK, "run", *words], clone.path, before=partial(begin, count))
        for count, (name, words) in enumerate(steps.items())
    }


def rows(folder):
    fresh, old = steps_after_a_year(folder / "fresh", False), steps_after_a_year(folder / "old", True)
    for name, command in old.items():
        yield Row(f"`run {name}`, after a year", command, (fresh[name],), "fresh", target=2, runs=5)
    for size, target in ((100, 1.5), (1000, None)):
        repo, trace = half_done(folder / f"graph-{size}", size)
        yield Row(
            f"`run next`, {size:,} nodes", Command([GK, "run", "next", "--json"], repo.path), target=target
        )
        node = [GK, "run", "node", f"n{size // 2}", "--status", "ok", "--notes", "done"]
        rewind = partial(trace.write_text, trace.read_text())
        yield Row(f"`run node`, {size:,} nodes", Command(node, repo.path, before=rewind), target=target)
    few, many = with_past_runs(folder / "few", 5), with_past_runs(folder / "many", 5000)
    for words in (["status"], ["run", "status"]):
        against = (Command([GK, *words], few.path),)
        name = f"`{' '.join(words)}`, 5,000 past runs"
        yield Row(name, Command([GK, *words], many.path), against, "5 past runs", target=1.1)
    yield Row("`run list`, 5,000 runs", Command([GK, "run", "list"], many.path), runs=5)
