import json

import click

from gkgate.cli.commands.template._summary import recommendations, summary
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root
from gkgate.graph.templates.stores import find_template
from gkgate.report.diagram.model import visible
from gkgate.report.terminal import table


@click.command("show")
@click.argument("name")
@json_option
def command(name: str, as_json: bool) -> None:
    """Show what a template is for and which parameters it takes."""
    root = find_root()
    stored = find_template(root, name)
    template = stored.load(root)
    metadata, parameters = template.data["metadata"], template.data["parameters"]
    rows = [
        [
            f"  {each}",
            "required"
            if spec["required"]
            else visible(f"default {json.dumps(spec['default'], ensure_ascii=False)}"),
            visible(spec["description"]),
        ]
        for each, spec in parameters.items()
    ]
    lines = [
        f"{click.style(visible(name), bold=True)} (version {metadata['version']}, {stored.origin})",
        visible(metadata["description"]),
        *(["", "parameters:", *table(rows)] if rows else []),
        "",
        *(
            visible(f"{kind}: {', '.join(names)}")
            for kind, names in recommendations(template).items()
            if names
        ),
        visible(f"file: {stored.shown}"),
    ]
    data = summary(stored, template) | {key: metadata[key] for key in ("description", "version")}
    data |= {"parameters": parameters, "recommendations": template.data["recommendations"]}
    emit(as_json, data, "\n".join(lines))
