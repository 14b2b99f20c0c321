"""Keeps the evidence that an agent has just written or attached as a note in memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from gkgate.base.files import Disk
from gkgate.git.project import GRAPH_FILE, STATE_DIR, find_root
from gkgate.hosts.hook.shell_line import commands
from gkgate.hosts.hook.tool_call import ToolCall
from gkgate.run.active import active_run


def remember_evidence(call: ToolCall) -> None:
    written = [path for path in call.files if path.suffix == ".md"]
    if "evidence" in call.command:
        attached = list(_attached_keys(call.command))
    else:
        attached = []
    if not written and not attached:
        return
    root = find_root(call.cwd)
    run = active_run(root)
    graph_file = run.graph_file if run else GRAPH_FILE
    graph_text = (root / graph_file).read_text(errors="replace")
    if not attached and not any(_may_be_evidence(path, graph_text) for path in written):
        return

    from gkgate.evidence.policy import load_policy
    from gkgate.memory.adding import capture_file

    for rule in load_policy(Disk(root), graph_file).rules.values():
        if rule.key in attached or Path(root, rule.view) in written:
            capture_file(root, rule.view)


def _may_be_evidence(path: Path, graph_text: str) -> bool:
    """Most Markdown is no evidence, and a search of the graph's text shows that without loading a parser."""
    if path.stem not in graph_text:
        return False
    if path.parent.name in (STATE_DIR, "evidence"):
        return True
    return "evidence_dir" in graph_text and path.parent.name in graph_text


def _attached_keys(line: str) -> Iterator[str]:
    for words, *_ in commands(line):
        if words[1:3] == ["evidence", "add"]:
            split = [part for word in words for part in word.split("=", 1)]
            yield from (value for option, value in pairwise(split) if option == "--key")
