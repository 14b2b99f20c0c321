"""What a shell line plainly does. Enough to catch a shortcut; no defence against a program that hides it."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple

_MAX_LENGTH = 100_000  # the hook must answer at once
# shlex alone will not do: it drops the quotes that tell `grep '>'` from a redirection.
# Inside [[ ]] and (( )), > compares.
_TOKEN = re.compile(
    r"""(?P<ignored>\#[^\n]*|\d*>&[\d-]|\[\[\s[^\n]{0,500}?\s\]\]|\(\([^\n]{0,500}?\)\))"""
    r"""|(?P<write>[\d&]?>+[|&]?)|(?P<read><+-?)|(?P<end>[();|&\n`])"""
    r"""|(?P<word>(?:'[^']*'|"(?:\\.|\$\([^()]*+\)|[^"\\])*+"|\\.|[^\s();<>|&`'"\\])++)""",
    re.DOTALL,
)
_WRAPPERS = ("sudo", "env", "command", "time", "do", "then", "else", "{")
_TAKE_A_VALUE = {
    **dict.fromkeys(("cp", "mv", "ln"), ("-t",)),
    "sed": ("-e", "-f"),
    "touch": ("-d", "-r", "-t"),
    "truncate": ("-r", "-s"),
}
_READERS = {
    **dict.fromkeys(("cat", "head", "tail", "nl", "wc", "cd", "pwd"), "Read"),
    **dict.fromkeys(("ls", "find"), "Glob"),
    **dict.fromkeys(("grep", "rg"), "Grep"),
}
_MORE_THAN_READING = re.compile(r"\$\(|`|(?<!\S)['\"]?(?:\w+=|-(?:exec|ok|delete|fprint|fls|-pre|-hostname))")


class ShellCommand(NamedTuple):
    words: list[str]
    redirected_to: list[str]


def commands(line: str) -> list[ShellCommand]:
    found = [ShellCommand([], [])]
    previous = None
    for token in _TOKEN.finditer(_without_heredocs(line)[:_MAX_LENGTH]):
        if token.lastgroup == "end":
            found.append(ShellCommand([], []))
        elif token.lastgroup == "word" and previous != "read":
            words = found[-1].redirected_to if previous == "write" else found[-1].words
            words.append(_unquoted(token[0]))
        previous = token.lastgroup
    return [
        ShellCommand(list(dropwhile(lambda word: word in _WRAPPERS or "=" in word, words)), targets)
        for words, targets in found
        if words or targets
    ]


def _unquoted(word: str) -> str:
    if not re.search(r"""['"\\]""", word):
        return word
    # A substitution has quotes of its own, and nothing is known of what it gives.
    return "".join(shlex.split(word if word[0] == "'" else re.sub(r"\$\([^()]*+\)", "$", word)))


def _without_heredocs(line: str) -> str:
    kept = []
    ending = None
    for row in line.replace("\\\n", "").split("\n"):
        if ending is None:
            kept.append(row)
            opening = re.search(r"(?<!<)<<-?\s*['\"\\]?([A-Za-z_]\w*)", row)
            ending = opening[1] if opening else None
        elif row.strip() == ending:
            ending = None
    return "\n".join(kept)


def reading_tools(line: str) -> set[str]:
    """The tools that a line stands in for, where hosts read and search by shell. Bash if it does more."""
    if len(line) > _MAX_LENGTH or "<<" in line or _MORE_THAN_READING.search(line):
        return {"Bash"}
    return {_reading_tool(words) for words, _ in commands(line)} or {"Bash"}


def _reading_tool(words: list[str]) -> str:
    if re.fullmatch(r"sed -n [\d,$]+p(?: [^- ][^ ]*)*", " ".join(words)):
        return "Read"
    return _READERS.get(words[0], "Bash") if words else "Bash"


def changed_paths(line: str, cwd: Path) -> Iterator[Path]:
    directory_stack: list[Path] = []
    for words, redirected_to in commands(line):
        if words[:1] == ["pushd"]:
            directory_stack.append(cwd)
        if words[:1] in (["cd"], ["pushd"]):
            cwd /= _expanded(words[-1] if len(words) > 1 else "~")
        if words == ["popd"] and directory_stack:
            cwd = directory_stack.pop()
        for name in map(_expanded, (*redirected_to, *_changed_arguments(words, cwd))):
            for match in glob.glob(name, root_dir=cwd) or [name]:
                yield Path(os.path.realpath(cwd / match))


def _expanded(word: str) -> str:
    """A path that starts with an unknown variable is taken to lie outside the project."""
    path = os.path.expanduser(os.path.expandvars(word))
    return f"/{path}" if path.startswith("$") else path


def _changed_arguments(words: list[str], cwd: Path) -> list[str]:
    if words[:1] == ["git"]:
        words = words[1:]
    if not words:
        return []
    program = os.path.basename(words[0])
    options, values, names = _sorted_arguments(words[1:], _TAKE_A_VALUE.get(program, ()))
    match program:
        case "rm" | "unlink" | "tee" | "touch" | "truncate" if "--cached" not in options:
            return names
        case "sed" | "perl" if any(re.match(r"-[a-zE]*i|--in-place", option) for option in options):
            names = [name for name in names if name]  # macOS spells it `sed -i ''`
            return names if values else names[1:]  # without -e or -f, the first is the script
        case "cp" | "mv" | "ln" if len(names) + len(values) > 1:
            *sources, target = names + values  # the value of -t is the target
            changed = [target]
            if os.path.isdir(cwd / target):
                changed = [f"{target}/{os.path.basename(source)}" for source in sources]
            return changed + sources if program == "mv" else changed
    return []


def _sorted_arguments(
    words: list[str], take_a_value: tuple[str, ...]
) -> tuple[list[str], list[str], list[str]]:
    """The options, the values of those that take one, and the other words."""
    options: list[str] = []
    values: list[str] = []
    names: list[str] = []
    for previous, word in pairwise(["", *words]):
        if previous in take_a_value:
            values.append(word)
        elif word.startswith("-"):
            options.append(word)
        else:
            names.append(word)
    return options, values, names
