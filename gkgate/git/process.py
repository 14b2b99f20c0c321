"""Running git, with its quirks handled in one place."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError
from gkgate.git.project import top_of

LOCATE = (
    "rev-parse",
    "--show-object-format",
    "--is-inside-work-tree",
    "--show-cdup",
    "--show-prefix",
    "--git-common-dir",
)
BRANCHES = (
    "for-each-ref",
    "--format=%(HEAD)%(objectname) %(refname) %(symref)",
    "refs/heads",
    "refs/remotes",
)
SETTINGS = ("config", "-z", "--get-regexp", r"^gk\.|^branch\..*\.gh-merge-base$")
CODE = (".", ":(exclude).graphkit")  # that folder holds no code, but thousands of files
# Each flag overrides a setting that could hide a change.
STATUS = (
    *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
    *("--untracked-files=no", "--ignore-submodules=none", "--", *CODE),
)

_variables: dict[str, str] = {}
_started_early: dict[tuple[Path, tuple[str, ...]], subprocess.Popen[bytes]] = {}


def list_untracked(root: Path) -> tuple[str, ...]:
    """The arguments. Only an ignore rule, and no pathspec, keeps git from walking through `.graphkit`."""
    own = re.sub(r"[*?\[\\]", r"\\\g<0>", (root / ".graphkit").relative_to(top_of(root)).as_posix())
    return ("ls-files", "-z", "--others", "--exclude-standard", f"--exclude=/{own}", "--", *CODE)


def start_reading_worktree(root: Path) -> None:
    """On a large repository these take longer than all imports, so a command starts them first."""
    start_early(root, STATUS)
    start_early(root, list_untracked(root))


@contextmanager
def reading_worktree(root: Path) -> Iterator[None]:
    """The same, for a command that goes on afterwards and must not then be given an old answer."""
    with suppress(GkError):  # whoever reads it meets the same fault
        start_reading_worktree(root)
    try:
        yield
    finally:
        while _started_early:
            _started_early.popitem()[1].communicate()


def _environment(cwd: Path) -> dict[str, str]:
    # No index refresh, English messages, and objects as they are stored, which is how pygit2 reads them.
    ours = {"GIT_OPTIONAL_LOCKS": "0", "LANGUAGE": "en", "GIT_NO_REPLACE_OBJECTS": "1"}
    if "GIT_DIR" in os.environ and "GIT_WORK_TREE" in os.environ:
        # A work tree without a .git of its own can be found in no other way.
        top = Path(os.environ["GIT_WORK_TREE"]).resolve()
        below_top = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(top)]
        if below_top and not any(os.path.lexists(folder / ".git") for folder in below_top):
            ours |= {"GIT_DIR": os.path.abspath(os.environ["GIT_DIR"]), "GIT_WORK_TREE": str(top)}
    return clean_environment() | ours | _variables


@contextmanager
def with_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Meanwhile, every git that gk itself starts has these too."""
    before = dict(_variables)
    _variables.update(variables)
    try:
        yield
    finally:
        _variables.clear()
        _variables.update(before)


def _start(cwd: Path, args: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(
            ["git", *args], cwd=cwd, env={**_environment(cwd), **env}, stdin=pipe, stdout=pipe, stderr=pipe
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise GkError("GIT_MISSING", "git is not on PATH", "install git 2.31 or newer") from error


def start_early(cwd: Path, args: tuple[str, ...]) -> None:
    """Let git work while Python imports; the next identical call picks up the result."""
    _started_early[cwd, args] = _start(cwd, args, {})


def _started(cwd: Path, args: tuple[str, ...], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    early = _started_early.pop((cwd, args), None)
    return early or _start(cwd, args, env)


def try_git(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    process = _started(cwd, args, env or {})
    output, errors = process.communicate(stdin)
    return subprocess.CompletedProcess(args, process.returncode, output, errors)


def failure(done: subprocess.CompletedProcess[bytes]) -> GkError:
    verb = next(arg for arg in done.args if not arg.startswith("-") and "=" not in arg)
    said = (done.stderr or done.stdout).decode(errors="replace").strip()
    return GkError("GIT_FAILED", f"git {verb} failed: {said}")


def git(cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
    done = try_git(cwd, *args, stdin=stdin, env=env)
    if done.returncode:
        raise failure(done)
    return done.stdout


def git_side_by_side(cwd: Path, *calls: tuple[str, ...]) -> list[bytes]:
    processes = [_started(cwd, args, {}) for args in calls]
    answers = [process.communicate() for process in processes]
    for args, process, (output, errors) in zip(calls, processes, answers, strict=True):
        if process.returncode:
            raise failure(subprocess.CompletedProcess(args, process.returncode, output, errors))
    return [output for output, _ in answers]


def git_line(cwd: Path, *args: str) -> str | None:
    """The answer to a question that may have none, such as an unset config key."""
    done = try_git(cwd, *args)
    if done.returncode:
        return None
    return os.fsdecode(done.stdout).removesuffix("\n")


def split_paths(output: bytes) -> list[str]:
    return [os.fsdecode(path) for path in output.split(b"\0") if path]


def ignored(cwd: Path, paths: Iterable[str]) -> list[str]:
    """Those of `paths` that `git add -A` would skip; none outside git."""
    asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)  # "./" keeps ":x" a plain name
    # The index can only take a path off the list, and a large one is slow to read.
    if not try_git(cwd, "check-ignore", "--no-index", "-z", "--stdin", stdin=asked).stdout:
        return []
    found = split_paths(try_git(cwd, "check-ignore", "-z", "--stdin", stdin=asked).stdout)
    return [path.removeprefix("./") for path in found]


def tracked(cwd: Path, *paths: str) -> list[str]:
    """The files in the index at or below `paths`; none outside git."""
    return split_paths(try_git(cwd, "--literal-pathspecs", "ls-files", "-z", "--", *paths).stdout)
