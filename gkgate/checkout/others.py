"""Telling whether a path lies in another checkout of the same project."""

import os
import re
from contextlib import suppress
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, read_file
from gkgate.git.process import try_git

_INSTALLED = {"node_modules", "site-packages", "dist-packages"}


def wrong_checkout(cause: str, fix: str) -> GkError:
    return GkError("WRONG_CHECKOUT", f"the command would not test this checkout's code: {cause}", fix)


def text_of(path: str | Path) -> str:
    """Nothing for a file that cannot be read, which the command's programs cannot read either."""
    with suppress(OSError, GkError, ValueError):
        return os.fsdecode(read_file(path, 8 * MIB, "") or b"").removeprefix("\ufeff")
    return ""


def names_in(folder: str | Path) -> list[str]:
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(path))


def is_python_environment(folder: str | Path) -> bool:
    return os.path.isfile(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")


def package_name(folder: Path) -> str:
    """The name of the Python distribution that is built from `folder`, as it is spelled in site-packages."""
    for file, pattern in (
        ("pyproject.toml", r"""(?ms)^\[(?:project|tool\.poetry)\].*?^name\s*=\s*["']([\w.-]+)"""),
        ("setup.cfg", r"(?m)^name\s*=\s*([\w.-]+)"),
        ("setup.py", r"""\bname\s*=\s*["']([\w.-]+)"""),
    ):
        found = re.search(pattern, text_of(folder / file))
        if found:
            return re.sub(r"[-.]+", "_", found[1]).lower()
    return ""


def git_folder(checkout: Path) -> Path:
    pointer = text_of(checkout / ".git").removeprefix("gitdir:").strip()
    return checkout / (pointer or ".git")


def common_folder(checkout: Path) -> Path:
    """The git folder that all worktrees of a repository share."""
    own = git_folder(checkout)
    return real(own / text_of(own / "commondir").strip())


def _addresses(checkout: Path) -> set[str]:
    """Where the repository is, and where it was cloned from."""
    common = common_folder(checkout)
    urls = re.findall(r'(?m)^\[remote "[^\[]*?^\s*url\s*=\s*(.+)', text_of(common / "config"))
    return {re.sub(r"^file://|/?(\.git)?/?\s*$", "", address) for address in (str(common), *urls)}


def _first_commits(checkout: Path) -> set[bytes]:
    return set(try_git(checkout, "rev-list", "--max-parents=0", "HEAD", "--").stdout.split())


def same_project(one: Path, other: Path) -> bool:
    if _addresses(one) & _addresses(other):
        return True
    ours, theirs = ({name for name in names_in(top) if name[0] != "."} for top in (one, other))
    if 2 * len(ours & theirs) < min(len(ours), len(theirs)):
        return False  # spares a walk through the history of Homebrew or pyenv, which are on PATH
    if package_name(one) and package_name(other):
        return package_name(one) == package_name(other)  # projects made from one template share commits
    return bool(_first_commits(one) & _first_commits(other))


class OtherCheckouts:
    """The project's other worktrees and clones, seen from the checkout at `top`."""

    def __init__(self, top: Path, user_top: Path | None = None) -> None:
        """`user_top` is the checkout that `top` is a scratch of."""
        self.top = top
        self.user_top = user_top
        self._is_other = {user_top: True} if user_top else {}

    def found(self) -> list[Path]:
        return [checkout for checkout, is_other in self._is_other.items() if is_other]

    def around(self, path: str | Path) -> Path | None:
        """The other checkout that has `path` among its own files, and not among what is installed in it."""
        folder = os.path.realpath(path)
        while folder != "/" and folder != str(self.top):
            if os.path.basename(folder) in _INSTALLED or is_python_environment(folder):
                return None
            if os.path.exists(f"{folder}/.git"):
                checkout = Path(folder)
                if checkout not in self._is_other:
                    self._is_other[checkout] = same_project(self.user_top or self.top, checkout)
                if self._is_other[checkout]:
                    return checkout
                if "modules" not in git_folder(checkout).parts:  # a submodule belongs to what is around it
                    return None
            folder = os.path.dirname(folder)
        return None

    def counterpart(self, path: str | Path) -> Path | None:
        """The same place in this checkout, for a path in another."""
        other = self.around(path)
        if other is None:
            return None
        return self.top / real(path).relative_to(other)
