"""The workflow file that `gk setup` writes."""

import json
import re
from pathlib import Path

from gkgate.base.files import bundled

UNKNOWN_ACTION = "OWNER/gkgate@REF"

_INSTALL_HERE = "      # Install here what the commands in criteria/ need.\n"
_PYTHON = "      - uses: actions/setup-python@v6\n        with:\n          python-version: 3.x\n"
# The first file of each group that the project has says how its dependencies are installed.
_INSTALLERS = (
    {
        "uv.lock": "pipx install uv && uv sync --frozen --all-extras && "
        'echo "$PWD/.venv/bin" >> "$GITHUB_PATH"',
        "poetry.lock": "pipx install poetry && poetry install && "
        'echo "$(poetry env info --path)/bin" >> "$GITHUB_PATH"',
        "requirements-dev.txt": "pip install -r requirements-dev.txt",
        "requirements.txt": "pip install -r requirements.txt",
        "pyproject.toml": "pip install -e .",
    },
    {
        "package-lock.json": "npm ci",
        "pnpm-lock.yaml": "corepack enable && pnpm install --frozen-lockfile",
        "yarn.lock": "corepack enable && yarn install --frozen-lockfile",
        "package.json": "npm install --no-package-lock",
    },
)


def workflow_text(root: Path, prefix: str, command: str, branch: str, action: str, matrix: bool) -> str:
    """`prefix` is the project's path from the top of the repository."""
    text = bundled(f"kits/ci/{'matrix' if matrix else 'gate'}.yml").read_text(encoding="utf-8")
    folder = f"working-directory: {_quoted(prefix.rstrip('/'))}\n" if prefix else ""
    lines = [
        next((line for file, line in group.items() if (root / file).exists()), "") for group in _INSTALLERS
    ]
    if "requirements-dev" in lines[0] and (root / "requirements.txt").exists():
        lines[0] += " -r requirements.txt"
    if re.match(r"(python3? -m )?pytest\b", command) and not lines[0].startswith("pipx"):
        lines[0] = f"{lines[0] or 'pip install'} pytest"
    steps = _PYTHON if lines[0].startswith("pip ") else ""
    steps += "".join(f"      - run: {line}\n{folder and ' ' * 8}{folder}" for line in lines if line)
    if prefix:  # a required check goes by its name alone
        text = text.replace("\n  gate:\n", f"\n  gate:\n    name: {_quoted(check_name(prefix))}\n")
    uses = f"uses: {UNKNOWN_ACTION}\n        with:\n"
    text = text.replace(uses, f"uses: {action}\n        with:\n{folder and ' ' * 10}{folder}")
    return text.replace(_INSTALL_HERE, _INSTALL_HERE + steps).replace("DEFAULT_BRANCH", _quoted(branch), 1)


def check_name(prefix: str) -> str:
    return f"gate {prefix.rstrip('/')}".strip()


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[a-z][\w/-]{3,}", text) and text not in ("true", "false", "null")
    return text if plain else json.dumps(text, ensure_ascii=False).replace("${{", "${{ '${{' }}")
