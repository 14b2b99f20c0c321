"""The plan: any graph, whatever its topology, as plain JSON for the scheduler and the workflow runtime.

Whatever a user names is a value in a list, never a key: JavaScript reorders keys that look like numbers.
`gkgate.graph.lowering.build.load_plan` makes one.
"""

from typing import Any, Literal, NotRequired, TypedDict

from gkgate.graph.model import Limits, Smoke

FORMAT = 1

# Results that mean something to the scheduler.
COMPLETED, FAILED, DEFAULT, APPROVAL = "completed", "failed", "default", "ask-for-approval"

# An agent does `agent` tasks and a person `approval`; gk does the rest itself.
TaskKind = Literal["agent", "approval", "command", "hook", "evidence", "record"]
Purpose = Literal["work", "advisor", "judge", "refuter", "curator", "support"]


class Recall(TypedDict):
    query: str
    limit: int


class Task(TypedDict):
    """What one dispatch asks for, as far as it is known before the run."""

    node: str
    kind: TaskKind
    purpose: Purpose
    prompt: str
    agent: NotRequired[str]
    model: NotRequired[str]
    host: NotRequired[str]
    timeout: NotRequired[float]
    tools: NotRequired[list[str]]
    skills: NotRequired[list[str]]
    constraints: NotRequired[dict[str, Any]]
    results: NotRequired[list[str]]
    needs_result: NotRequired[bool]  # an answer without one of `results` is tried again
    items: NotRequired[Literal["optional", "required"]]
    item_fields: NotRequired[list[str]]  # asked for beside id, title and body
    check: NotRequired[list[str]]
    smoke: NotRequired[Smoke]
    recall: NotRequired[Recall]  # notes from memory, which whoever starts the agent adds
    command: NotRequired[str]
    keys: NotRequired[list[str]]  # the evidence that it records or looks at
    proofs: NotRequired[list[str]]  # those of `keys` whose command gk runs if the agent has not
    graph_file: NotRequired[str]  # the graph that declares `keys`
    need: NotRequired[Literal["pass", "content", "presence"]]  # what an evidence task asks of each key


class Route(TypedDict):
    result: str
    to: str
    back: bool  # the node will have to run again


class Advisor(TypedDict):
    task: Task
    after_failed_rounds: int
    max_calls: int


class Curator(TypedDict):
    task: Task
    every: int
    may_be_silent: bool


class PlanNode(TypedDict):
    """A node of the graph, or a helper whose id holds a colon.

    - `once` does its task; `each` does it per item of `sources`; `bracket` per pair of `sources`;
      `rank` has it order the items of `sources`; `tally` counts the votes of `sources`.
    - `start` passes on what it was given. `graph` and `loop` close the nodes that are `within` them.
    """

    id: str
    kind: Literal["once", "each", "bracket", "rank", "tally", "start", "graph", "loop"]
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
    within: NotRequired[str]
    joins: NotRequired[list[str]]  # dependencies on another branch, whose success wakes it as a route does
    labels: NotRequired[bool]  # a route is also taken if its result is part of the answer
    task: NotRequired[Task]
    sources: NotRequired[list[str]]
    template: NotRequired[str]
    fan_out_hooks: NotRequired[list[Task]]
    unsplit: NotRequired[Literal["once", "item", "nothing"]]  # what a source without items stands for
    remembers: NotRequired[bool]  # leaves out the items of earlier rounds
    dedup_keys: NotRequired[list[str]]
    keep: NotRequired[int]
    threshold: NotRequired[int]  # votes to survive, or empty rounds that end a loop
    advisor: NotRequired[Advisor]
    gate: NotRequired[Task]
    refuters: NotRequired[list[Task]]
    record: NotRequired[Task]
    curator: NotRequired[int]  # an index into the plan's curators
    heads: NotRequired[list[str]]  # the members that begin a round


class Input(TypedDict):
    name: str
    type: str
    required: bool
    default: NotRequired[Any]


class Source(TypedDict):
    file: str
    sha256: str


class Plan(TypedDict):
    format: int
    name: str
    description: str
    topology: str
    sources: list[Source]  # the graph file, then those that its nodes run
    inputs: list[Input]
    limits: Limits
    setup: list[str]
    host: NotRequired[str]
    required_keys: list[str]
    curators: list[Curator]
    nodes: list[PlanNode]  # each after all that it waits for


def waits_for(node: PlanNode) -> list[str]:
    return [*node["depend_on"], *node["after"], *node["wakers"]]
