"""Plain values to YAML that people can read and edit, and that reads back unchanged."""

import re
import sys
from typing import Any

import yaml

from gkgate.formats.yaml_reader import Bare

_WIDTH = 100
_INLINE_LIST = 70  # characters; a longer list gets a line per item


class Unwrapped(str):
    """Text that is written without added line breaks, however long it is."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def process_scalar(self) -> None:
        # A wrapped command could be taken for two commands that were joined by mistake.
        if isinstance(getattr(self.event, "value", None), Unwrapped):
            self.best_width = sys.maxsize
        else:
            self.best_width = _WIDTH
        super().process_scalar()
        self.best_width = _WIDTH

    def text(self, value: str) -> yaml.Node:
        style = None
        if not value.replace("\n", "").isprintable():
            style = '"'  # only double quotes can spell out characters that YAML takes for line breaks
        elif "\n" in value:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", value, style)

    def bare(self, value: Bare) -> yaml.Node:
        tag = self.resolve(yaml.ScalarNode, value, (True, False))
        return self.represent_scalar(tag, str(value) or "null")

    def items(self, value: list[Any]) -> yaml.Node:
        words = all(isinstance(item, str) and item.isprintable() for item in value)
        inline = words and sum(len(item) + 2 for item in value) <= _INLINE_LIST
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=inline)


_Dumper.add_representer(str, _Dumper.text)
_Dumper.add_representer(Unwrapped, _Dumper.text)
_Dumper.add_representer(Bare, _Dumper.bare)
_Dumper.add_representer(list, _Dumper.items)
# YAML 1.2 reads 1e5 as a number where PyYAML sees text, so such text needs quotes too.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"), list("-+0123456789")
)


def to_yaml(value: Any) -> str:
    """Keys keep their order. Unquoted scalars from `yaml_reader.parse` are written as they were read."""
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=False, width=_WIDTH
    )
