"""The edits that the page sends, made in a graph's text. What names a node or a key follows its renaming."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import NoFiles
from gkgate.formats.findings import KeyPath, errors_in
from gkgate.formats.yaml_editing import as_parsed, rewrite, shared_values, value_of
from gkgate.formats.yaml_reader import Bare
from gkgate.git.project import GRAPH_FILE
from gkgate.graph.load import check_graph
from gkgate.graph.lowering.build import lower_file
from gkgate.graph.roles import CURATOR, ROLES, Role, holders, is_subgraph

Renaming = Callable[[str], str | None]  # the new name, or None if what it named is deleted

NODES = ("nodes",)
INPUTS = ("inputs",)
CRITERIA = ("evidence", "criteria")
_NODE_SETTINGS = {role.setting for roles in (*ROLES.values(), [CURATOR]) for role in roles}


class Rename(NamedTuple):
    parents: KeyPath
    old: str
    new: str

    def as_edit(self) -> dict[str, Any]:
        return {"rename": [*self.parents, self.old], "to": self.new}


def rename_in(edit: Any) -> Rename | None:
    match edit:
        case {"rename": [*parents, str(old)], "to": str(new)}:
            return Rename(tuple(parents), old, new)
    return None


def edited(text: str, edit: Any) -> tuple[str, list[KeyPath]]:
    """The new text, and what else changes because an anchor shares it."""
    rename = rename_in(edit)
    if rename:
        return _renamed_with_role(text, rename)
    graph = as_parsed(value_of(text))
    match edit:
        case {"set": [*parents, last], "value": value}:
            _require_entry(graph, tuple(parents))
            _put(_holder(graph, parents), last, as_parsed(value))
        case {"unset": [_, *_] as path}:
            _unset(graph, tuple(path))
        case {"delete": list(names)}:
            _follow_references(graph, lambda name: None if name in names else name)
            _follow_anchors(text, graph, lists_have_shifted=True)
            for name in names:
                _holder(graph, ["nodes"]).pop(str(name), None)
        case _:
            raise _misfit()
    return rewrite(text, graph)


def with_criteria_of(old: str, new: str) -> str:
    """`new` with the inline criteria of `old`, and requiring their keys."""
    try:
        before = value_of(old)
    except GkError:
        return new
    criteria = value_at(before, CRITERIA)
    if not criteria or not isinstance(criteria, dict):
        return new
    graph = as_parsed(value_of(new))
    evidence = _holder(graph, ["evidence"])
    own = evidence.get("criteria")
    evidence["criteria"] = (own if isinstance(own, dict) else {}) | as_parsed(criteria)
    # A criterion must be for a key of the graph, and the nodes that gave the others are gone.
    evidence["required_keys"] = list(dict.fromkeys([*evidence.get("required_keys", ()), *criteria]))
    return rewrite(new, graph)[0]


def value_at(holder: Any, path: KeyPath) -> Any:
    """None where there is none."""
    for step in path:
        holder = _get(holder, step)
    return holder


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def _misfit() -> GkError:
    return GkError("BAD_EDIT", "that change does not fit the graph as it is now")


def _require_entry(graph: dict[str, Any], path: KeyPath) -> None:
    """A late edit to a field must not bring back what another tab has renamed or deleted."""
    for parents in (NODES, INPUTS, CRITERIA):
        is_inside = path[: len(parents)] == parents and len(path) > len(parents)
        entry = path[: len(parents) + 1]
        if is_inside and value_at(graph, entry) is None:
            message = f"{dotted(entry)} was renamed or deleted meanwhile, so that change was not made"
            raise GkError("BAD_EDIT", message)


def _put(holder: Any, step: Any, value: Any) -> None:
    if isinstance(holder, dict) and isinstance(step, str):
        holder[step] = value
    elif isinstance(holder, list) and isinstance(step, int) and 0 <= step <= len(holder):
        holder[step : step + 1] = [value]
    else:
        raise _misfit()


def _get(holder: Any, step: Any) -> Any:
    if isinstance(holder, list):
        if isinstance(step, int) and 0 <= step < len(holder):
            return holder[step]
        return None
    if isinstance(holder, dict) and isinstance(step, str):
        return holder.get(step)
    return None


def _holder(graph: dict[str, Any], path: list[Any]) -> Any:
    """The collection at `path`, made where there is nothing."""
    holder = graph
    for step in path:
        value = _get(holder, step)
        if value is None or (isinstance(value, Bare) and value.value() is None):
            _put(holder, step, {})
        elif isinstance(value, str):
            message = f"that change would overwrite the text of '{step}'"
            raise GkError("BAD_EDIT", message, f"delete '{step}' first, or mend it in your editor")
        holder = holder[step]
    return holder


def _unset(graph: dict[str, Any], path: KeyPath) -> None:
    """What this empties goes too, unless it is a node, an input, a criterion or a list's item."""
    if value_at(graph, path) is None:
        return
    parents = path[:-1]
    holder = value_at(graph, parents)
    del holder[path[-1]]
    stays = (len(parents) == 2 and parents != CRITERIA) or parents[:-1] == CRITERIA
    if parents and not holder and not stays and isinstance(parents[-1], str):
        _unset(graph, parents)


def _renamed_with_role(text: str, rename: Rename) -> tuple[str, list[KeyPath]]:
    """A node may have a role only by its id. If the graph would then run differently, the role is written."""
    plain = _renamed(text, rename)
    if rename.parents != NODES:
        return plain
    graph = as_parsed(value_of(text))
    config = _with_roles_named(graph.get("topology"), graph.get("topology_config"), graph["nodes"], rename)
    if not config or config == value_of(text).get("topology_config"):
        return plain
    with_role = _renamed(rewrite(text, graph | {"topology_config": config})[0], rename)
    plan = _plan_of(plain[0])
    if plan is not None and plan == _plan_of(with_role[0]):
        return plain
    return with_role


def _plan_of(text: str) -> object:
    """None for a graph that cannot run."""
    loaded = check_graph(NoFiles(), GRAPH_FILE, text.encode(), thorough=False)
    if errors_in(loaded.findings):
        return None
    try:
        return lower_file(loaded).nodes
    except GkError:
        return None


def _renamed(text: str, rename: Rename) -> tuple[str, list[KeyPath]]:
    graph = as_parsed(value_of(text))
    parents, old, new = rename
    holder = value_at(graph, parents)
    if not isinstance(holder, dict) or old not in holder:
        raise _misfit()
    if new != old and new in holder:
        raise GkError("BAD_EDIT", f"the name '{new}' is taken")
    if not new.strip() or new == "<<":
        raise GkError("BAD_EDIT", f"'{new}' is not a name")

    def renaming(name: str) -> str:
        return new if name == old else name

    if parents == NODES:
        _follow_references(graph, renaming)
    elif parents == CRITERIA:
        _follow_keys(graph, renaming)
    _follow_anchors(text, graph, lists_have_shifted=False)
    entries = [(renaming(key), value) for key, value in holder.items()]
    holder.clear()
    holder.update(entries)
    return rewrite(text, graph, {(*parents, old): new})


def _with_roles_named(topology: Any, written: Any, nodes: dict[str, Any], rename: Rename) -> dict[str, Any]:
    """The topology's settings, naming each role that the node has by its id."""
    config = written if isinstance(written, dict) else {}
    for role in ROLES.get(str(topology), ()):
        _name_role(role, config, nodes, rename)
    if topology == "memory-augmented" and rename.old == CURATOR.usual:
        _name_role(CURATOR, _holder(config, ["memory"]), nodes, rename)
    for key, inner in config.items():
        if is_subgraph(key, inner):
            _with_roles_named(inner["template"], inner, nodes, rename)
    return config


def _name_role(role: Role, config: dict[str, Any], nodes: dict[str, Any], rename: Rename) -> None:
    names = holders(role, config, nodes)
    if config.get(role.setting) or rename.old not in names:
        return
    if not role.is_list:
        config[role.setting] = rename.old
    elif not rename.new.startswith(role.usual):
        config[role.setting] = names


def _follow_anchors(text: str, graph: dict[str, Any], lists_have_shifted: bool) -> None:
    """Give the anchors under `x-` keys the values that their users now have, so that those stay shared."""
    written = value_of(text)
    for user, source in reversed(shared_values(text)):  # last first, since one anchor may use another
        value = value_at(graph, user)
        if value == value_at(written, user) or not any(str(step).startswith("x-") for step in source):
            continue
        if lists_have_shifted and any(isinstance(step, int) for step in user):
            continue
        holder = value_at(graph, source[:-1])
        if value is not None:
            _put(holder, source[-1], as_parsed(value))
        elif source[-1] == user[-1] and isinstance(holder, dict):
            holder.pop(source[-1], None)


def _follow_keys(graph: dict[str, Any], renaming: Renaming) -> None:
    for field in ("required_keys", "report_keys"):
        _follow(graph["evidence"], field, renaming)
    for node in _maps_in(graph.get("nodes")):
        _follow(node, "evidence", renaming)
    _follow_items(graph, "loops", "gate_evidence", renaming)
    for criterion in _maps_in(value_at(graph, CRITERIA)):
        _follow(criterion, "id", renaming)


def _follow_references(graph: dict[str, Any], renaming: Renaming) -> None:
    _follow_routes(graph, renaming)
    for node in _maps_in(graph.get("nodes")):
        _follow(node, "depend_on", renaming)
        _follow_routes(node, renaming)
        if _follow(node.get("fan_out"), "briefs_from", renaming):
            del node["fan_out"]
    _follow_items(graph, "loops", "nodes", renaming)
    _follow_settings(graph.get("topology_config"), renaming)


def _follow_settings(config: Any, renaming: Renaming) -> None:
    if isinstance(config, dict):
        for key in _NODE_SETTINGS:
            _follow(config, key, renaming)
        _follow_items(config, "routes", "handler", renaming)
        for inner in _maps_in(config):
            _follow_settings(inner, renaming)


def _follow_routes(holder: dict[str, Any], renaming: Renaming) -> None:
    routes = holder.get("routes")
    if isinstance(routes, dict) and routes:
        for result in list(routes):
            _follow(routes, result, renaming)
        if not routes:
            del holder["routes"]


def _follow_items(holder: dict[str, Any], key: str, field: str, renaming: Renaming) -> None:
    """An item goes with the last node that its `field` names."""
    items = holder.get(key)
    if isinstance(items, list) and items:
        items[:] = [item for item in items if not _follow(item, field, renaming)]
        if not items:
            del holder[key]


def _follow(holder: Any, key: str, renaming: Renaming) -> bool:
    """Update a field that holds one name or several. Say whether none is left, so that it was removed."""
    value = _get(holder, key)
    if not value:
        return False
    named = value if isinstance(value, list) else [value]
    left = []
    for name in named:
        new = renaming(name) if isinstance(name, str) else name
        if new is not None:
            left.append(new)
    if not left:
        del holder[key]
    elif isinstance(value, list):
        holder[key] = left
    else:
        holder[key] = left[0]
    return not left


def _maps_in(holder: Any) -> list[dict[str, Any]]:
    if isinstance(holder, dict):
        return [each for each in holder.values() if isinstance(each, dict)]
    return []
