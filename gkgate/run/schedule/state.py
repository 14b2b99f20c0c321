"""What the scheduler and the nodes' programs both know of a run."""

from collections.abc import Generator
from typing import Any, Literal, NotRequired

from gkgate.graph.plan import Plan, Task
from gkgate.run.schedule.outcome import Item, Outcome, PromptSection

# `skipped`: nothing led to it. `blocked`: something that it depends on failed.
NodePhase = Literal["pending", "running", "ok", "fail", "skipped", "blocked"]


class Dispatch(Task):
    """A task with its whole prompt. The scheduler gives it its `id`."""

    id: str
    job: str  # shared by the attempts at one piece of work
    round: int
    attempt: int
    since: NotRequired[str]  # an evidence task wants other evidence than this stamp stands for
    first_run: NotRequired[str]  # a record names this run, since a run and its resumes are one
    reviews: NotRequired[bool]  # a record task records a review
    rejects: NotRequired[bool]  # a record task records a rejection


# Yields a dispatch and is sent its outcome, or yields programs to run side by side and is sent theirs.
Program = Generator["Dispatch | list[Program]", Any, Outcome]


class NodeState:
    def __init__(self) -> None:
        self.status: NodePhase = "pending"
        self.outcome: Outcome = {"status": "ok", "output": ""}
        self.finished = 0  # its place among the nodes that have finished
        self.runs = 0
        self.woken = False  # routed to
        self.routed_to = ""
        self.cut_off: Outcome | None = None  # a success whose route `max_steps` did not allow
        self.inbox: list[PromptSection] = []  # what the routes to it brought, until it starts
        self.notes: list[PromptSection] = []  # what it started with
        self.round = 0
        self.dry_rounds = 0
        self.seen: dict[str, PromptSection] = {}  # a loop's finished items
        self.items: list[Item] = []  # what it last fanned out over
        self.parts: list[Outcome] = []  # and what came of each


class RunState:
    def __init__(self, plan: Plan, inputs: dict[str, Any]) -> None:
        self.plan = plan
        self.inputs = inputs
        self.nodes = {node["id"]: node for node in plan["nodes"]}
        self.of = {name: NodeState() for name in self.nodes}
        self.first_run = ""  # set once the run has been resumed
        self.routed_steps = 0
        self.uncurated = [0] * len(plan["curators"])
        self.injections: list[str] = []

    def take_step(self) -> str:
        """Count a route or an approval; the complaint if that is one too many."""
        most = self.plan["limits"]["max_steps"]
        if self.routed_steps >= most:
            return f"limits.max_steps allows no more than {most} routed steps"
        self.routed_steps += 1
        return ""
