"""Real agent hosts, sealed off: own copies, no network, an empty environment, a fresh home, a dummy key.

Any test marked `hosts` can use them:

    sandbox = Sandbox(tmp_path / "sandbox")
    ran = sandbox.run(["claude", "-p"], repo.path, script(Write("a.txt", "hi")), stdin="Write it")
"""

import functools
import hashlib
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from gkgate.base.files import locked
from tests.hosts.model import ModelServer, script
from tests.support import GIT_ENVIRONMENT

HERE = Path(__file__).parent
HOSTS = ("claude", "codex", "opencode", "pi")
PORT = 8765  # free in every new namespace
URL = f"http://127.0.0.1:{PORT}"

# Taken on import, before conftest.py seals the environment: npm needs the developer's registry settings.
_OUTSIDE = dict(os.environ)
_CACHE = Path(_OUTSIDE.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gkgate-hosts"

_NAMESPACE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]

_CODEX = f"""\
model = "gpt-5.5"
model_provider = "mock"

[model_providers.mock]
name = "mock"
base_url = "{URL}/codex/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
"""
_OPENCODE = {
    "model": "anthropic/claude-sonnet-4-5",
    "autoupdate": False,
    "provider": {"anthropic": {"options": {"baseURL": f"{URL}/opencode/v1", "apiKey": "dummy"}}},
}
_PRICES = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}
_PI = {
    "baseUrl": f"{URL}/pi",
    "apiKey": "MOCK_KEY",
    "api": "anthropic-messages",
    "models": [{"id": name, "cost": _PRICES} for name in ("mock-small", "mock-large")],
}
_HOME = {
    ".codex/config.toml": _CODEX,
    ".config/opencode/opencode.json": json.dumps(_OPENCODE),
    ".omp/agent/models.yml": json.dumps({"providers": {"mock": _PI}}),
    ".omp/agent/config.yml": json.dumps({"modelRoles": {"default": "mock/mock-small"}}),
    ".gitconfig": "[user]\nname = Test\nemail = test@example.com\n",
}


class Ran(NamedTuple):
    code: int
    out: str
    err: str
    requests: list  # what the model was asked


def require_machine():
    """Fail, and never skip, where the tier cannot run; and do so before the large download."""
    missing = [name for name in ("node", "npm", "git", "unshare") if not shutil.which(name)]
    assert not missing, f"the hosts tier needs {', '.join(missing)} on PATH"
    tried = subprocess.run([*_NAMESPACE, "true"], capture_output=True, text=True)
    assert tried.returncode == 0, f"the hosts tier needs user and network namespaces: {tried.stderr}"


@functools.cache
def installed():
    """The folder of the hosts' programs. They are installed once for each version of package.json."""
    require_machine()
    manifest = HERE / "package.json"
    folder = _CACHE / hashlib.sha256(manifest.read_bytes()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if not (folder / "ready").exists():
            shutil.copy(manifest, folder)
            npm = ["npm", "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
            subprocess.run(npm, cwd=folder, env=_OUTSIDE, check=True)
            # Install scripts start the programs that they unpack, so they too run sealed off.
            with tempfile.TemporaryDirectory() as scratch:
                rebuild = [shutil.which("npm"), "rebuild", "@anthropic-ai/claude-code", "opencode-ai", "bun"]
                ran = Sandbox(Path(scratch), folder / "node_modules/.bin").run(rebuild, folder)
            assert ran.code == 0, ran.err
            (folder / "ready").touch()
    return folder / "node_modules/.bin"


class Sandbox:
    def __init__(self, folder, programs=None):
        self.home = folder / "home"
        for name, text in _HOME.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(text)
        for name in ("bin", "tmp"):
            (folder / name).mkdir()
        for tool in ("node", "git"):
            (folder / "bin" / tool).symlink_to(shutil.which(tool))
        path = [programs or installed(), folder / "bin", Path(sys.executable).parent, "/usr/bin", "/bin"]
        self.env = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join(map(str, path)),
            "TMPDIR": str(folder / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/bash",
            "GIT_CONFIG_SYSTEM": GIT_ENVIRONMENT["GIT_CONFIG_SYSTEM"],
            "MOCK_KEY": "dummy",
            "ANTHROPIC_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": f"{URL}/claude",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "npm_config_offline": "true",
        }
        # Codex starts login shells, and /etc/profile may reset PATH.
        (self.home / ".profile").write_text(f"export PATH={shlex.quote(self.env['PATH'])}\n")

    def trust(self, project):
        """Answer Codex's question about a project, as its user would."""
        with open(self.home / ".codex/config.toml", "a") as config:
            config.write(f'\n[projects.{json.dumps(str(project))}]\ntrust_level = "trusted"\n')

    def run(self, argv, cwd, model=None, stdin="", timeout=180, **env):
        """Run a program where all that it can reach is `model`. Whatever it starts ends with it."""
        ours, theirs = socket.socketpair()
        enter = [sys.executable, "-I", HERE / "enter.py", str(theirs.fileno()), str(PORT)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with ours, theirs:
            process = subprocess.Popen(
                [*_NAMESPACE, *enter, *argv],
                cwd=cwd,
                env=self.env | env,
                pass_fds=[theirs.fileno()],
                text=True,
                errors="replace",
                **pipes,
            )
            theirs.close()
            descriptors = socket.recv_fds(ours, 16, 1)[1]
        assert descriptors, f"no namespace: {process.communicate()[1]}"
        with ModelServer(socket.socket(fileno=descriptors[0]), model or script()) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                out, err = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise AssertionError(f"{argv} took over {timeout} s: {process.communicate()}") from None
            finally:
                process.kill()
                server.shutdown()
        return Ran(process.returncode, out, err, server.requests)
