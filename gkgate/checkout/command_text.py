"""What can be read off a command before it runs. This is no shell parser: it errs towards seeing too much."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from gkgate.checkout.others import text_of

_TASK_FILES = {"make": "Makefile", "just": "justfile"}
_RULE = re.compile(r"(?m)^([^\s:=#][^:=\n]*):(?!=)(.*(?:\n[ \t].*)*)")


def words_of(command: str) -> list[str]:
    """Roughly the words of a shell script, with `NAME=a:b` as three."""
    try:
        quoted = [word for word in shlex.split(command) if " " in word]
    except ValueError:
        quoted = []
    return list(dict.fromkeys(re.findall(r"""[^\s"'`;&|<>()=:\0]+""", command) + quoted))


def expanded(word: str, env: Mapping[str, str]) -> str:
    word = re.sub(r"^~/", "$HOME/", word)
    return re.sub(r"\$\{?(?!PWD)(\w+)\}?", lambda found: env.get(found[1], found[0]), word)


def with_scripts(command: str, cwd: Path) -> str:
    """The command, and the text of the shell scripts and the `make` or `just` tasks that it names."""
    texts = [command]
    words = words_of(command)
    for word in words:
        if word in _TASK_FILES:
            texts.append(_tasks(text_of(cwd / _TASK_FILES[word]), words))
        elif word.endswith(".sh") or ("/" in word and _is_shell_script(cwd / word)):
            texts.append(text_of(cwd / word))
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))


def _is_shell_script(path: Path) -> bool:
    return os.access(path, os.X_OK) and bool(re.match(r"#!.*sh\b", text_of(path)))


def _tasks(text: str, words: list[str]) -> str:
    """A task file's settings, and the rules that `words` name or lead to, else its first."""
    rules = {
        name: body for names, body in _RULE.findall(text) for name in words_of(names) if name != ".PHONY"
    }
    pending = [word for word in words if word in rules] or list(rules)[:1]
    texts = [_RULE.sub("", text)]
    while pending:
        body = rules.pop(pending.pop(), "")
        texts.append(body)
        prerequisites, _, recipe = body.partition("\n")
        pending += words_of(" ".join([prerequisites, *re.findall(r"(?:MAKE|make|just)\b(.*)", recipe)]))
    return "\n".join(texts)
