"""Every `gk` command line that a kit or a page shows is one that the real CLI takes."""

import re
import shlex

import click
import pytest

from gkgate.cli.main import cli
from tests.support import PROJECT

PAGES = [
    PROJECT / "README.md",
    *sorted(PROJECT.glob("docs/**/*.md")),
    *sorted(path for path in PROJECT.glob("kits/**/*") if path.suffix in (".md", ".yaml", ".js", ".ts")),
]
FENCED = re.compile(r"^ *```.*?\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(
    r"(?:^ *(?:\$ )?|\$\(|(?:&&|\|\||;| \||run:|entry:) +)gk +(?=[a-z-])(?!gate: )", re.MULTILINE
)


def command_lines(text):
    """The words after each `gk`, and whether they stand in a block, where a line has to be complete."""
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", FENCED.sub("", text))]
    blocks = [block.replace("\\\n", " ") for block in FENCED.findall(text)]
    for code in (*spans, *blocks):
        for start in COMMAND.finditer(code):
            line = code[start.end() :].partition("\n")[0].replace("\\|", "|")
            yield words_of(line.partition(")")[0] if start[0].startswith("$(") else line), code in blocks


def words_of(line):
    """Up to where the shell takes over, without the brackets and dots of a synopsis."""
    line = re.match(r"""(?:'[^']*'|"[^"]*"|(?! +(?:[|&#;]|\d?>|<[ <])|; ).)*""", line)[0]
    words = (re.sub(r"\.\.\.|…", "", word).strip("[]") for word in shlex.split(line))
    return [word for word in words if word]


def check(command, words, complete):
    """Raises a UsageError. `a|b` must hold for both."""
    context = click.Context(command, **(cli.context_settings | command.context_settings))
    if isinstance(command, click.Group) and words and not words[0].startswith("-"):
        for name in () if is_placeholder(words[0]) else words[0].split("|"):
            check(command.resolve_command(context, [name])[1], words[1:], complete)
        return
    # In a sentence, an option may be named without its value.
    takes_value = {name for one in command.params if not getattr(one, "is_flag", True) for name in one.opts}
    if not complete and words and words[-1] in takes_value:
        words = [*words, "VALUE"]
    given, left_over, _ = command.make_parser(context).parse_args(list(words))
    if left_over:
        raise click.UsageError(f"too many arguments: {left_over}")
    for parameter in command.params:
        value = given.get(parameter.name)
        values = [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else []
        if complete and parameter.required and not values and "help" not in given:
            raise click.MissingParameter(param=parameter)
        if isinstance(parameter.type, click.Choice | click.types.IntParamType):
            for choice in (choice for value in values for choice in value.split("|")):
                if not is_placeholder(choice):
                    parameter.type.convert(choice, parameter, context)


def is_placeholder(word):
    return word.isupper() or word.startswith(("<", "$", "*"))


def faults(text):
    for words, complete in command_lines(text):
        try:
            check(cli, words, complete)
        except click.UsageError as error:
            yield f"gk {shlex.join(words)}: {error.format_message()}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_the_cli_takes_every_command_line(page):
    assert list(faults(page.read_text(encoding="utf-8"))) == []


@pytest.mark.parametrize(
    "text",
    [
        "Run `gk gaet`.",
        "Run `gk kit\ninstall|remove`.",
        "`gk gate [--stage]`",
        "`gk gate --format yaml`",
        "`gk doctor now`",
        "```sh\n$ git add -A && gk evidence add FILE  # no key\n```",
        '```\neval "$(gk completion csh)"\n```',
        "```yaml\n- run: gk gate \\\n    --bsae main\n```",
    ],
)
def test_a_wrong_line_is_found(text):
    assert len(list(faults(text))) == 1
