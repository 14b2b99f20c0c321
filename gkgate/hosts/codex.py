"""Codex."""

from collections.abc import Iterable

from gkgate.hosts.host import UNFINISHED, AgentRequest, Host, HostMessage, HostResult, add_dir_options


class Codex(Host):
    id = "codex"
    title = "Codex"
    program = "codex"
    tools = ("apply_patch", "exec_command", "spawn_agent", "view_image", "web_search")
    folder = ".codex"
    home = ".codex"
    skills = ".agents/skills"
    borrowed_skills = (".agents",)
    settings_names = ("hooks.json", "config.toml")
    agent_suffix = ".toml"
    execute = "$gk-execute"
    after_install = "Codex loads them once you trust the project and approve its hooks with /hooks."
    hook_file = ".codex/hooks.json"

    def arguments(self, request: AgentRequest, model_option: list[str]) -> list[str]:
        limits = request.limits
        argv = ["exec", "--json", "--skip-git-repo-check", *model_option]
        shell_may_write = limits.allows("Bash") and not limits.no_write
        if limits.writes or shell_may_write:
            argv += ["--sandbox", "workspace-write", *add_dir_options(request.writable)]
        else:
            argv += ["--sandbox", "read-only"]
        # Codex reads files through its shell, so a list that allows reading keeps the shell, in the sandbox.
        if limits.no_exec or not any(map(limits.allows, ("Bash", "Read", "Glob", "Grep"))):
            argv += ["--disable", "shell_tool"]
        if not limits.allows("WebSearch"):
            argv += ["--config", 'web_search="disabled"']
        return [*argv, "-"]

    def read_result(self, messages: Iterable[HostMessage]) -> HostResult:
        result = HostResult(error=UNFINISHED)
        for message in messages:
            match message:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    result = result._replace(text=text)
                case {"type": "turn.failed"}:
                    result = result._replace(error=message["error"]["message"] or UNFINISHED)
                case {"type": "turn.completed", "usage": usage}:
                    result = HostResult(result.text, "", usage["input_tokens"], usage["output_tokens"])
        return result
