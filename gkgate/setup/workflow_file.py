"""The workflow file that `gk setup` writes."""

import re

from gkgate.base.files import bundled
from gkgate.formats.yaml_spelling import scalar
from gkgate.setup.stack import ActionStep, Stack, WorkflowStep

UNKNOWN_ACTION = "OWNER/gkgate@REF"

# A tag can be moved to other code, so the workflow names each action by its commit.
_RELEASES = {
    "actions/checkout@v7": ("3d3c42e5aac5ba805825da76410c181273ba90b1", "v7.0.1"),
    "actions/download-artifact@v8": ("3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
    "actions/setup-go@v7": ("b7ad1dad31e06c5925ef5d2fc7ad053ef454303e", "v7.0.0"),
    "actions/setup-java@v5": ("b6effb05e454b25005698d916606bdc6ffcbf961", "v5.7.0"),
    "actions/setup-node@v7": ("820762786026740c76f36085b0efc47a31fe5020", "v7.0.0"),
    "actions/setup-python@v7": ("5fda3b95a4ea91299a34e894583c3862153e4b97", "v7.0.0"),
    "actions/upload-artifact@v7": ("bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"),
}
_STEP_INDENT = " " * 6


def workflow_text(stacks: list[Stack], prefix: str, branch: str, action: str, matrix: bool) -> str:
    """`prefix` is the project's path from the top of the repository."""
    text = bundled(f"kits/ci/{'matrix' if matrix else 'gate'}.yml").read_text(encoding="utf-8")
    text = text.replace("DEFAULT_BRANCH", _scalar(branch, in_flow=True), 1)
    if prefix:  # a required check goes by its name alone
        text = text.replace("\n  gate:\n", f"\n  gate:\n    name: {_scalar(check_name(prefix))}\n")
    own_step = rf"uses: {UNKNOWN_ACTION}\n( +with:\n)?"
    text = re.sub(own_step, lambda found: _own_step(action, prefix, has_inputs=bool(found[1])), text)
    steps = _install_steps(stacks, prefix)
    text = re.sub(r"^ +# Install here .*\n", lambda comment: comment[0] + steps, text, flags=re.M)
    for tag, (_, release) in _RELEASES.items():
        text = text.replace(f"uses: {tag}\n", f"uses: {pinned(tag)} # {release}\n")
    return text


def pinned(action: str) -> str:
    """One of GitHub's actions, by the commit that the workflow names for this tag."""
    return f"{action.partition('@')[0]}@{_RELEASES[action][0]}"


def is_movable(action: str) -> bool:
    """Whether the action is named by a tag or a branch."""
    return action != UNKNOWN_ACTION and not re.fullmatch(r"\./.*|.*@[0-9a-f]{40}", action)


def check_name(prefix: str) -> str:
    return f"gate {prefix.rstrip('/')}".strip()


def _own_step(action: str, prefix: str, has_inputs: bool) -> str:
    text = f"uses: {action}"
    if is_movable(action):
        text += " # zizmor: ignore[unpinned-uses] as given to `gk setup --action`"
    text += "\n"
    if prefix or has_inputs:
        text += f"{_STEP_INDENT}  with:\n"
    if prefix:
        text += f"{_STEP_INDENT}    working-directory: {_scalar(prefix.rstrip('/'))}\n"
    return text


def _install_steps(stacks: list[Stack], prefix: str) -> str:
    lines = []
    actions = []
    for stack in stacks:
        for step in stack.steps:
            if step not in actions:
                lines += _step_lines(step, (prefix + stack.folder).rstrip("/"))
            if isinstance(step, ActionStep):
                actions.append(step)
    return "".join(f"{_STEP_INDENT}{line}\n" for line in lines)


def _step_lines(step: WorkflowStep, folder: str) -> list[str]:
    if isinstance(step, ActionStep):
        inputs = [f"    {name}: {_scalar(value)}" for name, value in step.inputs.items()]
        return [f"- uses: {step.uses}", "  with:", *inputs]
    lines = [f"- run: {_scalar(step)}"]
    if step.startswith("npm install --global"):
        lines[0] += " # zizmor: ignore[adhoc-packages] no lock file can hold the package manager itself"
    if folder:
        lines.append(f"  working-directory: {_scalar(folder)}")
    return lines


def _scalar(text: str, in_flow: bool = False) -> str:
    """Text that GitHub neither parses as YAML nor evaluates."""
    if re.fullmatch(r"[1-9]\d*", text):
        return text  # the same as text and as a number, and formatters disagree about quotes
    return scalar(text.replace("${{", "${{ '${{' }}"), in_flow)
