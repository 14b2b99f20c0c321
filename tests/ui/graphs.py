"""Graphs as people write them, with comments, anchors and roles."""

from gkgate.formats.yaml_writer import to_yaml

COMMENTED = """\
# How we ship.
metadata: {name: shop}
topology: custom
nodes:
  # Thinking first
  plan:
    agent: software-architect
    objective: Plan it
  # Only when unsure
  probe:
    agent: data-engineer
    objective: Probe it
    # retries: 2
  # The work itself
  build:
    agent: data-engineer  # agreed with the team
    # Stay out of the ledger.
    objective: Build it
    depend_on: [plan]
    evidence: [tests]
  check:
    run: make test
    depend_on: [build]
evidence:
  required_keys: [tests]
"""
PROBE = COMMENTED[COMMENTED.index("  # Only when") : COMMENTED.index("  # The work")]

ANCHORED = """\
metadata: {name: shop}
topology: custom
x-first: &first build
x-after: &after
  depend_on: [build]  # all wait for it
x-reviewer: &reviewer
  <<: *after
  agent: code-reviewer
  routes: {failed: *first}
nodes:
  build: {run: make}
  style:
    <<: *reviewer
    objective: Read it
  safety:
    <<: *reviewer
    objective: Break it
  pack: {run: make dist, depend_on: [*first, style]}
"""

CRITERIA = """\
metadata:
  name: shop
evidence:
  required_keys: [tests]
  criteria:
    tests:
      description: The tests pass.  # ours
      command: pytest
"""

TEAMS = (
    "accounts",
    "basket",
    "catalogue",
    "delivery",
    "exports",
    "feedback",
    "gifts",
    "help",
    "notifications",
)
STEPS = ("design", "implement", "test", "review", "document")
LONG_IDS = [f"deploy-the-whole-shop-to-{region}-production-cluster" for region in ("eu", "us")]


def shaped(topology, config, **depend_on):
    """Each keyword is a node, with the ids that it depends on."""
    nodes = "".join(
        f"  {name}: {{agent: qa-engineer, objective: Work, depend_on: [{earlier}]}}\n"
        for name, earlier in depend_on.items()
    )
    return f"metadata: {{name: shop}}\ntopology: {topology}\ntopology_config: {{{config}}}\nnodes:\n{nodes}"


def wide_graph():
    """A chain of steps for each team, between a common start and end."""
    nodes = {"start": "", "scope": "start", "split": "scope"}
    for team in TEAMS:
        chain = [f"{team}-{step}" for step in STEPS]
        nodes.update(zip(chain, ["split", *chain], strict=False))
    nodes["join"] = ", ".join(f"{team}-{STEPS[-1]}" for team in TEAMS)
    nodes.update(dict.fromkeys(LONG_IDS, "join"))
    return shaped("custom", "", **nodes, announce=", ".join(LONG_IDS))


def commit_graph(repo, nodes, **criteria):
    """A graph with the input `task`. Each keyword is a required key, with its command."""
    for node in nodes.values():
        if "run" not in node:
            node.setdefault("agent", "data-engineer")
    graph = {"metadata": {"name": "shop"}, "topology": "custom", "nodes": nodes}
    graph["inputs"] = {"task": {"type": "string", "required": True}, "notes": {"type": "string"}}
    if criteria:
        rules = {key: {"command": command} for key, command in criteria.items()}
        graph["evidence"] = {"required_keys": list(criteria), "criteria": rules}
    repo.write("graph.yaml", to_yaml(graph))
    repo.commit()
