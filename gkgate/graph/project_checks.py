"""Rules that look at the rest of the project. The gate skips them, so that they never change a verdict."""

import posixpath
import re
from collections.abc import Iterator

from gkgate.base.errors import GkError, closest, did_you_mean
from gkgate.base.files import Files, bundled
from gkgate.formats.findings import Problem
from gkgate.graph.checks import CRITERIA_DIR, agent_refuters, leaves_project
from gkgate.graph.model import Graph, declared_keys, inline_criteria

_AGENT_FOLDERS = (
    *(".omp/agents", ".claude/agents", ".cursor/agents", ".opencode/agents", ".opencode/agent"),
    *(".codex/agents", "claude/agents"),
)


def agent_slug(name: str) -> str:
    """`Code Reviewer` and `code_reviewer` both bind to code-reviewer.md."""
    return re.sub(r"[\W_]+", "-", name.lower()).strip("-")


def check_project(graph: Graph, files: Files) -> Iterator[Problem]:
    agents = installed_agents(files)
    for name, node in graph["nodes"].items():
        if agents and "agent" in node and agent_slug(node["agent"]) not in agents:
            hint = did_you_mean(
                node["agent"], agents, "add it to your host's agents, or run `gk kit install`"
            )
            message = f"no agent '{node['agent']}' is installed in this project"
            yield Problem("agent-binding", ("nodes", name, "agent"), message, hint)
        for index, ref in enumerate(node["refs"]):
            fault = "path" in ref and _unreachable(files, ref["path"])
            if fault:
                where = ("nodes", name, "refs", index, "path")
                yield Problem("refs-exist", where, fault, "give the path from the project root")
    yield from _unknown_refuters(graph, agents)
    yield from _evidence_folder(graph["outputs"]["evidence_dir"], files)
    yield from _misnamed_criteria(graph, files)


def _unknown_refuters(graph: Graph, installed: set[str]) -> Iterator[Problem]:
    for path, name in agent_refuters(
        graph, graph["topology"], graph["topology_config"], ("topology_config",)
    ):
        in_graph = {agent_slug(node["agent"]) for node in graph["nodes"].values() if "agent" in node}
        agents = installed or in_graph | {file.stem for file in bundled("kits/agents").glob("*.md")}
        if agent_slug(name) not in agents:
            hint = did_you_mean(
                name, [*graph["nodes"], *agents], "name a node, or an agent that is installed"
            )
            yield Problem("topology-node", path, f"there is no node or agent '{name}'", hint)


def _evidence_folder(folder: str, files: Files) -> Iterator[Problem]:
    try:
        if not leaves_project(folder):  # what the text alone shows is reported already
            files.exists(posixpath.normpath(folder))
    except GkError as error:
        yield Problem("output-path", ("outputs", "evidence_dir"), error.message, error.hint)


def installed_agents(files: Files) -> set[str]:
    try:
        names = [name for folder in _AGENT_FOLDERS for name in files.names(folder)]
    except GkError:  # linked to a folder outside the project, so any agent may exist
        return set()
    return {agent_slug(name.rpartition(".")[0]) for name in names if name.endswith((".md", ".toml"))}


def _unreachable(files: Files, path: str) -> str:
    if leaves_project(path):
        return f"{path} is outside the project"
    try:
        if files.exists(posixpath.normpath(path)):
            return ""
        return f"{path} does not exist"
    except GkError as error:
        return error.message


def _misnamed_criteria(graph: Graph, files: Files) -> Iterator[Problem]:
    """A criterion under a slightly wrong name leaves its key without a command or scope."""
    present = set(files.names(CRITERIA_DIR))
    strays = present - {f"{key}.md" for key in declared_keys(graph)}
    stems = {name.partition(".")[0]: name for name in sorted(strays)}
    for index, key in enumerate(graph["evidence"].get("required_keys", ())):
        if not strays or f"{key}.md" in present or key in inline_criteria(graph):
            continue
        match = closest(key, stems, 0.8)
        if match:
            message = f"'{key}' has no criterion, but {CRITERIA_DIR}/{stems[match]} looks meant for it"
            hint = f"rename that file to {key}.md"
            yield Problem("criteria-name", ("evidence", "required_keys", index), message, hint, "warning")
