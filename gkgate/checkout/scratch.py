"""A checkout of any tree, outside the user's files, in which the project's commands work."""

import os
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError
from gkgate.checkout.command_text import with_scripts
from gkgate.checkout.ignored_files import IgnoredFiles, list_ignored
from gkgate.checkout.others import OtherCheckouts, names_in, real, text_of
from gkgate.checkout.own_code import MAKES_VIRTUALENV, redirections
from gkgate.checkout.python_installs import poetry_environment
from gkgate.checkout.slots import claim_folder, remove
from gkgate.checkout.tracked_files import TrackedFiles
from gkgate.git.process import split_paths, try_git
from gkgate.git.repository import Repository, open_repository
from gkgate.git.snapshot import Worktree
from gkgate.git.trees import EMPTY_TREE, SUBMODULE, TREE

_MANIFESTS = ("go.mod", "go.work", "Cargo.toml", "package.json", "pyproject.toml")
_INSTALLS_NODE_MODULES = re.compile(r"\b(npm|pnpm|yarn|bun) +(-\S+ +)*(ci|i|install)\b|\byarn *(--fr|&&|;|$)")


@contextmanager
def scratch_checkout(
    repository: Repository, tree: bytes, blobs: Mapping[bytes, bytes] = {}
) -> Iterator["Scratch"]:
    """Check out `tree` as the project's folder. Its blobs are in git, in `blobs` or in the user's files."""
    whole = Repository(repository.top, repository.top, "", repository.common)
    whole.trees.built = repository.trees.built
    if repository.prefix:
        project = None if tree == EMPTY_TREE else (TREE, tree)
        tree = whole.trees.changed(Worktree(whole).tree, {os.fsencode(repository.prefix[:-1]): project})
    with claim_folder(repository.top) as folder:
        scratch = Scratch(repository, folder)
        try:
            scratch.fill(whole, tree, blobs)
        except OSError as error:
            message = f"cannot make a scratch checkout in {folder}: {error}"
            raise GkError("SCRATCH_FAILED", message, "set TMPDIR to a folder with enough room") from error
        yield scratch


class Scratch:
    """`top` is the top of the scratch checkout, and `root` the project's folder in it."""

    def __init__(self, repository: Repository, folder: Path) -> None:
        self._user_top = real(repository.top)
        # Some tools take the project's name from its folder. Worktrees share a scratch and its first name.
        self.top = folder / (text_of(folder / ".name") or self._user_top.name or "project")
        self.root = self.top / repository.prefix
        self._others = OtherCheckouts(self.top, user_top=self._user_top)
        self._ignored = IgnoredFiles(self._others, self._user_top)
        self._checkouts: list[TrackedFiles] = []

    def env(self, command: str, cwd: Path, env: Mapping[str, str] | None = None) -> dict[str, str]:
        """The variables to add to `env` (gk's own by default) for `command`, run in the scratch's `cwd`.

        Call it before the command: one that installs dependencies loses the user's, and so makes its own.
        Raises WRONG_CHECKOUT where the command would still test the user's code.
        """
        if env is None:
            env = clean_environment()
        cwd = self.root / cwd
        script = with_scripts(command, cwd)
        added = {"PYTHONDONTWRITEBYTECODE": "1"}  # or Python would write in the user's virtualenv
        if any(os.path.exists(folder / "pnpm-lock.yaml") for folder in (self.top, self.root)):
            # pnpm would see that the folder has moved, and install again through the links.
            added |= {f"{tool}_config_verify_deps_before_run": "false" for tool in ("npm", "pnpm")}
        if "poetry" in script and not env.get("VIRTUAL_ENV") and not self._ignored.environments:
            added |= poetry_environment(self._user_top / cwd.relative_to(self.top), env)
        if env.get("PYTHONPYCACHEPREFIX"):
            added["PYTHONPYCACHEPREFIX"] = ""
        if _INSTALLS_NODE_MODULES.search(script):
            for folder in self._ignored.node_modules:
                remove(folder)
        if MAKES_VIRTUALENV.search(script):
            for link in self._ignored.environments:
                remove(link)
        elif any(link.endswith("/.venv") for link in self._ignored.environments) and "uv sync" not in script:
            added["UV_NO_SYNC"] = "1"
        projects = [folder for folder in (cwd, *cwd.parents) if folder.is_relative_to(self.top)]
        return added | redirections(self._others, cwd, command, {**env, **added}, projects)

    def edited(self) -> list[str]:
        """The tracked files that have changed since the checkout, by their path from `root`."""
        paths = [checkout.top / path for checkout in self._checkouts for path in checkout.edited()]
        return sorted(os.path.relpath(path, self.root) for path in paths)

    def fill(self, source: Repository, tree: bytes, blobs: Mapping[bytes, bytes]) -> None:
        (self.top.parent / ".name").write_bytes(os.fsencode(self.top.name))
        self._fill_repository(source, self.top, tree, source.find_commit("HEAD"), blobs)
        self.root.mkdir(parents=True, exist_ok=True)
        self._link_neighbours()

    def _fill_repository(
        self, source: Repository, top: Path, tree: bytes, head: str | None, blobs: Mapping[bytes, bytes]
    ) -> None:
        tracked = TrackedFiles(source, top)
        self._checkouts.append(tracked)
        with ThreadPoolExecutor() as pool:
            listing = pool.submit(list_ignored, source.top)
            untracked = tracked.check_out(tree, head, blobs)
        wanted = set(_not_in_tree(source, tree, listing.result()))
        for path in set(untracked) - wanted:
            remove(top / path)
        for path in sorted(wanted):
            (top / path).parent.mkdir(parents=True, exist_ok=True)
            self._ignored.mirror(f"{source.top}/{path}", f"{top}/{path}")
        tracked.exclude([path for path in wanted if os.path.islink(top / path)])
        for path, commit in _submodules(source, tree, top):
            self._fill_submodule(source.top / path, top / path, commit)

    def _fill_submodule(self, source: Path, top: Path, commit: str) -> None:
        submodule = None
        if os.path.exists(source / ".git"):
            submodule = open_repository(source)
        if submodule is None or submodule.prefix:  # the user has not checked it out either
            remove(top)
            top.mkdir(parents=True)
        else:
            self._fill_repository(submodule, top, submodule.project_tree(commit), commit, {})

    def _link_neighbours(self) -> None:
        """Bring what the user's checkout finds outside itself: `../library`, and `node_modules` above it."""
        folder = self.top.parent
        for name in set(names_in(folder)) - {self.top.name, ".name", "node_modules"}:
            remove(folder / name)
        for manifest in {base / name for base in (self.top, self.root) for name in _MANIFESTS}:
            for path in re.findall(r"\.\./[\w./-]+", text_of(manifest)):
                neighbour = Path(os.path.normpath(manifest.parent / path))
                if neighbour.is_relative_to(folder) and neighbour != folder:
                    name = neighbour.relative_to(folder).parts[0]
                    if not os.path.lexists(folder / name):
                        (folder / name).symlink_to(self._user_top.parent / name)
        above = [parent / "node_modules" for parent in self._user_top.parents]
        nearest = next(filter(os.path.isdir, above), self._user_top.parent / "node_modules")
        self._ignored.mirror(str(nearest), f"{folder}/node_modules")


def _not_in_tree(source: Repository, tree: bytes, ignored: list[str]) -> Iterator[str]:
    """The parts of the user's ignored paths for which `tree` leaves room."""
    for path in ignored:
        entry = source.trees.find(tree, path)
        if entry is None:
            above = (source.trees.find(tree, str(folder)) for folder in Path(path).parents[:-1])
            if all(found is None or found[0] == TREE for found in above):
                yield path
        elif entry[0] == TREE:
            yield from _not_in_tree(source, tree, [f"{path}/{name}" for name in names_in(source.top / path)])


def _submodules(source: Repository, tree: bytes, top: Path) -> Iterator[tuple[str, str]]:
    if not (top / ".gitmodules").exists():
        return
    listing = try_git(top, "config", "-z", "--file=.gitmodules", "--get-regexp", r"\.path$").stdout
    for setting in split_paths(listing):
        path = setting.partition("\n")[2]
        entry = source.trees.find(tree, path)
        if entry and entry[0] == SUBMODULE:
            yield path, entry[1].hex()
