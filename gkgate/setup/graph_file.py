"""The graph.yaml that `gk setup` writes. It needs hardly any quotes, so formatters leave it alone."""

from gkgate.formats.yaml_spelling import scalar
from gkgate.setup.stack import FoundCommand

_DESCRIPTIONS = {"tests": "The tests pass.", "lint": "The linter finds nothing.", "types": "The types check."}
_HEAD = """\
# What a change must show before it merges. `gk schema graph` lists every field.
# Every file counts for a command. If none reads the prose, add `paths: ["!*.md", "!/docs"]`.
metadata:
  name: {name}
evidence:
  freshness: strict
"""


def graph_text(name: str, commands: list[FoundCommand]) -> str:
    keys = [scalar(command.key, in_flow=True) for command in commands]
    lines = [f"  required_keys: [{', '.join(keys)}]"]
    if len(lines[0]) > 80:
        lines = ["  required_keys:", *(f"    - {key}" for key in keys)]
    lines.append("  criteria:")
    for key, command in zip(keys, commands, strict=True):
        description = _DESCRIPTIONS.get(command.key.partition("-")[0], "The command passes.")
        lines += [f"    {key}:", f"      description: {description}", *_command_lines(command.line)]
        if command.each_package:
            lines.append("      each: package")
        lines.append("      when: changed")
    return _HEAD.format(name=scalar(name, in_flow=False)) + "\n".join(lines) + "\n"


def _command_lines(command: str) -> list[str]:
    written = scalar(command, in_flow=False)
    if written == command or not command.replace("\n", "").isprintable():
        return [f"      command: {written}"]
    return ["      command: |-", *(f"        {line}" if line else "" for line in command.split("\n"))]
