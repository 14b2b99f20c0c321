"""The plan: any graph, whatever its topology, as plain JSON for the scheduler and the workflow runtime.

Whatever a user names is a value in a list, never a key: JavaScript reorders keys that look like numbers.
`gkgate.graph.lowering.build.load_plan` makes one.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NotRequired, TypedDict

from gkgate.graph.model import RunLimits, Smoke

FORMAT = 2

# Results that mean something to the scheduler.
COMPLETED, FAILED, DEFAULT, APPROVAL = "completed", "failed", "default", "ask-for-approval"
# A result that rejects the work, whether or not the graph lists it.
REJECTING = re.compile(
    r"reject(ed|ion)?|denied|veto(ed)?|nack|no.?go|not.?approved|changes.?requested|request.?changes"
    r"|needs.?(work|changes|fix(es)?)",
    re.IGNORECASE,
)
APPROVING = re.compile(
    r"approved?|accept(ed)?|lgtm|pass(ed)?|ok|done|success|completed|clean|merge", re.IGNORECASE
)

# An agent does `agent` tasks and a person `approval`; gk does the rest itself.
TaskKind = Literal["agent", "approval", "command", "hook", "evidence", "record"]
DispatchPurpose = Literal["work", "advisor", "judge", "refuter", "curator", "support"]
NodeKind = Literal["once", "each", "bracket", "rank", "tally", "start", "graph", "loop"]
ItemDemand = Literal["optional", "required"]
Unsplit = Literal["once", "item", "nothing"]


class Recall(TypedDict):
    query: str
    limit: int


class TaskDetails(TypedDict, total=False):
    """The fields that only some tasks have."""

    agent: str
    model: str
    host: str
    timeout: float
    tools: list[str]
    skills: list[str]
    constraints: dict[str, Any]
    results: list[str]
    needs_result: bool  # an answer without one of `results` is tried again
    gives_verdict: bool  # its result approves or rejects the work
    items: ItemDemand
    item_fields: list[str]  # asked for beside id, title and body
    check: list[str]
    smoke: Smoke
    recall: Recall  # notes from memory, which whoever starts the agent adds
    command: str
    keys: list[str]  # the evidence that it records or looks at
    maker: str  # the agent whose reply a record task records
    proofs: list[str]  # those of `keys` whose command gk runs if the agent has not
    graph_file: str  # the graph that declares `keys`
    need: Literal["pass", "content", "presence"]  # what an evidence task asks of each key


class Task(TaskDetails):
    """What one dispatch asks for, as far as it is known before the run."""

    node: str
    kind: TaskKind
    purpose: DispatchPurpose
    prompt: str


class Route(TypedDict):
    result: str
    to: str
    back: bool  # the node will have to run again


class PlanAdvisor(TypedDict):
    task: Task
    after_failed_rounds: int
    max_calls: int


class Curator(TypedDict):
    task: Task
    every: int
    may_be_silent: bool


class NodeDetails(TypedDict, total=False):
    """The fields that only some nodes have."""

    within: str
    joins: list[str]  # dependencies on another branch, whose success wakes it as a route does
    labels: bool  # a route is also taken if its result is part of the answer
    task: Task
    sources: list[str]
    template: str
    fan_out_hooks: list[Task]
    unsplit: Unsplit  # what a source without items stands for
    remembers: bool  # leaves out the items of earlier rounds
    dedup_keys: list[str]
    keep: int
    threshold: int  # votes to survive, or empty rounds that end a loop
    advisor: PlanAdvisor
    gate: Task
    refuters: list[Task]
    record: Task
    reviews: bool  # it judges the work of others
    rejections: list[str]  # the results with which it says no
    prepares: bool  # it comes before any change to the code
    curator: int  # an index into the plan's curators
    heads: list[str]  # the members that begin a round


class PlanNode(NodeDetails):
    """A node of the graph, or a helper whose id holds a colon.

    - `once` does its task; `each` does it per item of `sources`; `bracket` per pair of `sources`;
      `rank` has it order the items of `sources`; `tally` counts the votes of `sources`.
    - `start` passes on what it was given. `graph` and `loop` close the nodes that are `within` them.
    """

    id: str
    kind: NodeKind
    depend_on: list[str]  # waited for; their results are handed over
    after: list[str]  # only waited for
    wakers: list[str]  # may still route here; waited for until one does
    sleeps: bool  # runs only when routed to
    optional: bool  # sleeps, or depends only on optional nodes
    routes: list[Route]
    rounds: int
    retries: int
    hooks: list[Task]
    evidence: list[str]
    evidence_dir: str
    graph_file: str  # the graph that it is from


class Input(TypedDict):
    name: str
    type: str
    required: bool
    default: NotRequired[Any]


class PlanFile(TypedDict):
    file: str
    sha256: str


class Plan(TypedDict):
    format: int
    name: str
    description: str
    task: NotRequired[str]  # what a session graph was made for
    topology: str
    sources: list[PlanFile]  # the graph file, then those that its nodes run
    inputs: list[Input]
    limits: RunLimits
    setup: list[str]
    host: NotRequired[str]
    required_keys: list[str]
    curators: list[Curator]
    nodes: list[PlanNode]  # each after all that it waits for


def waits_for(node: PlanNode) -> list[str]:
    return [*node["depend_on"], *node["after"], *node["wakers"]]


def reachable(edges: dict[str, list[str]], starts: Iterable[str]) -> set[str]:
    """`starts` and all that they lead to."""
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(edges[pending.pop()]) - found
        found |= new
        pending += new
    return found


def may_write(node: PlanNode) -> bool:
    """Whether it is an agent that may change files."""
    task = node.get("task")
    return task is not None and task["kind"] == "agent" and not task.get("constraints", {}).get("no_write")


def evidence_folders(plan: Plan) -> tuple[str, ...]:
    return tuple(sorted({node["evidence_dir"] for node in plan["nodes"]}))


def tasks_of(plan: Plan) -> Iterator[Task]:
    """Every task that a run may dispatch, gk's own included. Filter by `kind` or `purpose`."""
    for node in plan["nodes"]:
        if "task" in node:
            yield node["task"]
        if "advisor" in node:
            yield node["advisor"]["task"]
        yield from node.get("refuters", ())
        if "gate" in node:
            yield node["gate"]
        if "record" in node:
            yield node["record"]
        yield from node.get("fan_out_hooks", ())
        yield from node["hooks"]
    for curator in plan["curators"]:
        yield curator["task"]
