"""The masker, which takes secrets out of text and files."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gkgate.base.environment import home
from gkgate.git.project import top_of
from gkgate.masking.spans import (
    TERMINAL_CODE,
    from_utf8,
    labels,
    replace_spans,
    utf8,
)

if TYPE_CHECKING:
    from gkgate.masking.known import KnownSecrets


class Masked(NamedTuple):
    text: str
    found: list[str]  # the variables, files and shapes that were masked; never a value


class Masker:
    """Knows the secrets in `environment` and in the project's untracked env files and run inputs.

    `strict` is for text that leaves a CI job: each variable counts unless it is plainly harmless.
    """

    def __init__(self, root: Path, environment: Mapping[str, str] = os.environ, strict: bool = False) -> None:
        self._root = root
        self._environment = dict(environment)
        self._strict = strict
        self._places = _local_places(root, environment)

    def add(self, value: str, label: str = "a value marked as secret") -> None:
        """Mask `value` from now on, whatever it looks like."""
        self._known.add(value, label)

    def mask(self, text: str) -> str:
        """The text without secrets, colour codes and this machine's paths."""
        return self.mask_and_list(text).text

    def mask_and_list(self, text: str) -> Masked:
        """As `mask`, with the list of the secrets that were masked."""
        if not text:
            return Masked("", [])
        data = TERMINAL_CODE.sub(b"", utf8(text))
        spans = self._known.search(data)
        text = from_utf8(replace_spans(data, spans))
        return Masked(self._paths.sub(lambda path: self._places[path[0]], text), labels(spans))

    def finds_secret(self, text: str) -> bool:
        return bool(text and self._known.search(utf8(text)))

    def finds_local_path(self, text: str) -> bool:
        return bool(self._paths.search(text))

    def for_committing(self, data: bytes) -> tuple[bytes, list[str]]:
        """A file's bytes with its secrets masked and nothing else changed, and the list of those secrets.

        Raises SECRET_FOUND if it holds a secret and is not text, and SECRET_UNCHECKED for an archive that
        cannot be unpacked.
        """
        from gkgate.masking.attachments import mask_file  # as in `_known`

        return mask_file(data, self._known.search)

    @cached_property
    def _known(self) -> "KnownSecrets":
        # Its patterns take 8 ms to compile, and many commands have nothing to mask.
        from gkgate.masking.known import KnownSecrets

        return KnownSecrets(self._root, self._environment, self._strict)

    @cached_property
    def _paths(self) -> re.Pattern[str]:
        paths = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        return re.compile(rf"(?:(?<![\w.])|(?<=-[A-Za-z]))(?:{paths or '(?!)'})(?![\w-])")


def _local_places(root: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """This machine's paths, each with what is written in its place."""
    places = {str(home()): "~", str(home().resolve()): "~"}
    places.setdefault(str(top_of(root)), os.path.relpath(top_of(root), root))
    logical = environment.get("PWD")
    if logical and Path(logical).resolve() == root:
        places[logical] = "."
    places[str(root)] = "."
    places.pop("/", None)
    return places
