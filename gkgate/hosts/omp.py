"""omp, which graphs and options call `pi`."""

from collections.abc import Iterable

from gkgate.hosts.host import UNFINISHED, AgentRequest, Host, HostMessage, HostResult, add_dir_options
from gkgate.hosts.limits import ToolLimits

_LIMITED_TOOLS = ("read", "glob", "grep", "write", "edit", "bash", "web_search", "task")


class Omp(Host):
    id = "pi"
    title = "omp"
    program = "omp"
    tools = ("bash", "edit", "eval", "glob", "grep", "read", "task", "web_search", "write")
    folder = ".omp"
    home = ".omp/agent"
    skills = ".omp/skills"
    settings_names = ("mcp.json",)
    execute = "/skill:gk-execute"
    hook_file = ".omp/extensions/gk.ts"

    def arguments(self, request: AgentRequest, model_option: list[str]) -> list[str]:
        argv = ["-p", "--mode", "json", *model_option, *add_dir_options(request.writable)]
        if request.limits == ToolLimits():
            return argv
        tools = [tool for tool in _LIMITED_TOOLS if request.limits.allows(tool)]
        if not tools:
            return [*argv, "--no-tools"]
        return [*argv, "--tools", ",".join(tools)]

    def read_result(self, messages: Iterable[HostMessage]) -> HostResult:
        result = HostResult(error=UNFINISHED)
        for message in messages:
            if message.get("type") != "message_end" or message["message"]["role"] != "assistant":
                continue
            reply = message["message"]
            usage = reply["usage"]
            read = usage["input"] + usage["cacheRead"] + usage["cacheWrite"]
            text = "".join(part["text"] for part in reply["content"] if part["type"] == "text")
            error = ""
            if reply["stopReason"] != "stop":
                error = reply.get("errorMessage") or UNFINISHED
            result = result.plus(read, usage["output"], usage["cost"]["total"])
            result = result._replace(text=text, error=error)
        return result
