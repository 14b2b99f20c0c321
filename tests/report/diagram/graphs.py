"""Seeded graphs of any size, shaped like real ones: most dependencies are near, and a few reach far."""

import random

from gkgate.formats.yaml_writer import to_yaml

VERBS = ("plan", "build", "review", "test", "migrate", "document", "audit")
PARTS = ("api", "auth", "billing", "cache", "cli", "search", "storage", "ui")
AGENTS = {"opus": "software-architect", "sonnet": "data-engineer", "haiku": "qa-engineer"}


def random_graph(size, seed=1, routes=0.05):
    rng = random.Random(seed)
    nodes, waves = {}, [[]]
    for index in range(size):
        if waves[-1] and len(waves[-1]) >= rng.uniform(0.5, 1.3) * size**0.5:
            waves.append([])
        name = f"{rng.choice(VERBS)}-{rng.choice(PARTS)}-{index}"
        model = rng.choice(["opus", "sonnet", "sonnet", "sonnet", "haiku"])
        node = nodes[name] = {"agent": AGENTS[model], "model": model, "objective": f"Do the work of {name}."}
        if len(waves) > 1:
            node["depend_on"] = rng.sample(waves[-2], min(len(waves[-2]), rng.choice([1, 1, 2])))
            if rng.random() < 0.15:
                node["depend_on"].append(rng.choice(rng.choice(waves[:-1])))
            if rng.random() < routes:
                node["routes"] = {"failed": node["depend_on"][0]}
        if rng.random() < 0.15:
            node["evidence"] = [f"proof-{index}"]
        waves[-1].append(name)
    keys = [key for node in nodes.values() for key in node.get("evidence", ())]
    graph = {"metadata": {"name": f"sample-{size}"}, "topology": "custom", "nodes": nodes}
    return to_yaml(graph | {"evidence": {"required_keys": keys[:6]}})


AWKWARD = (
    *("end", "</script><img src=x>", 'a"]-->b["c', "`x` **y** _z_", "$$x$$ #1; &lt;", "%%{init}%%", "1. one"),
    *("- item", "fa:fa-bug", "a|b\\n", "style:#1;", "日本語", "]]> -->", "www.example.com", "snake_case-id"),
)


def awkward_graph():
    """Ids, agents and results that are syntax in some format."""
    nodes = {
        name: {"agent": f"{name}\x1b[2J\uffff", "objective": f"{name}\n\x00", "routes": {name: following}}
        for name, following in zip(AWKWARD, [*AWKWARD[1:], AWKWARD[0]], strict=True)
    }
    return to_yaml({"metadata": {"name": AWKWARD[1]}, "topology": "custom", "nodes": nodes})
