"""`gk gate`: take a snapshot, run commands if asked, and judge."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Files
from gkgate.evidence.change import Change, change_against
from gkgate.evidence.judge import judge
from gkgate.evidence.key_judge import Terms
from gkgate.evidence.policy import Policy, Rule, load_policy
from gkgate.evidence.record import is_rejection
from gkgate.evidence.verdict import Verdict
from gkgate.git.process import ignored
from gkgate.git.project import GRAPH_FILE
from gkgate.git.snapshot import Snapshot, Worktree, at_worktree, take_snapshot

if TYPE_CHECKING:
    from gkgate.evidence.running import CommandProgress

Commands = Literal["none", "unsatisfied", "all"]


class Policies(NamedTuple):
    own: Policy | None  # None where the change deletes the graph
    base: Policy | None


def load_policies(
    snapshot: Files, graph_file: str, change: Change | None, keys: Sequence[str] = ()
) -> Policies:
    base = change.base_policy(graph_file) if change else None
    if base and keys:
        base = base.only(key for key in base.required if key in keys)
    if change and base and not snapshot.exists(graph_file):
        # A branch from before the project existed, which leaves it alone, owes it nothing.
        return Policies(None, base if change.start.tree != change.end.tree else None)
    own = load_policy(snapshot, graph_file)
    if keys:
        own = own.only(key for key in keys if key in own.rules or not base or key not in base.required)
    return Policies(own, base)


def judge_change(snapshot: Snapshot, graph_file: str, base: str | None) -> Verdict:
    """The verdict on a snapshot as it stands, against `base` if there is one."""
    change = None if base is None else change_against(snapshot, base)
    policies = load_policies(snapshot, graph_file, change)
    return judge(policies.own, snapshot, Terms(change), policies.base)


def commands_due(verdict: Verdict, terms: Terms) -> list[Rule]:
    """The declared commands that are still to run."""
    due = []
    for each in verdict.keys:
        if not each.rule.command or each.waived or each.state in ("skipped", "no-match"):
            continue
        if each.record and is_rejection(each.record) and each.freshness == "fresh":
            continue  # a person's no stands until a person records again
        if each.rule.signers:  # an unsigned run cannot satisfy it, but a failed one can block it
            wanted = terms.rerun or (terms.merged and each.freshness != "fresh")
        else:
            wanted = not each.satisfied
        if wanted and not (each.trust == "rerun" and each.freshness == "fresh"):
            due.append(each.rule)
    return due


def run_gate(
    root: Path,
    graph_file: str = GRAPH_FILE,
    *,
    staged: bool = False,
    revision: str | None = None,
    base: str | None = None,
    allow_policy_change: bool = False,
    keys: Sequence[str] = (),
    commands: Commands = "none",
    jobs: int | None = None,
    progress: "CommandProgress" = lambda rule, record: None,
    run: str | None = None,
) -> Verdict:
    """Judge the working tree, the index or a commit. `commands` are recorded for the run `run`."""
    snapshot = take_snapshot(root, staged, revision)
    change = None
    if base is not None:
        if not isinstance(snapshot, Snapshot):
            raise GkError("NOT_A_REPOSITORY", "--base needs a git repository", "run `git init` first")
        change = change_against(snapshot, base, allow_policy_change)
    policies = load_policies(snapshot, graph_file, change, keys)
    terms = Terms(change, rerun=commands == "all")
    verdict = judge(policies.own, snapshot, terms, policies.base)
    notes = []
    if commands != "none" and (due := commands_due(verdict, terms)):
        from gkgate.evidence.leftovers import leftovers
        from gkgate.evidence.recorder import Origin
        from gkgate.evidence.running import run_rules

        batch = run_rules(root, snapshot, due, jobs, progress, Origin(run=run))
        after = at_worktree(root)
        if change and isinstance(after, Snapshot):
            change = change._replace(end=after)
        terms = terms._replace(change=change, ran=set(batch.ids))
        verdict = judge(policies.own, after, terms, policies.base)
        for index, each in enumerate(verdict.keys):
            is_stale = each.blocks and each.state == "ok"
            if is_stale and (lines := leftovers(snapshot, after, [each.rule]).ignore_lines):
                verdict.keys[index] = each._replace(fix=f"add {lines} to .gitignore, then {each.fix}")
        notes = batch.warnings
    plain = [each.rule.view for each in verdict.keys if each.proof and not each.record]
    if plain and isinstance(snapshot, Worktree):
        notes += [
            f"git ignores {path}, so CI will not see it (`git add -f` it)" for path in ignored(root, plain)
        ]
    if keys:
        notes.append(f"only {', '.join(keys)} judged")
    return verdict._replace(notes=(*verdict.notes, *notes))
