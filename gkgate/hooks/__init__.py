"""gk's git hooks: installing them, and what they check."""
