"""The action's inputs and the runner's variables."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.errors import GkError
from gkgate.git.project import split_project


class Inputs(NamedTuple):
    workspace: Path
    root: Path  # the project
    graph: str  # from there
    run: bool
    rerun: bool
    comment: bool
    warn_only: bool
    against_merge: bool
    label: str
    keys: tuple[str, ...]
    matrix: bool
    records: Path | None


class Event(NamedTuple):
    name: str
    payload: dict[str, Any]
    ref: str
    sha: str


def read_inputs(environment: Mapping[str, str]) -> Inputs:
    """action.yml holds the defaults, and passes each input as GK_INPUT_<NAME>."""

    def text(name: str) -> str:
        return environment.get(f"GK_INPUT_{name.upper().replace('-', '_')}", "").strip()

    def choice(name: str, no: str = "false", yes: str = "true") -> bool:
        if text(name).lower() not in ("", no, yes):  # a typo in `rerun` must not pass for false
            raise GkError("BAD_INPUT", f"the input '{name}' must be {no} or {yes}, not '{text(name)}'")
        return text(name).lower() == yes

    workspace = Path(environment.get("GITHUB_WORKSPACE", ".")).resolve()
    folder, graph = split_project(text("graph") or "graph.yaml")
    return Inputs(
        workspace,
        _without_links(workspace, workspace / text("working-directory") / folder),
        graph,
        choice("run"),
        choice("rerun"),
        choice("comment"),
        choice("warn-only"),
        choice("against", "head", "merge"),
        text("policy-label"),
        (text("key"),) if text("key") else (),
        choice("matrix"),
        (workspace / text("records")).resolve() if text("records") else None,
    )


def _without_links(workspace: Path, folder: Path) -> Path:
    """Or a change could swap the project's folder for a link to one with laxer rules."""
    if (plain := Path(os.path.normpath(folder))) != folder.resolve() or not plain.is_relative_to(workspace):
        raise GkError(
            "BAD_INPUT", "the project's folder must be inside the workspace, with no symlink on the way"
        )
    return plain


def read_event(environment: Mapping[str, str]) -> Event:
    try:
        name, payload = environment["GITHUB_EVENT_NAME"], Path(environment["GITHUB_EVENT_PATH"]).read_bytes()
        return Event(
            name, json.loads(payload), environment.get("GITHUB_REF", ""), environment.get("GITHUB_SHA", "")
        )
    except (KeyError, ValueError) as error:
        raise GkError("BAD_EVENT", f"the runner gave no readable event: {error}") from None
