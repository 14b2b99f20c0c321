"""Reads a host's message and answers it in the way that all five understand."""

import json
import sys
from contextlib import suppress

from gkgate.hosts.hook.call import Call, read_call

REFUSED = 2


def answer_host() -> int:
    """The exit status. A fault of gk's own must never stop an agent, so it lets the call through."""
    reply: dict[str, object] = {}
    with suppress(Exception):
        call = read_call(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")))
        if call.event == "pretooluse" and (reason := _refusal(call)):
            print(f"gk: {reason}", file=sys.stderr)
            return REFUSED
        if call.event == "posttooluse":
            from gkgate.hosts.hook.capture import capture

            capture(call)
        if call.event == "subagentstart":
            from gkgate.hosts.hook.nodes import briefing

            if text := briefing(call):
                reply = {"hookSpecificOutput": {"hookEventName": "SubagentStart", "additionalContext": text}}
    print(json.dumps(reply))  # Cursor wants JSON even for no opinion; "allow" would skip the user's prompts
    return 0


def _refusal(call: Call) -> str | None:
    from gkgate.hosts.hook.guard import refusal

    changed = call.files
    if call.command:
        from gkgate.hosts.hook.shell import changed_paths

        changed = [*changed, *changed_paths(call.command, call.cwd)]
    reason = next(filter(None, map(refusal, changed)), None)
    if call.agent and not reason:
        from gkgate.hosts.hook.nodes import over_limit

        return over_limit(call, changed)
    return reason
