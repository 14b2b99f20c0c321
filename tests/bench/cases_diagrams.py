"""Diagrams and templates."""

from tests.bench.harness import Command, Row
from tests.report.diagram.graphs import random_graph
from tests.support import GK, seeded


def rows(folder):
    repo = seeded(folder / "repo")
    for size in (5, 500, 5000):
        repo.write("graph.yaml", random_graph(size))
        runs = 21 if size < 5000 else 3
        yield Row(f"`visualize`, {size:,} nodes", Command([GK, "visualize"], repo.path), runs=runs)
    yield Row("`graph new`", Command([GK, "graph", "new", "sdd"], repo.path))
    yield Row("`template list`", Command([GK, "template", "list"], repo.path))
    materialize = [GK, "template", "materialize", "audit-pr", "--param", "task=x"]
    yield Row("`template materialize`", Command(materialize, repo.path))
