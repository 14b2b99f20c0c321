"""Claude Code."""

import json
import time
from collections.abc import Iterable
from pathlib import Path

from gkgate.hosts.host import UNFINISHED, AgentRequest, Host, HostMessage, HostResult, add_dir_options
from gkgate.hosts.limits import ToolLimits, canonical

_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Claude(Host):
    id = "claude"
    title = "Claude Code"
    program = "claude"
    tools = (
        *("Agent", "Bash", "Edit", "Glob", "Grep", "NotebookEdit"),
        *("Read", "Skill", "WebFetch", "WebSearch", "Workflow", "Write"),
    )
    folder = ".claude"
    home = ".claude"
    skills = ".claude/skills"
    settings_names = ("settings.json", "settings.local.json")
    execute = "/gk:execute"
    skill_prefix = "gk:"
    rule_file = ".claude/rules/{name}.md"
    hook_file = ".claude/settings.json"
    starts_agents = True

    def other_settings(self, root: Path) -> list[Path]:
        return [Path.home() / ".claude.json", root / ".mcp.json"]

    def default_model(self, tier: str) -> str:
        return tier  # the only host with model names that outlive a model's release

    def subagent_prompt(self, message: HostMessage) -> str | None:
        session = message.get("transcript_path")
        agent = message.get("agent_id")
        if not session or not agent or "turn_id" in message:  # only Codex sends turn_id
            return None
        path = f"{session.removesuffix('.jsonl')}/subagents/agent-{agent}.jsonl"
        for _ in range(20):  # a new subagent's transcript is saved a moment late
            try:
                with open(path, "rb") as transcript:
                    return str(json.loads(transcript.readline())["message"]["content"])
            except (OSError, ValueError, KeyError):
                time.sleep(0.05)
        return None

    def arguments(self, request: AgentRequest, model_option: list[str]) -> list[str]:
        limits = request.limits
        mode = "acceptEdits" if limits.writes else "dontAsk"
        argv = ["-p", "--output-format", "json", "--permission-mode", mode, *model_option]
        if request.agent:
            argv.append(f"--agent={request.agent}")
        if limits.tools is not None:
            argv += ["--tools", ",".join(dict.fromkeys(map(canonical, limits.granted)))]
            if not any(tool.startswith("mcp__") for tool in limits.granted):
                argv.append("--strict-mcp-config")  # --tools leaves MCP tools alone
        if limits.refused:
            argv += ["--disallowedTools", ",".join(limits.refused)]
        argv += ["--allowedTools", *_approved_tools(limits)]
        if request.max_cost is not None:
            argv += ["--max-budget-usd", str(request.max_cost)]
        return argv + add_dir_options(request.writable)

    def read_result(self, messages: Iterable[HostMessage]) -> HostResult:
        return last_result(messages)


def _approved_tools(limits: ToolLimits) -> list[str]:
    """Headless, a tool that would ask for permission is refused unless it is approved beforehand.

    File tools are left out: approving one would also open every folder outside the project.
    """
    approved = ["Bash(gk evidence add *)", "Bash(gk memory *)"]
    for tool in limits.granted:
        if canonical(tool) in ("Bash", "WebFetch", "WebSearch") or tool.startswith("mcp__"):
            approved.append(tool if "(" in tool else canonical(tool))
    return approved


def last_result(messages: Iterable[HostMessage]) -> HostResult:
    results = [message for message in messages if message.get("type") == "result"]
    if not results:
        return HostResult(error=UNFINISHED)
    last = results[-1]
    models = last.get("modelUsage", {}).values()  # unlike `usage`, this counts subagents
    result = HostResult(
        text=last.get("result") or "",
        input_tokens=sum(model.get(kind, 0) for model in models for kind in _INPUT_TOKENS),
        output_tokens=sum(model.get("outputTokens", 0) for model in models),
        cost=last.get("total_cost_usd"),
        denied=tuple(dict.fromkeys(denial["tool_name"] for denial in last.get("permission_denials", ()))),
    )
    if last.get("is_error") or last.get("subtype", "success") != "success":
        error = result.text or "; ".join(last.get("errors", ())) or last.get("subtype") or "no reason given"
        return result._replace(text="", error=error)
    return result
