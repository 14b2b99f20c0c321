"""What the runner gives a step (inputs and event), and the files through which the step answers."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.git.project import split_project


class Inputs(NamedTuple):
    workspace: Path
    root: Path  # the project
    graph: str  # from there
    rerun: bool
    comment: bool
    warn_only: bool
    against_merge: bool
    label: str
    keys: tuple[str, ...]
    matrix: bool
    run: bool | None = None  # None where the workflow does not say
    records: Path | None = None
    cache: Path | None = None

    @property
    def is_part_of_matrix(self) -> bool:
        return self.matrix or bool(self.keys) or self.records is not None

    def runs_commands(self, is_merged: bool) -> bool:
        """The job that gathers a matrix's results has installed nothing that commands need."""
        if self.matrix:
            return False
        if self.run is None:
            return self.records is None
        return self.run or self.rerun or is_merged


class Trigger(NamedTuple):
    name: str
    payload: dict[str, Any]
    ref: str
    sha: str
    run_id: int
    attempt: int

    @property
    def may_run(self) -> bool:
        """That other event's job holds secrets and a write token."""
        return self.name != "pull_request_target"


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
    inputs = Inputs(
        workspace=workspace,
        root=_without_links(workspace, workspace / text("working-directory") / folder),
        graph=graph,
        rerun=choice("rerun"),
        comment=choice("comment"),
        warn_only=choice("warn-only"),
        against_merge=choice("against", "head", "merge"),
        label=text("policy-label"),
        keys=tuple(filter(None, map(str.strip, text("key").splitlines()))),
        matrix=choice("matrix"),
    )
    if text("run"):
        inputs = inputs._replace(run=choice("run"))
    if text("records"):
        inputs = inputs._replace(records=(workspace / text("records")).resolve())
    if environment.get("GK_CACHE"):
        inputs = inputs._replace(cache=workspace / environment["GK_CACHE"])
    return inputs


def _without_links(workspace: Path, folder: Path) -> Path:
    """Or a change could swap the project's folder for a link to one with laxer rules."""
    plain = Path(os.path.normpath(folder))
    if plain != folder.resolve() or not plain.is_relative_to(workspace):
        raise GkError(
            "BAD_INPUT", "the project's folder must be inside the workspace, with no symlink on the way"
        )
    return plain


def read_event(environment: Mapping[str, str]) -> Trigger:
    try:
        name = environment["GITHUB_EVENT_NAME"]
        payload = Path(environment["GITHUB_EVENT_PATH"]).read_bytes()
        ref, sha = environment.get("GITHUB_REF", ""), environment.get("GITHUB_SHA", "")
        run, attempt = (int(environment.get(f"GITHUB_RUN_{part}") or 0) for part in ("ID", "ATTEMPT"))
        return Trigger(name, json.loads(payload), ref, sha, run, attempt)
    except (KeyError, ValueError) as error:
        raise GkError("BAD_EVENT", f"the runner gave no readable event: {error}") from None


_MAX_SUMMARY_BYTES = 1_000_000  # the runner drops a longer one whole


def _append(variable: str, data: bytes) -> None:
    path = os.environ.get(variable)
    if path:
        with open(path, "ab") as file:
            file.write(data)


def set_outputs(outputs: Mapping[str, str]) -> None:
    end = os.urandom(16).hex()
    _append(
        "GITHUB_OUTPUT",
        os.fsencode("".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())),
    )


def add_summary(markdown: str) -> None:
    _append(
        "GITHUB_STEP_SUMMARY", markdown.encode()[:_MAX_SUMMARY_BYTES].decode(errors="ignore").encode() + b"\n"
    )
