"""What each kind of event asks the gate to judge."""

from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.github.checkout import Checkout
from gkgate.github.runner import Inputs, Trigger


class Range(NamedTuple):
    """Commits: the one whose rules hold, and the two that the change lies between."""

    name: str
    base: str
    start: str
    end: str


class Case(NamedTuple):
    commit: str
    change: Range | None = None
    allow_policy_change: bool = False
    merged: bool = False  # nobody can add evidence to this commit
    may_run: bool = True


def case_of(event: Trigger, inputs: Inputs, checkout: Checkout) -> Case:
    try:
        if "pull_request" in event.payload:
            return _pull_request(event, inputs, checkout)
        if event.name == "merge_group":
            group = event.payload["merge_group"]
            return _merged(checkout.need(group["head_sha"]), checkout.need(group["base_sha"]))
        return _branch(event, checkout)
    except (KeyError, TypeError) as error:
        raise GkError("BAD_EVENT", f"the {event.name} event lacks {error}") from None


def _pull_request(event: Trigger, inputs: Inputs, checkout: Checkout) -> Case:
    request: dict[str, Any] = event.payload["pull_request"]
    repository = checkout.repository
    head = checkout.need(request["head"]["sha"])
    name = request["base"].get("ref", "the base")
    may_run = event.name != "pull_request_target"  # that job holds secrets and a write token
    candidates = [repository.commit("HEAD"), event.sha] if may_run else [request.get("merge_commit_sha")]
    found = filter(None, map(checkout.find, candidates))
    merge = next((commit for commit in found if repository.parents(commit)[1:] == [head]), None)
    if merge:  # its first parent is the base as it is now, which the payload's may lag
        base = checkout.need(repository.parents(merge)[0])
        change = Range(name, base, base, merge)
    elif inputs.against_merge:
        raise GkError(
            "NO_MERGE_COMMIT", "GitHub has no test merge of this pull request", "resolve its conflicts"
        )
    else:
        base = checkout.need(request["base"]["sha"])
        change = Range(name, base, checkout.fork_point(base, head), head)
    # Only the event that adds the label counts: a label that stayed on would approve later pushes too.
    labelled = event.payload.get("action") == "labeled" and event.payload["label"]["name"] == inputs.label
    return Case(change.end if inputs.against_merge else head, change, labelled, may_run=may_run)


def _merged(commit: str, before: str | None) -> Case:
    """Its pull request already answered for any change of rules."""
    change = Range(before[:10], before, before, commit) if before else None
    return Case(commit, change, allow_policy_change=True, merged=True)


def _branch(event: Trigger, checkout: Checkout) -> Case:
    payload = event.payload
    pushed = event.name == "push" and not payload.get("deleted")
    commit = checkout.need(payload["after"]) if pushed else checkout.repository.commit("HEAD")
    ref = payload["ref"] if pushed else event.ref
    default = payload.get("repository", {}).get("default_branch")
    # These events have the default branch's ref and secrets, whatever code the job has checked out.
    foreign = event.name in ("workflow_run", "issue_comment") and commit != event.sha
    if not foreign and ref == f"refs/heads/{default}":
        return _merged(commit, checkout.find(payload.get("before")))
    if not default:
        return Case(commit, may_run=not foreign)
    base = checkout.tip(default)
    start = checkout.fork_point(base, commit)
    if start == commit:  # such as a release tag on the default branch
        return _merged(commit, checkout.find(next(iter(checkout.repository.parents(commit)), None)))
    return Case(commit, Range(default, base, start, commit), may_run=not foreign)
