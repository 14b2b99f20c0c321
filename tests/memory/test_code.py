import pytest

from tests.memory.helpers import add, found, note


def hits(repo, *args):
    return [(hit["id"], hit["changed_paths"]) for hit in repo.json("memory", "recall", *args)["results"]]


def test_a_note_sinks_once_its_code_changes_until_it_is_confirmed(repo):
    tied = add(repo, "kiwi kiwi", "--path", "src/app.py", "--path", "docs")
    loose = add(repo, "kiwi and other words")
    repo.write("src/other.py", "")
    repo.commit()
    assert hits(repo, "kiwi") == [(tied, []), (loose, [])]
    repo.write("src/app.py", "x = 2\n")
    assert hits(repo, "kiwi") == [(loose, []), (tied, ["src/app.py"])]
    assert found(repo, "kiwi", "--limit", 1) == [loose]
    assert "stale: src/app.py changed" in repo.gk("memory", "recall", "kiwi")
    assert add(repo, "kiwi kiwi") == tied
    repo.commit()
    assert hits(repo.clone("--depth=1"), "kiwi") == [(tied, []), (loose, [])]


def test_deleted_code_is_changed_code(repo):
    tied = add(repo, "kiwi", "--path", "app.py", cwd="src")
    (repo.path / "src/app.py").unlink()
    assert hits(repo, "kiwi") == [(tied, ["src/app.py"])]
    assert found(repo, "--changed") == [tied]


@pytest.mark.parametrize(
    ("path", "file", "bystander"),
    [
        ("README.md", "README.md", "docs/README.md"),
        ("*.py", "lib/deep/a.py", "a.txt"),
        ("src/*.py", "src/b.py", "lib/src/b.py"),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/i/page.tsx"),
        ("src/", "src/deep/c.py", "src2/c.py"),
        (".", "anything", "build/ignored"),
    ],
)
def test_what_a_path_covers(repo, path, file, bystander):
    repo.write(file, "1")
    tied = add(repo, "kiwi", "--path", path)
    repo.commit()
    repo.write(bystander, "1")
    assert (hits(repo, "kiwi"), found(repo, "--changed")) == ([(tied, [])], [])
    repo.write(file, "2")
    assert [(id, bool(changed)) for id, changed in hits(repo, "--changed")] == [(tied, True)]


@pytest.mark.parametrize(
    ("path", "code"), [("src/ap.py", "PATH_NOT_FOUND"), ("../x", "PATH_OUTSIDE_PROJECT")]
)
def test_a_wrong_path_is_refused(repo, path, code):
    assert repo.json("memory", "add", "kiwi", "--path", path, code=1)["code"] == code


def test_changed_covers_the_whole_branch(repo):
    note(repo, "folder", "kiwi", paths=["src"])
    note(repo, "file", "lime", paths=["src/app.py"])
    note(repo, "docs", "kiwi", paths=["docs"])
    note(repo, "loose", "kiwi")
    repo.commit()
    repo.git("switch", "-qc", "work")
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    assert found(repo, "--changed") == ["file", "folder"]
    assert found(repo, "--changed", "kiwi") == ["folder"]
    assert found(repo, "--changed", "--base", "HEAD") == []


def test_outside_git_paths_are_kept_but_never_stale(folder):
    folder.write("a.py", "1")
    tied = add(folder, "kiwi", "--path", "a.py")
    folder.write("a.py", "2")
    assert hits(folder, "kiwi") == [(tied, [])]
    assert folder.json("memory", "recall", "--changed", code=1)["code"] == "NOT_A_REPOSITORY"
