"""The secrets that are known in a project, and where a text holds them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from gkgate.git.process import try_git
from gkgate.git.project import STATE_DIR, top_of
from gkgate.masking.local_values import Variable, local_variables
from gkgate.masking.shapes import find_shapes
from gkgate.masking.spans import (
    Span,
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


class KnownSecrets:
    def __init__(self, root: Path, environment: Mapping[str, str], strict: bool) -> None:
        self._root = root
        self._environment = environment
        self._strict = strict
        self._is_public: dict[bytes, bool] = {}

    def add(self, value: str, label: str) -> None:
        for secret in whole_and_lines(value):
            self._forms.update(dict.fromkeys(printed_forms(secret), label))
            self._is_public[utf8(secret)] = False

    def search(self, data: bytes) -> list[Span]:
        """For these, and for known shapes."""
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
