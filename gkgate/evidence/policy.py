"""What a graph and its criteria require, in the shape that the gate needs."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from gkgate.base.errors import GkError, did_you_mean, some
from gkgate.base.files import Files
from gkgate.git.project import GRAPH_FILE
from gkgate.graph.load import Loaded, default_criterion, load_graph
from gkgate.graph.model import Criterion, Freshness, Graph, Node, declared_keys

_WRITING_TOOL = re.compile("write|edit|patch|bash|shell", re.IGNORECASE)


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
    run_by: str
    harness: tuple[str, ...] | None  # None leaves it to the conventions
    report: str | None
    must_fail_on_base: bool
    allow_self_review: bool
    graph: str  # the file that a review must cover too; empty for other keys
    each_package: bool
    package: str = ""  # in a rule that `each: package` made: the package's name, which `key` ends with
    cwd: str = ""  # where the command runs, from the project root

    @property
    def declared_key(self) -> str:
        """The key as the graph has it."""
        if self.package:
            return self.key.removesuffix(f":{self.package}")
        return self.key

    @property
    def is_review(self) -> bool:
        return bool(self.signers) or self.kind == "review"

    @property
    def is_run_by_ci(self) -> bool:
        return bool(self.command) and self.run_by == "ci"

    @property
    def is_committed(self) -> bool:
        """Whether its evidence is committed records. Otherwise it is results, which CI makes for itself."""
        return self.is_review or not self.is_run_by_ci

    @property
    def asks_runner(self) -> bool:
        """Whether a run of its command collects per-test results."""
        return self.harness != () or self.report is not None

    @property
    def records(self) -> str:
        return f"{self.folder}/{self.declared_key}"

    @property
    def view(self) -> str:
        return f"{self.folder}/{self.declared_key}.md"


class Policy(NamedTuple):
    loaded: Loaded
    rules: dict[str, Rule]  # for every declared key
    required: list[str]
    is_narrowed: bool = False  # to the keys that a caller asked about

    @property
    def file(self) -> str:
        return self.loaded.document.file

    @property
    def folder(self) -> str:
        return posixpath.normpath(self.loaded.graph["outputs"]["evidence_dir"])

    def description(self, key: str) -> str:
        if key in self.loaded.criteria:
            return self.loaded.criteria[key].body
        return ""

    def declared_key(self, key: str) -> str:
        """`key` without the package that `each: package` adds to it."""
        for rule in self.rules.values():
            if rule.each_package and key not in self.rules and key.startswith(f"{rule.key}:"):
                return rule.key
        return key

    def rule(self, key: str) -> Rule:
        if key not in self.rules:
            if self.rules:
                known = f"its keys: {some(self.rules, 10)}"
            else:
                known = "add it to evidence.required_keys"
            message = f"{self.file} does not declare the evidence key '{key}'"
            details = {"key": key, "declared": list(self.rules)}
            raise GkError("EVIDENCE_KEY_NOT_DECLARED", message, did_you_mean(key, self.rules, known), details)
        return self.rules[key]

    def only(self, keys: Iterable[str]) -> "Policy":
        """The same rules, requiring just `keys`."""
        return self._replace(required=[self.rule(key).key for key in dict.fromkeys(keys)], is_narrowed=True)


def policy_of(loaded: Loaded) -> Policy:
    evidence = loaded.graph["evidence"]
    policy = Policy(loaded, {}, list(dict.fromkeys(evidence.get("required_keys", ()))))
    lenient, required = set(evidence["report_keys"]), set(policy.required)
    early = set() if "freshness" in evidence else _keys_before_a_writer(loaded.graph)
    for key in declared_keys(loaded.graph):
        criterion = loaded.criteria[key].data if key in loaded.criteria else default_criterion()
        is_early = key in early and "command" not in criterion and "signers" not in criterion
        graphs_freshness = "report" if key in lenient or is_early else evidence.get("freshness")
        rule = _rule(key, policy.folder, criterion)
        policy.rules[key] = rule._replace(
            freshness=rule.freshness or graphs_freshness,
            required=key in required,
            graph=policy.file if rule.is_review else "",
        )
    return policy


def undeclared_rule(key: str, folder: str) -> Rule:
    """For the records of a key that some other graph declared."""
    return _rule(key, folder, default_criterion())


def _rule(key: str, folder: str, criterion: Criterion) -> Rule:
    return Rule(
        key=key,
        folder=folder,
        kind=criterion["kind"],
        paths=tuple(criterion["paths"]),
        command=criterion.get("command", "").strip() or None,
        timeout=criterion["timeout"],
        freshness=criterion.get("freshness"),
        when=criterion["when"],
        signers=tuple(criterion.get("signers", ())),
        required=False,
        run_by=criterion.get("run_by", "ci"),
        harness=tuple(criterion["harness"]) if "harness" in criterion else None,
        report=criterion.get("report"),
        must_fail_on_base="new_tests" in criterion,
        allow_self_review=criterion["allow_self_review"],
        graph="",
        each_package="each" in criterion,
    )


def _keys_before_a_writer(graph: Graph) -> set[str]:
    """Such evidence, a design for one, is made before the code that it leads to, and so is always stale."""
    nodes = graph["nodes"]
    pending = [name for node in nodes.values() if _may_write(node) for name in node["depend_on"]]
    before = set()
    while pending:
        name = pending.pop()
        if name in nodes and name not in before:
            before.add(name)
            pending += nodes[name]["depend_on"]
    later = {key for name, node in nodes.items() if name not in before for key in node["evidence"]}
    return {key for name in before for key in nodes[name]["evidence"]} - later


def _may_write(node: Node) -> bool:
    if isinstance(node["constraints"], list):
        constraints = node["constraints"]
    else:
        constraints = [node["constraints"]]
    if "run" in node or any(each.get("no_write") for each in constraints):
        return False
    return not node["tools"] or any(_WRITING_TOOL.search(tool) for tool in node["tools"])


def load_policy(files: Files, path: str = GRAPH_FILE) -> Policy:
    return policy_of(load_graph(files, path))
