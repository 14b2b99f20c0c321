"""Recall and consolidation."""

import random
import shutil
from itertools import accumulate
from string import ascii_lowercase

from tests.bench.harness import Command, Row
from tests.memory.helpers import MEMORY, add, days_ago, graphkit_run
from tests.support import GK, seeded

NOTE = """\
---
id: note-{number}
type: knowledge
source: reports/{number}.md
created_at: {at}
valid_from: {at}
recorded_at: {at}
salience: 0.5
expired: false
tags: [{tags}]
status: stable
generated:
  by: bench
  at: {at}
---
{text}.
"""


def recall_rows(folder):
    """Notes of 60 words with GraphKit's frontmatter; word frequencies follow Zipf's law."""
    repo, chance = seeded(folder / "notes"), random.Random(1)
    words = ["".join(chance.choices(ascii_lowercase, k=chance.randint(4, 9))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(10_000):
        text = " ".join(chance.choices(words, cum_weights=weights, k=60))
        fields = {"at": days_ago(number / 100), "tags": ", ".join(chance.sample(words[:200], 2))}
        repo.write(f"{MEMORY}/note-{number}.md", NOTE.format(number=number, text=text, **fields))
    add(repo, "The checkout total is rounded once", "--path", "src/app.py")
    repo.commit()
    recall = Command([GK, "memory", "recall", *(words[rank] for rank in (0, 3, 20, 150, 900))], repo.path)
    yield Row("`memory recall`, 10,000 notes", recall, target=2.5)
    on_code = recall._replace(argv=[*recall.argv, "checkout", "total", "rounded"])
    yield Row("`memory recall`, 10,000 notes, a hit tied to code", on_code, target=2.5)
    cold = recall._replace(before=lambda: shutil.rmtree(repo.path / ".graphkit/cache"))
    yield Row("`memory recall`, 10,000 notes, no cache", cold, (Command(["sleep", 5]),), "5 s", 1, runs=3)


def consolidation(folder, runs):
    repo, chance = seeded(folder / f"runs-{runs}"), random.Random(1)
    names = [f"step-{number}" for number in range(30)]
    for number in range(runs):
        nodes = chance.sample(names, 10)
        graphkit_run(repo, number, nodes, nodes[:1], nodes[1:2], nodes[:4], days_ago(number / 100))
    return Command(
        [GK, "memory", "consolidate"], repo.path, before=lambda: shutil.rmtree(repo.path / MEMORY, True)
    )


def rows(folder):
    yield from recall_rows(folder)
    small, large = consolidation(folder, 500), consolidation(folder, 5000)
    yield Row("`memory consolidate`, 5,000 runs", large, (small,), "500 runs", 12, runs=3)
