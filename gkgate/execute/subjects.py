"""The subject of the commit that holds an attempt's work."""

import posixpath
import re
from collections.abc import Callable

from gkgate.base.errors import counted
from gkgate.execute.pool import FileChange

SUBJECT_REQUEST = "Make the first line of your reply a short commit subject that says what you changed."
_LENGTH = 72
_VERBS = {"A": "Add", "D": "Remove"}
_SAYS_NOTHING = re.compile(
    r"(?i)^[{`\[]|:$|\b(done|completed?|finished|pass(es|ed|ing)?)\W*$|^(i|i'\w+|here|ok|okay|sure|done|now)\b"
)


def commit_subject(reply: str, changes: list[FileChange], mask: Callable[[str], str]) -> str:
    """The reply's first line if that can serve, else the files. A line with a secret is not used at all."""
    first = reply.strip().partition("\n")[0]
    line = re.sub(r"(?i)^(commit )?subject:\W*", "", first.strip("#* \t\r")).strip("`").removesuffix(".")
    is_fit = " " in line and len(line) <= _LENGTH and line.isprintable() and not _SAYS_NOTHING.search(line)
    if is_fit and mask(reply).strip().startswith(first):
        return line
    kinds = {each.change for each in changes}
    verb = _VERBS.get(kinds.pop(), "Change") if len(kinds) == 1 else "Change"
    paths = [each.path for each in changes]
    named = f"{verb} {', '.join(paths[:10])}"
    if len(paths) <= 10 and len(named) <= _LENGTH and named.isprintable() and mask(named) == named:
        return named
    folder = posixpath.commonpath([posixpath.dirname(path) for path in paths])
    where = f" in {folder}" if folder and folder.isprintable() else ""
    return mask(f"{verb} {counted(len(paths), 'file')}{where}")[:_LENGTH]
