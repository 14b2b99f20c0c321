"""What a run's programs printed. It may hold anything, so it stays on this machine and out of the ledger."""

import os
import re
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from gkgate.base.files import write_atomic

_MOST_FILES = 2000  # of at most 32,000 characters each
_NAME = re.compile(r"[0-9a-f-]+")


class PrintedTexts:
    def __init__(self, root: Path) -> None:
        self._root = root

    @cached_property
    def _folder(self) -> Path:
        from gkgate.git.local_state import private_folder  # most steps of a run start no program

        return private_folder(self._root, "printed")

    def keep(self, text: str) -> str:
        """Returns its name. The oldest texts make room."""
        name = f"{time.time_ns():x}-{os.urandom(3).hex()}"
        with suppress(OSError):  # a prompt can do without it
            write_atomic(self._folder / name, text.encode(errors="replace"))
            for old in sorted(filter(_NAME.fullmatch, os.listdir(self._folder)))[:-_MOST_FILES]:
                (self._folder / old).unlink()
        return name

    def read(self, name: str) -> str | None:
        """None in another clone."""
        with suppress(OSError):
            if _NAME.fullmatch(name):
                return (self._folder / name).read_bytes().decode(errors="replace")
        return None
