"""gk execute in a repository of 1,000 files. The agent is a line of shell, so the rest is gk's own cost."""

from gkgate.formats.yaml_writer import to_yaml
from tests.bench.harness import Command, Row
from tests.support import GK, seeded

NODES = 40
BUDGET_SECONDS = 0.150
AGENT = 'sleep "$(sed -n "s/^Take //p")"; echo "$GK_RUN" > "src/$GK_NODE.py"'
# Three chains of 10 s each. With a barrier after each wave they would take 21 s.
CHAINS = {"a": (7, 1, 2), "b": (1, 7, 2), "c": (2, 1, 7)}


def node(seconds, after=()):
    return {"agent": "data-engineer", "objective": f"Take {seconds}", "depend_on": list(after)}


def rows(folder):
    repo = seeded(folder / "repo")
    for number in range(1000):
        repo.write(f"src/part{number % 40}/file{number}.py", f"value = {number}\n" * 100)
    repo.commit()

    def row(name, nodes, seconds, versus, target):
        repo.write(
            "graph.yaml", to_yaml({"metadata": {"name": "bench"}, "topology": "custom", "nodes": nodes})
        )
        repo.commit()
        env = {"XDG_STATE_HOME": str(folder / "state")}
        work = Command([GK, "execute", "--command", AGENT], repo.path, env=env)
        return Row(f"`execute`, {name}", work, (Command(["sleep", seconds]),), versus, target, 3)

    budget = (NODES * BUDGET_SECONDS, "150 ms a node", 1)
    line = {f"n{number}": node(0, [f"n{number - 1}"] if number else []) for number in range(NODES)}
    yield row(f"{NODES} writers in a line", line, *budget)
    yield row(f"{NODES} writers side by side", {f"n{number}": node(0) for number in range(NODES)}, *budget)
    uneven = {
        f"{chain}{place}": node(seconds, [f"{chain}{place - 1}"] if place else [])
        for chain, times in CHAINS.items()
        for place, seconds in enumerate(times)
    }
    yield row("9 writers of uneven length", uneven, 10, "critical path", 1.15)
