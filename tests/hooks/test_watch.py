"""A tool that switches gk's hooks off does not go unnoticed."""

import pytest

from gkgate.git.repository import open_repository
from gkgate.git.snapshot import at_commit
from gkgate.hooks.watch import adoption_notes, hook_warnings


def warnings(repo):
    return hook_warnings(open_repository(repo.path))


def test_a_moved_hooks_folder_is_noticed_until_gk_is_installed_again(repo):
    assert warnings(repo) == []
    repo.gk("hooks", "install")
    assert warnings(repo) == []
    repo.git("config", "core.hooksPath", ".githooks")
    for _ in range(2):
        assert "gk hooks install" in warnings(repo)[0]
    assert "gk hooks install" in repo.blocks("--run").err
    repo.gk("hooks", "install")
    assert warnings(repo) == []


def test_the_hook_that_is_left_tells_of_the_other(repo):
    repo.gk("hooks", "install")
    assert "will not run" not in repo.run("git", "commit", "--allow-empty", "-m", "one").stderr
    repo.write(".git/hooks/pre-push", "#!/bin/sh\n")
    done = repo.run("git", "commit", "--allow-empty", "-m", "two")
    assert done.returncode == 0
    assert "pre-push hook will not run" in done.stderr


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".husky/pre-commit", "true\n"),
        (".lefthook.yml", "pre-push: {}\n"),
        ("package.json", '{"simple-git-hooks": {"pre-commit": "true"}}'),
    ],
)
def test_a_change_that_adopts_a_manager_is_told_to_register_gk(repo, file, text):
    def notes(old):
        repository = open_repository(repo.path)
        return adoption_notes(at_commit(repository, old), at_commit(repository, "HEAD"))

    repo.write(file, text)
    repo.commit()
    assert "gk hooks install" in notes("HEAD~")[0]
    assert notes("HEAD") == []
    repo.gk("hooks", "install")
    repo.commit()
    assert notes("HEAD~2") == []
