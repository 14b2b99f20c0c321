"""What a scope holds beside its `paths`, and which branch a bare `gk gate` compares with."""

import json
import os
import shutil

import pytest

from tests.support import GK


def is_in_scope(repo, path):
    """Whether editing the file takes the pass away."""
    repo.merges("--run")
    file = repo.path / path
    before = file.read_bytes() if file.exists() else None
    repo.write(path, "edited")
    has_lapsed = repo.gk("gate", code=None).code == 1
    file.unlink() if before is None else file.write_bytes(before)
    return has_lapsed


def scoped(repo, paths):
    repo.criterion("tests", f"command: 'true'\npaths: {json.dumps(paths)}")


@pytest.mark.parametrize("paths", [["/apps/web/src"], ["apps/*/src/**"], ["web/src"], ["lib"]])
def test_a_command_also_depends_on_the_files_in_the_folders_above(repo, paths):
    repo.write("apps/web/src/lib/a.js", "")
    repo.write("web/src/a.js", "")
    scoped(repo, paths)
    inner = "web/package.json" if paths == ["web/src"] else "apps/web/package.json"
    assert [is_in_scope(repo, path) for path in ("yarn.lock", inner, "docs/guide.md")] == [True, True, False]


def test_an_exclusion_wins_over_that_and_other_evidence_has_only_its_paths(repo):
    scoped(repo, ["/src", "!*.md"])
    assert [is_in_scope(repo, path) for path in ("README.md", "uv.lock")] == [False, True]
    repo.criterion("tests", "paths: [/src]")
    repo.add()
    repo.write("uv.lock", "")
    repo.merges()


@pytest.mark.parametrize("paths", [["/src"], ["!/vendor", "!/third"]])
def test_a_command_depends_on_the_targets_of_its_symlinks(repo, paths):
    repo.write("vendor/lib/a", "")
    repo.write("third/b", "")
    repo.write("third/unlinked", "")
    (repo.path / "src/lib").symlink_to("../vendor/lib")
    (repo.path / "vendor/lib/b").symlink_to("../../third/b")
    (repo.path / "src/loop").symlink_to("loop")
    scoped(repo, paths)
    found = [is_in_scope(repo, path) for path in ("vendor/lib/a", "third/b", "third/unlinked")]
    assert found == [True, True, False]


def test_brackets_name_a_folder_that_has_them(repo):
    for folder in ("[id]", "d", "[[...slug]]"):
        repo.write(f"app/{folder}/page.ts", "")
    scoped(repo, ["/app/[id]/*.[jt]s", "/app/[[...slug]]"])
    assert [is_in_scope(repo, f"app/{name}/page.ts") for name in ("[id]", "[[...slug]]", "d")] == [
        True,
        True,
        False,
    ]
    scoped(repo, ["!/app/[id]"])
    assert [is_in_scope(repo, f"app/{name}/page.ts") for name in ("[id]", "d")] == [False, True]


def test_the_locale_changes_no_verdict(repo):
    repo.write("été/字.txt", "")
    scoped(repo, ["/été/字.txt"])
    repo.merges("--run")
    ascii_only = {"LC_ALL": "POSIX", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    assert repo.run(GK, "gate", **ascii_only).returncode == 0


def test_another_agents_worktree_is_not_code(repo):
    scoped(repo, [])
    repo.commit()
    repo.git("worktree", "add", "-q", "-b", "other", ".claude/worktrees/other")
    repo.merges("--run")
    repo.write(".claude/worktrees/other/src/app.py", "theirs")
    repo.merges()
    repo.merges("--rev", "HEAD")


def test_two_graphs_do_not_keep_each_other_stale_and_neither_hides_code(repo):
    for name in ("graph", "other"):
        repo.write(
            f"{name}.yaml", f"evidence: {{required_keys: [seen]}}\noutputs: {{evidence_dir: {name}-proof}}\n"
        )
    for name in ("graph", "other"):
        repo.add("seen", b"seen", "--graph", f"{name}.yaml")
    repo.merges()
    repo.merges("other.yaml")
    repo.write(".graphkit/folders/mine", "src\n")
    repo.write("src/app.py", "x = 2\n")
    repo.blocks()


def test_a_project_that_git_ignores_has_no_fingerprint(repo):
    repo.write("build/graph.yaml", "evidence: {required_keys: [tests], criteria: {tests: {command: 'true'}}}")
    repo.blocks("--run", cwd="build", naming="git sees no file in the project")


def test_after_a_rebase_the_files_that_came_in_are_named(repo):
    scoped(repo, [])
    repo.commit()
    for branch, file in (("topic", "src/mine.py"), ("main", "README")):
        repo.git("checkout", "-qB", branch, "main")
        repo.write(file, "")
        repo.merges("--run")
        repo.commit()
    repo.git("rebase", "-q", "main", "topic")
    repo.blocks(naming="changed since: README\n")


def base_of(repo, *options):
    reply = json.loads(repo.gk("gate", "--json", *options, code=None).out)
    return (reply.get("data") or reply["error"]["details"])["base"]


def test_a_bare_gate_finds_the_branch_that_the_work_will_merge_into(repo):
    assert base_of(repo) is None
    repo.git("branch", "release/1")
    repo.commit()
    repo.git("switch", "-q", "release/1")
    repo.commit("a fix")
    repo.git("switch", "-qc", "colleague", "main")
    repo.commit()
    repo.git("switch", "-q", "main")
    clone = repo.clone()
    assert base_of(clone) is None  # nothing to merge
    for start, expected in (
        ("main", "origin/main"),
        ("release/1", "origin/release/1"),
        ("colleague", "origin/main"),
    ):
        clone.git("switch", "-qC", "topic", f"origin/{start}")
        clone.write("src/app.py", start)
        clone.commit()
        assert base_of(clone) == base_of(clone, "--rev", "HEAD") == expected
    assert base_of(clone, "--no-base") is None
    clone.git("config", "branch.topic.gh-merge-base", "colleague")
    assert base_of(clone) == "origin/colleague"


def test_with_nothing_to_merge_no_key_passes_for_untouched(repo):
    repo.criterion("tests", "command: 'false'\nwhen: changed")
    repo.commit()
    repo.clone().blocks("--run", naming="exited 1")


@pytest.fixture
def workspace(repo):
    """`app` depends on `parse`. Each package's test fails if a file says "broken"."""
    repo.write("package.json", '{"private": true, "workspaces": ["packages/*"]}')
    for name, needs in (("parse", {}), ("app", {"@x/parse": "*"}), ("other", {})):
        repo.write(f"packages/{name}/package.json", json.dumps({"name": f"@x/{name}", "dependencies": needs}))
        repo.write(f"packages/{name}/index.js", "")
    shutil.rmtree(repo.path / "src")
    command = "echo $GK_PACKAGE ${PWD##*/} >> $RAN; ! grep -q broken index.js"
    repo.criterion("tests", f"command: {json.dumps(command)}\neach: package\nwhen: changed")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    return repo


def test_each_package_runs_where_it_or_a_dependency_changed(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("RAN", str(tmp_path / "ran"))
    workspace.write("packages/parse/index.js", "// changed")
    said = workspace.blocks(naming="depends on @x/parse, which changed")
    assert "1 not required, as the change leaves them alone: tests:@x/other" in said
    assert json.loads(workspace.gk("gate", "--format", "matrix").out)["include"] == [
        {"key": "tests:@x/app", "folder": "packages/app"},
        {"key": "tests:@x/parse", "folder": "packages/parse"},
    ]
    workspace.merges("--run", "--key", "tests:@x/app")
    workspace.merges("--run")
    assert (tmp_path / "ran").read_text().splitlines() == ["@x/app app", "@x/parse parse"]
    assert workspace.json("gate", "--key", "tests:@x/ap", code=1)["code"] == "UNKNOWN_PACKAGE"


def test_a_new_package_is_covered_and_none_can_leave_the_list_unrun(workspace, monkeypatch):
    monkeypatch.setenv("RAN", os.devnull)
    workspace.write("packages/new/package.json", '{"name": "new"}')
    workspace.write("packages/new/index.js", "broken")
    workspace.blocks("--run", naming="tests:new")
    shutil.rmtree(workspace.path / "packages/new")
    workspace.write("packages/other/index.js", "broken")
    workspace.write("package.json", '{"private": true, "workspaces": ["packages/app", "packages/parse"]}')
    workspace.blocks("--run", naming="tests:@x/other (base's rule)")
    shutil.rmtree(workspace.path / "packages/other")
    workspace.merges("--run")


def test_a_plain_scope_holds_the_packages_that_it_depends_on(workspace):
    workspace.git("switch", "-q", "main")
    scoped(workspace, ["/packages/app"])
    found = [is_in_scope(workspace, f"packages/{name}/index.js") for name in ("parse", "other")]
    assert found == [True, False]


def test_a_matrix_past_githubs_limit_is_grouped(workspace):
    for number in range(300):
        workspace.write(f"packages/p{number}/package.json", f'{{"name": "p{number}"}}')
    jobs = json.loads(workspace.gk("gate", "--format", "matrix").out)["include"]
    assert (len(jobs), len({key for job in jobs for key in job["key"].splitlines()})) == (256, 300)


def test_each_package_without_a_workspace_blocks(repo):
    repo.criterion("tests", "command: 'true'\neach: package")
    repo.blocks("--run", naming="the project has no workspace")


@pytest.mark.parametrize(
    ("path", "code"), [("uv.lock", 1), ("src/app.py", 1), ("docs/guide.md", 0), ("README", 0)]
)
def test_a_project_in_a_subfolder_depends_on_lock_files_above_and_on_its_links(repo, path, code):
    criteria = "{tests: {command: 'true', when: changed}}"
    repo.write("api/graph.yaml", f"evidence: {{required_keys: [tests], criteria: {criteria}}}")
    (repo.path / "api/lib").symlink_to("../src")
    repo.commit()
    repo.merges("--run", cwd="api")
    repo.git("switch", "-qc", "topic")
    repo.write(path, "edited")
    repo.commit()
    repo.gk("gate", cwd="api", code=code)
    repo.merges("--run", cwd="api")


@pytest.mark.parametrize(
    "command", ["cd .. && true", "true -c ../pytest.ini", "true --config ../x.toml ../src"]
)
def test_the_command_of_a_project_in_a_subfolder_may_reach_above_it(repo, command):
    criteria = f"{{tests: {{command: '{command}'}}}}"
    repo.write("api/graph.yaml", f"evidence: {{required_keys: [tests], criteria: {criteria}}}")
    repo.write("api/tests/test_it.py", "")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("uv.lock", "edited")
    repo.write("api/tests/test_it.py", "# edited")
    repo.commit()
    repo.merges("--run", cwd="api")
