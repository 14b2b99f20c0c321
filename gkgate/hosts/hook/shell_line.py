"""What a shell line plainly does. Enough to catch a shortcut; no defence against a program that hides it."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from itertools import pairwise, takewhile
from pathlib import Path
from typing import NamedTuple

_MAX_LENGTH = 100_000  # the hook must answer at once
_MAX_DEPTH = 3
_MAX_LAUNCHER_WORDS = 16
_MAX_VALUE = 4096
_DOUBLE_QUOTED = r'''"(?:\\.|\$\([^()]*+\)|[^"\\])*+"'''
# shlex alone will not do: it drops the quotes that tell `grep '>'` from a redirection.
# Inside [[ ]] and (( )), > compares.
_TOKEN = re.compile(
    r"""(?P<ignored>\#[^\n]*|\d*>&[\d-]|\[\[\s[^\n]{0,500}?\s\]\]|\(\([^\n]{0,500}?\)\))"""
    r"""|(?P<write>[\d&]?>+[|&]?)|(?P<read><+-?)|(?P<end>[();|&\n`])"""
    rf"""|(?P<word>(?:'[^']*'|{_DOUBLE_QUOTED}|\\.|[^\s();<>|&`'"\\])++)""",
    re.DOTALL,
)
_PREFIXES = ("sudo", "env", "command", "time", "if", "elif", "while", "until", "do", "then", "else", "{", "!")
_SHELLS = ("sh", "bash", "zsh", "dash", "ksh", "fish")
_LAUNCHERS = (
    *("env", "sudo", "exec", "nohup", "nice", "timeout", "setsid", "stdbuf", "xargs"),
    *("script", "unbuffer", "watch"),
    *("uv", "uvx", "pipx", "poetry", "pdm", "hatch", "pipenv", "conda", "pixi", "mise"),
    *("npx", "bunx", "pnpm", "yarn"),
)
_LAUNCHING_WORDS = ("run", "exec", "tool", "dlx", "x")
_TAKE_A_VALUE = {
    **dict.fromkeys(("cp", "mv", "ln", "install"), ("-t",)),
    "find": ("-name",),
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
    variables: dict[str, str]  # those that are set for this command alone

    @property
    def program(self) -> str:
        """Without its folder, or the version that `uvx` and `npx` take."""
        if self.words:
            return os.path.basename(self.words[0]).partition("@")[0]
        return ""


def commands(line: str, depth: int = 0) -> list[ShellCommand]:
    """Each command of the line, followed by those that it starts, as `sh -c` and `uv run` do."""
    found: list[ShellCommand] = []
    assigned: dict[str, str] = {}
    for written, targets, substitutions in _split(line):
        words = [_with_values(word, assigned) for word in written]
        command = _without_prefix(words, [_with_values(target, assigned) for target in targets])
        if command.program in ("", "export"):
            assigned |= command.variables | _assignments(command.words)
        elif command.program == "for" and len(command.words) > 3:
            assigned[command.words[1]] = command.words[3]  # its first value stands for all
        elif command.program == "xargs" and found and found[-1].program in ("ls", "echo"):
            command = command._replace(words=[*command.words, *found[-1].words[1:]])
        direct = [command, *_launched(command)]
        scripts = [*substitutions, *(_script(each, found[-1:]) for each in direct)]
        found += direct
        for script in scripts:
            if script and depth < _MAX_DEPTH:
                for inner in commands(script, depth + 1):
                    found.append(inner._replace(variables=direct[-1].variables | inner.variables))
    return found


def _split(line: str) -> list[tuple[list[str], list[str], list[str]]]:
    """For each command: its words, the files that it is redirected to, and its quoted substitutions."""
    text = _without_heredocs(line)[:_MAX_LENGTH]
    if "rev-parse" in text:
        text = re.sub(r"\$\(git rev-parse --(?:absolute-)?git-(?:common-)?dir\)", ".git", text)
        text = text.replace("$(git rev-parse --show-toplevel)", ".")
        text = re.sub(r"\$\(git rev-parse --git-path ([\w/.-]+)\)", r".git/\1", text)
    found: list[tuple[list[str], list[str], list[str]]] = [([], [], [])]
    previous = None
    for token in _TOKEN.finditer(text):
        words, targets, substitutions = found[-1]
        if token.lastgroup == "end":
            found.append(([], [], []))
        elif token.lastgroup == "word" and previous != "read":
            (targets if previous == "write" else words).extend(map(_unquoted, _without_braces(token[0])))
            substitutions += _substitutions(token[0])
        previous = token.lastgroup
    return [parts for parts in found if any(parts)]


def _without_braces(word: str) -> list[str]:
    """`a{b,c}` stands for `ab` and `ac`."""
    found = re.fullmatch(r"""([^'"{$]*)\{([^'"{}]*,[^'"{}]*)\}([^'"]*)""", word[:_MAX_VALUE])
    if found:
        return [found[1] + each + found[3] for each in found[2].split(",")]
    return [word]


def _substitutions(word: str) -> list[str]:
    """The commands that run inside double quotes."""
    if "$(" not in word and "`" not in word:
        return []
    quoted = "".join(re.findall(rf"'[^']*'|\\.|({_DOUBLE_QUOTED})", word, re.DOTALL))
    return ["".join(groups) for groups in re.findall(r"\\.|\$\(([^()]*+)\)|`([^`]*+)`", quoted)]


def _with_values(word: str, assigned: dict[str, str]) -> str:
    if not assigned or "$" not in word:
        return word
    filled = re.sub(r"\$(\w+)|\$\{(\w+)\}", lambda use: assigned.get(use[1] or use[2], use[0]), word)
    return filled if len(filled) <= _MAX_VALUE else word


def _assignments(words: list[str]) -> dict[str, str]:
    pairs = (word.partition("=") for word in words)
    return {name: value for name, equals, value in pairs if equals and name.isidentifier()}


def _without_prefix(words: list[str], redirected_to: list[str]) -> ShellCommand:
    prefix = list(takewhile(lambda word: word in _PREFIXES or "=" in word, words))
    return ShellCommand(words[len(prefix) :], redirected_to, _assignments(prefix))


def _launched(command: ShellCommand) -> list[ShellCommand]:
    """What a launcher may start. A word after one of its options may be a value, or the program."""
    if not _is_launcher(command.program) and not command.program.startswith("-"):  # as in `env -i`
        return []
    found = []
    words = command.words
    for place, (previous, word) in enumerate(pairwise(words[:_MAX_LAUNCHER_WORDS]), 1):
        if word.startswith("-") or "=" in word or word[:1].isdigit() or word in _LAUNCHING_WORDS:
            continue
        found.append(ShellCommand(words[place:], [], command.variables | _assignments(words[:place])))
        if not previous.startswith("-") and not _is_launcher(os.path.basename(word)):
            break
    return found


def _is_launcher(program: str) -> bool:
    return program in _LAUNCHERS or program.startswith("python")


def _script(command: ShellCommand, before: list[ShellCommand]) -> str:
    """The shell line that the command is given to run, if any."""
    arguments = command.words[1:]
    if command.program == "eval":
        return " ".join(arguments)
    if command.program not in (*_SHELLS, "script"):
        return ""
    if not arguments and before and before[0].program in ("echo", "printf"):
        return before[0].words[-1]
    scripts = (word for option, word in pairwise(arguments) if re.fullmatch("-[a-z]*c[a-z]*", option))
    return next(scripts, "")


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
            if opening and not re.search(r"(?:^|[\s;|&(])(?:ba|z|da)?sh(?: -\w*)*\s*(?:<<|$)", row):
                ending = opening[1]  # its text is data, unless a shell reads it
        elif row.strip() == ending:
            ending = None
    return "\n".join(kept)


def reading_tools(line: str) -> set[str]:
    """The tools that a line stands in for, where hosts read and search by shell. Bash if it does more."""
    if len(line) > _MAX_LENGTH or "<<" in line or _MORE_THAN_READING.search(line):
        return {"Bash"}
    return {_reading_tool(command.words) for command in commands(line)} or {"Bash"}


def _reading_tool(words: list[str]) -> str:
    if re.fullmatch(r"sed -n [\d,$]+p(?: [^- ][^ ]*)*", " ".join(words)):
        return "Read"
    return _READERS.get(words[0], "Bash") if words else "Bash"


def changed_paths(line: list[ShellCommand], cwd: Path) -> Iterator[Path]:
    directory_stack: list[Path] = []
    for words, redirected_to, _ in line:
        if words[:1] == ["pushd"]:
            directory_stack.append(cwd)
        if words == ["cd"]:
            cwd = Path(_expanded("~"))
        elif words[:1] in (["cd"], ["pushd"]) and len(words) > 1:
            cwd /= _expanded(words[-1])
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
        return _changed_by_git(words[1:], cwd)
    if not words:
        return []
    program = os.path.basename(words[0])
    options, values, names = sorted_arguments(words[1:], _TAKE_A_VALUE.get(program, ()))
    match program:
        case "find" if "-delete" in options or ("-exec" in options and "rm" in names):
            folders = takewhile(lambda word: not word.startswith("-"), words[1:])
            return [os.path.join(folder, *values[:1]) for folder in folders]
        case "chmod" if not any("+" in name for name in names):
            return names if "-x" in options else names[1:]  # the first is the mode
        case "rm" | "unlink" | "tee" | "touch" | "truncate":
            return names
        case "dd":
            return [name.removeprefix("of=") for name in names if name.startswith("of=")]
        case "sed" | "perl" if any(re.match(r"-[a-zE]*i|--in-place", option) for option in options):
            names = [name for name in names if name]  # macOS spells it `sed -i ''`
            return names if values else names[1:]  # without -e or -f, the first is the script
        case "cp" | "mv" | "ln" | "install" if len(names) + len(values) > 1:
            *sources, target = names + values  # the value of -t is the target
            return _copied(sources, target, cwd, are_moved=program == "mv")
    return []


def _copied(sources: list[str], target: str, cwd: Path, are_moved: bool) -> list[str]:
    changed = [target]
    if os.path.isdir(cwd / target):
        changed = [f"{target}/{os.path.basename(source)}" for source in sources]
    if are_moved:
        changed += sources
    return changed


def _changed_by_git(words: list[str], cwd: Path) -> list[str]:
    options, _, names = sorted_arguments(words[1:], ("-e", "-s", "--source"))
    given = " ".join(options)
    match words[:1]:
        case ["rm" | "mv"]:
            return _changed_arguments(words, cwd)
        case ["clean"] if not re.search(r"(?<!\S)-\w*n|--dry-run", given):
            return names
        case ["restore"] if re.search(r"(?<!\S)(?:-s|--source)", given):
            return names
        case ["checkout"] if "--" in words[2:] and not words[1].startswith("-"):  # from another commit
            return words[words.index("--") + 1 :]
    return []


def sorted_arguments(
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
