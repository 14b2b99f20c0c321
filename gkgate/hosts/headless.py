"""How to give one request to a host's own CLI, with nobody there to answer it. Starts nothing itself.

Run `invocation(...)` in the request's folder, then hand what it printed to `read_outcome`. No flag that
skips a host's permissions is ever passed: what the user's settings refuse stays refused.
"""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from gkgate.hosts.agents import Definition, find_agent
from gkgate.hosts.host import UNFINISHED, AgentRequest, Host, HostMessage, HostResult
from gkgate.hosts.limits import ToolLimits, tool_names
from gkgate.hosts.models import model_for

__all__ = ["AgentRequest", "HostInvocation", "HostResult", "invocation", "read_outcome"]


class HostInvocation(NamedTuple):
    argv: list[str]
    env: dict[str, str]  # to add to the caller's
    stdin: str


def invocation(host: Host, root: Path, request: AgentRequest) -> HostInvocation:
    """`root` is the project as the agent sees it: its agents and model map are read there."""
    model = model_for(root, host, request.tier)
    prompt = f"# Your task\n\n{request.prompt}"  # the heading keeps it from being read as a slash command
    if request.agent:
        agent, native = find_agent(host, root, request.agent)
        if native and host.starts_agents:
            request = request._replace(agent=agent.name)
        else:
            # The host will not read this agent's file, so gk passes on what the file says.
            request = request._replace(agent=None, limits=request.limits.within(_own_limits(agent)))
            model = model or model_for(root, host, agent.text("model" if native else "tier"))
            prompt = f"# Your role\n\n{agent.body}\n\n{prompt}"
    if host.headless_advice:
        prompt = f"# Your tools\n\n{host.headless_advice}\n\n{prompt}"
    argv = [host.program, *host.arguments(request, ["--model", model] if model else [])]
    return HostInvocation(argv, host.environment(request) | {"PWD": str(root)}, prompt)  # OpenCode trusts PWD


def _own_limits(agent: Definition) -> ToolLimits:
    read_only = agent.text("readonly") == "true" or agent.text("sandbox_mode") == "read-only"
    listed = agent.fields.get("tools")
    if isinstance(listed, list):
        listed = ",".join(map(str, listed))
    if listed and isinstance(listed, str):
        return ToolLimits(no_write=read_only, tools=tool_names(listed))
    return ToolLimits(no_write=read_only)


def read_outcome(host: Host, lines: Iterable[str], status: int = 0, stderr: str = "") -> HostResult:
    """`lines` is all of standard output, such as an open file. It is read once and not kept.

    Hosts exit 0 on some failures, so that status alone is no success.
    """
    try:
        result = host.read_result(_messages(lines))
    except (AttributeError, KeyError, TypeError) as error:
        result = HostResult(error=f"its output has a shape that gk does not know ({error!r})")
    if result.ok and not status:
        return result
    cause = result.error
    if cause in ("", UNFINISHED):
        if status:
            cause = f"it exited with status {status}"
        if stderr.strip():
            cause += f": {stderr.strip()[-1000:]}"
    return result._replace(error=f"{host.title} failed: {cause}")


def _messages(lines: Iterable[str]) -> Iterator[HostMessage]:
    for line in lines:
        try:
            printed = json.loads(line)
        except (ValueError, RecursionError):  # hosts and their plugins print other things too
            continue
        # With `verbose` in its settings, Claude Code prints one list of all messages.
        messages = printed if isinstance(printed, list) else [printed]
        yield from (message for message in messages if isinstance(message, dict))
