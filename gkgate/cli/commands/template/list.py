from pathlib import Path
from typing import Any

import click

from gkgate.cli.output import emit, json_option
from gkgate.errors import GkError
from gkgate.git.project import find_root
from gkgate.graph.templates.stores import Stored, templates
from gkgate.report.diagram.model import visible
from gkgate.report.terminal import table


@click.command("list")
@json_option
def command(as_json: bool) -> None:
    """List the project's templates, your own and the gallery's."""
    root = find_root()
    entries = [_entry(root, stored) for stored in templates(root).values()]
    rows = [
        [
            click.style(visible(entry["name"]), bold=True),
            entry["origin"] + (" (hides another)" if entry["shadowed"] else ""),
            visible(entry["description"] or f"cannot be used: {entry['error']}"),
        ]
        for entry in entries
    ]
    emit(as_json, {"templates": entries}, "\n".join(table(rows)))


def _entry(root: Path, stored: Stored) -> dict[str, Any]:
    entry = {"name": stored.name, "origin": stored.origin, "shadowed": stored.shadows}
    try:
        metadata = stored.load(root).data["metadata"]
    except GkError as error:  # one broken template must not hide the others
        return entry | {"description": "", "version": None, "error": error.message}
    return entry | {"description": metadata["description"], "version": metadata["version"]}
