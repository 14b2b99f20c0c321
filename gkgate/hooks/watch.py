"""Noticing that another tool has switched gk's hooks off. Before git 2.54, nothing can prevent that.

This runs with each commit and each `gk gate --run`, so it asks git nothing until something has changed.
"""

from contextlib import suppress
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, write_atomic
from gkgate.git.repository import Repository
from gkgate.git.snapshot import Snapshot

# For each manager: the names of its settings, and where the script of a registered gk is.
_MANAGERS = {
    "husky": (".husky", ".husky/gk-pre-push.sh"),
    "lefthook": ("lefthook.", ".lefthook/pre-push/gk.sh"),
    "simple-git-hooks": ("simple-git-hooks.", ".githooks/gk-pre-push.sh"),
}


def hook_warnings(repository: Repository) -> list[str]:
    """Why the hooks that this clone has installed would no longer run."""
    try:
        config = (repository.common / "config").read_bytes()
        checked = repository.local / "hooks-checked"
        state = _state(repository, config)
        if b"[gk]" not in config or (checked.is_file() and checked.read_bytes() == state):
            return []
    except OSError:
        return []
    from gkgate.hooks.git_config import settings
    from gkgate.hooks.install import hook_problems

    if "graph" not in settings(repository):
        return []
    problems = hook_problems(repository)
    if not problems:
        with suppress(OSError):  # a read-only repository is only slower
            write_atomic(checked, state, durable=False)
    return [f"{problem.message}; {problem.hint}" for problem in problems]


def _state(repository: Repository, config: bytes) -> bytes:
    """Changes when a manager moves the hooks folder, writes a hook, or is missing from a new worktree."""
    facts = [line for line in config.lower().splitlines() if b"hook" in line]
    for folder in (repository.common / "hooks", repository.top / ".husky/_"):
        facts += [_content(folder / "pre-commit"), _content(folder / "pre-push")]
    return b"\0".join(facts)


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def adoption_notes(old: Snapshot, new: Snapshot) -> list[str]:
    """For a change that brings in a hook manager. Its author may have no hook of gk's left to say so."""
    if new.repository.prefix:
        return []
    return [
        f"this change adopts {name}, which switches off gk's hooks in clones with a git older than 2.54: "
        "run `gk hooks install` there, and commit what it writes"
        for name, (_, script) in _MANAGERS.items()
        if not new.entry(script) and _uses(new, name) and not _uses(old, name)
    ]


def _uses(snapshot: Snapshot, manager: str) -> bool:
    settings = _MANAGERS[manager][0]
    if any(name.startswith((settings, f".{settings}")) for name in snapshot.names("")):
        return True
    if manager != "simple-git-hooks":
        return False
    with suppress(GkError):  # a huge file, or a link out of the project
        return b'"simple-git-hooks"' in (snapshot.read("package.json", MIB) or b"")
    return False
