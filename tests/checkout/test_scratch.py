import os
import random
import signal
import sys

import pytest

from gkgate.base.errors import GkError
from gkgate.checkout.scratch import scratch_checkout
from gkgate.checkout.slots import KEPT_SLOTS
from gkgate.git.repository import open_repository
from gkgate.git.snapshot import Worktree
from tests.checkout.projects import SHOW, commit, files_of, on_path, run_in, scratch_of, virtualenv, worktree
from tests.support import Repo, seeded


def test_files_come_from_git_from_blobs_and_from_disk(repo):
    repo.write("src/app.py", "edited")
    repo.write("new/tool.sh", "untracked").chmod(0o755)
    (repo.path / "link").symlink_to("docs/guide.md")
    with scratch_of(repo, {"given.txt": "given", "docs/guide.md": None}) as scratch:
        assert run_in(scratch, "cat src/app.py new/tool.sh given.txt") == "editeduntrackedgiven"
        assert os.access(scratch.root / "new/tool.sh", os.X_OK)
        assert os.readlink(scratch.root / "link") == "docs/guide.md"
        assert not (scratch.root / "docs").exists()
        assert not scratch.root.is_relative_to(repo.path)


def test_a_file_that_changes_after_the_snapshot_is_an_error(repo):
    repo.write("src/app.py", "first")
    repository = open_repository(repo.path)
    tree = Worktree(repository).tree
    repo.write("src/app.py", "second")
    with pytest.raises(GkError, match=r"src/app\.py changed"), scratch_checkout(repository, tree):
        pass


def test_a_project_in_a_folder_has_the_rest_of_the_repository(repo):
    repo.write("docs/guide.md", "edited outside")
    with scratch_of(Repo(repo.path / "src"), {"app.py": "given"}) as scratch:
        assert run_in(scratch, "cat app.py ../docs/guide.md") == "givenedited outside"


def test_no_command_reaches_the_users_files_or_repository(repo, tmp_path):
    commit(repo, {".gitignore": "dist/\n.env\nnode_modules/\n"})
    for name in ("dist/out.js", ".env", "node_modules/.cache/one", "node_modules/dep/index.js"):
        repo.write(name, "mine")
    repo.git("tag", "v1")
    repo.git("remote", "add", "origin", str(repo.path))
    before = files_of(repo.path)
    with scratch_of(repo, {"src/app.py": "given"}) as scratch:
        assert run_in(scratch, "git status --short; git describe --tags").startswith("v1-1-g")
        script = """set -e; cat .env dist/out.js node_modules/dep/index.js; mkdir node_modules/.cache
            for file in .env dist/out.js node_modules/.cache/one src/app.py; do echo new > $file; done
            git commit -qam more; git tag -d v1; git branch -D main; git config a.b c; git gc -q --prune=now
            git worktree add -q ../more; git push -q origin HEAD:refs/heads/x || git clean -qfdx; echo done"""
        said = run_in(scratch, script)
        assert said.startswith("mineminemine")
        assert "done" in said
        assert scratch.edited() == ["src/app.py"]
    assert files_of(repo.path) == before
    with scratch_of(repo) as again:
        assert again.root == scratch.root
        assert run_in(again, "git status --short; git describe --tags; cat .env") == "v1\nmine"


def test_touching_a_file_is_no_edit(repo):
    with scratch_of(repo) as scratch:
        run_in(scratch, "touch -t 200101010000 src/app.py; echo new > output; rm docs/guide.md")
        assert scratch.edited() == ["docs/guide.md"]


@pytest.mark.parametrize("seed", range(3))
def test_a_scratch_holds_its_tree_whatever_came_before(repo, seed):
    chance = random.Random(seed)
    commit(repo, {".gitignore": "*.gen\nout/\n"})
    repo.write("src/a.gen", "generated")
    repo.write("out/kept", "output")
    repo.write("fresh/deep/b.gen", "beside an untracked file")
    repo.write("fresh/deep/b.txt", "untracked")
    usual = {name: data for name, data in files_of(repo.path).items() if not name.startswith(".git/")}
    damage = ["true"] * 6 + [
        "rm -rf .git",
        "rm -r src; ln -s docs src",
        "echo x > out/kept",
        "git rm -rq src",
    ]
    damage += [
        "mkdir -p a/b/c; chmod 500 a/b",
        "echo 3 > src/app.py",
        "git init -q nested; echo x > out/more",
    ]
    names = []
    for _ in range(10):
        if chance.random() < 0.5:
            names = [
                chance.choice(pair) for pair in (("a", "a/b"), ("src/app.py", "b/c"), ("out/x", "src/a.gen"))
            ]
        given = {name: str(chance.randrange(3)) for name in names}
        with scratch_of(repo, given) as scratch:
            found = {
                name: data for name, data in files_of(scratch.root).items() if not name.startswith(".git/")
            }
            assert found == usual | {name: text.encode() for name, text in given.items()}
            assert scratch.edited() == []
            run_in(scratch, chance.choice(damage))


def test_a_scratch_follows_the_users_commits(repo):
    for step in ({"a": "1", "b": "1"}, {"a": "2"}, {"c/d": "3"}):
        commit(repo, step)
        with scratch_of(repo, {"b": str(step)}) as scratch:
            assert {name: (scratch.root / name).read_text() for name in step} | {"b": ""} == step | {"b": ""}
            assert scratch.edited() == []
    repo.git("reset", "-q", "--hard", "HEAD~2")
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    with scratch_of(repo) as scratch:
        assert sorted(path.read_text() for path in scratch.root.glob("[abc]")) == ["1", "1"]


def test_filters_and_line_endings(repo):
    repo.git("config", "filter.turn.clean", 'tr "a-z" "n-za-m"')
    repo.git("config", "filter.turn.smudge", 'tr "a-z" "n-za-m"')
    commit(repo, {".gitattributes": "*.s filter=turn\n*.bat eol=crlf\n", "one.s": "plain", "a.bat": "a\r\n"})
    repo.write("two.s", "unstored")
    with scratch_of(repo) as scratch:
        assert run_in(scratch, "cat one.s two.s") == "plainunstored"
        assert (scratch.root / "a.bat").read_bytes() == b"a\r\n"
        assert scratch.edited() == []


def test_submodules(repo, tmp_path):
    library = seeded(tmp_path / "library")
    commit(library, {".gitignore": "built\n", "code": "library"})
    repo.git("submodule", "add", "-q", str(library.path), "vendor/lib")
    commit(repo, {})
    repo.write("vendor/lib/built", " built")
    for _ in range(2):
        with scratch_of(repo) as scratch:
            assert run_in(scratch, "cat vendor/lib/{code,built}; git status --short") == "library built"
            run_in(scratch, "echo new > vendor/lib/code")
            assert scratch.edited() == ["vendor/lib/code"]
    with scratch_of(repo, {"vendor/lib": None}) as scratch:
        assert not (scratch.root / "vendor").exists()


def test_an_editable_install_with_generated_files_and_bytecode(repo):
    commit(repo, {".gitignore": ".venv/\n_version.py\n__pycache__/\n", "src/calc/__init__.py": "WHERE = 0"})
    repo.write("src/calc/_version.py", "")
    (virtualenv(repo.path / ".venv") / "calc.pth").write_text(f"{repo.path}/src")
    repo.run(".venv/bin/python", "-m", "compileall", "--invalidation-mode=unchecked-hash", "src")
    command = ".venv/bin/python -c 'import calc._version; print(calc.WHERE)'; git status --short"
    for number in "12":
        with scratch_of(repo, {"src/calc/__init__.py": f"WHERE = {number}"}) as scratch:
            assert run_in(scratch, command) == number


def test_an_installed_copy_loses_or_is_refused(repo, tmp_path):
    commit(repo, {"pyproject.toml": '[project]\nname = "My-Calc"\n', "src/calc/__init__.py": "WHERE = 'own'"})
    site = Repo(virtualenv(tmp_path / "venv"))
    site.write("calc/__init__.py", "WHERE = 'copy'")
    site.write("my_calc-1.dist-info/RECORD", "calc/__init__.py,,\n")
    with scratch_of(repo) as scratch:
        assert run_in(scratch, SHOW, **on_path(tmp_path / "venv/bin")) == "own"
        site.write("my_calc-1.dist-info/RECORD", "calc/__init__.py,,\ncalc/fast.so,,\n")
        with pytest.raises(GkError, match=r"only the copy has calc/fast\.so"):
            run_in(scratch, SHOW, **on_path(tmp_path / "venv/bin"))


def test_the_users_build_output_never_looks_newer_than_the_sources(repo):
    commit(repo, {".gitignore": "out\n"})
    with scratch_of(repo):
        pass
    repo.write("out", "built later")
    with scratch_of(repo) as scratch:
        assert run_in(scratch, "[ out -ot src/app.py ] && cat out") == "built later"


def test_nested_worktrees_stay_out_and_their_packages_come_along(repo):
    commit(repo, {".gitignore": ".trees\nnode_modules\n"})
    nested = worktree(repo, repo.path / ".trees/one")
    repo.write("node_modules/dep/index.js", "dependency ")
    (repo.path / "node_modules/own").symlink_to("../src")
    with scratch_of(repo) as scratch:
        assert not (scratch.root / ".trees/one").exists()
    with scratch_of(nested, {"src/app.py": "given"}) as scratch:
        assert run_in(scratch, "cat ../node_modules/{dep/index.js,own/app.py}") == "dependency given"


def test_calls_at_the_same_time_get_their_own_folders_and_leftovers_are_bounded(repo, pool, monkeypatch):
    monkeypatch.delenv("HOME")
    for number in range(10):
        (pool / f"old-{number}").mkdir(parents=True)
    pool.chmod(0o700)
    with scratch_of(repo, {"x": "1"}) as one, scratch_of(repo, {"x": "2"}) as two:
        assert [run_in(scratch, "cat x") for scratch in (one, two)] == ["1", "2"]
    assert len(os.listdir(pool)) == KEPT_SLOTS


def test_the_call_after_a_kill_recovers(repo, pool):
    script = """if True:
        import os, pathlib
        from gkgate.checkout.scratch import *
        repository = open_repository(pathlib.Path.cwd())
        with scratch_checkout(repository, Worktree(repository).tree) as scratch:
            (scratch.root / ".git/gk-index.lock").touch()
            (scratch.root / "src/app.py").write_text("half")
            os.kill(os.getpid(), 9)"""
    assert repo.run(sys.executable, "-c", script).returncode == -signal.SIGKILL
    with scratch_of(repo) as scratch:
        assert (scratch.root / "src/app.py").read_text() == (repo.path / "src/app.py").read_text()
    assert len(list(pool.glob("*/*/repo"))) == 1


def test_a_pool_that_others_can_write_is_refused(repo, pool):
    pool.mkdir()
    pool.chmod(0o777)
    with pytest.raises(GkError, match="not a private folder"), scratch_of(repo):
        pass


def test_a_shallow_partial_and_sparse_clone(repo, tmp_path):
    repo.git("config", "uploadpack.allowFilter", "true")
    flags = ("--depth=1", "--filter=blob:none", "--sparse")
    repo.git("clone", "-q", *flags, repo.path.as_uri(), str(tmp_path / "clone"))
    clone = Repo(tmp_path / "clone")
    clone.git("sparse-checkout", "set", "src")
    for word in ("one", "two"):
        with scratch_of(clone, {"src/app.py": word}) as scratch:
            assert run_in(scratch, "git status --short; git log > /dev/null; cat src/app.py") == word
            assert not (scratch.root / "docs").exists()
            assert scratch.edited() == []
