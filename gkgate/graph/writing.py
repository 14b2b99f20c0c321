"""A graph as YAML text."""

from typing import Any

from gkgate.formats.findings import KeyPath
from gkgate.formats.yaml_writer import Unwrapped, to_yaml
from gkgate.graph.model import is_command


def graph_to_yaml(graph: dict[str, Any]) -> str:
    return to_yaml(_with_unwrapped_commands(graph, ()))


def _with_unwrapped_commands(value: Any, path: KeyPath) -> Any:
    if isinstance(value, dict):
        return {key: _with_unwrapped_commands(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_unwrapped_commands(item, (*path, index)) for index, item in enumerate(value)]
    if type(value) is str and is_command(path):
        return Unwrapped(value)
    return value
