"""The digest that tells whether an edit is still the same."""

from gkgate.git.diffs import diff_digest
from gkgate.git.repository import open_repository
from gkgate.git.snapshot import at_commit


def test_a_files_mode_counts_only_where_the_edit_changes_it(repo):
    def digest(old_mode, new_mode):
        for text, mode in (("x = 1\n", old_mode), ("x = 2\n", new_mode)):
            repo.write("src/app.py", text).chmod(mode)
            repo.commit()
        repository = open_repository(repo.path)
        return diff_digest(at_commit(repository, "HEAD~"), at_commit(repository, "HEAD"), "src/app.py")

    assert digest(0o644, 0o644) == digest(0o755, 0o755) != digest(0o644, 0o755)
