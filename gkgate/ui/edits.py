"""What the canvas can ask to change in a graph's value."""

from collections.abc import Callable
from typing import Any

from gkgate.base.errors import GkError
from gkgate.formats.yaml_values import as_parsed
from gkgate.graph.checks import NODE_SETTINGS

Renaming = Callable[[str], str | None]  # a node's new id, or None if it is deleted


def apply_edit(graph: dict[str, Any], edit: Any) -> None:
    match edit:
        case {"set": [*parents, last], "value": value}:
            _put(_holder(graph, parents), last, as_parsed(value))
        case {"unset": [_, *_] as path}:
            _unset(graph, path)
        case {"rename": [*parents, str(old)], "to": str(new)}:
            _rename_key(_holder(graph, parents), old, new)
            if parents == ["nodes"]:
                _follow_references(graph, lambda name: new if name == old else name)
        case {"delete": list(names)}:
            for name in names:
                _holder(graph, ["nodes"]).pop(str(name), None)
            _follow_references(graph, lambda name: None if name in names else name)
        case _:
            raise _misfit()


def _misfit() -> GkError:
    return GkError("BAD_EDIT", "that change does not fit the graph as it is now")


def _put(holder: Any, step: Any, value: Any) -> None:
    if isinstance(holder, dict) and isinstance(step, str):
        holder[step] = value
    elif isinstance(holder, list) and isinstance(step, int) and 0 <= step <= len(holder):
        holder[step : step + 1] = [value]
    else:
        raise _misfit()


def _get(holder: Any, step: Any) -> Any:
    if isinstance(holder, list):
        return holder[step] if isinstance(step, int) and 0 <= step < len(holder) else None
    return holder.get(step) if isinstance(holder, dict) and isinstance(step, str) else None


def _holder(graph: dict[str, Any], path: list[Any]) -> Any:
    """The collection at `path`, made where there is none."""
    holder = graph
    for step in path:
        if not isinstance(_get(holder, step), dict | list):
            _put(holder, step, {})
        holder = holder[step]
    return holder


def _unset(holder: Any, path: list[Any], depth: int = 0) -> None:
    """A collection that this empties goes too, unless it is a node, an input or a list's item."""
    value = _get(holder, path[0])
    if value is None:
        return
    if len(path) > 1:
        _unset(value, path[1:], depth + 1)
    if len(path) == 1 or (not value and depth != 1 and isinstance(holder, dict)):
        del holder[path[0]]


def _rename_key(holder: Any, old: str, new: str) -> None:
    if not isinstance(holder, dict) or old not in holder:
        raise _misfit()
    if new != old and (new in holder or not new.strip() or new == "<<"):
        raise GkError("BAD_EDIT", f"the name '{new}' is taken" if new in holder else f"'{new}' is not a name")
    entries = [(new if key == old else key, value) for key, value in holder.items()]
    holder.clear()
    holder.update(entries)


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
        for key in ("curator_node", *(key for keys in NODE_SETTINGS.values() for key in keys)):
            _follow(config, key, renaming)
        _follow_items(config, "routes", "handler", renaming)
        for inner in _maps_in(config):
            _follow_settings(inner, renaming)


def _follow_routes(holder: dict[str, Any], renaming: Renaming) -> None:
    if isinstance(routes := holder.get("routes"), dict) and routes:
        for result in list(routes):
            _follow(routes, result, renaming)
        if not routes:
            del holder["routes"]


def _follow_items(holder: dict[str, Any], key: str, field: str, renaming: Renaming) -> None:
    """An item goes with the last node that its `field` names."""
    if isinstance(items := holder.get(key), list) and items:
        items[:] = [item for item in items if not _follow(item, field, renaming)]
        if not items:
            del holder[key]


def _follow(holder: Any, key: str, renaming: Renaming) -> bool:
    """Update a field that names one node or several. Say whether none is left, so that it was removed."""
    if not (value := _get(holder, key)):
        return False
    named = value if isinstance(value, list) else [value]
    left = [new for name in named if (new := renaming(name) if isinstance(name, str) else name) is not None]
    if left:
        holder[key] = left if isinstance(value, list) else left[0]
    else:
        del holder[key]
    return not left


def _maps_in(holder: Any) -> list[dict[str, Any]]:
    return [each for each in holder.values() if isinstance(each, dict)] if isinstance(holder, dict) else []
