import click

from gkgate.cli.commands._agents import host_options
from gkgate.cli.output import emit, json_option
from gkgate.report.terminal import printable

_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command("review")
@click.argument("file", required=False, type=click.Path())
@host_options
@click.option("--focus", default="", metavar="TEXT", help="What to look at, or what to change.")
@click.option("-y", "--yes", is_flag=True, help="Apply the changes without asking.")
@json_option
def command(
    file: str | None, host: str | None, program: str | None, focus: str, yes: bool, as_json: bool
) -> None:
    """Have an agent propose changes to a graph, as a diff.

    They are applied only if you confirm. FILE defaults to the active session graph, else graph.yaml.
    """
    from gkgate.cli.live import live, stopping
    from gkgate.execute.authoring import apply_proposal, review
    from gkgate.execute.execution import Choice
    from gkgate.graph.sessions import resolve_graph

    root, path = resolve_graph(file)
    with stopping() as stop, live() as progress:
        proposal = review(root, path, Choice(host, program), focus, stop, progress)
    if not as_json:
        lines = proposal.diff.split("\n")
        diff = "\n".join(click.style(printable(line), fg=_COLOURS.get(line[:1])) for line in lines if line)
        emit(False, None, "\n\n".join(filter(None, [printable(proposal.summary, keep_lines=True), diff])))
    is_applied = bool(proposal.diff) and (yes or (not as_json and _is_confirmed()))
    if is_applied:
        apply_proposal(root, proposal)
    data = {"path": path, "summary": proposal.summary, "diff": proposal.diff, "applied": is_applied}
    said = (
        f"changed {path}"
        if is_applied
        else "nothing was changed"
        if proposal.diff
        else "no change is proposed"
    )
    emit(as_json, data | {"yaml": proposal.after}, printable(said))


def _is_confirmed() -> bool:
    try:
        return click.confirm("Apply these changes?", err=True)
    except click.Abort:  # nobody is there to answer
        click.echo(err=True)
        return False
