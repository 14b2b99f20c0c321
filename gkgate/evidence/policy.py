"""What a graph and its criteria require, in the shape that the gate needs."""

import posixpath
from collections.abc import Iterable
from typing import NamedTuple

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Files
from gkgate.formats.schema import load_schema
from gkgate.git.project import GRAPH_FILE
from gkgate.graph.load import Loaded, load_graph
from gkgate.graph.model import Criterion, Freshness, declared_keys


class Rule(NamedTuple):
    """What satisfies one key. Two equal rules give the same verdict."""

    key: str
    folder: str  # the evidence folder
    kind: str
    paths: tuple[str, ...]
    command: str | None
    timeout: float
    freshness: Freshness | None
    when: str
    signers: tuple[str, ...]
    required: bool

    @property
    def records(self) -> str:
        return f"{self.folder}/{self.key}"

    @property
    def view(self) -> str:
        return f"{self.folder}/{self.key}.md"


class Policy(NamedTuple):
    loaded: Loaded
    rules: dict[str, Rule]  # for every declared key
    required: list[str]

    @property
    def file(self) -> str:
        return self.loaded.document.file

    @property
    def folder(self) -> str:
        return posixpath.normpath(self.loaded.graph["outputs"]["evidence_dir"])

    def description(self, key: str) -> str:
        return self.loaded.criteria[key].body if key in self.loaded.criteria else ""

    def rule(self, key: str) -> Rule:
        if key not in self.rules:
            known = f"its keys: {some(self.rules, 10)}" if self.rules else "add it to evidence.required_keys"
            message = f"{self.file} does not declare the evidence key '{key}'"
            details = {"key": key, "declared": list(self.rules)}
            raise GkError("EVIDENCE_KEY_NOT_DECLARED", message, did_you_mean(key, self.rules, known), details)
        return self.rules[key]

    def only(self, keys: Iterable[str]) -> "Policy":
        """The same rules, requiring just `keys`."""
        return self._replace(required=[self.rule(key).key for key in dict.fromkeys(keys)])


def policy_of(loaded: Loaded) -> Policy:
    evidence = loaded.graph["evidence"]
    policy = Policy(loaded, {}, list(dict.fromkeys(evidence.get("required_keys", ()))))
    lenient, required = set(evidence["report_keys"]), set(policy.required)
    for key in declared_keys(loaded.graph):
        criterion = loaded.criteria[key].data if key in loaded.criteria else _default_criterion()
        policy.rules[key] = Rule(
            key,
            policy.folder,
            criterion["kind"],
            tuple(criterion["paths"]),
            criterion.get("command", "").strip() or None,
            criterion["timeout"],
            criterion.get("freshness") or ("report" if key in lenient else evidence.get("freshness")),
            criterion["when"],
            tuple(criterion.get("signers", ())),
            key in required,
        )
    return policy


def _default_criterion() -> Criterion:
    criterion: Criterion = {}  # type: ignore[typeddict-item]
    load_schema("criteria").fill_defaults(criterion)
    return criterion


def load_policy(files: Files, path: str = GRAPH_FILE) -> Policy:
    return policy_of(load_graph(files, path))
