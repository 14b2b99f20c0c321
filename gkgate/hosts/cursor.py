"""Cursor."""

from collections.abc import Iterable, Mapping

from gkgate.hosts.claude import last_result
from gkgate.hosts.host import INHERIT, AgentRequest, Host, HostMessage, HostResult


class Cursor(Host):
    id = "cursor"
    title = "Cursor"
    program = "cursor-agent"
    tools = ("Delete", "Grep", "Read", "Shell", "Task", "Write")
    folder = ".cursor"
    home = ".cursor"
    skills = ".cursor/skills"
    borrowed_skills = (".agents", ".claude")
    settings_names = ("hooks.json", "mcp.json")
    execute = "/gk-execute"
    rule_file = ".cursor/rules/{name}.mdc"
    hook_file = ".cursor/hooks.json"
    hook_file_needs: Mapping[str, object] = {"version": 1}
    # Headless, it refuses each command that the user has not allowed, and its result does not say so.
    headless_advice = (
        "If a shell command is refused, never report it as run. Name it in your reply, and say that the user "
        "can allow it under `permissions.allow` in .cursor/cli.json."
    )

    def agent_fields(self, name: str, description: str, model: str | None) -> dict[str, str]:
        return super().agent_fields(name, description, model or INHERIT)

    def rule_fields(self, description: str) -> dict[str, object]:
        return {"description": description, "alwaysApply": True}

    def hook_events(self, handler: dict[str, object]) -> dict[str, object]:
        # One name that Cursor does not know would void the whole file.
        events = ("preToolUse", "postToolUse", "sessionStart", "beforeSubmitPrompt", "stop")
        return {event: [handler] for event in events}

    def arguments(self, request: AgentRequest, model_option: list[str]) -> list[str]:
        # Without --trust it will not start in a new worktree. Unlike --force, that approves no action.
        argv = ["-p", "--trust", "--output-format", "json"]
        if not request.limits.writes:
            argv += ["--mode", "ask"]
        return argv + model_option

    def read_result(self, messages: Iterable[HostMessage]) -> HostResult:
        return last_result(messages)  # Claude Code's shape, without the figures
