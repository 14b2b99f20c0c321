"""The shell scripts that call gk from a git hook, and telling gk's lines from the user's.

A script has the same bytes on every machine, because it may be committed. It works under `sh -e` and when
another script sources it, and it leaves git's input for the lines that follow.
"""

import os
import re
import zlib
from pathlib import Path
from typing import Literal, NamedTuple

from gkgate.base.files import write_atomic

EVENTS = ("pre-commit", "pre-push")
SHEBANG = "#!/bin/sh\n"
# Who may run the files of a hooks folder.
FolderUsers = Literal["this clone", "other gits", "other repositories"]

_START = "# Installed by `gk hooks install`"
_END = "# End of gk's lines, with checksum "
_BLOCK = re.compile(rf"(^{_START}.*?)^{_END}(\w+)\n?", re.M | re.S)
# Version 0.1 wrote no end line, and one of four scripts.
_UNMARKED_BLOCK = re.compile(rf'^{_START}.*?"\$gk" hooks [^\n]*\n?', re.M | re.S)
_UNMARKED_CHECKSUMS = ("c9f169c3", "335f0a10", "3fdca5d8", "fb23d4c8")

_RUN_EARLIER_HOOK = """\
gk_name=${0%.legacy} # pre-commit and prek rename this file
gk_kept=$gk_name.before-gk
gk_earlier_hook() {
  [ -f "$gk_kept" ] && [ -x "$gk_kept" ] || return 0
  # A shell script that goes by its own name must still see that name.
  shell=$(sed -nE '1s/^#!(.*[/ ](ba|da|z)?sh( .*)?)$/\\1/p' "$gk_kept")
  if [ -n "$shell" ] && grep -Eq 'basename|dirname|[{]0[#%]' "$gk_kept" &&
    ! grep -Eq 'BASH_SOURCE|readlink|realpath' "$gk_kept"; then
    $shell -c '. "$0.before-gk"' "$gk_name" "$@"
  else
    "$gk_kept" "$@"
  fi
}
"""
_SKIP_IF_CONFIGURED = """\
  if git hook list {event} 2>/dev/null | grep -qx gk-{event}; then return; fi # git's config runs gk
"""
_SKIP_IF_NOT_INSTALLED = """\
  git config gk.graph >/dev/null || return 0 # other repositories share this folder
"""
_RUN_GK = """\
gk_hook() {{
{conditions}  if gk=$(git config gk.program) && [ -x "$gk" ]; then
    "$gk" hooks "$@"
  elif gk hooks --help </dev/null >/dev/null 2>&1; then # other programs are called gk too
    gk hooks "$@"
  elif git config gk.graph >/dev/null; then # only a clone that asked for the hooks is stopped
    echo "$0: gk is not on PATH; install it" >&2
    return 1
  fi
}}
"""
_READ_REFS = """\
gk_refs=
[ -t 0 ] || gk_refs=$(cat)
gk_feed() { [ -z "$gk_refs" ] || printf '%s\\n' "$gk_refs"; }
"""
_FINISH_PUSH = """\
# git-lfs installs no hook over another program's, and a push without its hook uploads nothing.
gk_lfs_is_due() {
  [ -n "$gk_refs" ] && git config filter.lfs.clean >/dev/null || return
  [ -d "$(git rev-parse --git-common-dir)/lfs/objects" ] || git config lfs.storage >/dev/null || return
  for hook in "$(git rev-parse --git-path hooks)/pre-push" ${gk_kept:+"$gk_kept"}; do
    if [ -x "$hook" ] && grep -q '^git lfs pre-push' "$hook"; then return 1; fi
  done
}
if gk_lfs_is_due; then gk_feed | git lfs pre-push "$@" || exit; fi
[ -z "$gk_refs" ] || exec <<END
$gk_refs
END
"""


class UsersLines(NamedTuple):
    """What a script holds around gk's lines."""

    before: str
    after: str

    @property
    def is_empty(self) -> bool:
        return (self.before + self.after).split() in ([], SHEBANG.split())


def block_for_git_config(event: str) -> str:
    return _block(event, conditions="", earlier_hook=False)


def block_for_manager(event: str) -> str:
    return _block(event, _SKIP_IF_CONFIGURED.format(event=event), earlier_hook=False)


def block_for_hook_file(event: str, users: FolderUsers) -> str:
    conditions = ""
    if users != "this clone":  # whose git is known, so that it can save the time of asking
        conditions += _SKIP_IF_CONFIGURED.format(event=event)
    if users == "other repositories":
        conditions += _SKIP_IF_NOT_INSTALLED
    return _block(event, conditions, earlier_hook=True)


def _block(event: str, conditions: str, earlier_hook: bool) -> str:
    text = f"{_START}, and removed by `gk hooks uninstall`. Add your own lines at the end.\n"
    text += _RUN_GK.format(conditions=conditions)
    if event == "pre-commit":
        if earlier_hook:
            text += _RUN_EARLIER_HOOK + 'gk_earlier_hook "$@" || exit\n'
        text += "gk_hook commit || exit\n"
    else:
        text += _READ_REFS
        if earlier_hook:
            text += _RUN_EARLIER_HOOK + 'gk_feed | gk_earlier_hook "$@" || exit\n'
        text += 'gk_feed | gk_hook push --remote="$1" || exit\n' + _FINISH_PUSH
    return f"{text}{_END}{_checksum(text)}\n"


def _checksum(text: str) -> str:
    return f"{zlib.crc32(os.fsencode(text)):08x}"


def read_script(path: Path) -> str:
    """The file's text, from which `write_script` gives the same bytes. Empty if there is no such file."""
    if not path.is_file():
        return ""
    return os.fsdecode(path.read_bytes())


def write_script(path: Path, text: str) -> None:
    write_atomic(path, os.fsencode(text))
    path.chmod(0o755)


def is_ours(path: Path) -> bool:
    return _START in read_script(path)


def users_lines(path: Path) -> UsersLines | None:
    """The lines around gk's in one of its scripts. None if somebody has edited gk's own lines."""
    text = read_script(path).replace("\r\n", "\n")
    block = _BLOCK.search(text)
    if block:
        is_intact = _checksum(block[1]) == block[2]
    else:
        block = _UNMARKED_BLOCK.search(text)
        is_intact = block is not None and _checksum(block[0]) in _UNMARKED_CHECKSUMS
    if block is None or not is_intact:
        return None
    return UsersLines(text[: block.start()], text[block.end() :])


def put_block(path: Path, block: str) -> str:
    """Write a new script, or renew gk's lines in one of its own. Returns what became of the file."""
    if not is_ours(path):
        write_script(path, SHEBANG + block)
        return "installed"
    lines = users_lines(path)
    if lines is None:
        return "kept as it is, because gk's own lines in it were edited"
    text = lines.before + block + lines.after
    if text == read_script(path):
        path.chmod(0o755)
        return "already installed"
    write_script(path, text)
    return "updated"


def set_aside(path: Path, suffix: str) -> Path:
    """Give a file a second name that is still free."""
    copy = path.with_name(f"{path.name}.{suffix}")
    while os.path.lexists(copy):
        copy = copy.with_name(f"{copy.name}~")
    os.link(path, copy, follow_symlinks=False)
    return copy


def remove_script(path: Path) -> str:
    """Delete one of gk's scripts, keeping a copy if it holds anything of the user's."""
    lines = users_lines(path)
    outcome = "removed"
    if lines is None or not lines.is_empty:
        outcome = f"removed; it was edited, so a copy is kept as {set_aside(path, 'edited').name}"
    path.unlink()
    return outcome
