"""Splitting a Markdown file into its frontmatter and its body."""

import re
from typing import NamedTuple

_OPENING = re.compile(r"(\s*)---[ \t]*(?:#.*)?(?:\n|\Z)")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)


class MarkdownParts(NamedTuple):
    frontmatter: str  # between the two marker lines, unparsed; empty if there is none
    body: str  # without the white space around it
    opening_line: int = 0  # where the first `---` is, from 1; 0 if the file does not start with one
    unclosed: bool = False  # there is no second marker, so all of the text is in `body`


def split_frontmatter(text: str) -> MarkdownParts:
    """A byte order mark and blank lines may come first. Both parts end their lines with LF."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    opening = _OPENING.match(text)
    if not opening:
        return MarkdownParts("", text.strip())
    line = opening[1].count("\n") + 1
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        return MarkdownParts("", text.strip(), line, unclosed=True)
    return MarkdownParts(text[opening.end() : closing.start()], text[closing.end() :].strip(), line)
