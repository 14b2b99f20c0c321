"""Finding the run to go on with, after an approval, a stop, a failure, a BLOCK or `kill -9`."""

from collections.abc import Sequence
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Disk
from gkgate.evidence.verdict import Verdict
from gkgate.execute import carry
from gkgate.execute.agent import require_hosts
from gkgate.execute.branch import Branch
from gkgate.execute.execution import Choice, Execution
from gkgate.execute.judging import verdict_of
from gkgate.execute.progress import Progress
from gkgate.execute.publish import require_publishing
from gkgate.execute.shared import Shared
from gkgate.execute.site import Site
from gkgate.git.process import ignored
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan
from gkgate.run.history import chain
from gkgate.run.ledger import now
from gkgate.run.resume import resume_run
from gkgate.run.run import Run
from gkgate.run.start import start_run


class Resume(NamedTuple):
    choice: Choice = Choice()  # what is given replaces the earlier choice
    inputs: Sequence[str] = ()
    from_node: str | None = None
    force: bool = False  # take the graph as it now is in the checkout


def pick_up(execution: Execution, resume: Resume, progress: Progress) -> Site:
    run, branch = execution.run(), Branch(execution)
    facts, checkout = execution.facts, execution.checkout
    plan = load_plan(Disk(checkout), run.graph_file, thorough=True) if resume.force else run.plan
    given = {key: value for key, value in resume.choice._asdict().items() if value}
    choice = execution.choice._replace(**given)
    if resume.choice.command and not resume.choice.host:
        choice = choice._replace(host="command")
    require_hosts(checkout, plan, choice)
    if choice.pr:
        require_publishing(checkout, facts["base_branch"])
    definition = carry.definition_files(checkout, plan) if resume.force else []
    if given or resume.force:
        local = [*facts["local"], *carry.local_files(checkout, definition, choice.command)]
        execution.save(choice=choice._asdict(), local=list(dict.fromkeys(local)))
    not_code = [facts["prefix"] + folder for folder in Shared(run.plan).not_code]
    if run.ended or run.events():
        branch.commit("Keep the changes made between runs", without=not_code)
    if resume.force:
        carry.copy_definition(checkout, execution.root, definition)
        in_git = set(definition) - set(ignored(execution.root, definition))
        execution.save(start=branch.restart(facts["start"], [facts["prefix"] + path for path in in_git]))

    run = _next_run(execution, run, resume, progress)
    execution.save(runs=list(dict.fromkeys([*facts["runs"], run.id])), verdict=None, reason="")
    return Site(execution, branch, run, progress)


def _next_run(execution: Execution, run: Run, resume: Resume, progress: Progress) -> Run:
    steps, ended = run.steps(), run.ended
    is_changed = resume.force or resume.inputs or resume.from_node
    if not (ended or is_changed or steps.running):  # it is new, or has waited for an answer
        return run
    outdated = _outdated(run.plan, verdict_of(execution)) if ended and ended["status"] == "blocked" else []
    first = resume.from_node or next(iter(outdated), None)
    try:
        found = resume_run(run.root, run.id, from_node=first, force=resume.force, inputs=resume.inputs)
    except GkError as error:
        if error.code == "RESUME_GRAPH_DRIFT":
            error.hint = "--force resumes with the graph as it is in your checkout"
        raise
    reasons = found.redo | dict.fromkeys(outdated, "its evidence does not count for the merged code")
    for name, reason in reasons.items():
        progress("redo", name, reason)
    if found.run and outdated:
        found.run.write({"status": "resumed", "redo": outdated})
    if found.run or not ended:
        return found.run or run
    # Only the gate is left. Its verdict may differ now, and an ended run is never rewritten.
    events = [*run.inherited(), *run.events(), {"at": now(), "status": "resumed", "redo": []}]
    plan = load_plan(Disk(run.root), run.graph_file)
    return start_run(run.root, plan, run.inputs, chain(run.root, run.meta), events)


def _outdated(plan: Plan, verdict: Verdict) -> list[str]:
    """The nodes that last attached evidence which is stale. Only they can speak for the code as it is."""
    stale = (each for each in verdict.keys if each.blocks and each.state == "ok" and not each.rule.command)
    authors = {each.record.get("node") for each in stale if each.record and not each.rule.signers}
    return [node["id"] for node in plan["nodes"] if node["id"] in authors]
