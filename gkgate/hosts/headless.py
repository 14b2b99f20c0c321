"""How to give one job to a host's own CLI, with nobody there to answer it. Starts nothing itself.

Run `invocation(...)` in the job's folder, then hand what it printed to `read_outcome`. No flag that skips
a host's permissions is ever passed: what the user's settings refuse stays refused.
"""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import GkError
from gkgate.hosts.agents import Agent, find_agent
from gkgate.hosts.catalog import Host
from gkgate.hosts.limits import ToolLimits, canonical, is_standard, tool_names
from gkgate.hosts.models import model_for
from gkgate.hosts.outcome import HostResult, read_outcome

__all__ = ["AgentRequest", "HostResult", "Invocation", "invocation", "read_outcome"]


class AgentRequest(NamedTuple):
    prompt: str
    agent: str | None = None
    tier: str | None = None  # or a model's own name
    limits: ToolLimits = ToolLimits()
    writable: tuple[Path, ...] = ()  # folders outside the working one, such as that of a status file
    max_cost: float | None = None  # in dollars; only Claude Code can stop itself there


class Invocation(NamedTuple):
    argv: list[str]
    env: dict[str, str]  # to add to the caller's
    stdin: str


def invocation(host: Host, root: Path, job: AgentRequest) -> Invocation:
    """`root` is the project as the job sees it: its agents and model map are read there."""
    agent = find_agent(host, root, job.agent) if job.agent else None
    model = model_for(root, host, job.tier)
    if agent and not (agent.native and host.id in ("claude", "opencode")):
        # The host will not read this agent's file, so what it says has to go on the command line.
        job = job._replace(limits=job.limits.within(_own_limits(agent)))
        model = model or model_for(root, host, agent.definition.text("model" if agent.native else "tier"))
    argv, env, stdin = _BUILDERS[host.id](job, agent, ["--model", model] if model else [])
    return Invocation([host.program, *argv], env | {"PWD": str(root)}, stdin)  # OpenCode trusts PWD


def _own_limits(agent: Agent) -> ToolLimits:
    fields = agent.definition.fields
    listed = fields.get("tools")
    read_only = fields.get("readonly") == "true" or fields.get("sandbox_mode") == "read-only"
    if isinstance(listed, list):
        listed = ",".join(map(str, listed))
    return ToolLimits(read_only, False, tool_names(listed) if isinstance(listed, str) and listed else None)


def _briefed(job: AgentRequest, agent: Agent | None) -> str:
    """The prompt under its agent's instructions. The heading keeps it from being read as a slash command."""
    role = f"# Your role\n\n{agent.definition.body}\n\n" if agent else ""
    return f"{role}# Your task\n\n{job.prompt}"


def _each(option: str, values: tuple[Path, ...]) -> list[str]:
    return [word for value in values for word in (option, str(value))]


def _claude(job: AgentRequest, agent: Agent | None, model: list[str]) -> Invocation:
    limits = job.limits
    mode = "acceptEdits" if limits.writes else "dontAsk"
    argv = ["-p", "--output-format", "json", "--permission-mode", mode, *model]
    if agent and agent.native:
        argv += [f"--agent={agent.definition.name}"]
        agent = None
    if limits.tools is not None:
        argv += ["--tools", ",".join(dict.fromkeys(map(canonical, limits.granted)))]
        if not any(tool.startswith("mcp__") for tool in limits.granted):
            argv += ["--strict-mcp-config"]  # --tools leaves MCP tools alone
    if limits.refused:
        argv += ["--disallowedTools", ",".join(limits.refused)]
    # Whatever would ask is refused. Files need no entry: one would also open every folder outside.
    asked_for = [
        tool if "(" in tool else canonical(tool)
        for tool in limits.granted
        if canonical(tool) in ("Bash", "WebFetch", "WebSearch") or tool.startswith("mcp__")
    ]
    argv += ["--allowedTools", "Bash(gk evidence add *)", "Bash(gk memory *)", *asked_for]
    if job.max_cost is not None:
        argv += ["--max-budget-usd", str(job.max_cost)]
    return Invocation([*argv, *_each("--add-dir", job.writable)], {}, _briefed(job, agent))


def _codex(job: AgentRequest, agent: Agent | None, model: list[str]) -> Invocation:
    limits = job.limits
    shell_may_write = limits.allows("Bash") and not limits.no_write
    argv = ["exec", "--json", "--skip-git-repo-check", *model]
    if limits.writes or shell_may_write:
        argv += ["--sandbox", "workspace-write", *_each("--add-dir", job.writable)]
    else:
        argv += ["--sandbox", "read-only"]
    # Codex reads files through its shell, so a list that allows reading keeps the shell, in the sandbox.
    if limits.no_exec or not any(map(limits.allows, ("Bash", "Read", "Glob", "Grep"))):
        argv += ["--disable", "shell_tool"]
    if not limits.allows("WebSearch"):
        argv += ["--config", 'web_search="disabled"']
    return Invocation([*argv, "-"], {}, _briefed(job, agent))


_OPENCODE_TOOLS = ("read", "glob", "list", "grep", "bash", "webfetch", "websearch", "task")


def _opencode(job: AgentRequest, agent: Agent | None, model: list[str]) -> Invocation:
    limits = job.limits
    denied = [tool for tool in _OPENCODE_TOOLS if not limits.allows(tool)] + ["edit"] * (not limits.writes)
    if limits.tools is not None and all(map(is_standard, limits.tools)):
        denied += ["*_*"]  # MCP tools are called SERVER_TOOL
    permission: dict[str, Any] = dict.fromkeys(denied, "deny")
    if job.writable:
        permission["external_directory"] = {f"{folder}/*": "allow" for folder in job.writable}
    # An agent's own rules beat global ones, and --agent drops a subagent for the unrestricted default.
    name = agent.definition.name if agent and agent.native else "gk-node"
    try:
        config = json.loads(os.environ.get("OPENCODE_CONFIG_CONTENT") or "{}")
        entry = config.setdefault("agent", {}).setdefault(name, {})
        entry |= {"mode": "all", "permission": entry.get("permission", {}) | permission}
    except (ValueError, AttributeError, TypeError):
        message = (
            "OPENCODE_CONFIG_CONTENT is not a plain JSON object, so gk cannot add the node's limits to it"
        )
        raise GkError("HOST_CONFIG_INVALID", message, "move those settings to opencode.json") from None
    argv = ["run", "--format", "json", "--title", "gk", f"--agent={name}", *model]
    prompt = _briefed(job, None if agent and agent.native else agent)
    return Invocation(argv, {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}, prompt)


_PI_TOOLS = ("read", "glob", "grep", "write", "edit", "bash", "web_search", "task")


def _pi(job: AgentRequest, agent: Agent | None, model: list[str]) -> Invocation:
    argv = ["-p", "--mode", "json", *model, *_each("--add-dir", job.writable)]
    if job.limits != ToolLimits():
        tools = ",".join(filter(job.limits.allows, _PI_TOOLS))
        argv += ["--tools", tools] if tools else ["--no-tools"]
    return Invocation(argv, {}, _briefed(job, agent))


def _cursor(job: AgentRequest, agent: Agent | None, model: list[str]) -> Invocation:
    mode = [] if job.limits.writes else ["--mode", "ask"]
    # Without --trust it will not start in a new worktree. Unlike --force, that approves no action.
    return Invocation(["-p", "--trust", "--output-format", "json", *mode, *model], {}, _briefed(job, agent))


_BUILDERS: dict[str, Callable[[AgentRequest, Agent | None, list[str]], Invocation]] = {
    "claude": _claude,
    "codex": _codex,
    "opencode": _opencode,
    "pi": _pi,
    "cursor": _cursor,
}
