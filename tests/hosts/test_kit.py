"""Installing, upgrading and removing kits."""

import hashlib
import json
import random
import re
import shutil
import subprocess
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from gkgate.base.files import bundled
from gkgate.hosts import agents as agent_sources
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.kit.installer import install
from tests.tools import program

each_host = pytest.mark.parametrize("host", HOSTS)
REVIEWER = ".claude/agents/code-reviewer.md"
SETTINGS = ".claude/settings.json"
THEIR_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "./lint.sh"}]}


def contents(project):
    """Everything but gk's state and git's."""
    paths = (path.relative_to(project.path) for path in project.path.rglob("*"))
    return {
        path.as_posix(): (project.path / path).is_file() and (project.path / path).read_bytes()
        for path in paths
        if path.parts[0] not in (".git", ".graphkit")
    }


def actions(project, *args):
    files = project.json("kit", *args)["files"]
    return {file["path"]: file["action"] for file in files if file["action"] != "unchanged"}


def frontmatter(path):
    return yaml.safe_load(re.match(r"---\n(.*?)\n---\n", path.read_text(), re.DOTALL)[1])


@pytest.fixture
def newer_kit(tmp_path, monkeypatch):
    """Call it to get the sources of the next release, to edit."""

    def release():
        shutil.copytree(bundled("kits"), tmp_path / "next/kits")
        monkeypatch.setattr(agent_sources, "bundled", lambda path: tmp_path / "next" / path)
        return tmp_path / "next/kits"

    return release


@each_host
def test_a_kit_is_whole_and_its_frontmatter_strict(host, folder):
    folder.gk("kit", "install", "--target", host)
    agents = list((folder.path / HOSTS[host].agents).iterdir())
    skills = list((folder.path / HOSTS[host].skills).glob("*/SKILL.md"))

    assert (len(agents), len(skills)) == (9, 13 if host == "claude" else 11)
    for agent in agents:
        fields = tomllib.loads(agent.read_text()) if host == "codex" else frontmatter(agent)
        assert fields.get("name", agent.stem) == agent.stem
        assert fields["description"]
        assert host == "claude" or fields.get("model", "inherit") == "inherit"
    for skill in skills:
        assert frontmatter(skill)["name"].replace(":", "-") == skill.parent.name
        assert 40 < len(frontmatter(skill)["description"]) < 1024
    assert str(folder.path).encode() not in b"".join(filter(None, contents(folder).values()))


def test_the_sources_have_strict_frontmatter():
    sources = [path for kind in ("agents", "skills", "rules") for path in bundled(f"kits/{kind}").iterdir()]
    assert len(sources) == 9 + 13 + 3
    assert all(frontmatter(path)["description"] for path in sources)


def test_cursors_files_follow_its_documented_formats(folder):
    folder.gk("init", "--target", "cursor")
    cursor = folder.path / ".cursor"
    for agent in cursor.glob("agents/*"):
        assert frontmatter(agent).keys() <= {"name", "description", "model", "readonly", "is_background"}
        assert re.fullmatch("[a-z-]+", frontmatter(agent)["name"])
    for skill in cursor.glob("skills/*"):
        assert re.fullmatch("[a-z0-9-]+", skill.name)
        assert frontmatter(skill / "SKILL.md")["name"] == skill.name
    assert [frontmatter(rule)["alwaysApply"] for rule in cursor.glob("rules/*.mdc")] == [True] * 3
    handlers = [{"command": "gk kit hook", "timeout": 20}]
    events = ("preToolUse", "postToolUse", "sessionStart", "beforeSubmitPrompt", "stop")
    expected = {"version": 1, "hooks": dict.fromkeys(events, handlers)}
    assert json.loads(folder.read(".cursor/hooks.json")) == expected


@each_host
def test_a_second_install_writes_nothing_and_uninstall_leaves_nothing(host, repo):
    before = contents(repo)
    planned = actions(repo, "install", "--target", host, "--dry-run")
    assert repo.git("status", "--porcelain", "--ignored") == ""

    assert actions(repo, "install", "--target", host) == planned
    inodes = {path: path.stat().st_ino for path in repo.path.rglob("*")}
    assert actions(repo, "install") == actions(repo, "install", "--force") == {}
    assert actions(repo, "uninstall", "--dry-run") == dict.fromkeys(planned, "removed")
    assert inodes == {path: path.stat().st_ino for path in repo.path.rglob("*")}

    repo.gk("kit", "uninstall")
    assert contents(repo) == before
    assert "not installed" in repo.gk("kit", "uninstall")


@pytest.mark.parametrize("seed", range(8))
def test_the_users_files_come_back_byte_for_byte_in_any_order_of_hosts(seed, folder):
    choose = random.Random(seed)

    def save(name, text):
        text += choose.choice(["", "\n", "\n\n"])
        folder.write(name, choose.choice(["", "\ufeff"]) + text.replace("\n", choose.choice(["\n", "\r\n"])))

    theirs = {
        "env": {"NAME": "Zoë 日本"},
        "hooks": {"PreToolUse": [THEIR_HOOK], "Setup": []},
        "model": "opus",
    }
    save(SETTINGS, json.dumps(theirs, indent=choose.choice([2, 4, "\t"]), ensure_ascii=False))
    save(".codex/hooks.json", "{}")
    save(
        ".cursor/hooks.json",
        json.dumps({"version": 1, "hooks": {"preToolUse": [{"command": "a"}]}}, indent=2),
    )
    save("AGENTS.md", "# Ours\n\nПиши тесты.")
    save(".claude/.gk.json", '{"codingLevel": 3}')
    save(".claude/agents/mine.md", "Mine.")
    before = contents(folder)

    for host in choose.sample(list(HOSTS), 5):
        folder.gk("init", "--target", host, *choose.choice([(), ("--force",)]))
    merged = json.loads((folder.path / SETTINGS).read_bytes())
    assert (merged["env"], merged["hooks"]["PreToolUse"][0]) == (theirs["env"], THEIR_HOOK)
    assert len(merged["hooks"]["PreToolUse"]) == 2
    assert actions(folder, "install") == {}

    left = list(HOSTS)
    for host in choose.sample(left, 5):
        assert folder.read("AGENTS.md").count("graphkit:start") == bool({"codex", "opencode", "pi"} & {*left})
        folder.gk("kit", "uninstall", "--target", host, "--force")
        left.remove(host)
    assert contents(folder) == before


def test_an_upgrade_keeps_edits_and_says_so_and_force_resets_only_ours(folder, newer_kit):
    folder.write(".claude/agents/qa-engineer.md", "My tester.")
    folder.gk("init")
    folder.write(REVIEWER, "My reviewer.")
    sources = newer_kit()
    for name in ("code-reviewer", "data-engineer"):
        with open(sources / f"agents/{name}.md", "a") as source:
            source.write("New advice.\n")
    (sources / "skills/gk-eval.md").rename(sources / "skills/gk-score.md")
    foreign = {".claude/agents/qa-engineer.md": "foreign"}

    assert actions(folder, "install") == foreign | {
        REVIEWER: "edited",
        ".claude/agents/data-engineer.md": "updated",
        ".claude/skills/gk-eval/SKILL.md": "removed",
        ".claude/skills/gk-score/SKILL.md": "added",
    }
    assert f"kept    {REVIEWER}: you edited it" in folder.gk("init")
    assert folder.read(REVIEWER) == "My reviewer."
    assert not (folder.path / ".claude/skills/gk-eval").exists()

    assert actions(folder, "install", "--force") == foreign | {REVIEWER: "reset"}
    assert "New advice." in folder.read(REVIEWER)
    folder.gk("kit", "uninstall", "--force")
    assert [path for path, data in contents(folder).items() if data] == list(foreign)


def test_uninstall_keeps_an_edited_file_and_what_was_added_to_shared_ones(folder):
    folder.gk("init")
    folder.gk("init", "--target", "pi")
    folder.write(REVIEWER, "My reviewer.")
    folder.write("AGENTS.md", folder.read("AGENTS.md") + "Mine.\n")
    settings = json.loads(folder.read(SETTINGS))
    settings["hooks"]["PreToolUse"][0]["hooks"] += THEIR_HOOK["hooks"]
    folder.write(SETTINGS, json.dumps(settings))

    assert actions(folder, "uninstall")[REVIEWER] == "edited"

    assert (folder.read(REVIEWER), folder.read("AGENTS.md")) == ("My reviewer.", "Mine.\n")
    assert json.loads(folder.read(SETTINGS)) == {"hooks": {"PreToolUse": [{"hooks": THEIR_HOOK["hooks"]}]}}


def test_a_hook_that_the_user_has_wrapped_is_kept_and_not_doubled(folder):
    folder.gk("init")
    folder.write(SETTINGS, wrapped := folder.read(SETTINGS).replace("gk kit", "uv run gk kit"))
    assert actions(folder, "install") == {SETTINGS: "edited"}
    assert folder.read(SETTINGS) == wrapped


def test_graphkits_section_is_replaced_only_by_force(folder):
    folder.write("AGENTS.md", "Before\n<!-- graphkit:start -->\nOld\n<!-- graphkit:end -->\nAfter\n")
    assert actions(folder, "install", "--target", "codex")["AGENTS.md"] == "edited"
    folder.gk("init", "--force")
    assert re.fullmatch(r"Before\n<!--.*gk gate.*-->\nAfter\n", folder.read("AGENTS.md"), re.DOTALL)


def test_a_checkout_with_crlf_is_not_an_edit(repo):
    for host in HOSTS:
        repo.gk("init", "--target", host)
    repo.commit()
    clone = repo.clone("--config", "core.autocrlf=true")
    assert b"\r\n" in (clone.path / REVIEWER).read_bytes()
    assert actions(clone, "install") == {}


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude", SETTINGS, '{\n  "a": 1,\n}', "line"),
        ("claude", SETTINGS, "[]", "must be an object"),
        ("claude", SETTINGS, "[" * 100_000, "not JSON"),
        ("codex", ".codex/hooks.json", '{"hooks": {"Stop": {}}}', "lists"),
        ("pi", "AGENTS.md", "Mine\n<!-- graphkit:start -->\nMine too\n", "line 2"),
        ("pi", "AGENTS.md", "Mine".encode("utf-16"), "UTF-8"),
        ("pi", ".omp/gk-kit.json", "<<<<<<< HEAD", "damaged"),
        ("pi", ".omp/gk-kit.json", '{"format": 1, "files": {"src/app.py": ""}, "created": []}', "damaged"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_merged_is_named_and_nothing_changes(host, name, text, cause, folder):
    folder.write(name, text)
    before = contents(folder)
    message = folder.json("init", "--target", host, "--force", code=1)["message"]
    assert name in message
    assert cause in message
    assert contents(folder) == before


def test_links_are_followed_inside_the_project_and_never_out_of_it(folder, tmp_path):
    folder.write("CLAUDE.md", "Mine.\n")
    (folder.path / "AGENTS.md").symlink_to("CLAUDE.md")
    folder.gk("init", "--target", "codex")
    assert (folder.path / "AGENTS.md").is_symlink()
    assert "gk gate" in folder.read("CLAUDE.md")

    (tmp_path / "outside").mkdir()
    (folder.path / ".claude").symlink_to(tmp_path / "outside")
    assert folder.json("init", "--target", "claude", code=1)["code"] == "PATH_OUTSIDE_PROJECT"
    assert not any((tmp_path / "outside").iterdir())


def test_installs_at_the_same_time_share_one_section(folder):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: install(folder.path, host), [*HOSTS.values()] * 2))
    assert folder.read("AGENTS.md").count("graphkit:start") == 1
    assert actions(folder, "install") == {}


def test_new_makes_a_project_of_its_own_even_inside_another(repo):
    made = repo.json("new", "--dir", "apps/one", "--target", "opencode")
    assert (made["created"], "agents" in made["installed"]) == ("apps/one", True)
    assert (repo.path / "apps/one/.graphkit").is_dir()
    assert not (repo.path / ".opencode").exists()
    for args, code in [
        (("--dir", "src"), "DIR_NOT_EMPTY"),
        ((), "MISSING_DIR"),
        (("--dir", "two", "--target", "vim"), "BAD_TARGET"),
    ]:
        assert repo.json("new", *args, code=1)["code"] == code
    assert not (repo.path / "two").exists()


def test_hosts_whose_skills_folders_are_linked_share_one_copy(folder):
    for name in (".claude", ".agents/skills"):
        (folder.path / name).mkdir(parents=True)
    (folder.path / ".claude/skills").symlink_to("../.agents/skills")
    folder.gk("init")
    before = contents(folder)
    assert "kept" not in folder.gk("init", "--target", "codex")
    folder.gk("kit", "uninstall", "--target", "codex")
    assert contents(folder) == before


@pytest.mark.tools
@pytest.mark.parametrize(
    "formatter",
    [
        "prettier --write . --print-width=60",
        "prettier --write . --prose-wrap=always --single-quote --no-semi --use-tabs --arrow-parens=avoid",
        "mdformat .",
        "mdformat --wrap=60 --number .",
    ],
)
def test_a_formatted_kit_is_still_gks(formatter, folder, newer_kit):
    for host in HOSTS:
        folder.gk("init", "--target", host)
    before = contents(folder)
    name, *options = formatter.split()
    subprocess.run([program(name), *options], cwd=folder.path, check=True, capture_output=True)
    rewritten = [path for path, data in contents(folder).items() if data != before[path]]
    assert rewritten
    assert any(path.endswith("gk-kit.json") for path in rewritten) == ("--use-tabs" in options)

    assert set(actions(folder, "install", "--dry-run").values()) <= {"updated"}
    with open(newer_kit() / "rules/agent-binding.md", "a") as source:
        source.write("New advice.\n")
    assert set(actions(folder, "install").values()) == {"updated"}
    assert "New advice." in folder.read("AGENTS.md")
    assert all(frontmatter(path)["description"] for path in folder.path.glob(".*/agents/*.md"))
    assert all(frontmatter(path)["name"] for path in folder.path.glob(".*/skills/*/SKILL.md"))
    folder.gk("kit", "uninstall")
    assert contents(folder) == {}


def test_new_layout_is_no_edit_but_a_new_word_or_option_is(folder):
    folder.gk("init")
    skill = ".claude/skills/gk-recall/SKILL.md"
    text = folder.read(skill)
    folder.write(skill, text.replace("\n- ", "\n\n* ").replace("**", "__"))
    assert actions(folder, "install") == {}
    for edited in (text + "No.", text.replace("--path", "-path"), text.replace(".", "!")):
        folder.write(skill, edited)
        assert actions(folder, "install") == {skill: "edited"}


def test_a_manifest_of_format_1_still_tells_untouched_files(folder):
    folder.write(REVIEWER, "The old text.\n")
    files = {REVIEWER: hashlib.sha256(b"The old text.\n").hexdigest()}
    folder.write(".claude/gk-kit.json", json.dumps({"format": 1, "files": files, "created": []}))
    assert actions(folder, "install")[REVIEWER] == "updated"


def test_mdformat_without_its_frontmatter_plugin_is_named(folder):
    folder.write(".pre-commit-config.yaml", "- id: mdformat\n")
    assert "mdformat-frontmatter" in folder.gk("init").err
    folder.write(
        ".pre-commit-config.yaml", "- id: mdformat\n  additional_dependencies: [mdformat-frontmatter]"
    )
    assert "mdformat" not in folder.gk("init").err


@pytest.mark.parametrize(
    ("ignore", "advice"),
    [
        ("", "Commit these files"),
        (".claude/", "git ignores these files"),
        ("settings.json", f"git ignores {SETTINGS}, so"),
    ],
)
def test_only_what_git_would_take_is_to_be_committed(ignore, advice, repo):
    repo.write(".gitignore", ignore)
    said = repo.gk("init")
    assert advice in said
    assert ("Commit these files" in said) == (not ignore)


def test_an_event_whose_hooks_are_null_is_kept(folder):
    folder.write(SETTINGS, '{"hooks": {"PreCompact": null}}')
    folder.gk("init")
    assert "gk kit hook" in folder.read(SETTINGS)
    folder.gk("kit", "uninstall")
    assert json.loads(folder.read(SETTINGS)) == {"hooks": {"PreCompact": None}}
