"""The agent hook, which runs on every tool call."""

import json

from tests.bench.harness import Command, Row
from tests.support import GK, seeded


def rows(folder):
    repo = seeded(folder / "repo")

    def row(name, event, tool, fields, target=0.6, **more):
        call = {"hook_event_name": event, "tool_name": tool, "tool_input": fields, "cwd": str(repo.path)}
        hook = Command([GK, "kit", "hook"], repo.path, stdin=json.dumps(call | more).encode())
        return Row(f"agent hook, {name}", hook, target=target)

    edit = {"file_path": "docs/guide.md", "content": "# Guide\n" * 1000}
    shell = {"command": "cd src && pytest -q 2>&1 | tee '../build/log'"}
    yield row("before an edit", "PreToolUse", "Write", edit)
    yield row("after an edit", "PostToolUse", "Write", edit)
    yield row("before a shell line", "PreToolUse", "Bash", shell)
    yield row("before a git command", "PreToolUse", "Bash", {"command": "git commit -am 'Mend the parser'"})
    repo.write("src/app.py", "x = 2\n")
    yield row("at a session's start", "SessionStart", "", {}, None)
    yield row("at a stop with nothing changed", "Stop", "", {}, None)
    repo.gk("run", "start")
    yield row("during a run", "PreToolUse", "Bash", shell)
    yield row("checking a subagent's limits", "PreToolUse", "Bash", shell, None, agent_type="qa-engineer")
