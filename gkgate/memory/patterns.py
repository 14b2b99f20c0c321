"""What repeats across ended runs, and what to do about it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import combinations, groupby
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.memory.notes import fading, seconds
from gkgate.run.history import PastRun, chain, ended_runs
from gkgate.run.ledger import read_meta

MAX_PER_KIND = 200
MAX_PAIRED_KEYS = 100  # of one run; their pairs grow with the square

_DAY = 24 * 3600
_RUNS_NEEDED = {
    "failure-recurrence": 2,
    "advisor-repeat": 2,
    "graph-reuse": 3,
    "node-sequence": 3,
    "evidence-cooccurrence": 3,
}


class RunFacts(NamedTuple):
    ended: float
    id: str
    graph: tuple[str, str]  # name and sha256
    nodes: list[str]  # in the order in which they finished
    failed: list[str]
    advised: list[str]
    evidence: list[str]


class Advice(NamedTuple):
    id: str
    action: str
    rationale: str


class RunPattern(NamedTuple):
    kind: str
    members: tuple[str, ...]
    runs: list[RunFacts]  # oldest first
    salience: float

    @property
    def signature(self) -> str:
        return _short_hash(f"{self.kind}::" + "\0".join(self.members))

    @property
    def id(self) -> str:
        return f"pattern-{self.signature}"

    @property
    def label(self) -> str:
        if self.kind == "graph-reuse":
            return self.members[0]
        return (" → " if self.kind == "node-sequence" else " + ").join(self.members)

    @property
    def finding(self) -> str:
        what = {
            "failure-recurrence": "Node {} failed",
            "advisor-repeat": "Node {} needed its advisor",
            "graph-reuse": "Graph {} was used unchanged",
            "node-sequence": "Nodes {} ran in this order",
            "evidence-cooccurrence": "Evidence {} was produced together",
        }
        return f"{what[self.kind].format(self.label)} in {len(self.runs)} runs."

    @property
    def advice(self) -> Advice | None:
        match self.kind:
            case "failure-recurrence":
                action, step = "review-failure", "Review its objective, inputs and checks."
            case "advisor-repeat":
                action, step = "review-failure", "Raise its tier or loosen its stop_when."
            case "graph-reuse":
                action, step = "materialize-template", "Keep it as a template with `gk template pack`."
            case "node-sequence" if len(self.members) > 2:
                action, step = "capture-skill", "Capture these steps as a skill."
            case _:
                return None
        return Advice(
            f"suggestion-{_short_hash(f'{self.kind}:{self.signature}')}", action, f"{self.finding} {step}"
        )


def _short_hash(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace")).hexdigest()[:8]


def _occurrences(run: RunFacts) -> Iterator[tuple[str, tuple[str, ...]]]:
    yield "graph-reuse", run.graph
    yield from (("failure-recurrence", (node,)) for node in run.failed)
    yield from (("advisor-repeat", (node,)) for node in run.advised)
    keys = sorted(set(run.evidence))[:MAX_PAIRED_KEYS]
    yield from (("evidence-cooccurrence", pair) for pair in combinations(keys, 2))
    steps = tuple(node for node, _ in groupby(run.nodes))  # a node's retries are one step
    for length in (2, 3, 4):
        yield from (("node-sequence", steps[at : at + length]) for at in range(len(steps) - length + 1))


def find_patterns(runs: Iterable[RunFacts], now: float) -> list[RunPattern]:
    """Strongest first. Age counts in whole UTC days, so the order never depends on when one asks."""
    seen = defaultdict(list)
    for run in sorted(runs):
        for occurrence in set(_occurrences(run)):
            seen[occurrence].append(run)
    by_kind: dict[str, list[RunPattern]] = {kind: [] for kind in _RUNS_NEEDED}
    for (kind, members), held in seen.items():
        if len(held) >= _RUNS_NEEDED[kind]:
            age = (now // _DAY - held[-1].ended // _DAY) * _DAY
            by_kind[kind].append(RunPattern(kind, members, held, float(f"{len(held) * fading(age):.6g}")))
    strongest = []
    for patterns in by_kind.values():
        patterns.sort(key=lambda pattern: (-pattern.salience, -len(pattern.members), pattern.members))
        strongest += patterns[:MAX_PER_KIND]
    return sorted(strongest, key=lambda pattern: -pattern.salience)


def past_runs(root: Path) -> list[RunFacts]:
    """A run and its resumes count as one. A damaged run is left out; `gk run list` shows it."""
    by_first_run = defaultdict(list)
    for run in ended_runs(root):
        with suppress(GkError, ValueError):
            facts = _facts(run)
            first_run = chain(root, read_meta(run.folder))[-1]
            by_first_run[first_run].append(facts)
    return [_joined(sorted(parts)) for parts in by_first_run.values()]


def _joined(parts: list[RunFacts]) -> RunFacts:
    """With the id, the graph and the end of the last resume."""
    return parts[-1]._replace(
        nodes=[node for part in parts for node in part.nodes],
        failed=[node for part in parts for node in part.failed],
        advised=[node for part in parts for node in part.advised],
        evidence=[key for part in parts for key in part.evidence],
    )


def _facts(run: PastRun) -> RunFacts:
    summary = run.summary
    trace = run.trace()
    keys = summary.get("evidence_keys")
    produced = [key for line in trace for key in line.get("evidence") or ()]
    if isinstance(keys, list):
        produced = keys + produced
    return RunFacts(
        ended=seconds(str(summary["ended_at"])),
        id=summary["id"],
        graph=(str(summary["graph"]), str(summary["graph_sha256"])),
        nodes=[line["node"] for line in trace],
        failed=[line["node"] for line in trace if line["status"] == "fail"],
        advised=[str(line["node"]) for line in run.advisor_events() if "node" in line],
        evidence=list(set(map(str, produced))),
    )
