"""Planning a monorepo, against Turborepo. Needs the programs of tests/tools/install.sh."""

import json
import subprocess
import sys

from tests.bench.harness import Command, Row
from tests.support import GK, seeded
from tests.tools import program
from tests.workspaces.generated import EXCLUSIONS, GeneratedWorkspace
from tests.workspaces.support import differing, fingerprints, head

QUIET_TURBO = {"TURBO_TELEMETRY_DISABLED": "1", "TURBO_NO_UPDATE_NOTIFIER": "1", "TURBO_DAEMON": "false"}


def turbo_plan():
    return [program("turbo"), "run", "test", "--dry=json"]


def turbo_hashes(repo):
    done = repo.run(*turbo_plan(), **QUIET_TURBO)
    assert done.returncode == 0, done.stderr
    return {task["package"]: task["hash"] for task in json.loads(done.stdout)["tasks"]}


def count_runs(folder, root_uses_last, commits=100):
    """Print, for gk and for Turborepo, the package test runs of a history and the needed ones missed."""
    repo = seeded(folder)
    repo.git("rm", "-rq", "src")  # or the root would be a package to gk, and not to Turborepo
    workspace = GeneratedWorkspace(repo, size=21, libraries=300, root_uses_last=root_uses_last)
    repo.commit()
    planners = {
        "gk": lambda: fingerprints(head(repo)),
        "gk with exclusions": lambda: fingerprints(head(repo), excluded_patterns=EXCLUSIONS),
        "Turborepo": lambda: turbo_hashes(repo),
    }
    last = {name: plan() for name, plan in planners.items()}
    runs = dict.fromkeys(planners, 0)
    missed = dict.fromkeys(planners, 0)
    for _ in range(commits):
        needed = workspace.change()
        repo.commit()
        for name, plan in planners.items():
            now = plan()
            rerun = differing(last[name], now)
            runs[name] += len(rerun)
            missed[name] += len(needed - rerun)
            last[name] = now
    shape = "uses a package" if root_uses_last else "uses no package"
    for name in planners:
        print(
            f"The root {shape}. {name}: {runs[name]} of {21 * commits} runs, {missed[name]} missed",
            file=sys.stderr,
        )


def rows(folder):
    count_runs(folder / "history", root_uses_last=False)
    count_runs(folder / "history-with-tool", root_uses_last=True)
    repo = seeded(folder / "large")
    GeneratedWorkspace(repo, size=1000, libraries=2000)
    repo.criterion("tests", "command: 'true'\neach: package")
    repo.commit()
    subprocess.run(["git", "gc", "-q"], cwd=repo.path, check=True)
    plan = Command([GK, "gate", "--format", "matrix"], repo.path)
    turbo = Command(turbo_plan(), repo.path, env=QUIET_TURBO)
    name = "`gate --format matrix`, 1,000 packages"
    yield Row(name, plan, target=5, runs=7)
    yield Row(name, plan, (turbo,), "`turbo run --dry`", 1, 3)
