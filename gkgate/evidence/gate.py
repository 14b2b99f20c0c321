"""`gk gate`: take a snapshot, find its base, run what is due if asked, and judge."""

from collections.abc import Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Literal, NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import Files
from gkgate.evidence.change import Acceptance, Change, change_against, change_to_merge, same_rules
from gkgate.evidence.judge import judge
from gkgate.evidence.policy import Policy, load_policy
from gkgate.evidence.results import Results
from gkgate.evidence.terms import Terms
from gkgate.evidence.verdict import Verdict
from gkgate.git.process import ignored
from gkgate.git.project import GRAPH_FILE
from gkgate.git.snapshot import Snapshot, Worktree, take_snapshot

if TYPE_CHECKING:
    from gkgate.evidence.due import CommandProgress

Commands = Literal["none", "due", "all"]


class Gate(NamedTuple):
    """One snapshot, with all that its verdict depends on."""

    snapshot: Files
    terms: Terms
    own: Policy | None  # None where the change deletes the graph
    base: Policy | None
    keys: Sequence[str] = ()

    def verdict(self) -> Verdict:
        return judge(self.own, self.snapshot, self.terms, self.base, self.keys)


def open_gate(snapshot: Files, graph_file: str, terms: Terms, keys: Sequence[str] = ()) -> Gate:
    """Read the rules of both sides. Its own are those of the merge result, where there is one."""
    change = terms.change
    if terms.results is None and isinstance(snapshot, Snapshot):
        terms = terms._replace(results=Results.of(snapshot.repository))
    if change is None:
        return Gate(snapshot, terms, _requiring(load_policy(snapshot, graph_file), keys, None), None, keys)
    if (
        change.base.exists(GRAPH_FILE)
        and change.end.exists(graph_file)
        and same_rules(change.base, change.end, graph_file)
    ):
        own = base = load_policy(change.end, graph_file)
        return Gate(snapshot, terms, _requiring(own, keys, None), base, keys)
    base_policy = change.base_policy(graph_file)
    if base_policy and not change.end.exists(graph_file):
        # A branch from before the project existed, which leaves it alone, owes it nothing.
        return Gate(
            snapshot, terms, None, base_policy if change.start.tree != change.end.tree else None, keys
        )
    own = _requiring(load_policy(change.end, graph_file), keys, base_policy)
    return Gate(snapshot, terms, own, base_policy, keys)


def _requiring(own: Policy, keys: Sequence[str], base: Policy | None) -> Policy:
    """Any key that the graph declares may be asked for, and any that only the base requires."""
    if not keys:
        return own
    declared = [own.declared_key(key) for key in keys]
    return own.only(
        key for key in declared if key in own.rules or not base or base.declared_key(key) not in base.required
    )


def terms_for(
    snapshot: Files,
    base: str | None,
    find_base: bool,
    acceptance: Acceptance | None,
    revision: str | None = None,
) -> Terms:
    """Against `base` or else, with `find_base`, against the branch that the work will merge into."""
    change: Change | None = None
    if base is not None:
        if not isinstance(snapshot, Snapshot):
            raise GkError("NOT_A_REPOSITORY", "--base needs a git repository", "run `git init` first")
        change = change_against(snapshot, base)._replace(is_named=True)
    elif find_base and isinstance(snapshot, Snapshot):
        change = change_to_merge(snapshot, revision)
        if change and change.is_empty():
            return Terms(landed=True)  # with nothing to merge, every key would pass for untouched
    return Terms(change and change._replace(acceptance=acceptance))


def run_gate(
    root: Path,
    graph_file: str = GRAPH_FILE,
    *,
    staged: bool = False,
    revision: str | None = None,
    base: str | None = None,
    find_base: bool = False,
    acceptance: Acceptance | None = None,
    keys: Sequence[str] = (),
    commands: Commands = "none",
    distrust: bool = False,
    jobs: int | None = None,
    progress: "CommandProgress | None" = None,
    run: str | None = None,
    stop: Event | None = None,
) -> Verdict:
    """Judge the working tree, the index or a commit. `commands` are recorded for the run `run`.

    With `distrust`, as with all `commands`, no earlier run of a command counts.
    """
    snapshot = take_snapshot(root, staged, revision)
    terms = terms_for(snapshot, base, find_base, acceptance, revision)
    gate = open_gate(snapshot, graph_file, terms._replace(rerun=distrust or commands == "all"), keys)
    verdict = gate.verdict()
    if commands != "none" and (verdict.due or _lacks_a_replay_record(verdict)):
        from gkgate.evidence.due import RunSettings, settle  # most verdicts run nothing
        from gkgate.evidence.recorder import Origin

        verdict = settle(gate, verdict, RunSettings(root, Origin(run=run), jobs, progress, stop))
    plain = [each.rule.view for each in verdict.keys if each.proof and not each.record]
    if plain and isinstance(snapshot, Worktree):
        unseen = ignored(root, plain)
        verdict = verdict.with_notes(*(f"git ignores {path}, so CI will not see it" for path in unseen))
    if keys:
        return verdict.with_notes(f"only {', '.join(keys)} judged")
    return verdict


def _lacks_a_replay_record(verdict: Verdict) -> bool:
    return any(each.state == "missing" and each.record and each.rule.is_committed for each in verdict.keys)
