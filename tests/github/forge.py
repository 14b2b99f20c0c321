"""A stand-in for GitHub: pull request refs, depth-1 checkouts, events and the comments API."""

import json
import re
import shutil
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support import PROJECT, Repo, Said

BOT = {"login": "github-actions[bot]", "type": "Bot"}
_IDS = count(1000)
INPUTS = yaml.safe_load((PROJECT / "action.yml").read_text())["inputs"]


class Api(ThreadingHTTPServer):
    """Serves two comments a page. With `status` set, every write gets that."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.comments, self.status = [], None
        self.pull, self.events = None, []  # the pull request as it is now, and its history
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body, link=""):
        self.send_response(status)
        self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        if self.path == "/user" or self.headers["Authorization"] != "Bearer dummy":
            return self.reply(403, {"message": "Resource not accessible by integration"})
        if "/pulls/" in self.path:
            return self.reply(200 if self.server.pull else 404, self.server.pull)
        if "/events" in self.path:
            return self.reply(200, self.server.events)
        page = int(found[1]) if (found := re.search(r"[?&]page=(\d+)", self.path)) else 1
        following = f'<{self.server.url}{self.path.partition("?")[0]}?page={page + 1}>; rel="next"'
        comments = self.server.comments
        return self.reply(
            200, comments[page * 2 - 2 : page * 2], following if len(comments) > page * 2 else ""
        )

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
        comments = self.server.comments
        if self.server.status:
            return self.reply(self.server.status, {"message": "no"})
        if self.command == "PATCH":
            self.comment()["body"] = body
        else:
            comments.append({"id": next(_IDS), "user": BOT, "body": body})
        return self.reply(200 if self.command == "PATCH" else 201, {})

    do_PATCH = do_POST

    def do_DELETE(self):
        self.server.comments[:] = [each for each in self.server.comments if each is not self.comment()]
        self.reply(200, None)

    def comment(self):
        return next((each for each in self.server.comments if self.path.endswith(f"/{each['id']}")), None)


class Cache:
    """The steps of action.yml around the gate. A ref reads its own entries and main's, and writes its own."""

    def __init__(self, folder):
        self.folder, self.entries = folder, []  # each has its ref and key

    def restore(self, ref, prefix, target):
        for scope in (ref, "refs/heads/main"):
            found = [key for owner, key in self.entries if owner == scope and key.startswith(prefix)]
            if found and prefix:
                return shutil.copytree(self.folder / found[-1], target, dirs_exist_ok=True)
        return None

    def save(self, ref, key, source):
        shutil.copytree(source, self.folder / key)
        self.entries.append((ref, key))


class Job(NamedTuple):
    """An event, with the checkout that actions/checkout makes for it."""

    name: str
    payload: dict
    workspace: Repo

    def run(self, code=0, api=None, event=None, cache=None, **inputs):
        """`event` holds variables of the runner."""
        ref = "refs/pull/7/merge" if "pull_request" in self.payload else self.payload.get("ref", "")
        variables = {
            "GITHUB_SHA": self.workspace.git("rev-parse", "HEAD"),
            "GITHUB_REF": ref,
            "GITHUB_RUN_ID": str(next(_IDS)),
        }
        variables |= {"GITHUB_API_URL": api.url if api else "", **(event or {})}
        if not cache:
            return self.step([], code, variables, inputs)
        names = self.step(["--prepare-cache"], 0, variables, inputs).outputs
        for prefix in (names["base"], names["own"]):
            cache.restore(ref, prefix, self.workspace.path / names["path"])
        ran = self.step([], code, variables | {"GK_CACHE": names["path"]}, inputs)
        if ran.outputs.get("save-cache"):
            cache.save(ref, names["key"], self.workspace.path / names["path"])
        return ran

    def step(self, arguments, code, variables, inputs):
        temp = Path(tempfile.mkdtemp(dir=self.workspace.path.parent))
        (temp / "event.json").write_text(json.dumps(self.payload))
        defaults = {name.replace("-", "_"): spec["default"] for name, spec in INPUTS.items()}
        said = self.workspace.gk(
            "action",
            *arguments,
            code=code,
            GITHUB_EVENT_NAME=self.name,
            GITHUB_EVENT_PATH=str(temp / "event.json"),
            GITHUB_WORKSPACE=str(self.workspace.path),
            GITHUB_REPOSITORY="team/app",
            GITHUB_OUTPUT=str(temp / "output"),
            GITHUB_STEP_SUMMARY=str(temp / "summary"),
            RUNNER_TEMP=str(temp),
            **variables,
            **{
                f"GK_INPUT_{name.upper()}": str(value)
                for name, value in (defaults | {"token": "dummy"} | inputs).items()
            },
        )
        written = re.findall(r"([\w-]+)<<(\w+)\n(.*)\n\2", (temp / "output").read_text())
        summary = (temp / "summary").read_text() if (temp / "summary").exists() else ""
        return Ran(said, {name: value for name, _, value in written}, summary)


class Ran(NamedTuple):
    log: Said
    outputs: dict
    summary: str


def _checkout(repo, commit):
    workspace = Repo(tempfile.mkdtemp(dir=repo.path.parent))
    workspace.git("init", "-q", "--template=")
    workspace.git("remote", "add", "origin", repo.path.as_uri())
    workspace.git("fetch", "-q", "--depth=1", "origin", f"{commit}:refs/remotes/checked-out")
    workspace.git("checkout", "-q", "--detach", commit)
    return workspace


def _test_merge(repo, branch):
    tree = repo.git("merge-tree", "--write-tree", "main", branch)
    merge = repo.git("commit-tree", tree, "-p", "main", "-p", branch, "-m", "Merge")
    repo.git("update-ref", "refs/pull/7/merge", merge)
    return merge


def pull_request(repo, branch="topic", name="pull_request", **more):
    merge = _test_merge(repo, branch)
    request = {
        "number": 7,
        "head": {"sha": repo.git("rev-parse", branch)},
        "base": {"sha": repo.git("merge-base", "main", branch), "ref": "main"},  # lags, as GitHub's can
        "merge_commit_sha": merge,
    }
    checked_out = merge if name == "pull_request" else repo.git("rev-parse", "main")
    payload = {"action": "synchronize", "pull_request": request, "repository": {"default_branch": "main"}}
    return Job(name, payload | more, _checkout(repo, checked_out))


def merge_group(repo, branch="topic"):
    group = {"head_sha": _test_merge(repo, branch), "base_sha": repo.git("rev-parse", "main")}
    return Job("merge_group", {"merge_group": group}, _checkout(repo, group["head_sha"]))


def push(repo, branch="main", before=None):
    after = repo.git("rev-parse", branch)
    payload = {
        "ref": f"refs/heads/{branch}",
        "before": before or repo.git("rev-parse", f"{branch}^"),
        "after": after,
        "repository": {"default_branch": "main"},
    }
    return Job("push", payload, _checkout(repo, after))
