"""Asking an agent for a graph, or for changes to one. What it gives is validated, and never run."""

import difflib
import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import NamedTuple

from gkgate.base.errors import GkError, counted, some
from gkgate.base.files import Disk, bundled, inside, locked, write_atomic
from gkgate.execute import agent
from gkgate.execute.execution import Choice, OnProgress, quietly
from gkgate.formats.findings import Finding, errors_in
from gkgate.git.process import tracked
from gkgate.git.project import GRAPH_FILE
from gkgate.graph.checks import CRITERIA_DIR
from gkgate.graph.load import check_graph, read_graph
from gkgate.graph.presets import preset_text
from gkgate.hosts.agents import agent_files, read_definition
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.headless import AgentRequest
from gkgate.hosts.limits import ToolLimits
from gkgate.masking import Masker

ROUNDS = 4
TIMEOUT_SECONDS = 600
_FENCE = re.compile(r"^(`{3,})ya?ml[ \t]*\n(.*?)^\1[ \t]*$", re.MULTILINE | re.DOTALL | re.IGNORECASE)
_RULES = """\
A graph is a workflow for AI coding agents. Its nodes run in the order of `depend_on`, side by side where \
they can. A merge gate then requires the evidence under `evidence.required_keys`.

- Use few nodes, each with an objective that an agent can act on without further questions.
- Nodes that run side by side must not edit the same files. Give those that only read `no_write: true`.
- Where a command can decide, use `check` or a `run` node instead of an agent's word.
- Set `evidence.freshness: strict`, and list under `report_keys` each key that is made before the last edit.

Use no tools. Reply with a few lines that explain your choices, then the whole graph in one ```yaml block."""


class Drafted(NamedTuple):
    text: str
    summary: str  # what the agent said beside it
    rounds: int
    warnings: list[Finding]


class Proposal(NamedTuple):
    path: str
    before: str
    after: str
    diff: str
    summary: str


def draft(
    root: Path, brief: str, choice: Choice, stop: Event | None = None, progress: OnProgress = quietly
) -> Drafted:
    if not brief.strip():
        raise GkError("MISSING_ARG", "the brief is empty", "say in a sentence what the graph should get done")
    _refuse_secrets(root, brief)
    task = f"# Write a graph\n\n{_RULES}\n\n## What it should get done\n\n{brief}"
    task += f"\n\n## An example\n\n{_fenced(preset_text('custom'))}"
    return _until_valid(root, GRAPH_FILE, task, "draft", agent.chosen_host(choice), choice, stop, progress)


def review(
    root: Path,
    path: str,
    choice: Choice,
    focus: str = "",
    stop: Event | None = None,
    progress: OnProgress = quietly,
) -> Proposal:
    """The graph may be invalid; what is proposed is not."""
    raw = read_graph(Disk(root), path)
    loaded = check_graph(Disk(root), path, raw)
    before = raw.decode(errors="surrogateescape")
    plain = before.removeprefix("\ufeff").replace("\r\n", "\n")
    host = agent.chosen_host(choice, None if errors_in(loaded.findings) else loaded.graph.get("host"))
    task = (
        f"# Review a graph\n\n{_RULES}\n\nMend what is wrong, wasteful or unproven in the graph below. Keep "
        "its comments, its layout and all that is fine. If nothing should change, give it back as it is."
    )
    if focus:
        _refuse_secrets(root, focus)
        task += f"\n\n## What to look at\n\n{focus}"
    task += f"\n\n## {path}\n\n{_fenced(plain)}"
    if loaded.findings:
        task += f"\n\n## What the validator says of it\n\n{_listed(loaded.findings)}"
    given = _until_valid(root, path, task, "review", host, choice, stop, progress)
    if given.text.strip() == plain.strip():
        return Proposal(path, before, before, "", given.summary)
    old, new = (text.removesuffix("\n").split("\n") for text in (plain, given.text))
    diff = "\n".join(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}", lineterm=""))
    after = given.text
    if "\r\n" in before:
        after = after.replace("\n", "\r\n")
    if before.startswith("\ufeff"):
        after = "\ufeff" + after
    return Proposal(path, before, after, f"{diff}\n", given.summary)


def apply_proposal(root: Path, proposal: Proposal) -> None:
    file = inside(root, proposal.path)
    with locked(file.parent):
        if read_graph(Disk(root), proposal.path).decode(errors="surrogateescape") != proposal.before:
            message = f"{proposal.path} has changed since it was reviewed, so nothing was applied"
            raise GkError("GRAPH_CHANGED", message, "review it again")
        write_atomic(file, proposal.after.encode(errors="surrogateescape"))


def _refuse_secrets(root: Path, words: str) -> None:
    """The agent would copy them into the graph, and a session graph is also named after its brief."""
    found = Masker(root).mask_and_list(words).found
    if found:
        message = f"these words hold a secret ({some(found)}), and graphs are committed"
        hint = "leave it out, and have the node read it from an environment variable"
        raise GkError("SECRET_FOUND", message, hint)


def _until_valid(
    root: Path,
    path: str,
    task: str,
    name: str,
    host: str,
    choice: Choice,
    stop: Event | None,
    progress: OnProgress,
) -> Drafted:
    agent.require_host(host, choice)
    task += _background(root)
    feedback = ""
    for number in range(1, ROUNDS + 1):
        progress("started", name, f"{host}, round {number}")
        reply = _ask(root, task + feedback, name, host, choice, stop).replace("\r\n", "\n")
        blocks = list(_FENCE.finditer(reply))
        block = blocks[-1] if blocks else None
        text = (block[2] if block else reply).strip("\n") + "\n"
        findings = check_graph(Disk(root), path, text.encode(errors="replace")).findings
        if not errors_in(findings):
            summary = reply.replace(block[0], "").strip() if block else ""
            return Drafted(text, summary, number, findings)
        progress("failed", name, f"{counted(len(errors_in(findings)), 'error')} in the graph")
        feedback = (
            f"\n\n## Your last answer\n\n{_fenced(text)}\n\n## Why it is not valid\n\n{_listed(findings)}"
        )
    shown = [finding._replace(file=f"<{name}>")._asdict() for finding in findings]
    message = f"the agent gave no valid graph in {ROUNDS} rounds, so nothing was written"
    raise GkError(
        "DRAFT_INVALID", message, "try other words or another host", {"findings": shown, "yaml": text}
    )


def _ask(root: Path, prompt: str, name: str, host: str, choice: Choice, stop: Event | None) -> str:
    with tempfile.TemporaryDirectory(prefix="gk-") as folder:
        request = AgentRequest(prompt, limits=ToolLimits(tools=()))
        env = {"GK_NODE": name, "GK_RUN": ""}
        said, finished = agent.ask(host, choice, request, root, Path(folder), TIMEOUT_SECONDS, env, stop)
    if finished.stopped:
        raise GkError("INTERRUPTED", "interrupted")
    if not said.ok:
        raise GkError("AGENT_FAILED", said.error, "nothing was written")
    return said.text


def _background(root: Path) -> str:
    """The agent has no tools, so this is all that it learns of the project."""
    own = [path for host in HOSTS.values() for path in agent_files(host, root / host.folder)]
    agents = {}
    for path in own or sorted(bundled("kits/agents").glob("*.md")):
        with suppress(GkError):
            agents[path.stem] = read_definition(path).text("description")[:300]
    files = sorted(tracked(root, "."), key=lambda name: name.count("/"))
    criteria = sorted(name.removesuffix(".md") for name in Disk(root).names(CRITERIA_DIR))
    schema = json.dumps(json.loads(bundled("schemas/graph.schema.json").read_bytes()), separators=(",", ":"))
    parts = {
        "The agents that nodes may name": "\n".join(f"- {name}: {text}" for name, text in agents.items()),
        "Evidence keys that the project has criteria for": ", ".join(criteria),
        "Some of the project's files": "\n".join([name for name in files if name[0] != "."][:150]),
        "The schema": schema,
    }
    return "".join(f"\n\n## {title}\n\n{text}" for title, text in parts.items() if text)


def _fenced(text: str) -> str:
    fence = "`" * max(3, *(len(ticks) + 1 for ticks in re.findall("`*", text)))
    return f"{fence}yaml\n{text.rstrip()}\n{fence}"


def _listed(findings: list[Finding]) -> str:
    return "\n".join(
        f"- {each.file}, line {each.line}, {each.severity}: {each.message}. {each.hint}"
        for each in findings[:50]
    )
