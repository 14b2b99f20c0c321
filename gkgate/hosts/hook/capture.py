"""Keeps the evidence that an agent has just written or attached as a note in memory."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from gkgate.base.files import Disk
from gkgate.git.project import GRAPH_FILE, STATE_DIR, find_root
from gkgate.hosts.hook.call import Call
from gkgate.hosts.hook.shell import commands
from gkgate.run.active import active_run


def capture(call: Call) -> None:
    written = [path for path in call.files if path.suffix == ".md"]
    attached = list(_attached_keys(call.command)) if "evidence" in call.command else []
    if not written and not attached:
        return
    root = find_root(call.cwd)
    run = active_run(root)
    graph_file = run.graph_file if run else GRAPH_FILE
    text = (root / graph_file).read_text(errors="replace")
    # Most Markdown is no evidence, which shows without parsing the graph.
    folders = f"{STATE_DIR}/evidence {text if 'evidence_dir' in text else ''}"
    if not attached and not any(path.stem in text and path.parent.name in folders for path in written):
        return

    from gkgate.evidence.policy import load_policy
    from gkgate.memory.capture import capture_file

    for rule in load_policy(Disk(root), graph_file).rules.values():
        if rule.key in attached or Path(root, rule.view) in written:
            capture_file(root, rule.view)


def _attached_keys(line: str) -> Iterator[str]:
    for words, _ in commands(line):
        if words[1:3] == ["evidence", "add"]:
            split = [part for word in words for part in word.split("=", 1)]
            yield from (value for option, value in pairwise(split) if option == "--key")
