"""The gate at the end of a run: its commands, and the verdict on the run's branch."""

from pathlib import Path
from threading import Event

from gkgate.base.errors import some
from gkgate.evidence.due import RunSettings, settle
from gkgate.evidence.gate import open_gate, terms_for
from gkgate.evidence.record import Record, ending
from gkgate.evidence.recorder import Origin
from gkgate.evidence.verdict import DueCommand, Verdict
from gkgate.execute.execution import Execution
from gkgate.execute.local_files import uncommitted
from gkgate.execute.pool import WorktreePool
from gkgate.git.process import git_line, ignored
from gkgate.git.project import GRAPH_FILE
from gkgate.git.snapshot import at_worktree
from gkgate.graph.plan import evidence_folders
from gkgate.run.inputs import masker_for
from gkgate.run.run_verdict import RunVerdict, judge_run


def run_verdict(execution: Execution) -> RunVerdict:
    """On what is committed, whatever lies in the run's worktree."""
    run = execution.run()
    facts = execution.facts
    needed = [
        run.graph_file,
        *facts["definition"],
        *(f"{each}/key/record" for each in evidence_folders(run.plan)),
    ]
    if ignored(run.root, needed):  # by the user's own rules, so only the worktree has all that the gate reads
        verdict = judge_run(run, base=facts["start"])
        edits = uncommitted(run.root)
        if edits:
            verdict.objections.append(f"its worktree has uncommitted changes to {some(edits)}")
    else:
        verdict = judge_run(run, revision=f"refs/heads/{execution.branch}", base=facts["start"])
    keys = [
        each._replace(reason=each.reason.replace(facts["start"], "the base")) for each in verdict.gate.keys
    ]
    gate = verdict.gate._replace(keys=keys, subject=execution.branch, base=facts["start"][:10])
    unseen = _unseen_passes(execution, gate)
    if unseen and facts["verdict"] != "MERGE":
        verdict.objections.append(f"gk has not itself run the command of {some(unseen)}")
    return verdict._replace(gate=gate)


def needs_commands(execution: Execution, gate: Verdict) -> bool:
    return bool(gate.due or _unseen_passes(execution, gate))


def _unseen_passes(execution: Execution, gate: Verdict) -> list[str]:
    """An agent's own pass does not count, since it may be owed to files that git ignores."""
    passed = (each for each in gate.keys if each.state == "ok" and each.freshness == "fresh")
    runs = (each for each in passed if each.rule.command and not each.rule.is_review)
    return [
        each.key for each in runs if each.record and each.record["id"] not in execution.facts["witnessed"]
    ]


def run_commands(pool: WorktreePool, so_far: Verdict, stop: Event) -> tuple[str, ...]:
    """Run what gk has not yet seen pass for this tree, in a worktree as bare as a clone. Returns refusals."""
    execution, run = pool.execution, pool.run
    worktree = pool.take("gate")
    pool.prepare(worktree, pool.branch.tip, stop, afresh=True)
    held = pool.shared.hand_out(run.root, worktree.root)
    seen = set(execution.facts["witnessed"])
    passes: list[str] = []

    def on_command(due: DueCommand, record: Record | None) -> None:
        name = due.name
        if record is None:
            pool.progress("gate", name, due.rule.command or "")
            return
        seen.add(record["id"])
        if record["outcome"] == "pass":
            passes.append(record["id"])
            pool.progress("ok", name, f"{record['command']['milliseconds'] / 1000:.1f} s")
        else:
            pool.progress("failed", name, ending(record["command"]))

    origin = Origin(run.id, masker=masker_for(worktree.root, run.inputs))
    settings = RunSettings(worktree.root, origin, progress=on_command, stop=stop)
    unjudged = {each.rule for each in so_far.keys if each.rule.command}
    start = execution.facts["start"]
    refusals: list[str] = []
    for graph_file in dict.fromkeys([run.graph_file, GRAPH_FILE]):
        was_there = git_line(worktree.root, "cat-file", "-e", f"{start}:./{graph_file}") is not None
        if not unjudged or not (was_there or (worktree.root / graph_file).exists()):
            continue
        verdict = _settled(worktree.root, graph_file, start, seen, settings)
        unjudged -= {each.rule for each in verdict.keys}
        refusals += [f"{each.key}: {each.reason}" for each in verdict.keys if _was_refused(each.reason)]
        held = pool.take_in(worktree, held)
        worktree.revert()  # what one graph's commands leave is not the next one's code
        worktree.clean()
    pool.witness(passes)
    return tuple(refusals)


def _settled(root: Path, graph_file: str, base: str, trusted: set[str], settings: RunSettings) -> Verdict:
    snapshot = at_worktree(root)
    terms = terms_for(snapshot, base, False, None)._replace(rerun=True, ran=trusted)
    gate = open_gate(snapshot, graph_file, terms)
    return settle(gate, gate.verdict(), settings)


def _was_refused(reason: str) -> bool:
    return reason.startswith(("WRONG_CHECKOUT", "EVIDENCE_UNTRACKABLE", "SCRATCH_FAILED"))
