"""Registering gk with the hook managers that overwrite or bypass a hook file that is not theirs.

Each gets a script of gk's and a line in its own settings that calls it. Both are meant to be committed.
"""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gkgate.base.errors import GkError
from gkgate.base.files import inside, write_atomic
from gkgate.formats.settings_files import edit_settings, read_settings
from gkgate.hooks.hook_files import files_run_by, is_generated, is_lfs_hook, kept_hook
from gkgate.hooks.scripts import (
    SHEBANG,
    block_for_manager,
    is_ours,
    put_block,
    read_script,
    remove_script,
    users_lines,
    write_script,
)


class Manager(ABC):
    name: str
    off_switch: tuple[str, str]  # the variable and value with which the manager runs nothing

    @abstractmethod
    def script(self, event: str) -> Path:
        """Where gk's script goes."""

    @abstractmethod
    def settings_file(self, event: str) -> Path:
        """The manager's file that calls the script."""

    @abstractmethod
    def has_call(self, event: str) -> bool: ...

    @abstractmethod
    def add_call(self, event: str) -> None: ...

    @abstractmethod
    def remove_call(self, event: str) -> None: ...

    @abstractmethod
    def is_started_by(self, file: Path, event: str) -> bool:
        """Whether this hook file makes the manager run what is registered."""

    def accepts(self, hook: Path) -> bool:
        """Whether registering for this hook's event harms nobody."""
        return True

    def is_registered(self, event: str) -> bool:
        return is_ours(self.script(event)) and self.has_call(event)

    def register(self, event: str) -> Iterator[tuple[Path, str]]:
        script = self.script(event)
        if os.path.lexists(script) and not is_ours(script):
            raise GkError("FILE_EXISTS", f"{script} exists, and gk did not write it", "move it away")
        yield script, put_block(script, block_for_manager(event))
        if not self.has_call(event):
            self.add_call(event)
            yield self.settings_file(event), f"now has {self.name} run gk"

    def unregister(self, event: str) -> Iterator[tuple[Path, str]]:
        if self.has_call(event):
            self.remove_call(event)
            yield self.settings_file(event), "no longer runs gk"
        script = self.script(event)
        if is_ours(script):
            yield script, remove_script(script)
            for folder in script.parents:
                if any(folder.iterdir()):
                    break
                folder.rmdir()


class Husky(Manager):
    name = "husky"
    off_switch = ("HUSKY", "0")
    # The first line and, up to husky 8, the line that loads husky.
    _HEADER = re.compile(r"(#!.*\n)?(\s*\. .*/husky\.sh.*\n)?")
    # What ends a script, or has a failure that `sh -e` overlooks unless it is the last.
    _MUST_STAY_LAST = re.compile(r"\bexit\b|&&|set \+e|^\s*(exec|!) ", re.M)

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def script(self, event: str) -> Path:
        return self.folder / f"gk-{event}.sh"

    def settings_file(self, event: str) -> Path:
        return self.folder / event

    def _call(self, event: str) -> str:
        return f'. "$(dirname "$0")/gk-{event}.sh"\n'

    def has_call(self, event: str) -> bool:
        lines = read_script(self.settings_file(event)).splitlines()
        return self._call(event).strip() in map(str.strip, lines)

    def add_call(self, event: str) -> None:
        file = self.settings_file(event)
        if not file.exists():
            write_script(file, SHEBANG + self._call(event))
            return
        text = read_script(file)
        call = self._call(event)
        if event == "pre-commit" and not self._MUST_STAY_LAST.search(text):
            # Last, so that gk sees what the formatters have made of the commit.
            text = text.removesuffix("\n") + "\n" + call
        else:
            # First, where no `exit` skips it and nothing has read git's input yet.
            header = self._HEADER.match(text)
            start = header.end() if header else 0
            text = text[:start] + call + text[start:]
        write_atomic(file.resolve(), os.fsencode(text))

    def remove_call(self, event: str) -> None:
        file = self.settings_file(event)
        lines = read_script(file).splitlines(keepends=True)
        text = "".join(line for line in lines if line.strip() != self._call(event).strip())
        if text == SHEBANG:
            file.unlink()
        else:
            write_atomic(file.resolve(), os.fsencode(text))

    def is_started_by(self, file: Path, event: str) -> bool:
        is_stub = file == self.folder / "_" / event and bool(re.search(r'/(h|husky\.sh)"', read_script(file)))
        return is_stub or file == self.settings_file(event)

    def unwrap(self, event: str) -> bool:
        """Undo version 0.1, which put its script in the place of the user's. Says whether it had."""
        file = self.settings_file(event)
        lines = users_lines(file)
        if lines is None:
            return False
        kept = kept_hook(file)
        text = read_script(kept)
        if not lines.is_empty:
            added = lines.before.removeprefix(SHEBANG) + lines.after
            text = (text or SHEBANG).removesuffix("\n") + "\n" + added
        if text:
            write_atomic(file, os.fsencode(text))
        else:
            file.unlink()
        kept.unlink(missing_ok=True)
        return True

    def accepts(self, hook: Path) -> bool:
        file = self.settings_file(hook.name)
        return not is_ours(file) or users_lines(file) is not None


class _SettingsManager(Manager):
    """A manager with one settings file, in which it names the events that it takes over."""

    def __init__(self, top: Path, file: Path) -> None:
        self.top = top
        self.file = file

    def settings_file(self, event: str) -> Path:
        return self.file

    @abstractmethod
    def _events(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The part of the settings that is a map by event."""

    def accepts(self, hook: Path) -> bool:
        # With a new event in its settings, the manager would replace a hook that it has left alone so far.
        if hook.name in self._events(read_settings(self.file)):
            return True
        files = files_run_by(hook)
        return all(self.is_started_by(file, hook.name) or self._may_replace(file) for file in files)

    def _may_replace(self, file: Path) -> bool:
        if is_ours(file):
            lines = users_lines(file)
            return lines is not None and lines.is_empty
        return is_lfs_hook(file)


class Lefthook(_SettingsManager):
    """gk is one of lefthook's `scripts`, because it skips `commands` when HEAD has no files to push."""

    name = "lefthook"
    off_switch = ("LEFTHOOK", "0")

    def _events(self, settings: dict[str, Any]) -> dict[str, Any]:
        return settings

    def script(self, event: str) -> Path:
        folder = read_settings(self.file).get("source_dir") or ".lefthook"
        return inside(self.top, f"{folder}/{event}") / "gk.sh"

    def has_call(self, event: str) -> bool:
        hook = read_settings(self.file).get(event)
        return isinstance(hook, dict) and "gk.sh" in (hook.get("scripts") or {})

    def add_call(self, event: str) -> None:
        entry: dict[str, object] = {"runner": "sh"}
        if event == "pre-push":
            entry["use_stdin"] = True
        with edit_settings(self.file) as settings:
            if not settings.get(event):
                settings[event] = {}
            if not settings[event].get("scripts"):
                settings[event]["scripts"] = {}
            settings[event]["scripts"]["gk.sh"] = entry

    def remove_call(self, event: str) -> None:
        with edit_settings(self.file) as settings:
            del settings[event]["scripts"]["gk.sh"]
            if not settings[event]["scripts"]:
                del settings[event]["scripts"]
            if not settings[event]:
                del settings[event]

    def is_started_by(self, file: Path, event: str) -> bool:
        return is_generated(file) and "call_lefthook run" in read_script(file)


class SimpleGitHooks(_SettingsManager):
    name = "simple-git-hooks"
    off_switch = ("SKIP_SIMPLE_GIT_HOOKS", "1")

    def _events(self, settings: dict[str, Any]) -> dict[str, Any]:
        events: dict[str, Any] = settings[self.name] if self.file.name == "package.json" else settings
        return events

    def accepts(self, hook: Path) -> bool:
        # Unless it is told to preserve them, it deletes the hooks of other events anyway.
        preserves = self._events(read_settings(self.file)).get("preserveUnused")
        return not preserves or super().accepts(hook)

    def script(self, event: str) -> Path:
        return inside(self.top, ".githooks") / f"gk-{event}.sh"

    def _call(self, event: str) -> str:
        # The hook file outlives a switch to a branch that lacks the script.
        script = f".githooks/gk-{event}.sh"
        return f"test ! -f {script} || . {script}"

    def has_call(self, event: str) -> bool:
        return self._call(event) in str(self._events(read_settings(self.file)).get(event))

    def add_call(self, event: str) -> None:
        with edit_settings(self.file) as settings:
            events = self._events(settings)
            events[event] = f"{self._call(event)}; {events.get(event, '')}".removesuffix("; ")

    def remove_call(self, event: str) -> None:
        with edit_settings(self.file) as settings:
            events = self._events(settings)
            events[event] = re.sub(re.escape(self._call(event)) + "(; )?", "", events[event])
            if not events[event]:
                del events[event]

    def is_started_by(self, file: Path, event: str) -> bool:
        return self._call(event) in read_script(file)


def find_managers(top: Path, hooks_folder: Path) -> list[Manager]:
    """The managers that the project is set up for, whether or not they have been installed in this clone."""
    try:
        package = json.loads((top / "package.json").read_bytes())
    except (OSError, ValueError):
        package = {}
    if not isinstance(package, dict):
        package = {}
    found = (_husky(top, hooks_folder, package), _lefthook(top), _simple_git_hooks(top, package))
    return [manager for manager in found if manager]


def _husky(top: Path, hooks_folder: Path, package: dict[str, Any]) -> Husky | None:
    if hooks_folder.name == "_" and hooks_folder.is_relative_to(top):
        return Husky(hooks_folder.parent)
    scripts = json.dumps(package.get("scripts"))
    call = re.search(r'[" ]husky(?: install)?(?: ([\w./][\w./-]*))?(?:"| [&|]|;)', scripts)
    if call and call[1] not in (None, "init", "uninstall"):
        return Husky(inside(top, call[1]))
    if call or (top / ".husky").is_dir():
        return Husky(inside(top, ".husky"))
    return None


def _lefthook(top: Path) -> Lefthook | None:
    for suffix in ("yml", "yaml", "json", "toml"):
        for stem in ("lefthook", ".lefthook", ".config/lefthook"):
            if (top / f"{stem}.{suffix}").is_file():
                return Lefthook(top, inside(top, f"{stem}.{suffix}"))
    return None


def _simple_git_hooks(top: Path, package: dict[str, Any]) -> SimpleGitHooks | None:
    if any(top.glob("*simple-git-hooks.*js")):
        return None  # settings in JavaScript come first, and gk cannot edit them
    for name in (".simple-git-hooks.json", "simple-git-hooks.json"):
        if (top / name).is_file():
            return SimpleGitHooks(top, inside(top, name))
    if isinstance(package.get("simple-git-hooks"), dict):
        return SimpleGitHooks(top, top / "package.json")
    return None
