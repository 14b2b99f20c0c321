"""What gk must know of an agent host. Each host's own module fills it in, and `catalog` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.hosts.limits import ToolLimits

HostMessage = dict[str, Any]  # one JSON object that a host printed, or sent to the hook

INHERIT = "inherit"  # the model that the user has chosen in the host
UNFINISHED = "it ended without a result"


class AgentRequest(NamedTuple):
    prompt: str
    agent: str | None = None
    tier: str | None = None  # or a model's own name
    limits: ToolLimits = ToolLimits()
    writable: tuple[Path, ...] = ()  # folders outside the working one, such as that of a status file
    max_cost: float | None = None  # in dollars; only Claude Code can stop itself there


class HostResult(NamedTuple):
    text: str = ""  # the agent's last message
    error: str = ""  # why it failed; empty if it did not
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cost: float | None = None  # in dollars, where the host says
    denied: tuple[str, ...] = ()  # tools that the host refused for want of permission; no failure by itself

    @property
    def ok(self) -> bool:
        return not self.error

    def plus(self, input_tokens: int, output_tokens: int, cost: float) -> "HostResult":
        return self._replace(
            input_tokens=self.input_tokens + input_tokens,
            output_tokens=self.output_tokens + output_tokens,
            cost=(self.cost or 0) + cost,
        )


class Host(ABC):
    id: str
    title: str
    program: str
    tools: tuple[str, ...]  # the built-in ones, by the host's own names

    # Places

    folder: str  # the project's settings
    home: str  # the user's settings, from the home folder
    skills: str  # where the kit's skills go
    borrowed_skills: tuple[str, ...] = ()  # other folders, in the project or at home, whose skills it loads
    settings_names: tuple[str, ...]  # the files in `folder` and `home` that name hooks or MCP servers
    agent_folders: tuple[str, ...] = ("agents",)
    agent_suffix = ".md"

    @property
    def agents(self) -> str:
        return f"{self.folder}/agents"

    def other_settings(self, root: Path) -> list[Path]:
        """The files outside `folder` and `home` that name hooks or MCP servers."""
        return []

    def finds_agent(self, path: Path, settings: Path) -> bool:
        """Whether it knows this agent of one of its settings folders by the agent's own name."""
        return True

    # Models

    def default_model(self, tier: str) -> str:
        return INHERIT

    def check_model(self, model: str) -> None:
        """Raise GkError for a name that the host cannot take."""
        return

    # The kit

    execute: str  # what a user types to start the execute skill
    after_install = ""  # what else the user must do before the host loads the kit
    skill_prefix = "gk-"
    rule_file: str | None = None  # with {name} in it; None if rules go in AGENTS.md

    def agent_fields(self, name: str, description: str, model: str | None) -> dict[str, str]:
        fields = {"name": name, "description": description}
        if model:
            fields["model"] = model
        return fields

    def rule_fields(self, description: str) -> dict[str, object]:
        return {}

    # The hook

    hook_file: str  # JSON settings that list hooks, or a plugin made from kits/hooks/<id>.ts
    hook_file_needs: Mapping[str, object] = {}  # top-level keys without which it ignores those settings

    def hook_events(self, handler: dict[str, object]) -> dict[str, object]:
        """The kit's entries under "hooks" in `hook_file`. Codex shares this form with Claude Code."""
        group = {"hooks": [{"type": "command", **handler}]}
        return {
            "PreToolUse": [group],
            "PostToolUse": [{"matcher": "Write|Edit|Bash|apply_patch", **group}],
            "SubagentStart": [group],
            "SessionStart": [group],  # also after compaction
            "UserPromptSubmit": [group],
            "Stop": [group],
        }

    def subagent_prompt(self, message: HostMessage) -> str | None:
        """What the subagent of a hook's message was asked; None if this host cannot tell."""
        return None

    # Headless

    starts_agents = False  # whether its command line can name one of its own agents
    headless_advice = ""  # added to every prompt

    @abstractmethod
    def arguments(self, request: AgentRequest, model_option: list[str]) -> list[str]:
        """The prompt goes to standard input. `request.agent` is set only if the host is to load it."""

    def environment(self, request: AgentRequest) -> dict[str, str]:
        return {}

    @abstractmethod
    def read_result(self, messages: Iterable[HostMessage]) -> HostResult:
        """From all that it printed. The error is UNFINISHED if that breaks off."""


def add_dir_options(folders: Iterable[Path]) -> list[str]:
    return [word for folder in folders for word in ("--add-dir", str(folder))]
