"""gk's git hooks: installing them, and what they check."""

__all__ = ["commit", "git_config", "graphs", "install", "pre_commit_config", "push", "watch"]
