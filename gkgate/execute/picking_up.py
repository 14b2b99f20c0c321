"""Finding the run to go on with, and taking in what the user has mended meanwhile."""

from collections.abc import Sequence
from typing import NamedTuple

from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk
from gkgate.execute.agent import require_hosts
from gkgate.execute.attempt import RunContext
from gkgate.execute.branch import RunBranch
from gkgate.execute.execution import Choice, Execution, OnProgress
from gkgate.execute.final_gate import run_verdict
from gkgate.execute.local_files import (
    RunDefinition,
    SharedFiles,
    copy_definition,
    definition_of,
    hashes_of,
    uncommitted,
    uncommitted_settings,
)
from gkgate.execute.publish import require_publishing
from gkgate.git import worktrees
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.lowering.build import load_plan
from gkgate.graph.plan import Plan
from gkgate.run.history import chain
from gkgate.run.ledger import resume_event
from gkgate.run.lifecycle import start_run
from gkgate.run.resume import last_writer, resume_run
from gkgate.run.run import Run


class ResumeOptions(NamedTuple):
    choice: Choice = Choice()  # what is given replaces the earlier choice
    inputs: Sequence[str] = ()
    from_node: str | None = None
    force: bool = False  # take the graph as it now is in the checkout
    message: str = ""  # for the agents that work next


def pick_up(execution: Execution, resume: ResumeOptions, progress: OnProgress) -> RunContext:
    """A new run, or one after an approval, a stop, a failure, a BLOCK or a kill."""
    run = execution.run()
    branch = RunBranch(execution)
    is_new = not run.ended and not run.events()
    is_stuck = _is_stuck(execution, run)
    takes_graph = resume.force or (not is_new and _notices_new_graph(execution, is_stuck, progress))
    if takes_graph:
        plan = load_plan(Disk(execution.checkout), run.graph_file, thorough=True)
    else:
        plan = run.plan
    if takes_graph:
        definition = definition_of(execution.checkout, plan)
    else:
        definition = RunDefinition([], [])
    _choose(execution, plan, definition, resume.choice)
    if not is_new:
        take_in_edits(branch, run, progress)
    if takes_graph:
        _take_graph(branch, definition)
    if is_stuck:
        _take_mended_code(branch, definition, progress)
    return context_for(branch, next_run(branch, run, resume, progress), progress)


def context_for(branch: RunBranch, run: Run, progress: OnProgress) -> RunContext:
    execution = branch.execution
    runs = list(dict.fromkeys([*execution.facts["runs"], run.id]))
    pick_ups = execution.facts["pick_ups"] + 1
    execution.save(
        runs=runs, pick_ups=pick_ups, verdict=None, reason="", questions={}, is_accepted=False, refusal=""
    )
    return RunContext(execution, branch, run, progress)


def _is_stuck(execution: Execution, run: Run) -> bool:
    """Whether it failed or is BLOCK. One that only waited for a person has nothing to mend."""
    facts = execution.facts
    ended = run.ended
    if not ended or facts["questions"] or facts["is_accepted"]:
        return False
    return ended["status"] == "failed" or facts["verdict"] == "BLOCK"


def _choose(execution: Execution, plan: Plan, definition: RunDefinition, asked: Choice) -> None:
    checkout, facts = execution.checkout, execution.facts
    given = {key: value for key, value in asked._asdict().items() if value}
    choice = execution.choice._replace(**given)
    if asked.command and not asked.host:
        choice = choice._replace(host="command")
    require_hosts(checkout, plan, choice)
    if choice.pr:
        require_publishing(checkout, facts["base_branch"])
    if given or definition.rules:
        local = uncommitted_settings(checkout, definition, choice.command, uncommitted(checkout))
        execution.save(choice=choice._asdict(), local=list(dict.fromkeys([*facts["local"], *local])))


def take_in_edits(branch: RunBranch, run: Run, progress: OnProgress) -> None:
    prefix = branch.execution.facts["prefix"]
    if branch.take_in_edits(without=[prefix + folder for folder in SharedFiles(run.plan).not_code]):
        progress("taken", "your edits", "in the run's worktree")


def _notices_new_graph(execution: Execution, is_stuck: bool, progress: OnProgress) -> bool:
    """Whether to take it. Unless the run is stuck, an edit in the checkout may be meant for another run."""
    then = execution.facts["definition"]
    changed = [path for path, digest in hashes_of(execution.checkout, then).items() if digest != then[path]]
    if not changed:
        return False
    current = git_line(execution.checkout, "branch", "--show-current") or None
    if is_stuck and current == execution.facts["base_branch"]:
        progress("taken", some(changed), "as it now is in your checkout")
        return True
    progress("warning", some(changed), "changed in your checkout; add --force to go on with that")
    return False


def _take_graph(branch: RunBranch, definition: RunDefinition) -> None:
    execution = branch.execution
    facts = execution.facts
    copy_definition(execution.checkout, execution.root, definition, facts["local"])
    in_git = [facts["prefix"] + path for path in definition.files if path not in facts["local"]]
    start = branch.restart(facts["start"], in_git)
    execution.save(start=start, definition=hashes_of(execution.checkout, definition.files))


def _take_mended_code(branch: RunBranch, definition: RunDefinition, progress: OnProgress) -> None:
    execution = branch.execution
    facts = execution.facts
    name = facts["base_branch"] or ""
    commit = worktrees.branches(execution.checkout, name).get(name)
    if commit and not branch.holds(commit):
        conflicts = branch.merge_base(commit, name)
        if conflicts:
            how = f"to take them in, run `git merge {name}` in {execution.top}"
            progress("warning", name, f"its new commits conflict with the run in {some(conflicts)}; {how}")
        else:
            progress("taken", name, "its new commits")
    known = {*facts["left_out"], *facts["local"], *facts["definition"], *definition.files}
    edits = [path for path in uncommitted(execution.checkout) if path not in known and STATE_DIR not in path]
    if edits:
        progress("warning", some(edits), "not committed, so not part of the run; commit it and resume again")


def next_run(branch: RunBranch, run: Run, resume: ResumeOptions, progress: OnProgress) -> Run:
    """`run` itself where it can go on, else one that resumes it."""
    ended = run.ended
    steps = run.steps()
    first, message = _what_to_tell(branch.execution, run, resume)
    is_changed = resume.force or resume.inputs or first or (message and steps.status == "failed")
    if not (ended or is_changed or steps.running):  # it is new, or has waited for an answer
        if message:
            run.write(resume_event([], message))
        return run
    has_new_rules = _has_new_rules(branch, run)
    if is_changed or has_new_rules or steps.status != "done" or _lacks_a_nodes_evidence(branch.execution):
        options = resume._replace(from_node=first, message=message)
        resumed = _resumed(run, options._replace(force=resume.force or _may_use_graph(branch, run)), progress)
        if resumed:
            return resumed
    if not ended or (ended["status"] == "merged" and not has_new_rules):
        return run
    # Only the gate is left. Its verdict may differ now, and an ended run is never rewritten.
    events = [*run.all_events(), resume_event([])]
    plan = load_plan(Disk(run.root), run.graph_file)
    return start_run(run.root, plan, run.inputs, chain(run.root, run.meta), events)


def _resumed(run: Run, resume: ResumeOptions, progress: OnProgress) -> Run | None:
    """None if no node is left to run."""
    try:
        found = resume_run(
            run.root,
            run.id,
            from_node=resume.from_node,
            force=resume.force,
            inputs=resume.inputs,
            message=resume.message,
        )
    except GkError as error:
        if error.code in ("RESUME_GRAPH_DRIFT", "RESUME_GRAPH_INVALID"):
            error.hint = "--force resumes with the graph as it is in your checkout"
        raise
    for name, reason in found.redo.items():
        progress("redo", name, reason.replace("--from-node", "it was asked for"))
    return found.run


def _what_to_tell(execution: Execution, run: Run, resume: ResumeOptions) -> tuple[str | None, str]:
    """The node to begin again from, and the message for it.

    Where every node has passed, a message would reach nobody, so it goes to the last one that may write.
    """
    facts = execution.facts
    told = "\n\n".join(filter(None, (facts["refusal"], resume.message)))
    first = resume.from_node
    if told and not first and run.steps().status == "done":
        first = last_writer(run)
    if first and facts["verdict"] == "BLOCK" and not facts["refusal"]:
        told = f"{told}\n\nThe work so far is BLOCK: {facts['reason']}".strip()
    return first, told


def _may_use_graph(branch: RunBranch, run: Run) -> bool:
    """As it is on the branch: no node has edited it, or that edit has passed the gate or a person."""
    if branch.execution.facts["is_accepted"] or (run.ended and run.ended["status"] == "merged"):
        return True
    files = [source["file"] for source in run.plan["sources"]]
    return not branch.differing(branch.execution.facts["start"], branch.tip, files)


def _has_new_rules(branch: RunBranch, run: Run) -> bool:
    """Whether the graph or its criteria have changed since this run of the chain began."""
    head = run.meta["fingerprint"].get("head")
    files = [CRITERIA_DIR, *(source["file"] for source in run.plan["sources"])]
    if not head or git_line(branch.top, "cat-file", "-e", head) is None:  # git has pruned a slim commit
        return True
    return bool(branch.differing(head, branch.tip, files))


def _lacks_a_nodes_evidence(execution: Execution) -> bool:
    """Against the base, so that a review which holds through a merge of that is not made again."""
    return any(each.blocks and not each.rule.command for each in run_verdict(execution).gate.keys)
