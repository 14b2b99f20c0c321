"""gk beside the real hook managers and git-lfs, in each order of installation, on an old and a new git."""

import itertools
import json
import os
import random
import shutil
from pathlib import Path

import pytest
import tomlkit

from gkgate.git.repository import open_repository
from gkgate.hooks.install import hook_problems
from tests.hooks.clones import EVENTS, WITHOUT_GK, Clone, note, once_each
from tests.support import Repo
from tests.tools import program

pytestmark = pytest.mark.tools

MANAGERS = ["pre-commit", "prek", "lefthook", "husky", "simple-git-hooks"]


def configure(clone, name):
    """Write what a project commits for this manager. Returns the command that installs it in a clone."""
    commands = {event: note(name, event) for event in EVENTS}
    if name in ("pre-commit", "prek"):
        clone.use_pre_commit(name)
    if name == "pre-commit":
        return ["pre-commit", "install"]
    if name == "prek":
        config = clone.path / ".pre-commit-config.yaml"
        clone.write("prek.toml", tomlkit.dumps(json.loads(config.read_text())))
        config.unlink()
        return [program(name), "install"]
    if name == "lefthook":
        text = "".join(f"{event}:\n  commands:\n    a:\n      run: {commands[event]}\n" for event in EVENTS)
        clone.write("lefthook.yml", text)
        return [program(name), "install"]
    if name == "husky":
        clone.write("package.json", '{"scripts": {"prepare": "husky"}}')
        for event in EVENTS:
            clone.write(f".husky/{event}", f"{commands[event]}\nexit 0\n")
    else:
        clone.write("package.json", json.dumps({name: commands}, indent=2))
    return [program(name)]


def problems(clone):
    return hook_problems(open_repository(clone.path))


@pytest.fixture
def new_git(monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(program("git"))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture(params=["old git", "new git"])
def either_git(request):
    if request.param == "new git":
        request.getfixturevalue("new_git")


@pytest.mark.parametrize("order", list(itertools.permutations(["gk", "manager", "lfs"])), ids="-".join)
@pytest.mark.parametrize("name", MANAGERS)
def test_everyones_hooks_run(repo, name, order):
    install_twice_in_order(repo, name, order)


@pytest.mark.parametrize("name", MANAGERS)
def test_everyones_hooks_run_on_a_new_git(repo, new_git, name):
    """Git's config is out of the others' reach, so the order in which gk is most exposed is enough."""
    install_twice_in_order(repo, name, ["gk", "lfs", "manager"])


def install_twice_in_order(repo, name, order):
    clone = Clone(repo)
    command = configure(clone, name)
    clone.use_lfs()
    steps = {
        "gk": clone.install_gk,
        "manager": lambda: clone.do(*command),
        "lfs": lambda: clone.run("git", "lfs", "install", "--local"),  # it fails over any other hook
    }
    for _ in range(2):
        for step in order:
            steps[step]()
        assert clone.commit_and_push() == once_each(name)
        assert problems(clone) == []


@pytest.mark.parametrize("name", MANAGERS)
def test_gk_can_stop_a_push_and_leaves_no_trace(repo, either_git, name):
    clone = Clone(repo)
    command = configure(clone, name)
    clone.commit()
    clone.do(*command)
    clone.install_gk()
    clone.git("branch", "topic")
    clone.write("../veto", "")
    assert clone.run("git", "push", "origin", "topic").returncode
    clone.gk("hooks", "uninstall")
    assert clone.git("status", "--porcelain") == ""
    assert clone.commit_and_push() == [f"{name} {event}" for event in EVENTS]
    assert "has not installed" in problems(clone)[0].message


@pytest.mark.parametrize("name", ["lefthook", "husky", "simple-git-hooks"])
def test_a_clone_without_gk_is_not_stopped(repo, name, monkeypatch):
    clone = Clone(repo)
    command = configure(clone, name)
    clone.install_gk()
    clone.git("config", "--remove-section", "gk")
    clone.do(*command)
    monkeypatch.setenv("PATH", WITHOUT_GK)
    assert clone.commit_and_push() == [f"{name} {event}" for event in EVENTS]


@pytest.mark.parametrize("name", ["lefthook", "husky", "simple-git-hooks"])
def test_a_teammates_registration_does_not_run_gk_twice(repo, name, request):
    clone = Clone(repo)
    command = configure(clone, name)
    clone.install_gk()
    clone.do(*command)
    request.getfixturevalue("new_git")
    clone.install_gk()
    assert clone.commit_and_push() == once_each(name)


def test_a_manager_that_the_project_adopts_later_is_noticed(repo):
    clone = Clone(repo)
    clone.install_gk()
    clone.do(*configure(clone, "lefthook"))
    assert "another tool" in problems(clone)[0].message
    clone.install_gk()
    assert clone.commit_and_push() == once_each("lefthook")


def test_lefthook_is_not_made_to_replace_a_hook_that_it_left_alone(repo):
    clone = Clone(repo)
    clone.write("lefthook.toml", f'[pre-commit.commands.a]\nrun = "{note("mine", "pre-commit")}"\n')
    clone.hook(".git/hooks/pre-push")
    clone.install_gk()
    clone.do(program("lefthook"), "install")
    assert clone.commit_and_push() == once_each("mine")


def test_a_worktree_without_huskys_hooks_is_noticed(repo):
    clone = Clone(repo)
    clone.do(*configure(clone, "husky"))
    clone.install_gk()
    clone.commit()
    clone.git("worktree", "add", "-q", "../linked")
    assert "npx husky" in clone.gk("hooks", "install", cwd="../linked").err


def test_a_new_git_leaves_the_hook_files_alone(repo, new_git):
    clone = Clone(repo)
    for event in EVENTS:
        clone.hook(f".git/hooks/{event}.before-gk")
        clone.write(f".git/hooks/{event}", (Path(__file__).parent / "v1" / event).read_text()).chmod(0o755)
    clone.install_gk()
    assert "gk" not in clone.read(".git/hooks/pre-push")
    assert clone.commit_and_push() == once_each("mine")
    clone.git("config", "hook.gk-pre-push.enabled", "false")
    assert "pre-push hook will not run: git's config switches it off" in problems(clone)[0].message


@pytest.mark.parametrize("seed", range(int(os.environ.get("GK_TEST_ORDERS", 3))))
def test_gk_stops_nobodys_hook_in_a_random_history(repo, tmp_path, seed):
    """Managers also stop each other, so the measure is a twin of the clone that never had gk."""
    chance = random.Random(seed)
    names = [chance.choice(MANAGERS[:2]), "lefthook", chance.choice(MANAGERS[3:])]
    names = chance.sample(names, chance.randint(1, 2))
    history = [*chance.choices([*names, "lfs", "gk"], k=5), "gk"]
    chance.shuffle(history)
    has_own_hooks = chance.random() < 0.5
    twin = Clone(Repo(shutil.copytree(repo.path, tmp_path / "twin/repo")))
    clone = Clone(repo)
    for each in (twin, clone):
        commands = {name: configure(each, name) for name in names} | {"lfs": ["git", "lfs", "update"]}
        for event in EVENTS * has_own_hooks:
            each.hook(f".git/hooks/{event}")
        for step in history:
            if step != "gk":
                each.run(*commands[step])
            elif each is clone:
                clone.install_gk()
    if problems(clone):  # prek moves husky's hooks to a name under which they do nothing
        assert sorted(names) == ["husky", "prek"]
        return
    expected = twin.commit_and_push()
    clone.use_lfs()
    ran = clone.commit_and_push()
    assert set(ran) >= {*expected, *once_each()}, (history, has_own_hooks)
    assert len(ran) == len(set(ran)), history


def test_a_move_from_pre_commit_to_prek_keeps_gk_and_a_forced_install_is_noticed(repo):
    clone = Clone(repo)
    clone.do(*configure(clone, "pre-commit"))
    clone.install_gk()
    clone.do(program("prek"), "install")
    assert clone.commit_and_push() == once_each("pre-commit")
    clone.do(program("prek"), "install", "-f")
    assert "another tool" in problems(clone)[0].message
    clone.install_gk()
    assert clone.commit_and_push() == once_each("pre-commit")
