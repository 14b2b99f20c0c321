"""Putting a value into a shell command so that the shell takes it for text."""

import re
import shlex

_TOKEN = re.compile(r"""\\.|\$\(|<<+|(?<![^\s;&|(])#|[()'"`\n]""", re.DOTALL)
_CLOSES = {"'": "'", '"': '"', "#": "\n", "(": ")", "$(": ")"}
_OPENS_INSIDE = {"'": (), "#": (), '"': ("$(", "`")}


def shell_word(text: str, before: str) -> str | None:
    """`text` quoted for the place where the command `before` ends, or None if no quoting holds there."""
    if not text or shlex.quote(text) == text:
        return text
    quote = _open_quote(before)
    return None if quote is None else f"{quote}{shlex.quote(text)}{quote}"


def _open_quote(command: str) -> str | None:
    """Empty if there is none. None in a comment, and after backticks or a here-document have begun."""
    opened = [""]
    position = 0
    while token := _TOKEN.search(command, position):
        inside, word, position = opened[-1], token[0], token.end()
        if inside in ("'", "#") and word[0] == "\\":  # it escapes nothing there
            position = token.start() + 1
        elif word == _CLOSES.get(inside):
            opened.pop()
        elif word in _OPENS_INSIDE.get(inside, (*_CLOSES, "`", "<<")):
            if word in ("`", "<<"):
                return None
            opened.append(word)
    return {"#": None, "(": "", "$(": ""}.get(opened[-1], opened[-1])
