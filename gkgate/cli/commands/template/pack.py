from pathlib import Path

import click

from gkgate.cli.commands.template._summary import summary
from gkgate.cli.output import emit, json_option, warn
from gkgate.errors import GkError, some
from gkgate.graph.sessions import resolve_graph
from gkgate.graph.templates.pack import pack
from gkgate.report.terminal import printable


@click.command("pack")
@click.argument("file", required=False, type=click.Path())
@click.option("--name", help="The template's name, such as release-check.  [required]")
@click.option(
    "--global", "for_user", is_flag=True, help="Keep it in ~/.graphkit/templates, for all projects."
)
@click.option("--force", is_flag=True, help="Replace a template of that name.")
@click.option(
    "--input", "prepared", type=click.Path(path_type=Path), help="Store this template, written from FILE."
)
@json_option
def command(
    file: str | None, name: str | None, for_user: bool, force: bool, prepared: Path | None, as_json: bool
) -> None:
    """Keep a valid graph as a template.

    Each {{name}} in the graph becomes a required parameter.
    """
    if name is None:
        raise GkError("MISSING_NAME", "the template needs a name", "add --name NAME")
    packed = pack(*resolve_graph(file), name, "global" if for_user else "project", force, prepared)
    if for_user and packed.criteria:
        warn(f"a template holds no criteria; other projects need their own {some(packed.criteria)}")
    options = "".join(
        f" --param {each}=..."
        for each, spec in packed.template.data["parameters"].items()
        if spec["required"]
    )
    text = f"wrote {printable(packed.stored.shown)}\nuse it with: gk template materialize {name}{options}"
    emit(as_json, summary(packed.stored, packed.template), text)
