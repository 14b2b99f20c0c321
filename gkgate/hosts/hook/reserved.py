"""The acts that are reserved for a person: accepting, approving, and skipping or removing gk's hooks.

Commands are read by their programs' own grammar, so a commit message or a search may name any of them.
No reason given here says how the act is done.
"""

import re
import shlex
from collections.abc import Iterator
from itertools import pairwise

from gkgate.hosts.hook.shell_line import ShellCommand, commands, sorted_arguments
from gkgate.hosts.hook.tool_call import ToolCall

RELAYED_ANSWER = "Only the user may answer a run's question. Give them this command to run themselves."
_ACCEPTING = "Only a person may accept, approve or sign. Tell the user what waits for them, and why."
_VOUCHING = "Only a person may say that a file holds no secret. Tell the user which file was refused."
_SKIPPING = "Only a person may skip git's hooks. Mend what they report; if you cannot, tell the user."
_REMOVING = "Only a person may take out or reconfigure gk's hooks. If one is in your way, tell the user."

_LABEL = "gk-policy-change"
_HOOK_SETTING = r"(?i)core\.hookspath|(?:gk|hook)(?:\..*)?"
_GIT_VALUES = ("-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env")
_HOOKED_COMMANDS = ("commit", "push", "merge", "pull", "rebase", "am", "cherry-pick", "revert")
_TEXT_VALUES = ("--message", "--file", "--author", "--date", "--trailer", "--template", "--push-option")
_GK_VALUES = (
    *("--key", "--node", "--graph", "--input", "--base"),
    *("--note", "--notes", "--answer", "-m", "--message"),
)
_HOOK_MANAGERS = ("pre-commit", "prek", "lefthook", "husky")
_GH_VALUES = ("-R", "--repo", "-b", "--body", "-t", "--title", "-F", "--body-file")


def reserved_acts(call: ToolCall, line: list[ShellCommand]) -> list[str]:
    """The reason against each kind of reserved act that the call holds."""
    if not line:
        return [_ACCEPTING] if _approves_through_mcp(call) else []
    variables = call.arguments.get("env")  # omp's shell tool takes them apart from the line
    return list(dict.fromkeys(_in_line(line, call.command, variables if isinstance(variables, dict) else {})))


def _in_line(line: list[ShellCommand], text: str, variables: dict[str, str]) -> Iterator[str]:
    exported = dict(variables)
    for command in line:
        arguments = command.words[1:]
        if command.program in ("", "export"):
            exported |= command.variables | dict(word.split("=", 1) for word in arguments if "=" in word)
        elif arguments[-1:] in (["--help"], ["-h"]) and len(arguments) <= 3:
            continue
        elif command.program == "git":
            yield from _in_git(arguments, exported | command.variables)
        elif command.program in ("gk", "gkgate"):
            yield from _in_gk(arguments)
        elif _accepts_on_github(command, text):
            yield _ACCEPTING
        elif command.program in _HOOK_MANAGERS and arguments[:1] == ["uninstall"]:
            yield _REMOVING
    # Some hosts keep one shell, where a bare export would reach the next call.
    if all(command.program in ("", "export", "cd") for command in line) and _switches_hooks_off(exported):
        yield _SKIPPING


def _leading_options(words: list[str], take_a_value: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The options with their values, and all from the first other word on."""
    for place, (previous, word) in enumerate(pairwise(["", *words])):
        if previous not in take_a_value and (word == "--" or not word.startswith("-")):
            return words[:place], words[place + (word == "--") :]
    return words, []


# git


def _in_git(arguments: list[str], variables: dict[str, str]) -> Iterator[str]:
    options, rest = _leading_options(arguments, _GIT_VALUES)
    for setting in options:
        name, equals, value = setting.removeprefix("--config-env=").partition("=")
        if (equals and re.fullmatch(_HOOK_SETTING, name)) or _is_reserved_alias(name, value):
            yield _SKIPPING
    if not rest:
        return
    verb, *words = rest
    if verb == "config" and _changes_hook_settings(words):
        yield _REMOVING
    if verb == "send-pack":  # a push that runs no hook
        yield _SKIPPING
    if verb in _HOOKED_COMMANDS and (_has_no_verify(verb, words) or _switches_hooks_off(variables)):
        yield _SKIPPING


def _has_no_verify(verb: str, words: list[str]) -> bool:
    is_value = False
    for word in words:
        if is_value:
            is_value = False
        elif word == "--":
            break
        elif word.startswith("--"):
            if word.startswith("--no-v") and "--no-verify".startswith(word):  # git takes abbreviations
                return True
            is_value = word in _TEXT_VALUES
        elif word.startswith("-"):
            # In `-anm text`, the letters end at one that takes a value. Elsewhere -n means other things.
            if verb in ("commit", "am") and re.match(r"-[^mFCctSu]*n", word):
                return True
            is_value = bool(re.fullmatch("-o" if verb == "push" else r"-[^mFCctSu]*[mFCct]", word))
    return False


def _switches_hooks_off(variables: dict[str, str]) -> bool:
    for name, value in variables.items():
        if name in ("HUSKY", "LEFTHOOK") and value in ("0", "false"):
            return True
        if value and name in (
            "SKIP",
            "PREK_SKIP",
            "LEFTHOOK_EXCLUDE",
            "HUSKY_SKIP_HOOKS",
            "SKIP_SIMPLE_GIT_HOOKS",
        ):
            return True
        if name.startswith(("GIT_CONFIG_KEY_", "GIT_CONFIG_PARAMETERS")) and any(
            re.fullmatch(_HOOK_SETTING, word) for word in re.split("['= ]", str(value))
        ):
            return True
    return False


def _changes_hook_settings(words: list[str]) -> bool:
    options, _, names = sorted_arguments(
        words, ("-f", "--file", "--type", "--default", "--comment", "--value")
    )
    actions = [option.removeprefix("--") for option in options]
    if names and names[0] in ("get", "list", "set", "unset", "remove-section", "rename-section"):
        actions.append(names.pop(0))
    if not names or any(action.startswith(("get", "list")) for action in actions):
        return False
    if len(names) == 1 and not any(action.startswith(("unset", "remove")) for action in actions):
        return False  # a name alone is read
    return bool(re.fullmatch(_HOOK_SETTING, names[0])) or _is_reserved_alias(names[0], names[-1])


def _is_reserved_alias(name: str, value: str) -> bool:
    if not name.lower().startswith("alias."):
        return False
    text = value[1:] if value.startswith("!") else f"git {value}"
    return any(_in_line(commands(text), text, {}))


# gk


def _in_gk(arguments: list[str]) -> Iterator[str]:
    if arguments[:2] == ["evidence", "run"]:  # what follows its own options is another command
        own, rest = _leading_options(arguments[2:], _GK_VALUES)
        arguments = [*arguments[:2], *own]
        text = rest[0] if len(rest) == 1 else shlex.join(rest)
        if rest[1:3] != ["evidence", "run"]:
            yield from _in_line(commands(text), text, {})
    options, _, names = sorted_arguments(arguments, _GK_VALUES)
    if names[:1] == ["memory"]:
        return
    if "--allow-policy-change" in options or names[:1] == ["approve"] or "--sign" in options:
        yield _ACCEPTING
    if "--safe" in options:
        yield _VOUCHING
    if names[:2] == ["run", "approve"]:
        yield RELAYED_ANSWER
    if names[:2] in (["hooks", "uninstall"], ["kit", "uninstall"]) and "--dry-run" not in options:
        yield _REMOVING


# GitHub


def _accepts_on_github(command: ShellCommand, text: str) -> bool:
    """`text` is the whole line, because a request's body may come through a pipe or a here-document."""
    arguments = command.words[1:]
    if command.program == "curl" or (command.program == "gh" and arguments[:1] == ["api"]):
        return _is_accepting_request(arguments, text)
    if command.program != "gh":
        return False
    options, _, names = sorted_arguments(arguments, _GH_VALUES)
    match names[:2]:
        case ["pr", "review"]:
            return any(re.fullmatch(r"--approve(=true)?|-a[bF]?", option) for option in options)
        case ["pr", "merge"]:
            return "--admin" in options or "--admin=true" in options  # merges past a failed check
        case ["pr" | "issue", "edit" | "create" | "new"]:
            return _LABEL in _values_of(arguments, ("--add-label", "--label", "-l"))
        case ["label", "edit"]:
            return _LABEL in _values_of(arguments, ("--name", "-n"))
    return False


def _values_of(arguments: list[str], options: tuple[str, ...]) -> list[str]:
    spelt_out = (re.sub(r"^(-\w)(?=\w)", r"\1=", word) for word in arguments)
    words = [part for word in spelt_out for part in word.split("=", 1)]
    lists = (value for option, value in pairwise(words) if option in options)
    return [value.strip().lower() for each in lists for value in each.split(",")]


def _is_accepting_request(arguments: list[str], text: str) -> bool:
    sends = any(re.match(r"-[fFd]|--(?:field|raw-field|input|data|json)", word) for word in arguments)
    request = " ".join(arguments)
    if not sends or re.search(r"(?:-X|--method|--request)[ =]?(?:GET|DELETE)", request):
        return False
    if re.search(r"/issues/[^/\s]+(?:/labels)?(?:\s|$)", request) and "labels" in text:
        return _LABEL in text.lower()
    is_review = re.search(r"/pulls/\S+/reviews|PullRequestReview\s*\(", request)
    return bool(is_review and re.search(r"event\W+APPROVE\b", text))


def _approves_through_mcp(call: ToolCall) -> bool:
    if re.search("list|search|get|read|remove", call.tool.rpartition("__")[2].lower()):
        return False
    return call.arguments.get("event") == "APPROVE" or _LABEL in str(call.arguments.get("labels")).lower()
