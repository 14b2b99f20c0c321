"""The settings of pre-commit and prek: whether they name gk, and keeping their fixers off gk's files."""

import re
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import write_atomic
from gkgate.formats.settings_files import edit_settings, read_settings
from gkgate.formats.yaml_spelling import scalar

_NAMES = ("prek.toml", ".pre-commit-config.yaml", ".pre-commit-config.yml")
_HOOK_IDS = {"pre-commit": "gk-validate", "pre-push": "gk-gate"}


def config_files(top: Path) -> list[Path]:
    return [top / name for name in _NAMES if (top / name).is_file()]


def names_gk(top: Path, event: str) -> bool:
    """Whether the project uses the hook that `.pre-commit-hooks.yaml` offers for this event."""
    pattern = rf"""^[^#\n]*\bid["']?\s*[:=]\s*["']?{_HOOK_IDS[event]}\b""".encode()
    return any(re.search(pattern, file.read_bytes(), re.M) for file in config_files(top))


def excludes(config: Path, folder: str) -> bool:
    try:
        exclude = read_settings(config).get("exclude", "^$")
        if isinstance(exclude, dict):  # prek also takes globs
            return f"{folder}/**" in _globs(exclude)
        return bool(re.search(exclude, f"{folder}/any/file"))
    except (GkError, TypeError, re.error):
        return False


def exclude_folder(config: Path, folder: str) -> bool:
    """Extend the top-level `exclude`, leaving all else as typed. Says whether that was possible."""
    pattern = f"^{re.escape(folder)}/"
    line = f"exclude: {scalar(pattern, in_flow=False)}"
    try:
        if "exclude" not in read_settings(config) and _add_above_repos(config, line):
            return excludes(config, folder)
        with edit_settings(config) as settings:
            exclude = settings.get("exclude")
            if exclude is None:
                settings["exclude"] = pattern
            elif isinstance(exclude, dict):
                exclude["glob"] = [*_globs(exclude), f"{folder}/**"]
            elif str(exclude).lstrip().startswith("(?x"):
                # On a line of its own, in case the last one ends in a comment.
                settings["exclude"] = f"{exclude.rstrip()}\n|{pattern}\n"
            else:
                settings["exclude"] = f"{str(exclude).rstrip()}|{pattern}"
    except GkError:
        return False
    return excludes(config, folder)


def _globs(exclude: dict[str, str | list[str]]) -> list[str]:
    globs = exclude.get("glob", [])
    if isinstance(globs, str):
        return [globs]
    return list(globs)


def _add_above_repos(config: Path, line: str) -> bool:
    """Where people look for it, and not at the end of a long list."""
    text = config.read_bytes()
    repos = re.search(rb"^(?:\xef\xbb\xbf)?(repos:).*?(\r?\n)", text, re.M)
    if repos is None:
        return False
    write_atomic(config.resolve(), text[: repos.start(1)] + line.encode() + repos[2] + text[repos.start(1) :])
    return True
