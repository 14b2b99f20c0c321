"""The masker: the secrets that are known in a project, and their removal from text and files."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from gkgate.base.environment import home
from gkgate.git.process import try_git
from gkgate.git.project import STATE_DIR, top_of
from gkgate.masking.attachments import mask_file
from gkgate.masking.local_values import Variable, local_variables
from gkgate.masking.shapes import find_shapes
from gkgate.masking.spans import (
    TERMINAL_CODE,
    Span,
    from_utf8,
    labels,
    replace_spans,
    search_through_escapes,
    utf8,
)
from gkgate.masking.values import (
    is_plainly_harmless,
    is_simple_password,
    printed_forms,
    secrets_in,
    whole_and_lines,
)

_GIT_ID = re.compile(r"[0-9a-f]{7,64}")
_SHORTEST_WITHIN_WORDS = 8
# A partial clone would ask its server for an object that it lacks, and so could send it a secret.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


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
        self._is_public: dict[bytes, bool] = {}
        self._places = _local_places(root, environment)
        paths = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._paths = re.compile(rf"(?:(?<![\w.])|(?<=-[A-Za-z]))(?:{paths or '(?!)'})(?![\w-])")

    def add(self, value: str, label: str = "a value marked as secret") -> None:
        """Mask `value` from now on, whatever it looks like."""
        for secret in whole_and_lines(value):
            self._forms.update(dict.fromkeys(printed_forms(secret), label))
            self._is_public[utf8(secret)] = False

    def mask(self, text: str) -> str:
        """The text without secrets, colour codes and this machine's paths."""
        return self.mask_and_list(text).text

    def mask_and_list(self, text: str) -> Masked:
        """As `mask`, with the list of the secrets that were masked."""
        data = TERMINAL_CODE.sub(b"", utf8(text))
        spans = self._search(data)
        text = from_utf8(replace_spans(data, spans))
        return Masked(self._paths.sub(lambda path: self._places[path[0]], text), labels(spans))

    def finds_secret(self, text: str) -> bool:
        return bool(self._search(utf8(text)))

    def finds_local_path(self, text: str) -> bool:
        return bool(self._paths.search(text))

    def for_committing(self, data: bytes) -> tuple[bytes, list[str]]:
        """A file's bytes with its secrets masked and nothing else changed, and the list of those secrets.

        Raises SECRET_FOUND if it holds a secret and is not text, and SECRET_UNCHECKED for an archive that
        cannot be unpacked.
        """
        return mask_file(data, self._search)

    def _search(self, data: bytes) -> list[Span]:
        return search_through_escapes(data, lambda text: [*self._find_known(text), *find_shapes(text)])

    def _find_known(self, data: bytes) -> Iterator[Span]:
        for form, label in self._forms.items():
            start = data.find(form)
            if start >= 0 and self._is_a_word_of_the_project(form):
                continue
            while start >= 0:
                end = start + len(form)
                is_within_word = data[max(0, start - 1) : start].isalnum() or data[end : end + 1].isalnum()
                if len(form) >= _SHORTEST_WITHIN_WORDS or not is_within_word:
                    yield Span(start, end, label)
                start = data.find(form, end)

    def _is_a_word_of_the_project(self, form: bytes) -> bool:
        """A local database's password is often the project's name. To mask that would hide nothing."""
        if self._strict or not is_simple_password(form.decode(errors="replace")):
            return False
        if form not in self._is_public:
            search = ("grep", "-qwFI", "-f", "-", "HEAD", "--", ":/", f":(exclude){STATE_DIR}")
            is_in_git = os.path.lexists(top_of(self._root) / ".git")
            self._is_public[form] = (
                is_in_git and not try_git(self._root, *search, stdin=form, env=_OFFLINE).returncode
            )
        return self._is_public[form]

    @cached_property
    def _forms(self) -> dict[bytes, str]:
        """Each printed form of each known secret, with its label. Made on first use, since it runs git."""
        variables = [Variable(name, value, name) for name, value in self._environment.items()]
        variables += local_variables(self._root)
        secrets: dict[str, str] = {}
        for variable in variables:
            for secret in sorted(self._secrets_of(variable)):
                secrets.setdefault(secret, variable.label)
        for git_id in _git_ids(self._root, secrets):
            del secrets[git_id]
        return {form: label for secret, label in secrets.items() for form in printed_forms(secret)}

    def _secrets_of(self, variable: Variable) -> set[str]:
        secrets = secrets_in(variable.name, variable.value)
        if self._strict and not is_plainly_harmless(variable.name, variable.value):
            secrets |= whole_and_lines(variable.value)
        return secrets


def _git_ids(root: Path, values: Iterable[str]) -> list[str]:
    """The values that name an object of the repository. Many keys have the same form, so git is asked."""
    candidates = [value for value in values if _GIT_ID.fullmatch(value)]
    if not candidates or not os.path.lexists(top_of(root) / ".git"):
        return []
    names = "\n".join(candidates).encode() + b"\n"
    answers = try_git(root, "cat-file", "--batch-check=found", stdin=names, env=_OFFLINE).stdout.splitlines()
    return [value for value, answer in zip(candidates, answers, strict=False) if answer == b"found"]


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
