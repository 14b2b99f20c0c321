"""Graphs to start from, and changes that an agent proposes. None is written until the user says so."""

from contextlib import suppress
from threading import Event
from typing import Any

from gkgate import authoring
from gkgate.base.errors import GkError
from gkgate.execute.execution import Choice
from gkgate.formats.yaml_writer import to_yaml
from gkgate.graph.presets import description, preset_text, topologies
from gkgate.graph.templates.materialize import materialize, parse_values
from gkgate.graph.templates.stores import find_template, templates
from gkgate.ui.api.editing import View, view_of
from gkgate.ui.canvas import Canvas
from gkgate.ui.edits import with_criteria_of


def starters(canvas: Canvas) -> dict[str, Any]:
    stored = []
    for name, each in templates(canvas.root).items():
        with suppress(GkError):  # `gk validate` reports a broken one
            data = each.load(canvas.root).data
            about = data["metadata"].get("description", "")
            stored.append({"name": name, "description": about, "parameters": data["parameters"]})
    return {
        "topologies": [{"name": name, "description": description(name)} for name in topologies()],
        "templates": stored,
    }


def start_blank(canvas: Canvas, file: str) -> View | None:
    blank = {"metadata": {"name": canvas.root.name or "graph"}, "topology": "custom", "nodes": {}}
    return _start(canvas, file, to_yaml(blank | {"evidence": {"required_keys": [], "freshness": "strict"}}))


def start_topology(canvas: Canvas, file: str, name: str) -> View | None:
    return _start(canvas, file, preset_text(name))


def start_template(canvas: Canvas, file: str, name: str, values: list[str]) -> View | None:
    template = find_template(canvas.root, name).load(canvas.root)
    return _start(canvas, file, materialize(canvas.root, template, parse_values("{}", map(str, values))))


def _start(canvas: Canvas, file: str, text: str) -> View | None:
    with canvas.copy_of(file) as copy:
        copy.replace(text, {})
        return view_of(copy)


def choice_of(host: str, command: str, pr: bool = False) -> Choice:
    return Choice(host=host or None, command=command if host == "command" and command else None, pr=pr)


def draft(canvas: Canvas, file: str, sentence: str, host: str, command: str = "") -> None:
    with canvas.copy_of(file) as copy:
        path, before = copy.file, copy.text

    def work(stop: Event) -> dict[str, Any]:
        made = authoring.draft(canvas.root, sentence, choice_of(host, command), stop=stop)
        return _proposal(before, with_criteria_of(before, made.text), sentence)

    canvas.jobs.start("proposal", {"file": path, "kind": "draft"}, work)


def review(canvas: Canvas, file: str, focus: str, host: str, command: str = "") -> None:
    path = canvas.graph_path(file)

    def work(stop: Event) -> dict[str, Any]:
        made = authoring.review(canvas.root, path, choice_of(host, command), focus=focus, stop=stop)
        return _proposal(made.before, made.after, made.summary)

    canvas.jobs.start("proposal", {"file": path, "kind": "review"}, work)


def _proposal(before: str, after: str, summary: str) -> dict[str, Any]:
    return {"before": before, "after": after, "summary": summary}


def accept(canvas: Canvas) -> View | None:
    """Also saves, unless that would save other changes with it."""
    job = canvas.jobs.states().get("proposal", {})
    if "result" not in job:
        raise GkError("NO_PROPOSAL", "no proposal is waiting")
    with canvas.copy_of(job["file"]) as copy:
        copy.refresh()
        was_saved = not copy.is_dirty
        copy.accept(job["result"]["before"], job["result"]["after"])
        canvas.jobs.drop("proposal")
        if was_saved:
            copy.save()
        return view_of(copy)


READS = (starters,)
CHANGES = (start_blank, start_topology, start_template, draft, review, accept)
