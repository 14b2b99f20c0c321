"""`--pr`: push the run's branch, and open or update its one pull request through the user's `gh`."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError, counted
from gkgate.execute.execution import Execution, OnProgress
from gkgate.git.process import git_line, try_git
from gkgate.git.project import top_of
from gkgate.report import markdown
from gkgate.report.formats import verdict_as
from gkgate.run.ledger import is_work
from gkgate.run.run import Run
from gkgate.run.run_verdict import RunVerdict

_GH_SECONDS = 120
_MAX_BODY = 60_000  # GitHub takes 65,536 characters
_REPOSITORY = (
    r"(?:\w+://)?(?:[^@/]+@)?(?P<host>\w[\w.-]*)(?::\d+)?"
    r"[:/](?P<owner>\w[\w.-]*)/(?P<name>[\w.-]+?)(?:\.git)?/?"
)
_OPENS, _CLOSES = "<!-- gk execute -->", "<!-- /gk execute -->"


def require_publishing(root: Path, base_branch: str | None) -> str:
    """The remote to push to, chosen as `git push` would."""
    if not shutil.which("gh"):
        raise GkError("GH_MISSING", "--pr needs GitHub's `gh`, which is not on PATH", "install it and log in")
    remotes = (git_line(root, "remote") or "").split()
    settings = (f"branch.{base_branch}.pushRemote", "remote.pushDefault", f"branch.{base_branch}.remote")
    wanted = [*(git_line(root, "config", key) for key in settings), "origin"]
    if wanted[2] == "upstream":  # in a fork's clone, that is where one pulls from and may not push
        wanted.insert(2, "origin")
    if len(remotes) == 1:
        wanted += remotes
    for remote in wanted:
        if remote and remote in remotes:
            return remote
    raise GkError("NO_REMOTE", "--pr needs a remote to push to", "add one with `git remote add origin URL`")


def publish(execution: Execution, verdict: RunVerdict, progress: OnProgress) -> None:
    base = execution.facts["base_branch"]
    run = execution.run()
    remote = require_publishing(execution.checkout, base)
    progress("push", execution.branch, f"to {remote}")
    git = _remote_options(execution, remote)
    ref = f"refs/heads/{execution.branch}"
    done = try_git(execution.top, *git, "push", "--quiet", "--", remote, f"{ref}:{ref}")  # with the hooks
    if done.returncode:
        raise _failed(execution, f"git push failed:\n{(done.stdout + done.stderr).decode(errors='replace')}")
    body = _body(run, verdict)
    target = _target_remote(execution.checkout, base, remote)
    in_repo, head = _from_fork(execution, remote, target)
    listed = _gh(
        execution, "list", *in_repo, "--head", execution.branch, "--state", "open", "--json", "url,body"
    )
    try:
        found = [(each["url"], each.get("body") or "") for each in json.loads(listed)]
    except (ValueError, TypeError, KeyError):
        raise _failed(execution, f"gh pr list gave no list of pull requests: {listed[:200]}") from None
    if found:
        url, written = found[0]
        # What people have added around the scorecard stays.
        before, _, rest = written.partition(_OPENS)
        if before and not rest:
            before += "\n\n"
        _gh(execution, "edit", url, "--body-file", "-", stdin=before + body + rest.partition(_CLOSES)[2])
    else:
        options = [*in_repo, "--head", head, "--title", _title(run)]
        if base and git_line(
            execution.top,
            *_remote_options(execution, target),
            "ls-remote",
            "--heads",
            target,
            f"refs/heads/{base}",
        ):
            options += ["--base", base]
        url = _gh(execution, "create", *options, "--body-file", "-", stdin=body).strip().rpartition("\n")[2]
    execution.save(pull_request=url)


def _target_remote(root: Path, base_branch: str | None, pushed_to: str) -> str:
    """Where the pull request goes: the one that `gh repo set-default` chose, or that a fork was made from."""
    remotes = (git_line(root, "remote") or "").split()
    chosen = [name for name in remotes if git_line(root, "config", f"remote.{name}.gh-resolved") == "base"]
    wanted = [*chosen, "upstream", git_line(root, "config", f"branch.{base_branch}.remote")]
    return next((name for name in wanted if name and name in remotes), pushed_to)


def _from_fork(execution: Execution, pushed_to: str, target: str) -> tuple[list[str], str]:
    """gh's options for the target's repository, and the name by which that knows the run's branch."""
    urls = (git_line(execution.checkout, "config", f"remote.{name}.url") for name in (pushed_to, target))
    fork, parent = (re.fullmatch(_REPOSITORY, url or "") for url in urls)
    if not fork or not parent or fork.groups() == parent.groups():
        return [], execution.branch
    # gh itself looks up what an alias in ~/.ssh/config stands for; such a name has no dot.
    repository = "/".join(parent.groups() if "." in parent["host"] else parent.groups()[1:])
    return ["--repo", repository], f"{fork['owner']}:{execution.branch}"


def _remote_options(execution: Execution, remote: str) -> tuple[str, ...]:
    """Git's options for a remote at a relative path, which it would look for beside the worktree."""
    url = git_line(execution.checkout, "remote", "get-url", "--push", remote) or ""
    nearby = top_of(execution.checkout) / url
    is_relative = url and not os.path.isabs(url) and os.path.exists(nearby)
    return ("-c", f"url.{nearby}.insteadOf={url}") if is_relative else ()


def _gh(execution: Execution, *args: str, stdin: str = "") -> str:
    env = clean_environment() | {"GH_PROMPT_DISABLED": "1", "NO_COLOR": "1", "CLICOLOR_FORCE": "0"}
    try:
        done = subprocess.run(
            ["gh", "pr", *args],
            cwd=execution.top,
            env=env,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_GH_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise _failed(execution, f"gh pr {args[0]} gave no answer in {_GH_SECONDS} s") from None
    if done.returncode:
        raise _failed(execution, f"gh pr {args[0]} failed: {done.stderr}")
    return done.stdout


def _failed(execution: Execution, message: str) -> GkError:
    hint = f"the gate said {execution.facts['verdict']} on the branch {execution.branch}; "
    hint += f"try again with `gk execute --resume {execution.id}`"
    details = {"id": execution.id, "branch": execution.branch, "verdict": execution.facts["verdict"]}
    return GkError("PUBLISH_FAILED", message.strip(), hint, details)


def _title(run: Run) -> str:
    words = f"{run.plan['name']}: {run.task or run.plan['description']}".split()
    return " ".join(words).removesuffix(":")[:120]


def _body(run: Run, verdict: RunVerdict) -> str:
    work = [event for event in run.all_events() if is_work(event)]
    steps = [
        f"{event.get('job', event['node'])}: {event['status']} {event.get('result') or ''}".strip()[:200]
        for event in work
    ]
    tokens = sum(event.get("tokens") or 0 for event in work)
    cost = sum(event.get("cost_usd") or 0 for event in work)
    spent = [counted(len(work), "attempt")]
    if tokens:
        spent.append(counted(int(tokens), "token"))
    if cost:
        spent.append(f"${cost:.2f}")
    story = markdown.folded(f"Run {run.id}: {', '.join(spent)}", markdown.block(steps[-100:]))
    text = f"{verdict_as('markdown', verdict.gate, run.root, with_output=False)}\n\n{story}"
    if verdict.objections:
        text = f"## The run is BLOCK\n\n{markdown.block(run.masked(verdict.objections))}\n\n{text}"
    return f"{_OPENS}\n{text[:_MAX_BODY]}\n{_CLOSES}"
