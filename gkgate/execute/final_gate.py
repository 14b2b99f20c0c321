"""The gate at the end of a run: its commands, and the verdict on the run's branch."""

from threading import Event

from gkgate.base.errors import GkError, some
from gkgate.evidence.gate import run_gate
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Policy, load_policy
from gkgate.evidence.recorder import Origin, run_and_record
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import Verdict
from gkgate.execute.execution import Execution
from gkgate.execute.pool import WorktreePool
from gkgate.git import worktrees
from gkgate.git.process import ignored
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import at_worktree, take_snapshot
from gkgate.run.inputs import masker_for


def run_declared_commands(pool: WorktreePool, stop: Event) -> None:
    """All of them, in a worktree as bare as a clone: an agent's own run may owe a pass to ignored files."""
    run = pool.run
    snapshot = at_worktree(run.root)
    terms = Terms(rerun=True)
    own = load_policy(snapshot, run.graph_file)
    due = {
        (each.rule.key, each.rule.command): each.rule
        for policy in filter(None, (_projects_policy(pool.execution, own), own))
        for each in judge(policy, snapshot, terms).due
    }
    if not due:
        return
    worktree = pool.take("gate")
    pool.prepare(worktree, pool.branch.tip, stop, afresh=True)
    held = pool.shared.hand_out(run.root, worktree.root)
    for rule in due.values():
        pool.progress("gate", rule.key, rule.command or "")
        origin = Origin(run.id, masker=masker_for(worktree.root, run.inputs))
        ran = run_and_record(worktree.root, rule.command or "", [rule], origin, stop=stop)
        if ran.finished.stopped:
            break
        for warning in ran.recorded[0].warnings:
            pool.progress("warning", rule.key, warning)
        held = pool.shared.take_in(worktree.root, run.root, held)
        worktree.revert()  # what one command leaves is not the next one's code
        worktree.clean()
    run_gate(
        worktree.root,
        run.graph_file,
        base=pool.execution.facts["start"],
        commands="due",
        run=run.id,
        stop=stop,
    )
    pool.shared.take_in(worktree.root, run.root, held)


def verdict_of(execution: Execution) -> Verdict:
    """As a fresh clone judges the branch, unless that is MERGE only because the run changed the rules."""
    root, facts = execution.root, execution.facts
    verdict = run_gate(root, facts["graph_path"])
    if verdict.merge:
        by_first_rules = run_gate(root, facts["graph_path"], base=facts["start"])
        if not by_first_rules.merge:
            verdict = by_first_rules._replace(base="the run's start")
    project = _projects_policy(execution, verdict.policy) if verdict.policy else None
    if project:
        verdict = _joined(verdict, judge(project, at_worktree(root), Terms()))
    proofs = [
        each.proof.path for each in verdict.keys if each.proof and each.record and each.rule.is_committed
    ]
    if ignored(root, proofs):
        note = "git ignores the evidence, so CI and other clones will not see it"
        verdict = verdict._replace(notes=(*verdict.notes, note))
    return verdict._replace(subject=execution.branch)


def _projects_policy(execution: Execution, own: Policy) -> Policy | None:
    """graph.yaml as it was at the start, if another graph has changed code: hooks and CI will go by it."""
    root, start = execution.root, execution.facts["start"]
    if own.file == GRAPH_FILE:
        return None
    changed = worktrees.paths(root, "diff-tree", "-r", "--name-only", "--relative", start, "HEAD")
    if all(path.startswith((f"{STATE_DIR}/", f"{own.folder}/")) for path in changed):
        return None
    try:
        policy = load_policy(take_snapshot(root, False, start))
    except GkError:
        return None
    # Records in another folder would be a change of code to the run's own keys.
    return policy if policy.folder == own.folder else None


def _joined(own: Verdict, project: Verdict) -> Verdict:
    """The project's commands count. What only its own nodes or a signer can give is just named."""
    judged = {(each.key, each.rule.command) for each in own.keys if each.strict}
    others = [each for each in project.keys if (each.key, each.rule.command) not in judged]
    commands = [each for each in others if each.rule.command and not each.rule.signers]
    lacking = [each.key for each in others if each.blocks and each not in commands]
    notes = [f"the gate of {GRAPH_FILE} also needs {some(lacking)}"] if lacking else []
    kept = own.notes
    if commands and not own.keys:  # its note says that no evidence is required, which is no longer so
        kept = ()
    return own._replace(keys=[*own.keys, *commands], notes=(*kept, *notes))
