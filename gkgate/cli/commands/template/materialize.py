import os

import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError
from gkgate.evidence.masking import Masker
from gkgate.git.project import find_root
from gkgate.graph.sessions import save_session, switch
from gkgate.graph.templates.materialize import materialize, parse_values
from gkgate.graph.templates.stores import find_template


@click.command("materialize")
@click.argument("name")
@click.option("--param", "pairs", multiple=True, metavar="NAME=VALUE", help="One parameter; may be repeated.")
@click.option("--params", "values", default="{}", metavar="JSON", help="Parameters as a JSON object.")
@click.option("--use", is_flag=True, help="Make the new graph the active one.")
@json_option
def command(name: str, pairs: tuple[str, ...], values: str, use: bool, as_json: bool) -> None:
    """Fill in a template, and save it as a new session graph."""
    root = find_root()
    stored = find_template(root, name)
    given = parse_values(values, pairs)
    # Short variables are left out: AUTH_MODE=basic must not forbid that word.
    masker = Masker(root, {key: text for key, text in os.environ.items() if len(text) >= 16})
    if secret := next((key for key, value in given.items() if masker.finds_secret(str(value))), None):
        hint = "leave it out, and have the node read it from an environment variable"
        raise GkError("PARAM_INVALID", f"'{secret}' holds a secret, and session graphs are committed", hint)
    session = save_session(root, name, materialize(root, stored.load(root), given))
    data = {"id": session.id, "path": str(root / session.path), "origin": stored.origin}
    if use:
        switch(root, session)
        data["active"] = session.id
    next_step = (
        "it is now the active graph"
        if use
        else f"make it the active graph with: gk graph switch {session.id}"
    )
    emit(as_json, data, f"wrote {os.path.relpath(root / session.path)}\n{next_step}")
