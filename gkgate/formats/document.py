"""A YAML file or a Markdown file's frontmatter, read against a schema, with findings placed in its text."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import yaml

from gkgate.base.files import MIB
from gkgate.formats.findings import Finding, KeyPath, Problem
from gkgate.formats.frontmatter import split_frontmatter
from gkgate.formats.schema import Schema, explain, without
from gkgate.formats.yaml_reader import YamlError, parse

MAX_BYTES = 16 * MIB
MAX_FINDINGS = 200  # per file; more help nobody, and each costs a search for a likely spelling


class Document:
    """`data` has the schema's defaults, and lacks whatever broke the schema so that later checks can run.

    It is None if the text could not be read at all.
    """

    def __init__(self, file: str, raw: bytes, schema: Schema, frontmatter: bool = False) -> None:
        self.file = file
        self.raw = raw
        self.data: Any = None
        self.body = ""
        self._folded: dict[str, str] = {}
        self.findings: list[Finding] = []
        self._text = self._yaml = ""
        self._broken: set[KeyPath] = set()
        self._children: dict[int, dict[str, tuple[yaml.Node, yaml.Node]]] = {}
        try:
            self._text = self._yaml = _decode(raw)
            if frontmatter:
                self._yaml, self.body = _yaml_and_body(self._text)
            value, faults = parse(self._yaml, self._folded)
        except YamlError as fault:
            self._add_faults([fault])
            return
        self._add_faults(faults)
        if value is None and not frontmatter:
            self._add_faults([YamlError(0, 0, "the file is empty", "see `gk schema` for what it holds")])
            return
        self.data = schema.typed({} if value is None else value)
        if not schema.accepts(self.data):
            problems, broken = explain(schema, self.data, MAX_FINDINGS)
            self.report(problems)
            self._broken = broken
            self.data = without(self.data, broken)
        schema.fill_defaults(self.data)

    @property
    def has_yaml(self) -> bool:
        return bool(self._yaml)

    def report(self, problems: Iterable[Problem]) -> None:
        """Add what checks found, except what only follows from a value that broke the schema."""
        echoes = {path[:end] for path in self._broken for end in range(2, len(path) + 1)}
        listed = Counter(finding.severity for finding in self.findings)
        for problem in problems:
            if listed["error"] >= MAX_FINDINGS:
                break
            is_echo = problem.path in echoes or problem.path[:-1] in self._broken
            if not is_echo and listed[problem.severity] < MAX_FINDINGS:
                listed[problem.severity] += 1
                self._add(problem, *self._position(problem.path, problem.on_key))
        self.findings.sort(key=lambda finding: (finding.line, finding.column))

    def place(self, path: KeyPath) -> tuple[int, int]:
        """The line and column of a value, from 1."""
        line, column = self._position(path, on_key=False)
        return line + 1, column + 1

    def folded_texts(self, pattern: KeyPath) -> Iterator[tuple[KeyPath, str]]:
        """The texts at `pattern` whose lines YAML has joined, as they were written. `*` is any step."""
        if not self._folded:
            return
        for path, value in _values_at(self.data, pattern, ()):
            if isinstance(value, str) and value in self._folded:
                yield path, self._folded[value]

    def _add_faults(self, faults: list[YamlError]) -> None:
        for fault in faults[:MAX_FINDINGS]:
            self._add(Problem(fault.rule, (), fault.message, fault.hint), fault.line, fault.column)

    def _add(self, problem: Problem, line: int, column: int) -> None:
        source = self._lines[line][:500] if line < len(self._lines) else ""
        path = ".".join(map(str, problem.path))
        place = (self.file, line + 1, column + 1, path)
        rule, _, message, hint, severity, _ = problem
        self.findings.append(Finding(rule, severity, *place, message, hint, source))

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    @cached_property
    def _root(self) -> yaml.Node | None:
        # Safe to compose only now that `parse` has bounded the nesting.
        try:
            return next(iter(yaml.compose_all(self._yaml, yaml.CBaseLoader)), None)
        except yaml.YAMLError:  # PyYAML refuses an anchor that is defined twice, which YAML allows
            return None

    def _position(self, path: KeyPath, on_key: bool) -> tuple[int, int]:
        """Where `path` is, or the nearest key above it that the text has."""
        node = label = self._root
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = label = node.value[step]
            elif isinstance(node, yaml.MappingNode) and step in self._entries(node):
                label, node = self._entries(node)[str(step)]
            else:
                on_key = True
                break
        shown = node if isinstance(node, yaml.ScalarNode) and node.value and not on_key else label
        return (shown.start_mark.line, shown.start_mark.column) if shown else (0, 0)

    def _entries(self, node: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if id(node) not in self._children:
            self._children[id(node)] = {key.value: (key, value) for key, value in node.value}
        return self._children[id(node)]


def _values_at(value: Any, pattern: KeyPath, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if not pattern:
        yield path, value
    elif pattern[0] != "*":
        if isinstance(value, dict) and pattern[0] in value:
            yield from _values_at(value[pattern[0]], pattern[1:], (*path, pattern[0]))
    elif isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for step, item in items:
            yield from _values_at(item, pattern[1:], (*path, step))


def _decode(raw: bytes) -> str:
    try:
        return raw.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start)
        column = len(raw[: error.start].rpartition(b"\n")[2])
        raise YamlError(line, column, "the file is not UTF-8 text", "save it as UTF-8") from None


def _yaml_and_body(text: str) -> tuple[str, str]:
    """The frontmatter, padded so that it keeps its line numbers, and the Markdown after it."""
    parts = split_frontmatter(text)
    if parts.unclosed:
        hint = "end it with a line that holds only ---"
        raise YamlError(parts.opening_line - 1, 0, "the frontmatter is never closed", hint)
    return "\n" * parts.opening_line + parts.frontmatter, parts.body
