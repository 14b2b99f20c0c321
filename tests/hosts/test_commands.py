"""gk models, inventory, doctor and completion."""

import json
import shutil
import tomllib

import pytest

from tests.support import GK


@pytest.fixture
def path(tmp_path):
    """A PATH on which no host can be found."""
    (tmp_path / "bin").mkdir()
    for program in (GK, shutil.which("git")):
        (tmp_path / "bin" / program.rpartition("/")[2]).symlink_to(program)
    return str(tmp_path / "bin")


def test_only_claude_has_default_models(folder):
    assert folder.json("models") == {tier: tier for tier in ("opus", "sonnet", "haiku", "fable")}
    for host in ("cursor", "opencode", "codex", "pi"):
        assert set(folder.json("models", host).values()) == {"inherit"}


def test_a_mapped_model_reaches_the_installed_agents_until_it_is_reset(folder):
    def architect():
        return tomllib.loads(folder.read(".codex/agents/software-architect.toml")).get("model")

    folder.gk("init", "--target", "codex")
    folder.gk("models", "codex", "set", "--map", "haiku=small")
    assert folder.json("models", "codex", "set", "--map", 'opus = big "β"') == {
        "haiku": "small",
        "opus": 'big "β"',
    }
    assert architect() == 'big "β"'
    assert folder.json("models", "codex", "reset") == {"reset": True}
    assert architect() is None
    assert "22 unchanged" in folder.gk("init")


def test_mapping_a_model_installs_nothing(folder):
    folder.gk("models", "pi", "set", "--map", "opus=big")
    assert [path.name for path in folder.path.iterdir()] == [".graphkit"]


def test_graphkits_model_file_is_read(folder):
    folder.write(".graphkit/models.cursor.json", '\ufeff{"opus": "big", "haiku": "Auto", "fable": ""}\r\n')
    assert list(folder.json("models", "cursor").values()) == ["big", "inherit", "inherit", "inherit"]
    folder.write(".graphkit/models.cursor.json", '{"opus": 1}')
    assert "models.cursor.json" in folder.json("models", "cursor", code=1)["message"]


@pytest.mark.parametrize("pairs", ["", "opus", "opsu=a/b", "opus=--yolo", "opus=a/b\nc", "opus=no-provider"])
def test_a_bad_map_saves_nothing(pairs, folder):
    assert folder.json("models", "opencode", "set", "--map", pairs, code=1)["code"] == "map"
    assert not (folder.path / ".graphkit").exists()


SERVER = {"command": "run", "args": ["--key", "SECRET"], "env": {"KEY": "SECRET"}}


@pytest.mark.parametrize(
    ("host", "name", "text"),
    [
        ("claude", ".mcp.json", json.dumps({"mcpServers": {"db": SERVER}})),
        ("claude", "home/.claude.json", json.dumps({"apiKey": "SECRET", "mcpServers": {"db": SERVER}})),
        ("cursor", "home/.cursor/mcp.json", json.dumps({"mcpServers": {"db": SERVER}})),
        ("opencode", "opencode.jsonc", '// note\n{"mcp": {"db": {"url": "https://a/?SECRET",},}, /* b */}'),
        ("codex", "home/.codex/config.toml", '[mcp_servers.db]\nbearer_token = "SECRET"'),
        ("pi", ".omp/mcp.json", json.dumps({"mcpServers": {"db": SERVER}})),
    ],
)
def test_the_inventory_gives_names_and_no_credential(host, name, text, folder):
    home = {"HOME": str(folder.path / "home")}
    folder.gk("init", "--target", host)
    folder.write(name, text)

    found = folder.json("inventory", **home)

    assert (found["target"], found["mcpServers"], found["warnings"]) == (
        host,
        [{"name": "db", "tools": []}],
        [],
    )
    assert "code-reviewer" in [agent["name"] for agent in found["agents"]]
    assert "gk-execute" in found["skills"]
    assert found["hooks"]
    assert "SECRET" not in json.dumps(found) + folder.gk("inventory", **home).out

    folder.write(name, f"SECRET {text}")
    said = folder.gk("inventory", **home)
    assert f"{name} could not be read" in said
    assert "SECRET" not in said


def test_doctor_names_each_fault_with_its_remedy(repo, path):
    def faults(code=0):
        reply = repo.json("doctor", code=code, PATH=path)
        checks = reply.get("details", reply)["checks"]
        return [f"{check['message']}; {check['hint']}" for check in checks if check["status"] != "ok"]

    assert faults() == []
    repo.gk("init")
    (repo.path / ".claude/skills/gk-execute/SKILL.md").unlink()
    repo.write(".claude/settings.local.json", '{"disableAllHooks": true, "a": "graph-state-guard.cjs"}')
    repo.write(".gitignore", ".graphkit/\n")
    repo.write("graph.yaml", "nodes: 3\n")

    expected = [
        "CI will not see",
        "gk validate",
        "GraphKit's",
        "gk kit install",
        "disableAllHooks",
        "claude is not",
    ]
    for fault, words in zip(faults(code=1), expected, strict=True):
        assert words in fault


def test_doctor_notices_another_program_called_gk(folder, path):
    folder.write("bin/gk", "#!/bin/sh\necho gk/0.3.0\n").chmod(0o755)
    said = folder.gk("doctor", PATH=f"{folder.path}/bin:{path}")
    assert "bin/gk is another program" in said
    assert "git init" in said


@pytest.mark.parametrize(
    ("typed", "offered"), [("gk kit un", "uninstall"), ("gk init --target op", "opencode")]
)
def test_bash_completes_commands_and_hosts(typed, offered, folder):
    complete = f"COMP_WORDS=({typed}); COMP_CWORD={typed.count(' ')}; _gk_completion gk"
    done = folder.run("bash", "-c", f'eval "$(gk completion bash)"; {complete}; echo "${{COMPREPLY[@]}}"')
    assert done.stdout == f"{offered}\n"


def test_doctors_commands_take_a_project_from_graphkits_kit_to_ours(repo):
    def hints():
        return [each["hint"] for each in repo.json("doctor")["checks"] if each["subject"] == "GraphKit"]

    repo.write("graph.yaml", "evidence: {required_keys: [tests]}")
    repo.write(".cursor/agents/code-reviewer.md", "mine")
    assert hints() == []
    old = [".claude/hooks/lease-enforce.cjs", ".opencode/agent/qa-engineer.md"]
    old += [".opencode/skill/gk-execute/SKILL.md"]
    replaced = [".claude/skills/gk-execute/SKILL.md", ".opencode/plugins/gk.ts"]
    for path in (*old, *replaced, ".claude/agents/mine.md", ".graphkit/.trace-log"):
        repo.write(path, "as GraphKit left it")
    repo.write("AGENTS.md", "Mine\n\n<!-- graphkit:start -->\nold rules\n<!-- graphkit:end -->\n")
    repo.commit()
    assert "gk doctor" in repo.gk("init")

    for command in hints():
        assert repo.run("sh", "-c", command).returncode == 0, command
    assert ["--force" in hint for hint in hints()] == [True]
    repo.gk("kit", "install", "--force")

    assert hints() == []
    assert not any((repo.path / path).exists() for path in old)
    assert not any("as GraphKit left it" in repo.read(path) for path in replaced)
    assert repo.read(".claude/agents/mine.md") == "as GraphKit left it"
    assert repo.read(".cursor/agents/code-reviewer.md") == "mine"
