"""The five hosts, and where each one looks in a project."""

from typing import NamedTuple

from gkgate.base.errors import GkError, did_you_mean


class Host(NamedTuple):
    id: str
    title: str
    program: str
    folder: str
    home: str  # the user's own settings, from the home folder
    skills: str
    execute: str  # what a user types to start the execute skill
    agent_suffix: str = ".md"

    @property
    def agents(self) -> str:
        return f"{self.folder}/agents"


HOSTS = {
    host.id: host
    for host in (
        Host("claude", "Claude Code", "claude", ".claude", ".claude", ".claude/skills", "/gk:execute"),
        Host("cursor", "Cursor", "cursor-agent", ".cursor", ".cursor", ".cursor/skills", "/gk-execute"),
        Host(
            "opencode",
            "OpenCode",
            "opencode",
            ".opencode",
            ".config/opencode",
            ".opencode/skills",
            "/gk:execute",
        ),
        Host("codex", "Codex", "codex", ".codex", ".codex", ".agents/skills", "$gk-execute", ".toml"),
        Host("pi", "omp", "omp", ".omp", ".omp/agent", ".omp/skills", "/skill:gk-execute"),
    )
}


def host_named(name: str) -> Host:
    host = HOSTS.get("pi" if name == "omp" else name)
    if host is None:
        hint = did_you_mean(name, HOSTS, f"choose one of {', '.join(HOSTS)}")
        raise GkError("BAD_TARGET", f"there is no host '{name}'", hint, {"valid": list(HOSTS)})
    return host
