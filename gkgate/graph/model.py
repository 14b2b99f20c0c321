"""Types for a valid graph and criterion, with the schema's defaults filled in. Plain JSON at run time."""

from graphlib import TopologicalSorter
from typing import Any, Literal, NotRequired, TypedDict

from gkgate.formats.findings import KeyPath

Freshness = Literal["report", "strict"]

# Where a graph holds shell commands. `*` is any key or index.
COMMAND_PATHS: list[KeyPath] = [
    ("setup", "*"),
    ("hooks", "*", "*"),
    ("nodes", "*", "run"),
    ("nodes", "*", "check", "*"),
    ("nodes", "*", "smoke", "command"),
    ("evidence", "criteria", "*", "command"),
]


class Ref(TypedDict):
    path: str
    purpose: str


class NodeLoop(TypedDict):
    enabled: bool
    max_rounds: int
    stop_when: NotRequired[str]
    exit_condition: NotRequired[str]


class Advisor(TypedDict):
    model: str
    after_failed_rounds: int
    max_calls: int


class FanOut(TypedDict):
    briefs_from: str
    template: str


class Smoke(TypedDict):
    command: str
    path: str
    status: NotRequired[int]
    expect: NotRequired[str]
    timeout: float


class JudgeSettings(TypedDict):
    enabled: bool
    refuters: list[str]
    survive_threshold: int
    model: str
    seed: int


class EvalSettings(TypedDict):
    mode: str
    rubric: str
    abstention_weighted: bool
    llm_as_judge: JudgeSettings


class Node(TypedDict):
    agent: NotRequired[str]
    objective: NotRequired[str]
    run: NotRequired[str]
    graph: NotRequired[str]
    model: NotRequired[str]
    role: NotRequired[str]
    tools: list[str]
    skills: list[str]
    depend_on: list[str]
    evidence: list[str]
    refs: list[Ref]
    constraints: dict[str, Any] | list[dict[str, Any]]
    host: NotRequired[str]
    timeout: NotRequired[float]
    results: NotRequired[list[str] | dict[str, str]]
    approves: NotRequired[list[str]]
    routes: NotRequired[dict[str, str]]
    check: NotRequired[list[str]]
    retries: NotRequired[int]
    smoke: NotRequired[Smoke]
    loop: NotRequired[NodeLoop]
    advisor: NotRequired[Advisor]
    fan_out: NotRequired[FanOut]
    eval: NotRequired[EvalSettings]


class LoopGroup(TypedDict):
    nodes: list[str]
    max_rounds: int
    stop_when: NotRequired[str]
    gate_evidence: NotRequired[list[str]]


class RunLimits(TypedDict):
    max_workers: NotRequired[int]
    max_iterations: NotRequired[int]
    max_findings: NotRequired[int]
    max_steps: int
    budget_tokens: NotRequired[int]
    budget_usd: NotRequired[float]
    timeout: float


class Criterion(TypedDict):
    id: NotRequired[str]
    description: NotRequired[str]  # `LoadedCriterion` has it as `body`
    kind: str
    paths: list[str]
    command: NotRequired[str]
    run_by: NotRequired[Literal["ci", "author"]]
    each: NotRequired[Literal["package"]]
    harness: NotRequired[list[str]]
    report: NotRequired[str]
    new_tests: NotRequired[Literal["must-fail-on-base"]]
    timeout: float
    freshness: NotRequired[Freshness]
    when: str
    signers: NotRequired[list[str]]
    allow_self_review: bool


class Evidence(TypedDict):
    required_keys: list[str]
    freshness: NotRequired[Freshness]
    report_keys: list[str]
    criteria: list[str] | dict[str, Criterion]
    format: str


class Outputs(TypedDict):
    evidence_dir: str
    report: str


class Graph(TypedDict):
    apiVersion: str
    kind: str
    metadata: dict[str, Any]
    topology: str
    topology_config: dict[str, Any]
    inputs: dict[str, dict[str, Any]]
    nodes: dict[str, Node]
    loops: list[LoopGroup]
    routes: NotRequired[dict[str, str]]
    setup: NotRequired[list[str]]
    host: NotRequired[str]
    limits: RunLimits
    evidence: Evidence
    hooks: dict[str, list[str]]
    outputs: Outputs


def constraints_of(node: Node) -> dict[str, Any]:
    """The node's constraints as one map, whichever way they were written."""
    written = node["constraints"]
    if isinstance(written, dict):
        return written
    return {k: v for item in written for k, v in item.items()}


def results_of(node: Node) -> dict[str, str]:
    """The node's results, each with its meaning if it has one."""
    written = node.get("results", {})
    if isinstance(written, dict):
        return written
    return dict.fromkeys(written, "")


def declared_keys(graph: Graph) -> list[str]:
    """Every key that evidence may be recorded under: the required ones, then the nodes' others."""
    produced = (key for node in graph["nodes"].values() for key in node["evidence"])
    return list(dict.fromkeys([*graph["evidence"].get("required_keys", ()), *produced]))


def inline_criteria(graph: Graph) -> dict[str, Criterion]:
    written = graph["evidence"]["criteria"]
    return written if isinstance(written, dict) else {}


def is_review(criterion: Criterion) -> bool:
    return "signers" in criterion or criterion["kind"] == "review"


def dependencies(nodes: dict[str, Node]) -> dict[str, list[str]]:
    return {name: [dep for dep in node["depend_on"] if dep in nodes] for name, node in nodes.items()}


def wave_numbers(edges: dict[str, list[str]]) -> dict[str, int]:
    """Each node's wave, from 0, with dependencies first. Raises `graphlib.CycleError`."""
    waves: dict[str, int] = {}
    for name in TopologicalSorter(edges).static_order():
        waves[name] = max((waves[dep] + 1 for dep in edges[name]), default=0)
    return waves


def is_command(path: KeyPath) -> bool:
    """Whether the text at this path of a graph is a shell command."""
    return any(
        len(pattern) == len(path)
        and all(wanted in ("*", step) for wanted, step in zip(pattern, path, strict=True))
        for pattern in COMMAND_PATHS
    )
