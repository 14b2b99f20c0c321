"""Turning a project's command into a bash script in which any failure counts.

`set -e` and `pipefail` come close. But they overlook a failed `a && b` or `! a` that is not the last line, a
background job and a `$(...)` that is an argument, and they fail `yes | head` for a writer that was only cut
off. All are mended by adding to the script.
"""

import re
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node

_HOLDS_STATEMENTS = frozenset(
    (
        *("program", "compound_statement", "subshell", "command_substitution", "do_group"),
        *("if_statement", "elif_clause", "else_clause", "case_item"),
    )
)
_COMPOUND = ("list", "pipeline", "negated_command")
_FAIL_IF_FAILED = b"(exit $?)"  # a plain command, which `set -e` does not overlook
_FORGIVE_CLOSED_PIPE = b"( trap '[ $? != 141 ] || exit 0' EXIT; "  # 141 is death by SIGPIPE
# A chain that only steers the script: its first link asks a question, and "no" is not a failure.
_GUARD = re.compile(
    rb"(test|\[\[?) [^|;&]* && *(break|continue|exit|return)( \d+)?|.* && *(continue|(exit|return) [1-9]\d*)",
    re.DOTALL,
)

# Bash drops the status of some subshells, so such a one signals the script. `gk_report STATUS LOWEST` does
# that, unless the subshell was killed or the user wrote `set +e`. 127, "not installed", stays as it is.
_HEAR_SUBSHELLS = (
    "trap 'exit 1' USR1; trap 'exit 127' USR2; gk_report() { "
    "if [ $1 -lt $2 ] || [ $1 -gt 128 ] || [[ $- != *e* ]]; then return 0; fi; "
    'echo "gk: a background job or substitution exited $1" >&2; '
    "if [ $1 = 127 ]; then kill -USR2 $$; else kill -USR1 $$; fi; }; "
)
_REPORT_FAILURE = b"trap 'gk_report $? 1' EXIT; "
_REPORT_ERROR = b"trap 'gk_report $? 2' EXIT; "  # in `test -z "$(grep x a)"`, 1 only means "none"

Insertion = tuple[int, bytes]


def shell_argv(script: str) -> list[str]:
    bash = shutil.which("bash")
    has_pipe = bool(re.search(r"(?<!\|)\|(?!\|)", script))
    if bash is None:
        # An sh without pipefail refuses the option, and so fails a pipe that it cannot vouch for.
        if has_pipe:
            return ["/bin/sh", "-e", "-o", "pipefail", "-c", script]
        return ["/bin/sh", "-e", "-c", script]
    has_several_statements = bool(re.search(r"[;\n]", script.strip()))
    has_subshell = bool(re.search(r"[$<]\(|`|(?<![&<>|])&(?![&>])", script))
    if has_pipe or has_several_statements or has_subshell:
        script = "shopt -s inherit_errexit 2>/dev/null || true; " + _made_strict(script)
    if has_subshell:
        script = _HEAR_SUBSHELLS + script
    return [bash, "-e", "-o", "pipefail", "-c", script]


def plain_argv(script: str) -> list[str]:
    """For the command that starts an agent. It proves nothing, so only a failed line ends it."""
    options = ["-e"] if "\n" in script.strip() else []
    return [shutil.which("bash") or "/bin/sh", *options, "-c", script]


def _made_strict(script: str) -> str:
    # Loaded late, because most commands are one plain line.
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    text = script.encode(errors="surrogateescape")
    root = Parser(Language(tree_sitter_bash.language())).parse(text).root_node
    manages_its_jobs = bool(re.search(r"\$!|\$\{!\}|\bp?kill(all)?\b", script))
    insertions = _insertions(root, manages_its_jobs)
    if root.has_error:  # bash will name the error, or knows a form that the parser does not
        limit = _end_of_parsed_lines(root, text)
        insertions = (insertion for insertion in insertions if insertion[0] < limit)
    pieces = []
    done = 0
    for position, addition in sorted(insertions, key=lambda insertion: insertion[0]):
        pieces += [text[done:position], addition]
        done = position
    return b"".join([*pieces, text[done:]]).decode(errors="surrogateescape")


def _end_of_parsed_lines(root: "Node", text: bytes) -> int:
    """Where the last statement that is whole, and on lines before the first fault, ends."""
    faulty = next((child for child in root.children if child.has_error), root)
    line_start = text.rfind(b"\n", 0, faulty.start_byte) + 1
    return max((child.end_byte + 1 for child in root.children if child.end_byte < line_start), default=0)


def _insertions(node: "Node", manages_its_jobs: bool) -> Iterator[Insertion]:
    """Of those at one position, the one that must come first is given first."""
    children = node.named_children
    if node.type == "pipeline":
        stages = [child for child in children if child.type != "comment"]
    else:
        stages = []
    yield from _substitution_report(node)
    for child in children:
        is_job = _is_in_background(child) and not manages_its_jobs and not _has_here_document(child)
        if is_job:
            yield child.start_byte, b"( " + _REPORT_FAILURE
        is_writer = child in stages[:-1] and not _has_here_document(child)
        if is_writer:
            yield _last_command(child).start_byte, _FORGIVE_CLOSED_PIPE
        yield from _insertions(child, manages_its_jobs)
        if is_writer or is_job:
            yield child.end_byte, b" )"
        if node.type in _HOLDS_STATEMENTS and _may_hide_failure(child):
            operators = list(_chain_operators(child))
            if all(operator.type == "&&" for operator in operators):
                # Left of `&&`, bash overlooks failures even in a loop or function. So each link is made last.
                yield from ((operator.start_byte, b"; " + _FAIL_IF_FAILED + b" ") for operator in operators)
            yield child.end_byte, (b"\n" if _has_here_document(child) else b"; ") + _FAIL_IF_FAILED


def _substitution_report(node: "Node") -> Iterator[Insertion]:
    if node.type not in ("command_substitution", "process_substitution") or _is_excused(node):
        return
    if not node.named_children or node.named_children[0].type == "file_redirect":  # `$(<file)` runs nothing
        return
    holder = node.parent
    while holder and holder.type in ("string", "concatenation", "variable_assignment"):
        holder = holder.parent
    if holder is None or holder.type in _HOLDS_STATEMENTS:  # a plain `A=$(...)` fails by itself
        return
    is_exported = holder.type == "declaration_command"
    yield node.children[0].end_byte, _REPORT_FAILURE if is_exported else _REPORT_ERROR


def _is_excused(node: "Node") -> bool:
    """Whether it is part of a condition, or has `||` after it."""
    outer = node.parent
    while outer:
        for child in outer.children:
            is_loop_body = child.type == "do_group" and outer.type == "while_statement"
            if child.start_byte >= node.end_byte and (child.type in ("||", "then") or is_loop_body):
                return True
        outer = outer.parent
    return False


def _is_in_background(statement: "Node") -> bool:
    following, holder = statement.next_sibling, statement.parent
    is_statement = holder is not None and holder.type in _HOLDS_STATEMENTS  # in `$((a & b))` it is not
    return is_statement and following is not None and following.type == "&"


def _chain_operators(statement: "Node") -> Iterator["Node"]:
    """The `&&` and `||` between a statement's own links, not those inside any of them."""
    if statement.type in (*_COMPOUND, "redirected_statement", "heredoc_redirect"):
        for child in statement.children:
            if child.type in ("&&", "||"):
                yield child
            else:
                yield from _chain_operators(child)


def _may_hide_failure(statement: "Node") -> bool:
    if _is_in_background(statement) or _GUARD.fullmatch(statement.text or b""):
        return False
    if statement.type == "redirected_statement":
        return _has_here_document(statement) or statement.named_children[0].type in _COMPOUND
    return statement.type in _COMPOUND


def _last_command(stage: "Node") -> "Node":
    """The parser takes `a && b 2>&1` and `! b` for the first stage of a pipe. To bash, only `b` is."""
    if stage.type == "redirected_statement":
        inner = stage.child_by_field_name("body")
    else:
        inner = stage
    if inner is not None and inner.type in _COMPOUND:
        return _last_command(inner.named_children[-1])
    return stage


def _has_here_document(node: "Node") -> bool:
    """Whether the node ends with one, after which nothing can follow on the same line."""
    last = node
    while last.children:
        last = last.children[-1]
    return last.type == "heredoc_end"
