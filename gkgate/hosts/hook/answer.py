"""Reads a host's message and answers it in the way that the host understands.

This runs twice for each tool call of an agent, so each part is imported only by the event that needs it.
"""

import json
import os
import sys
from contextlib import suppress

from gkgate.hosts.hook.tool_call import ToolCall, read_call

REFUSED = 2

HookReply = dict[str, object]

# The programs that `reserved` knows. It is loaded only for a line that names one.
_WATCHED = frozenset(
    ("git", "gk", "gkgate", "gh", "curl", "export", "pre-commit", "prek", "lefthook", "husky")
)


class _Refused(Exception):
    pass


def answer_host() -> int:
    """The exit status. A fault of gk's own must never stop an agent, so it lets the call through."""
    reply: HookReply = {}
    with suppress(Exception):
        call = read_call(json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")))
        try:
            reply = _reply(call)
        except _Refused as reason:
            print(f"gk: {reason}", file=sys.stderr)
            return REFUSED
    print(json.dumps(reply))  # Cursor wants JSON even for no opinion; "allow" would skip the user's prompts
    return 0


def _reply(call: ToolCall) -> HookReply:
    if call.event == "pretooluse":
        return _before_tool(call)
    if call.event == "posttooluse":
        from gkgate.hosts.hook.remember import remember_evidence

        remember_evidence(call)
    elif call.event == "subagentstart":
        from gkgate.hosts.hook.subagents import briefing

        return _context("SubagentStart", briefing(call))
    elif not _is_started_by_gk():
        return _at_start_or_stop(call)
    return {}


def _is_started_by_gk() -> bool:
    """Such an agent has its whole task in its prompt and no user, and gk itself judges its work."""
    return "GK_STATUS_FILE" in os.environ


def _context(event: str, text: str) -> HookReply:
    if text:
        return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
    return {}


def _at_start_or_stop(call: ToolCall) -> HookReply:
    if call.event == "sessionstart":
        from gkgate.hosts.hook.session_start import opening_lines

        text = opening_lines(call)
        if call.is_from_cursor:
            return {"additional_context": text}
        return _context("SessionStart", text)
    if call.event in ("userpromptsubmit", "beforesubmitprompt"):
        from gkgate.hosts.hook.turn import begin_turn

        begin_turn(call)
        return {"continue": True} if call.is_from_cursor else {}
    if call.event != "stop":
        return {}
    from gkgate.hosts.hook.stopping import answer_stop

    to_agent, to_user = answer_stop(call)
    if call.is_from_cursor:
        return {"followup_message": to_agent} if to_agent else {}
    if to_agent:
        return {"decision": "block", "reason": to_agent}
    return {"systemMessage": to_user} if to_user else {}


def _before_tool(call: ToolCall) -> HookReply:
    changed = call.files
    line = []
    if call.command:
        from gkgate.hosts.hook.shell_line import changed_paths, commands

        line = commands(call.command)
        changed = [*changed, *changed_paths(line, call.cwd)]
    if changed:
        from gkgate.hosts.hook.installed_hooks import weakened_hook
        from gkgate.hosts.hook.protected import refusal

        for path in changed:
            _refuse_for(refusal(path) or weakened_hook(call, path))
    if call.agent:
        from gkgate.hosts.hook.subagents import over_limit

        _refuse_for(over_limit(call, changed))
    if not call.tool.lower().startswith("mcp") and _WATCHED.isdisjoint(each.program for each in line):
        return {}
    from gkgate.hosts.hook.reserved import RELAYED_ANSWER, reserved_acts

    acts = reserved_acts(call, line)
    if acts == [RELAYED_ANSWER] and call.can_ask_user and not _is_started_by_gk():
        question = "gk: this answers a run's question in your name. Allow it only if it is your answer."
        decision = {"permissionDecision": "ask", "permissionDecisionReason": question}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}
    _refuse_for(" ".join(acts))
    return {}


def _refuse_for(reason: str | None) -> None:
    if reason:
        raise _Refused(reason)
