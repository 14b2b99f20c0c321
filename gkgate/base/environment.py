"""The environment that gk gives to the programs it starts."""

import os
from pathlib import Path

# Git sets these for hooks. Inherited, they point a child at the wrong repository, index or top folder.
_REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("ALTERNATE_OBJECT_DIRECTORIES", "COMMON_DIR", "DIR", "GRAFT_FILE", "IMPLICIT_WORK_TREE"),
        *("INDEX_FILE", "INTERNAL_SUPER_PREFIX", "OBJECT_DIRECTORY", "PREFIX", "SHALLOW_FILE", "WORK_TREE"),
        *("GLOB_PATHSPECS", "ICASE_PATHSPECS", "LITERAL_PATHSPECS", "NOGLOB_PATHSPECS"),
    )
)


def clean_environment() -> dict[str, str]:
    """This process's environment, safe to give to a command that may use git on its own."""
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def home() -> Path:
    """The user's home folder. Unlike Path.home(), this has an answer in a container whose user has none."""
    folder = os.path.expanduser("~")
    return Path(folder if os.path.isabs(folder) else "/nonexistent")
