"""Installing gk's git hooks beside whatever hooks are there, and taking them out again."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import write_atomic
from gkgate.git.process import git, try_git
from gkgate.git.repository import Repository

_MARK = b"# Installed by `gk hooks install`"
_KEPT = ".before-gk"

# The same bytes on every machine, since a hooks folder may be committed.
_SCRIPT = """\
#!/bin/sh
# Installed by `gk hooks install`; `gk hooks uninstall` puts back the hook that was here.
kept="$0.before-gk"
earlier() {
  case "$0" in *.husky/*) sh -e "$kept" "$@"; return ;; esac # as husky runs its scripts
  [ -x "$kept" ] || return 0
  # A shell script that goes by its own name must still see this one.
  shell=$(sed -nE '1s/^#!(.*[/ ](ba|da|z)?sh( .*)?)$/\\1/p' "$kept")
  if [ -n "$shell" ] && grep -Eq 'basename|dirname|[{]0[#%]' "$kept" &&
    ! grep -Eq 'BASH_SOURCE|readlink|realpath' "$kept"; then
    $shell -c '. "$0.before-gk"' "$0" "$@"
  else
    "$kept" "$@"
  fi
}
<read>if [ -f "$kept" ]; then <feed>earlier "$@" || exit; fi
<only>gk=$(git config gk.program) && [ -x "$gk" ] || gk=gk
command -v "$gk" >/dev/null || { echo "$0: gk is not on PATH; install it, or use --no-verify" >&2; exit 1; }
<feed>"$gk" hooks <call>
"""
_PARTS = {
    "pre-commit": {"read": "", "feed": "", "call": "commit"},
    "pre-push": {
        "read": 'refs=$(cat)\nfeed() { [ -z "$refs" ] || printf \'%s\\n\' "$refs"; }\n',
        "feed": "feed | ",
        "call": 'push --remote="$1"',
    },
}
_ONLY_WHERE_INSTALLED = "git config gk.graph >/dev/null || exit 0 # other repositories share this folder\n"


def _script(name: str, is_shared: bool) -> bytes:
    parts = _PARTS[name] | {"only": _ONLY_WHERE_INSTALLED if is_shared else ""}
    return re.sub(r"<(\w+)>", lambda found: parts[found[1]], _SCRIPT).encode()


def hooks_folder(repository: Repository) -> Path:
    """Where git looks, which honours `core.hooksPath` and is shared by linked worktrees."""
    answer = git(repository.top, "rev-parse", "--path-format=absolute", "--git-path", "hooks")
    folder = Path(os.fsdecode(answer).removesuffix("\n"))
    if folder.exists() and not folder.is_dir():
        raise GkError(
            "HOOKS_DISABLED", f"core.hooksPath is {folder}", "run `git config --unset core.hooksPath`"
        )
    # husky rewrites its own folder on every install, and calls the scripts one level up.
    return folder.parent if folder.parts[-2:] == (".husky", "_") else folder


def settings(repository: Repository) -> dict[str, list[str]]:
    """The `gk.*` keys of git's config, without that prefix."""
    found: dict[str, list[str]] = {}
    for item in try_git(repository.top, "config", "-z", "--get-regexp", r"^gk\.").stdout.split(b"\0")[:-1]:
        key, _, value = os.fsdecode(item).partition("\n")
        found.setdefault(key.removeprefix("gk."), []).append(value)
    return found


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and _MARK in hook.read_bytes()[:200]


def _ours_among(hook: Path) -> Path | None:
    """`pre-commit install` moves a hook that it finds to `.legacy`, and runs it from there."""
    return next(filter(_is_ours, (hook, hook.with_name(f"{hook.name}.legacy"))), None)


def install(
    repository: Repository, graphs: Sequence[str], program: Path | None
) -> Iterator[tuple[Path, str]]:
    """Yields each hook and what became of it. `graphs` are paths from the top of the repository."""
    folder = hooks_folder(repository)
    for name in _PARTS:
        hook, kept = folder / name, folder / f"{name}{_KEPT}"
        both = hook.is_file() and kept.is_file() and not _ours_among(hook)
        if both and hook.read_bytes() != kept.read_bytes():
            message = f"another tool has replaced {hook}, and {kept.name} holds the hook from before that"
            raise GkError("HOOK_CONFLICT", message, "merge the two, or delete the one that you do not want")
    if program:
        git(repository.top, "config", "gk.program", str(program))
    for graph in sorted({*graphs} - {*settings(repository).get("graph", ())}):
        git(repository.top, "config", "--add", "gk.graph", graph)
    is_shared = not (
        folder.is_relative_to(repository.top) or folder.is_relative_to(repository.objects.parent)
    )
    for name in _PARTS:
        hook, script = _ours_among(folder / name) or folder / name, _script(name, is_shared)
        if _is_ours(hook):
            outcome = "already installed" if hook.read_bytes() == script else "updated"
        elif os.path.lexists(hook):
            outcome = f"installed; the hook that was there runs first, as {name}{_KEPT}"
            if not os.path.lexists(f"{hook}{_KEPT}"):  # a link, so that there is never a moment with no hook
                os.link(hook, f"{hook}{_KEPT}", follow_symlinks=False)
        else:
            outcome = "installed"
        write_atomic(hook, script)
        hook.chmod(0o755)
        yield hook, outcome


def uninstall(repository: Repository) -> Iterator[tuple[Path, str]]:
    folder = hooks_folder(repository)
    for name in _PARTS:
        hook, kept = _ours_among(folder / name), folder / f"{name}{_KEPT}"
        if hook is None:
            yield folder / name, "not gk's, so left alone" if (folder / name).exists() else "not installed"
        elif os.path.lexists(kept) and hook.name == name:
            os.replace(kept, hook)
            yield hook, "removed; the earlier hook is back"
        else:
            hook.unlink()
            if (
                kept.is_file()
                and (folder / name).is_file()
                and kept.read_bytes() == (folder / name).read_bytes()
            ):
                kept.unlink()  # pre-commit has put its own hook back already
            yield hook, "removed"
    for key in ("gk.program", "gk.graph"):
        try_git(repository.top, "config", "--unset-all", key)
