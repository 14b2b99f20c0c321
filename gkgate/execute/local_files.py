"""Files that reach a worktree without a commit: the user's uncommitted settings, and evidence and memory."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gkgate.base.environment import home
from gkgate.base.errors import GkError, some
from gkgate.base.files import Disk, write_atomic
from gkgate.git import worktrees
from gkgate.git.process import git, git_line, ignored, split_paths, tracked
from gkgate.git.project import EVIDENCE_DIR, RUNS_DIR, STATE_DIR, own_folder, top_of
from gkgate.graph.load import load_graph
from gkgate.graph.plan import Plan
from gkgate.hosts.catalog import HOSTS
from gkgate.masking import Masker
from gkgate.memory.notes import MEMORY_DIR

# Tools leave these beside the code. Committed, they would make parallel writers conflict.
_NEVER_CODE = ("__pycache__/", "node_modules/", ".DS_Store", f"**/{STATE_DIR}/tmp/")
_HOST_SETTINGS = (
    *(".claude/settings.json", ".claude/settings.local.json", ".codex/config.toml", ".cursor/cli.json"),
    *("opencode.json", "opencode.jsonc", ".omp/config.yml"),
    *(path for host in HOSTS.values() for path in (host.agents, host.skills)),
    *(f"{STATE_DIR}/models.{host}.json" for host in HOSTS),
)
_ADD_ONLY = (f"{RUNS_DIR}/", f"{EVIDENCE_DIR}/")  # too many files to have git look at each
_MANY_NAMES = 200
_RECORD_OR_ARTIFACT = re.compile(r"\d{8}T\d{9}-.*\.json|[0-9a-f]{64}.*")

FileTimes = dict[str, int | None]  # when each file was changed; None for one that never may be
MaskFile = Callable[[str, bytes], bytes | None]  # gives None for a file that must be left out


class RunDefinition(NamedTuple):
    """The files that a run goes by, from the project's root."""

    rules: list[str]  # the graph, the graphs that it runs, and their criteria
    refs: list[str]  # what nodes are told to read

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys([*self.rules, *self.refs]))


def definition_of(root: Path, plan: Plan) -> RunDefinition:
    found = RunDefinition([], [])
    for source in plan["sources"]:
        loaded = load_graph(Disk(root), source["file"])
        found.rules.extend([source["file"], *(document.file for document in loaded.criteria.values())])
        refs = (ref["path"] for node in loaded.graph["nodes"].values() for ref in node["refs"])
        found.refs.extend(path for path in map(os.path.normpath, refs) if (root / path).is_file())
    return found


def hashes_of(root: Path, files: Iterable[str]) -> dict[str, str]:
    present = (path for path in files if (root / path).is_file())
    return {path: hashlib.sha256((root / path).read_bytes()).hexdigest() for path in present}


def _with_secrets(root: Path, files: Iterable[str]) -> list[str]:
    """Those that hold a secret, or cannot be searched for one."""
    found = []
    masker = None
    for path in files:
        masker = masker or Masker(root)
        try:
            if masker.for_committing((root / path).read_bytes())[1]:
                found.append(path)
        except GkError:
            found.append(path)
    return found


def uncommitted_settings(
    root: Path, definition: RunDefinition, command: str | None, edits: list[str]
) -> list[str]:
    """Files that stay out of git: host settings, the agent's script, a brief that is ignored or has a secret.

    `edits` are the checkout's uncommitted files.
    """
    words: list[str] = []
    with suppress(ValueError):
        words = [os.path.normpath(word) for word in shlex.split(command or "")]
    scripts = [word for word in words if not word.startswith(("/", "..")) and os.path.isfile(root / word)]
    wanted = [*_HOST_SETTINGS, *scripts]
    untracked = worktrees.paths(root, "ls-files", "--others", "--", *wanted)
    secret = _with_secrets(root, (path for path in definition.files if path in edits))
    needed = [path for path in secret if path in definition.rules or tracked(root, path)]
    if needed:
        message = f"your uncommitted change to {some(needed)} holds a secret, and the run would commit it"
        raise GkError("SECRET_FOUND", message, "take it out, or commit the file yourself if it is safe")
    files = [*untracked, *ignored(root, definition.files), *secret]
    return [path for path in dict.fromkeys(files) if (root / path).exists()]


def copy_files(source: Path, destination: Path, names: Iterable[str]) -> None:
    """Links are followed: one that is relative would lead nowhere in a worktree."""
    for name in names:
        target = destination / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if (source / name).is_dir():
            shutil.copytree(source / name, target, ignore_dangling_symlinks=True, dirs_exist_ok=True)
        elif (source / name).exists():
            target.unlink(missing_ok=True)
            shutil.copy(source / name, target)


def copy_definition(checkout: Path, root: Path, definition: RunDefinition, local: list[str]) -> None:
    """Only what differs, so that a link which git holds stays a link.

    A `local` file that nodes only read is left out: their own worktrees get it.
    """
    wanted = [path for path in definition.files if path in definition.rules or path not in local]
    ours, theirs = hashes_of(root, wanted), hashes_of(checkout, wanted)
    copy_files(checkout, root, (path for path in wanted if ours.get(path) != theirs.get(path)))


def uncommitted(root: Path, only: Sequence[str] = ()) -> list[str]:
    """In the whole repository, since a branch holds all of it, or among `only`. Relative to `root`."""
    wanted = [f":(literal){name}" for name in only] or [":/", *(f":(exclude){each}" for each in _ADD_ONLY)]
    options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all")
    entries = split_paths(git(root, "status", *options, "--", *wanted))
    return _relative_to(root, (entry[3:] for entry in entries))


def _relative_to(root: Path, names: Iterable[str]) -> list[str]:
    top = top_of(root)
    return [os.path.relpath(top / name, root) for name in names]


def in_the_way(checkout: Path, branch: str) -> list[str]:
    """The uncommitted files that the branch changes too. Git will not merge over them."""
    options = ("-z", "--name-only", "--no-relative", "--no-renames")
    changed = split_paths(worktrees.attempt(checkout, "diff", *options, f"HEAD...{branch}", "--").stdout)
    names = [name for name in _relative_to(checkout, changed) if not name.startswith(_ADD_ONLY)]
    if not names:
        return []
    return sorted(set(names).intersection(uncommitted(checkout, names if len(names) < _MANY_NAMES else ())))


class Excludes:
    """Files that git overlooks in this run's worktrees, without a change to any of the user's settings."""

    def __init__(self, file: Path, checkout: Path) -> None:
        self.file = file
        config = os.environ.get("XDG_CONFIG_HOME") or home() / ".config"
        own = git_line(checkout, "config", "--path", "core.excludesFile") or f"{config}/git/ignore"
        text = b""
        if os.path.isfile(checkout / own):
            text = (checkout / own).read_bytes()
        file.write_bytes(b"\n".join([*map(str.encode, _NEVER_CODE), text, b""]))

    def add(self, names: Iterable[str]) -> None:
        """Paths from the top of the repository."""
        patterns = (re.sub(r"[*?\[\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names)
        with open(self.file, "ab") as file:
            file.write(os.fsencode("".join(f"/{pattern}\n" for pattern in patterns)))

    def variables(self) -> dict[str, str]:
        """Through the environment, it holds for an agent's own git and gk too."""
        count = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        return {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": "core.excludesFile",
            f"GIT_CONFIG_VALUE_{count}": str(self.file),
        }


@contextmanager
def with_environment(variables: dict[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update({name: before[name] for name in variables if name in before})


class SharedFiles:
    """Evidence and memory, which pass between worktrees as files and not as commits.

    So a node that fails or changes no code still hands them on, and no agent can alter or delete a record.
    A record is copied as it is: it stays bound to the tree that it was made for.
    """

    def __init__(self, plan: Plan) -> None:
        evidence = {os.path.normpath(node["evidence_dir"]) for node in plan["nodes"]}
        self.folders = (*sorted(evidence), MEMORY_DIR)
        self.not_code = (*self.folders, RUNS_DIR)
        self._views_ignored = {f"{folder}/.gitignore" for folder in evidence}

    def _times(self, root: Path) -> FileTimes:
        found: FileTimes = {}
        pending = [folder for folder in self.folders if own_folder(root, folder).is_dir()]
        while pending:
            folder = pending.pop()
            for entry in os.scandir(root / folder):
                path = f"{folder}/{entry.name}"
                if entry.is_dir(follow_symlinks=False):
                    pending.append(path)
                elif entry.is_file(follow_symlinks=False) and not entry.name.startswith(".gk-"):
                    is_fixed = path.startswith(f"{MEMORY_DIR}/") or _RECORD_OR_ARTIFACT.fullmatch(entry.name)
                    found[path] = None if is_fixed else entry.stat().st_mtime_ns
        return found

    def hand_out(self, run_root: Path, root: Path) -> FileTimes:
        """Make a worktree's files those of the run. Returns what it then holds."""
        ours, theirs = self._times(run_root), self._times(root)
        for path in theirs.keys() - ours.keys():
            (root / path).unlink()
        for path, changed in ours.items():
            if changed or path not in theirs:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes((run_root / path).read_bytes())
                os.utime(root / path, ns=(1, 1))  # so that a write in the same tick of the clock shows
        return self._times(root)

    def take_in(self, root: Path, run_root: Path, before: FileTimes, mask: MaskFile) -> FileTimes:
        """Copy what is new in a worktree to the run. Returns what the worktree holds.

        An agent may have written any file there but a record, so the others go through `mask`.
        """
        now = self._times(root)
        new = [path for path, changed in now.items() if path not in before or changed != before[path]]
        # Records come last, as they do when they are written.
        for path in sorted(new, key=lambda path: path.endswith(".json") and "T" in os.path.basename(path)):
            data = (root / path).read_bytes()
            target = run_root / path
            if path in self._views_ignored and target.exists():
                lines = dict.fromkeys([*target.read_bytes().splitlines(), *data.splitlines()])
                data = b"\n".join([*lines, b""])
            if not now[path] and target.exists():
                continue
            safe = data if _RECORD_OR_ARTIFACT.fullmatch(target.name) else mask(path, data)
            if safe is not None:
                write_atomic(target, safe)
        return now

    def clean_options(self, prefix: str) -> list[str]:
        """For `git clean`, which should leave these alone."""
        return [f"--exclude=/{prefix}{folder}" for folder in (STATE_DIR, *self.folders)]
