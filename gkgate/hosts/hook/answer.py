"""Reads a host's message and answers it in the way that all five understand.

This runs twice for each tool call of an agent, so each part is imported only by the event that needs it.
"""

import json
import sys
from contextlib import suppress

from gkgate.hosts.hook.tool_call import ToolCall, read_call

REFUSED = 2


def answer_host() -> int:
    """The exit status. A fault of gk's own must never stop an agent, so it lets the call through."""
    reply: dict[str, object] = {}
    with suppress(Exception):
        call = read_call(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")))
        if call.event == "pretooluse":
            reason = _refusal(call)
            if reason:
                print(f"gk: {reason}", file=sys.stderr)
                return REFUSED
        elif call.event == "posttooluse":
            from gkgate.hosts.hook.remember import remember_evidence

            remember_evidence(call)
        elif call.event == "subagentstart":
            from gkgate.hosts.hook.subagents import briefing

            text = briefing(call)
            if text:
                reply = {"hookSpecificOutput": {"hookEventName": "SubagentStart", "additionalContext": text}}
    print(json.dumps(reply))  # Cursor wants JSON even for no opinion; "allow" would skip the user's prompts
    return 0


def _refusal(call: ToolCall) -> str | None:
    from gkgate.hosts.hook.protected import refusal

    changed = call.files
    if call.command:
        from gkgate.hosts.hook.shell import changed_paths

        changed = [*changed, *changed_paths(call.command, call.cwd)]
    for path in changed:
        reason = refusal(path)
        if reason:
            return reason
    if call.agent:
        from gkgate.hosts.hook.subagents import over_limit

        return over_limit(call, changed)
    return None
