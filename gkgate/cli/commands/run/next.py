import re
import shlex
from typing import Any

import click

from gkgate.cli.commands.run._shared import performer
from gkgate.cli.output import emit, json_option
from gkgate.git.project import find_root, local_dir
from gkgate.report.runs import steps_text
from gkgate.run.reply import reply_format
from gkgate.run.reporting import advance
from gkgate.run.run import Run, current_run
from gkgate.run.schedule.state import Dispatch

_ALWAYS: dict[str, Any] = {
    "agent": None,
    "model": None,
    "tools": [],
    "skills": [],
    "constraints": {},
    "results": [],
}


@click.command("next")
@json_option
def command(as_json: bool) -> None:
    """List the dispatches that are ready, or say why there are none.

    First does the steps that need no agent: `run` nodes, hooks and evidence.
    """
    run = current_run(find_root())
    steps = advance(run, performer)
    dispatches = [_handout(run, each) for each in steps.ready if each["kind"] == "agent"]
    data = {
        "run": run.id,
        "status": steps.status,
        "reason": steps.reason,
        "dispatches": dispatches,
        "running": [each["id"] for each in steps.running],
        "approvals": [{"node": each["node"], "question": each["prompt"]} for each in steps.approvals],
    }
    emit(as_json, data, "" if as_json else steps_text(steps, dispatches))


def _handout(run: Run, dispatch: Dispatch) -> dict[str, Any]:
    """The dispatch with its whole prompt, and where its reply goes."""
    prompt = dispatch["prompt"]
    if "recall" in dispatch:
        from gkgate.memory.runs import recall_notes

        notes = [f"- {hit.line()}" for hit in recall_notes(run.root, **dispatch["recall"])]
        prompt += "\n\n## Recalled notes\n\n" + ("\n".join(notes) or "None.")
    folder = local_dir(run.root, "tmp") / run.id
    folder.mkdir(exist_ok=True)
    # Spelling out odd characters keeps two ids from sharing a file.
    name = re.sub(r"[^a-z0-9#_-]", lambda found: f".{ord(found[0]):x}.", dispatch["id"])[-200:]
    reply_file = str(folder / f"{name.replace('#', '.')}.md")
    options = ["--dispatch", dispatch["id"], "--output", reply_file, "--status", "ok"]
    arguments = (
        [*options, "--", dispatch["node"]] if dispatch["node"][0] == "-" else [dispatch["node"], *options]
    )
    report = shlex.join(["gk", "run", "node", *arguments])
    return (
        _ALWAYS
        | dict(dispatch)
        | {"prompt": prompt + reply_format(dispatch), "reply_file": reply_file, "report": report}
    )
