"""`--pr`: push the run's branch, and open or update its one pull request through the user's `gh`."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError, counted
from gkgate.evidence.verdict import Verdict
from gkgate.execute.execution import Execution, OnProgress
from gkgate.git.process import git_line, try_git
from gkgate.git.project import top_of
from gkgate.report import markdown
from gkgate.run.ledger import is_work
from gkgate.run.run import Run

_GH_SECONDS = 120
_MAX_BODY = 60_000  # GitHub takes 65,536 characters
_OPENS, _CLOSES = "<!-- gk execute -->", "<!-- /gk execute -->"


def require_publishing(root: Path, base_branch: str | None) -> str:
    """The remote to push to, chosen as `git push` would."""
    if not shutil.which("gh"):
        raise GkError("GH_MISSING", "--pr needs GitHub's `gh`, which is not on PATH", "install it and log in")
    remotes = (git_line(root, "remote") or "").split()
    settings = (f"branch.{base_branch}.pushRemote", "remote.pushDefault", f"branch.{base_branch}.remote")
    wanted = [*(git_line(root, "config", key) for key in settings), "origin"]
    if len(remotes) == 1:
        wanted += remotes
    for remote in wanted:
        if remote and remote in remotes:
            return remote
    raise GkError("NO_REMOTE", "--pr needs a remote to push to", "add one with `git remote add origin URL`")


def publish(execution: Execution, verdict: Verdict, progress: OnProgress) -> None:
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
    listed = _gh(execution, "list", "--head", execution.branch, "--state", "open", "--json", "url,body")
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
        options = ["--head", execution.branch, "--title", _title(run)]
        if base and git_line(execution.top, *git, "ls-remote", "--heads", remote, f"refs/heads/{base}"):
            options += ["--base", base]
        url = _gh(execution, "create", *options, "--body-file", "-", stdin=body).strip().rpartition("\n")[2]
    execution.save(pull_request=url)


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
    texts = (
        value for value in run.meta.get("inputs", {}).values() if isinstance(value, str) and value.strip()
    )
    words = f"{run.plan['name']}: {next(texts, run.plan['description'])}".replace("\0", "").split()
    return " ".join(words).removesuffix(":")[:120]


def _body(run: Run, verdict: Verdict) -> str:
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
    text = f"{markdown.verdict_markdown(verdict)}\n\n{story}"
    return f"{_OPENS}\n{text[:_MAX_BODY]}\n{_CLOSES}"
