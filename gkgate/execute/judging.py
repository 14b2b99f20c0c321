"""The verdict on a run's branch."""

from gkgate.base.errors import GkError, some
from gkgate.evidence.gate import run_gate
from gkgate.evidence.judge import judge
from gkgate.evidence.key_judge import Terms
from gkgate.evidence.policy import Policy, load_policy
from gkgate.evidence.verdict import Verdict
from gkgate.execute.execution import Execution
from gkgate.git import worktrees
from gkgate.git.process import ignored
from gkgate.git.project import GRAPH_FILE, STATE_DIR
from gkgate.git.snapshot import at_worktree, take_snapshot


def verdict_of(execution: Execution) -> Verdict:
    """As a fresh clone judges the branch, unless that is MERGE only because the run changed the rules."""
    root, facts = execution.root, execution.facts
    verdict = run_gate(root, facts["graph_path"])
    if verdict.merge:
        by_first_rules = run_gate(root, facts["graph_path"], base=facts["start"])
        verdict = verdict if by_first_rules.merge else by_first_rules._replace(base="the run's start")
    if verdict.policy and (project := projects_policy(execution, verdict.policy)):
        verdict = _joined(verdict, judge(project, at_worktree(root), Terms()))
    proofs = [each.proof.path for each in verdict.keys if each.proof and each.record]
    if ignored(root, proofs):
        note = "git ignores the evidence, so CI and other clones will not see it"
        verdict = verdict._replace(notes=(*verdict.notes, note))
    return verdict._replace(subject=execution.branch)


def projects_policy(execution: Execution, own: Policy) -> Policy | None:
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
    kept = own.notes if own.keys or not commands else ()  # "no evidence is required"
    return own._replace(keys=[*own.keys, *commands], notes=(*kept, *notes))
