"""From nothing to gated: a graph, a criterion, hooks and a workflow. Nothing that exists is replaced."""

import re
from pathlib import Path
from typing import NamedTuple

import yaml

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk, create, read_file
from gkgate.evidence.policy import load_policy
from gkgate.git.process import git_line
from gkgate.git.project import GRAPH_FILE, STATE_DIR, own_folder
from gkgate.git.repository import Repository
from gkgate.graph.checks import CRITERIA_DIR, is_key
from gkgate.graph.sessions import slug
from gkgate.hooks.install import install
from gkgate.hooks.pre_commit_config import config_files, exclude_folder, excludes, names_gk
from gkgate.setup.action_source import own_action
from gkgate.setup.workflow import UNKNOWN_ACTION, check_name, workflow_text

_GRAPH = """\
# What a change must show before it merges. `gk schema graph` lists every field.
metadata:
  name: {name}
evidence:
  required_keys: [{key}]
  criteria: [{key}]
  freshness: strict
"""
_CRITERION = """\
---
{command}# Every file beside and below graph.yaml counts. Exclude those that cannot matter:
# paths: ["!/docs", "!*.md"]
---
The command passes on exactly this code.
"""


class SetUp(NamedTuple):
    files: list[tuple[Path, str]]  # each with what became of it
    todo: list[str]  # what only the user can do


def set_up(
    repository: Repository, command: str, key: str, action: str | None, matrix: bool, program: Path | None
) -> SetUp:
    root, top = repository.root, repository.top
    if not command.strip() or not is_key(key):
        raise GkError(
            "BAD_USAGE", "the command is empty" if is_key(key) else f"'{key}' cannot be an evidence key"
        )
    if action and not re.fullmatch(r"[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise GkError("BAD_USAGE", f"'{action}' is not an action", "write OWNER/REPO@REF")
    if (root / GRAPH_FILE).exists():
        load_policy(Disk(root))  # a graph that the hooks would refuse stops us before anything is written
    action = action or own_action() or UNKNOWN_ACTION
    default = (repository.default_branch() or "").removeprefix("origin/")
    branch = default or git_line(top, "symbolic-ref", "-q", "--short", "HEAD") or "main"
    name = f"gk-{slug(repository.prefix)}.yml" if repository.prefix else "gk.yml"
    criterion, workflow = (
        own_folder(root, CRITERIA_DIR) / f"{key}.md",
        own_folder(top, ".github/workflows") / name,
    )
    contents = {
        root / GRAPH_FILE: _GRAPH.format(name=_flow(slug(root.name)), key=_flow(key)),
        criterion: _CRITERION.format(
            command=yaml.safe_dump({"command": command.strip()}, allow_unicode=True, width=10_000)
        ),
        workflow: workflow_text(root, repository.prefix, command, branch, action, matrix),
    }
    files = {
        path: "created" if create(path, text.encode()) else "kept as it is" for path, text in contents.items()
    }
    if not names_gk(top, "pre-push"):
        files |= install(repository, [repository.prefix + GRAPH_FILE], program)

    policy, todo = load_policy(Disk(root)), []
    if key not in policy.required:
        todo.append(f"add {key} to evidence.required_keys in {GRAPH_FILE}")
    elif policy.rules[key].command != command.strip():
        todo.append(f"set `command` in {CRITERIA_DIR}/{key}.md, which does not have the one you gave")
    if UNKNOWN_ACTION in workflow.read_text(errors="replace"):
        todo.append(
            f"in {workflow.relative_to(top)}, replace {UNKNOWN_ACTION} with where gkgate is on GitHub"
        )
    stored = repository.prefix + (STATE_DIR if policy.folder.startswith(f"{STATE_DIR}/") else policy.folder)
    for config in config_files(top):
        if excludes(config, stored):
            continue
        if exclude_folder(config, stored):
            files[config] = f"now excludes {stored}/"
        else:
            todo.append(f"add {stored}/ to the top-level `exclude` of {config.name}")
    if b"prettier" in (read_file(root / "package.json", MIB, "package.json") or b""):
        if create(root / ".prettierignore", f"{STATE_DIR}/\n".encode()):
            files[root / ".prettierignore"] = "created"
        elif STATE_DIR not in (root / ".prettierignore").read_text(errors="replace"):
            todo.append(f"add {STATE_DIR}/ to .prettierignore")
    if repository.prefix:
        todo.append(f"check that the command needs nothing outside {repository.prefix}: no other file counts")
    check = f"on GitHub, make `{check_name(repository.prefix)}` a required check of the default branch"
    return SetUp(
        list(files.items()), [*todo, "gk gate --run", 'git add -A && git commit -m "Add the gate"', check]
    )


def _flow(text: str) -> str:
    return str(yaml.safe_dump([text], allow_unicode=True, default_flow_style=True)).strip()[1:-1]
