"""OpenCode."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.hosts.host import UNFINISHED, AgentRequest, Host, HostMessage, HostResult
from gkgate.hosts.limits import is_standard

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_DEFAULT_AGENT = "gk-node"
_LIMITED_TOOLS = ("read", "glob", "list", "grep", "bash", "webfetch", "websearch", "task")
# A refused permission ends the run in the middle of the work, with exit status 0.
_CUT_SHORT = ("tool-calls", "length", "content-filter", "error")


class OpenCode(Host):
    id = "opencode"
    title = "OpenCode"
    program = "opencode"
    tools = ("apply_patch", "bash", "edit", "glob", "grep", "read", "skill", "task", "webfetch", "write")
    folder = ".opencode"
    home = ".config/opencode"
    skills = ".opencode/skills"
    borrowed_skills = (".agents", ".claude")
    settings_names = ("opencode.json", "opencode.jsonc")
    agent_folders = ("agents", "agent")
    execute = "/gk:execute"
    skill_prefix = "gk:"
    hook_file = ".opencode/plugins/gk.ts"
    starts_agents = True

    def other_settings(self, root: Path) -> list[Path]:
        return [root / name for name in self.settings_names]

    def finds_agent(self, path: Path, settings: Path) -> bool:
        return path.parent.parent == settings  # an agent in a subfolder gets another name

    def check_model(self, model: str) -> None:
        if "/" not in model:
            message = f"OpenCode names a model PROVIDER/ID, not '{model}'"
            raise GkError("map", message, "see `opencode models`")

    def agent_fields(self, name: str, description: str, model: str | None) -> dict[str, str]:
        fields = super().agent_fields(name, description, model)
        del fields["name"]  # the file's name is the agent's
        return fields | {"mode": "all"}  # `opencode run --agent` ignores a mere subagent

    def arguments(self, request: AgentRequest, model_option: list[str]) -> list[str]:
        agent = request.agent or _DEFAULT_AGENT
        return ["run", "--format", "json", "--title", "gk", f"--agent={agent}", *model_option]

    def environment(self, request: AgentRequest) -> dict[str, str]:
        """The limits go on the agent, because its own rules beat global ones."""
        try:
            config = json.loads(os.environ.get(_CONFIG) or "{}")
            agent = config.setdefault("agent", {}).setdefault(request.agent or _DEFAULT_AGENT, {})
            agent["mode"] = "all"  # for a subagent, --agent would start the unrestricted default instead
            agent["permission"] = agent.get("permission", {}) | _permissions(request)
        except (ValueError, AttributeError, TypeError):
            message = f"{_CONFIG} is not a plain JSON object, so gk cannot add the node's limits to it"
            raise GkError("HOST_CONFIG_INVALID", message, "move those settings to opencode.json") from None
        return {_CONFIG: json.dumps(config)}

    def read_result(self, messages: Iterable[HostMessage]) -> HostResult:
        result = HostResult(error=UNFINISHED)
        failure = ""
        for message in messages:
            match message:
                case {"type": "text", "part": {"text": text}}:
                    result = result._replace(text=text)
                case {"type": "tool_use", "part": {"tool": tool, "state": {"error": error}}}:
                    if "rejected permission" in error and tool not in result.denied:
                        result = result._replace(denied=(*result.denied, tool))
                case {"type": "error", "error": error}:
                    failure = error.get("data", {}).get("message") or error["name"]
                case {"type": "step_finish", "part": {"tokens": tokens, "cost": cost, "reason": reason}}:
                    read = tokens["input"] + sum(tokens["cache"].values())
                    result = result.plus(read, tokens["output"] + tokens["reasoning"], cost)
                    result = result._replace(error=UNFINISHED if reason in _CUT_SHORT else "")
        return result._replace(error=failure or result.error)


def _permissions(request: AgentRequest) -> dict[str, object]:
    limits = request.limits
    permissions: dict[str, object] = {tool: "deny" for tool in _LIMITED_TOOLS if not limits.allows(tool)}
    if not limits.writes:
        permissions["edit"] = "deny"
    if limits.tools is not None and all(map(is_standard, limits.tools)):
        permissions["*_*"] = "deny"  # MCP tools are called SERVER_TOOL
    if request.writable:
        permissions["external_directory"] = {f"{folder}/*": "allow" for folder in request.writable}
    return permissions
