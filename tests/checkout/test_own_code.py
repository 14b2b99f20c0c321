import json
import os

import pytest

from gkgate.base.errors import GkError
from gkgate.checkout.own_code import environment_for
from tests.checkout.projects import SHOW, commit, on_path, output, run_own, virtualenv, worktree
from tests.support import Repo


@pytest.fixture
def site(repo):
    """The main checkout has a .venv with an editable install."""
    files = {"src/calc/__init__.py": "WHERE = 'main'", "src/extra.py": ""}
    commit(repo, files | {".gitignore": ".venv\nnode_modules\n__pycache__\n"})
    site = virtualenv(repo.path / ".venv")
    (site / "calc.pth").write_text(f"{repo.path}/src\n")
    return site


@pytest.fixture
def active(repo, site):
    return on_path(repo.path / ".venv/bin")


@pytest.fixture
def other(repo, site, tmp_path):
    other = worktree(repo, tmp_path / "other tree")
    other.write("src/calc/__init__.py", "WHERE = 'own'")
    return other


def refusal(checkout, command, **env):
    with pytest.raises(GkError) as raised:
        run_own(checkout, command, **env)
    assert raised.value.code == "WRONG_CHECKOUT"
    assert raised.value.hint
    return raised.value.message


def test_the_checkout_that_is_installed_needs_nothing(repo, active):
    assert environment_for(repo.path, repo.path, SHOW, os.environ | active) == {}


def test_each_way_to_reach_the_virtualenv(repo, other, active):
    assert output(other, SHOW, active) == "main"
    assert run_own(other, SHOW, **active) == "own"
    assert run_own(other, f"{repo.path}/.venv/bin/{SHOW}") == "own"
    assert run_own(other, f". ../repo/.venv/bin/activate && {SHOW}") == "own"
    other.write("test.sh", f"{repo.path}/.venv/bin/{SHOW}")
    assert run_own(other, "sh test.sh") == "own"
    (other.path / ".venv").symlink_to(repo.path / ".venv")
    assert run_own(other, f".venv/bin/{SHOW}") == "own"


@pytest.mark.parametrize("kind", ["nested", "clone", "clone without a remote"])
def test_each_kind_of_checkout(repo, active, tmp_path, kind):
    if kind == "nested":
        other = worktree(repo, repo.path / ".trees/one")
    else:
        repo.git("clone", "-q", ".", str(tmp_path / "clone"))
        other = Repo(tmp_path / "clone")
    if kind == "clone without a remote":
        other.git("remote", "remove", "origin")
    other.write("src/calc/__init__.py", "WHERE = 'own'")
    assert run_own(other, SHOW, **active) == "own"


def test_the_main_checkout_when_a_nested_worktree_is_installed(repo, site, active):
    nested = worktree(repo, repo.path / ".trees/one")
    nested.write("src/calc/__init__.py", "WHERE = 'nested'")
    (site / "calc.pth").write_text(f"{nested.path}/src\r\n")
    assert run_own(repo, SHOW, **active) == "main"


def test_the_users_site_packages(repo, other, site, tmp_path):
    user = tmp_path / "user" / site.relative_to(repo.path / ".venv")
    user.mkdir(parents=True)
    (user / "easy-install.pth").write_text(f"{repo.path}/src\n")
    python = (repo.path / ".venv/bin/python").resolve()
    assert run_own(other, SHOW.replace("python", str(python)), PYTHONUSERBASE=str(tmp_path / "user")) == "own"


def test_a_deleted_module_is_not_found_in_the_other_checkout(other, active):
    (other.path / "src/extra.py").unlink()
    assert "No module named 'extra'" in run_own(other, "python -c 'import extra'", **active)
    assert "replaces PYTHONPATH" in refusal(other, "PYTHONPATH=src python -c 'import extra'", **active)


def test_a_command_that_sets_pythonpath(other, active):
    assert run_own(other, f"PYTHONPATH=src {SHOW}", **active) == "own"
    assert run_own(other, f"PYTHONPATH=docs:$PYTHONPATH {SHOW}", **active) == "own"
    assert "replaces PYTHONPATH" in refusal(other, f"PYTHONPATH=docs {SHOW}", **active)
    assert "ignores PYTHONPATH" in refusal(other, "python -I -m unittest", **active)


def test_the_projects_sitecustomize_still_runs(other, site, active):
    other.write("hooks/sitecustomize.py", "print('hello')")
    assert run_own(other, SHOW, PYTHONPATH="hooks", **active) == "hello\nown"


def test_an_unrelated_editable_install_is_left_alone(other, site, active, tmp_path):
    unrelated = Repo(tmp_path / "unrelated")
    unrelated.write("src/calc/__init__.py", "WHERE = 'unrelated'")
    unrelated.git("init", "-q")
    commit(unrelated, {})
    (site / "calc.pth").write_text(f"{unrelated.path}/src\n")
    assert run_own(other, SHOW, **active) == "unrelated"


def test_search_paths(repo, other):
    for checkout in (repo, other):
        checkout.write("bin/tool", f"#!/bin/sh\necho {checkout.path.name}").chmod(0o755)
    assert run_own(other, SHOW, PYTHONPATH=f"{repo.path}/src") == "own"
    assert run_own(other, "tool", **on_path(repo.path / "bin")) == "other tree"
    assert run_own(other, "echo $NODE_PATH", NODE_PATH=f"{repo.path}/src") == f"{other.path}/src"
    (other.path / "bin/tool").unlink()
    assert "PATH finds tool" in refusal(other, "tool", **on_path(repo.path / "bin"))


def test_what_cannot_be_redirected_is_refused(repo, other, site, active):
    assert "it names" in refusal(other, f"cd {repo.path} && {SHOW}")
    assert "installs into" in refusal(other, f"pip install -e . && {SHOW}", **active)
    (site / "calc.pth").write_text("import _calc_loader\n")
    (site / "_calc_loader.py").write_text(f"BUILD = '{repo.path}/build'")
    assert "import hook" in refusal(other, SHOW, **active)


def test_node_modules_of_another_checkout(repo, other):
    nested = worktree(repo, repo.path / ".trees/one")
    repo.write("node_modules/left-pad/index.js", "")
    (other.path / "node_modules").symlink_to(repo.path / "node_modules")
    for checkout in (other, nested):
        checkout.write("package.json", "{}")
        assert run_own(checkout, "echo fine") == "fine"
    (repo.path / "node_modules/@app").mkdir()
    (repo.path / "node_modules/@app/lib").symlink_to("../../src")
    for checkout in (other, nested):
        assert "@app/lib leads to" in refusal(checkout, "npm test")
    (nested.path / "node_modules/@app").mkdir(parents=True)
    (nested.path / "node_modules/@app/lib").symlink_to("../../src")
    assert run_own(nested, "echo fine") == "fine"


def test_only_the_make_targets_that_run_are_read(other, active):
    rules = ".PHONY: test\ntest: lint\n\tpytest\nlint:\n\truff\ninstall:\n\tpip install -e ."
    other.write("Makefile", f"{rules}\nall: install test\n")
    assert environment_for(other.path, other.path, "make test", os.environ | active)
    assert "installs into" in refusal(other, "make all", **active)


def test_a_dependency_that_is_cloned_inside_the_other_checkout_stays(repo, other, site, active):
    repo.write(".venv/src/helper/helper.py", "print('helper')")
    (site / "helper.pth").write_text(f"{repo.path}/.venv/src/helper")
    assert run_own(other, f"python -m helper; {SHOW}", **active) == "helper\nown"


def test_uv_is_kept_from_syncing_a_linked_virtualenv_without_the_project(repo, other, site):
    (site / "calc.pth").unlink()
    (other.path / ".venv").symlink_to(repo.path / ".venv")
    assert run_own(other, "echo $UV_NO_SYNC") == "1"


def test_a_copy_that_was_installed_before_an_edit_does_not_answer_for_it(repo, tmp_path):
    commit(repo, {"src/calc.py": "WHERE = 'old'\n"})
    site = virtualenv(tmp_path / "env")
    (site / "calc.py").write_text("WHERE = 'old'\n")
    (site / "calc-1.dist-info").mkdir()
    (site / "calc-1.dist-info/RECORD").write_text("calc.py,,\n")
    origin = {"url": repo.path.as_uri(), "dir_info": {}}
    (site / "calc-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    os.utime(site / "calc.py", (0, 0))
    env = on_path(tmp_path / "env/bin")
    assert environment_for(repo.path, repo.path, SHOW, os.environ | env) == {}
    repo.write("src/calc.py", "WHERE = 'new'\n")
    assert run_own(repo, SHOW, **env) == "new"
