"""The settings in `topology_config` that name nodes. Validating and renaming a node both go by this table."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from gkgate.formats.findings import KeyPath

Config = dict[str, Any]


class Role(NamedTuple):
    setting: str
    usual: str  # the id that has the role while the setting is absent; for a list, how the ids start
    is_list: bool = False


_SCOUT_AND_WORKER = (Role("scouter", "scouter"), Role("worker_batch", "worker"))
_CANDIDATES = Role("candidates", "candidate", is_list=True)
_GENERATORS = Role("generators", "generator", is_list=True)
_REFUTERS = Role("refuters", "refuter", is_list=True)
_JUDGE = Role("judge", "judge")
_SCORER = Role("scorer", "scorer")

ROLES: dict[str, tuple[Role, ...]] = {
    "diamond": (*_SCOUT_AND_WORKER, Role("synthesizer", "synthesizer")),
    "classify-and-act": (Role("classifier", "classifier"), Role("fallback", "fallback")),
    "adversarial-verification": (Role("producer", "producer"), _REFUTERS, Role("adjudicator", "adjudicator")),
    "loop-until-done": _SCOUT_AND_WORKER,
    "generate-and-filter": (_GENERATORS, _SCORER),
    "tournament": (_CANDIDATES, _JUDGE),
}
CURATOR = Role("curator_node", "curator")  # a setting of `memory`

# The topologies that take a list of nodes, each with the role that compares their work.
TEAMS: dict[str, tuple[Role, Role | None]] = {
    "tournament": (_CANDIDATES, _JUDGE),
    "generate-and-filter": (_GENERATORS, _SCORER),
    "adversarial-verification": (_REFUTERS, None),
}


def is_subgraph(key: str, value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("template"), str) and not key.startswith("x-")


def holders(role: Role, config: Config, nodes: Collection[str]) -> list[str]:
    """The nodes that have the role by its setting or by their id. The graph's shape may still give it one."""
    named = config.get(role.setting)
    if role.is_list and named and isinstance(named, list):
        return [name for name in named if isinstance(name, str) and name in nodes]
    if role.is_list:
        return [name for name in nodes if name.startswith(role.usual)]
    return [name for name in (named, role.usual) if isinstance(name, str) and name in nodes][:1]


def named_nodes(topology: str, config: Config, path: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    for role in ROLES.get(topology, ()):
        value = config.get(role.setting, [])
        if isinstance(value, str):
            yield (*path, role.setting), value
        elif isinstance(value, list):
            yield from (((*path, role.setting, index), str(name)) for index, name in enumerate(value))
    if topology != "classify-and-act":
        return
    for index, route in enumerate(config.get("routes", ())):
        if "handler" in route:
            yield (*path, "routes", index, "handler"), route["handler"]
