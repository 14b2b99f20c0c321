"""What each kind of event asks the gate to judge."""

from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.github.checkout import Checkout
from gkgate.github.runner import Trigger


class Subject(NamedTuple):
    """Commits. The change lies between `start` and `commit`, and the rules of `base` hold for it too."""

    commit: str  # what the commands run on
    base_name: str = ""
    base: str | None = None
    start: str | None = None
    head: str | None = None  # of a pull request, where `commit` is its merge result
    merged: bool = False  # nobody can add evidence to this commit
    may_run: bool = True


def subject_of(trigger: Trigger, checkout: Checkout) -> Subject:
    try:
        if "pull_request" in trigger.payload:
            return _pull_request(trigger, checkout)
        if trigger.name == "merge_group":
            group = trigger.payload["merge_group"]
            return _merged(checkout.need(group["head_sha"]), checkout.need(group["base_sha"]))
        return _branch(trigger, checkout)
    except (KeyError, TypeError) as error:
        raise GkError("BAD_EVENT", f"the {trigger.name} event lacks {error}") from None


def _pull_request(trigger: Trigger, checkout: Checkout) -> Subject:
    request: dict[str, Any] = trigger.payload["pull_request"]
    repository = checkout.repository
    head = checkout.need(request["head"]["sha"])
    name = request["base"].get("ref", "the base")
    candidates = (
        [trigger.sha, repository.commit("HEAD")] if trigger.may_run else [request.get("merge_commit_sha")]
    )
    found = filter(None, map(checkout.find, candidates))
    merge = next((commit for commit in found if repository.parents(commit)[1:] == [head]), None)
    # Its first parent is the base as it is now, which the payload's may lag.
    base = repository.parents(merge)[0] if merge else request["base"]["sha"]
    if merge and not _is_up_to_date(checkout, base, request["base"]):
        merge, base = None, checkout.tip(name)
    base = checkout.need(base)
    return Subject(merge or checkout.merge(base, head), name, base, base, head, may_run=trigger.may_run)


def _is_up_to_date(checkout: Checkout, merged_with: str, base: dict[str, str]) -> bool:
    """After a pull request gets a new base, GitHub's test merge may still be the one with the former."""
    if "ref" not in base or merged_with == base["sha"] or merged_with == checkout.tip(base["ref"]):
        return True
    older = checkout.find(base["sha"])
    newer = checkout.tip(base["ref"])
    is_on_branch = checkout.fork_point(newer, checkout.need(merged_with)) == merged_with
    return is_on_branch and (older is None or checkout.fork_point(merged_with, older) != merged_with)


def _merged(commit: str, before: str | None) -> Subject:
    """Its pull request has already answered for any change of rules or tests."""
    return Subject(commit, (before or "")[:10], before, before, merged=True)


def _branch(trigger: Trigger, checkout: Checkout) -> Subject:
    payload = trigger.payload
    is_push = trigger.name == "push" and not payload.get("deleted")
    if is_push:
        commit = checkout.need(payload["after"])
    else:
        commit = checkout.repository.commit("HEAD")
    ref = payload["ref"] if is_push else trigger.ref
    default = payload.get("repository", {}).get("default_branch")
    # These events have the default branch's ref and secrets, whatever code the job has checked out.
    is_foreign = trigger.name in ("workflow_run", "issue_comment") and commit != trigger.sha
    if not is_foreign and ref == f"refs/heads/{default}":
        return _merged(commit, checkout.find(payload.get("before")))
    if not default:
        return Subject(commit, may_run=not is_foreign)
    base = checkout.tip(default)
    start = checkout.fork_point(base, commit)
    if start == commit:  # such as a release tag on the default branch
        return _merged(commit, checkout.find(next(iter(checkout.repository.parents(commit)), None)))
    return Subject(commit, default, base, start, may_run=not is_foreign)
