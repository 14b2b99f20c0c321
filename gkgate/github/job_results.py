"""The results that a job trusts: its own, those of its workflow's other jobs, and passes from the cache.

The cache is that of actions/cache. A pull request reads its own entries and its base's, and writes only its
own, so nothing that it makes can reach the default branch.

The replay of a retired test is meant to fail, so a pull request also keeps the failures of its trials, for
the run that the accepting label starts.
"""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from gkgate import __version__
from gkgate.base.files import write_atomic
from gkgate.evidence.record import Record, sha256
from gkgate.evidence.results import Results
from gkgate.git.repository import Repository
from gkgate.github.acceptance import Memo
from gkgate.github.runner import Inputs, Trigger
from gkgate.harness.roll_call import coverage_shortfalls, without_details
from gkgate.runners.cases import Case

_MEMO_FILE = "memo"
_MAX_CACHED = 3000
_RUNNER_KIND = ("RUNNER_OS", "RUNNER_ARCH", "RUNNER_ENVIRONMENT", "ImageOS")


def prepare_cache(
    inputs: Inputs,
    trigger: Trigger,
    repository: Repository,
    workflow_commit: str,
    environment: Mapping[str, str],
) -> dict[str, str]:
    """Empty the cache's folder, and return the outputs with which action.yml restores and saves it."""
    # An entry is found only under the path that saved it. The workspace's is the same on every runner.
    has_git_folder = (inputs.workspace / ".git").is_dir()
    if has_git_folder:
        path = ".git/gk-cache"
    else:
        path = f"{environment.get('RUNNER_TEMP', '')}/gk-cache"
    shutil.rmtree(inputs.workspace / path, ignore_errors=True)

    tree = repository.whole_tree(workflow_commit)
    workflows = [
        repository.trees.subtree(tree, f".github/{folder}").hex() for folder in ("workflows", "actions")
    ]
    workflow = [
        environment.get("GITHUB_WORKFLOW"),
        environment.get("GITHUB_WORKFLOW_REF", "").partition("@")[0],
    ]
    # Each job of a matrix, such as one per Python, has its own passes. Those of gk's own matrix share.
    job = [] if inputs.is_part_of_matrix else _job_identity(environment)
    runner = [environment.get(name) for name in _RUNNER_KIND]
    context = [__version__, workflows, workflow, job, runner, repository.prefix, inputs.graph]

    def prefix(ref: str) -> str:
        return f"gk-{sha256(json.dumps(context))[:24]}-{sha256(ref)[:8]}-"

    base = environment.get("GITHUB_BASE_REF") or trigger.payload.get("repository", {}).get("default_branch")
    base_prefix = prefix(f"refs/heads/{base}")
    return {
        "path": path,
        "own": prefix(trigger.ref),
        "base": base_prefix if base and base_prefix != prefix(trigger.ref) else "",
        "key": prefix(trigger.ref) + os.urandom(8).hex(),
    }


def _job_identity(environment: Mapping[str, str]) -> list[str | None]:
    """A called workflow does not see its caller's matrix, but the setup-* actions put versions in PATH."""
    tool_cache = environment.get("RUNNER_TOOL_CACHE")
    folders = environment.get("PATH", "").split(os.pathsep)
    tools = [each.removeprefix(tool_cache) for each in folders if tool_cache and each.startswith(tool_cache)]
    return [*(environment.get(name) for name in ("GITHUB_JOB", "GITHUB_ACTION", "GK_MATRIX")), *tools]


def reuses_failed_trials(inputs: Inputs, trigger: Trigger) -> bool:
    """A label brings no new code, and the job that gathers a matrix's results could run nothing again."""
    is_label = trigger.payload.get("action") in ("labeled", "unlabeled") and trigger.attempt <= 1
    return is_label or inputs.records is not None


class JobResults(Results):
    """They lie in a folder of the job's. What a clone has stored for itself counts for nothing here."""

    def __init__(self, folder: Path, project: str, cache: Path | None, with_failures: bool) -> None:
        super().__init__(folder, project)
        self._with_failures = with_failures
        self._cache = Results(cache) if cache else None
        # Listed before any command runs, so that none can add a pass of its own making.
        self._cached = self._cache.names() if self._cache else []
        self._in_cache = set(self._cached)
        self._own: dict[str, Record] = {}
        self._reused: set[str] = set()

    def read(self, name: str) -> Record | None:
        if name in self._own:
            return self._own[name]
        result = None
        if self._cache and name in self._in_cache:
            result = self._cache.read(name)
        if result is None or (result["outcome"] != "pass" and not self._with_failures):
            return None
        self._reused.add(name)
        return result

    def cases(self, name: str) -> list[Case] | None:
        if self._cache and name not in self._own:
            return self._cache.cases(name)
        return super().cases(name)

    def keep(self, name: str, result: Record, cases: list[Case] | None) -> None:
        self._own[name] = result
        super().keep(name, result, cases)

    def gather(self, folder: Path) -> set[str]:
        """Take in what other jobs of this workflow exported. Returns the ids of what they ran."""
        ran = set()
        for exported in map(Results, sorted(path for path in folder.iterdir() if path.is_dir())):
            for name in exported.names():
                result = exported.read(name)
                has_failed = name in self._own and self._own[name]["outcome"] == "fail"
                if result and not has_failed:
                    self.keep(name, result, exported.cases(name))
                    ran |= {result["id"]} if exported.folder.name.startswith("ran-") else set()
        return ran

    def export(self, folder: Path) -> None:
        """For the job that gathers. Each job has a folder of its own, so that uploads can be merged."""
        for kind, names in (("ran", self._own), ("reused", self._reused - self._own.keys())):
            target = Results(folder / f"{kind}-{os.urandom(8).hex()}")
            for name in names:
                self._copy(name, target)

    def save_cache(self, memo: Memo | None) -> bool:
        """Returns whether the cache's folder is worth saving. Only a pull request has a `memo`."""
        if self._cache is None:
            return False
        used = filter(None, map(self.read, [*self._own, *self._reused]))
        passed_keys = {result["key"] for result in used if result["outcome"] == "pass"}
        kept = {*self._cached[:_MAX_CACHED], *self._reused} - self._own.keys()
        for path in list(self._cache.folder.glob("*")):
            if path.stem not in kept and path.name != _MEMO_FILE:
                path.unlink()
        for name, result in self._own.items():
            # Trials begin once the key's own run has passed.
            if result["outcome"] == "pass" or (memo and result["key"] in passed_keys):
                self._copy(name, self._cache)
        earlier = self.memo() or Memo()
        has_new_memo = memo is not None and (memo.listed, memo.accepted) != (
            earlier.listed,
            earlier.accepted,
        )
        if memo:
            write_atomic(self._cache.folder / _MEMO_FILE, memo.to_json())
        return bool(self._own) or has_new_memo

    def memo(self) -> Memo | None:
        file = self._cache.folder / _MEMO_FILE if self._cache else None
        if file and file.is_file():
            return Memo.from_json(file.read_bytes())
        return None

    def _copy(self, name: str, target: Results) -> None:
        """Without output or messages: the runner masks no secret in an artifact or a cache."""
        result = self.read(name)
        cases = self.cases(name)
        if result is not None:
            bare = cases and [without_details(case) for case in cases]
            output = coverage_shortfalls(result["command"]["output"])
            target.keep(name, {**result, "command": {**result["command"], "output": output}}, bare)
