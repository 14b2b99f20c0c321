"""Finding the Python installs that lead a command to another checkout, without starting Python."""

import base64
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from glob import escape, glob
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from gkgate.checkout.others import (
    OtherCheckouts,
    is_python_environment,
    names_in,
    package_name,
    real,
    text_of,
    wrong_checkout,
)

OWN_ENVIRONMENT = "give this checkout a virtualenv of its own, and install the project there with `-e`"
_SOURCE_FOLDERS = ("src", ".", "lib", "python")
_QUOTED_PATH = re.compile(r"""'(/[^'\n]+)'|"(/[^"\n]+)\"""")


class Install(NamedTuple):
    file: Path  # in site-packages
    theirs: Path  # the code that Python would import
    ours: Path  # the same code in this checkout
    import_folder: Path  # from which `ours` can be imported
    is_copy: bool = False


def _prefixes(top: Path, cwd: Path, words: list[str], env: Mapping[str, str]) -> Iterator[Path]:
    """The folders of the Pythons that the command may start."""
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
        if env.get(name):
            yield cwd / env[name]
    for folder in (cwd, *cwd.parents):
        if folder.is_relative_to(top):
            yield from (folder / ".venv", folder / "venv")
    for word in dict.fromkeys(["python", "python3", "pytest", *words]):
        if "/" in word or os.path.isdir(cwd / word):
            named = cwd / word
            yield from filter(is_python_environment, (named, named.parent.parent))
        program = shutil.which(cwd / word if "/" in word else word, path=env.get("PATH", os.defpath))
        if program:
            yield from _prefixes_of_program(Path(program))


def _prefixes_of_program(program: Path) -> Iterator[Path]:
    prefix = program.parent.parent
    if program.parent.name == "shims":  # pyenv, asdf and mise choose among their versions at run time
        yield from prefix.glob("versions/*")
        yield from prefix.glob("installs/python/*")
    elif program.name.startswith(("python", "pypy")):
        yield prefix
        if not is_python_environment(prefix):
            yield real(program).parent.parent
    elif os.access(program, os.R_OK):
        with program.open("rb") as file:
            interpreter = re.match(rb"#!(?:/bin/sh\n'''exec' .)?(/[^\n]*)/bin/python", file.read(512))
        if interpreter:
            yield Path(os.fsdecode(interpreter[1]))


def site_folders(top: Path, cwd: Path, words: list[str], env: Mapping[str, str]) -> list[Path]:
    prefixes = list(dict.fromkeys(_prefixes(top, cwd, words, env)))
    shared = []
    for prefix in filter(os.path.isdir, prefixes):
        settings = text_of(prefix / "pyvenv.cfg")
        if not settings or re.search(r"(?i)include-system-site-packages\s*=\s*true", settings):
            home = env.get("HOME", "/")
            shared += [Path(env.get("PYTHONUSERBASE") or f"{home}/.local"), prefix / "local"]
            shared += Path(home, "Library/Python").glob("*")
            for base in re.findall(r"(?m)^home\s*=\s*(.+)/bin", settings):
                shared += [Path(base), Path(base, "local")]
    folders = []
    for prefix in dict.fromkeys(prefixes + shared):
        for version in glob(f"{escape(str(prefix))}/lib/py*"):
            folders += [f"{version}/site-packages", f"{version}/dist-packages"]
    return list(dict.fromkeys(map(real, filter(os.path.isdir, folders))))


def poetry_environment(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """The variable that makes Poetry use, from elsewhere, the virtualenv that it keeps for `folder`."""
    home = env.get("HOME", "/")
    caches = [f"{env.get('XDG_CACHE_HOME') or home + '/.cache'}/pypoetry", f"{home}/Library/Caches/pypoetry"]
    places = [f"{cache}/virtualenvs" for cache in (env.get("POETRY_CACHE_DIR"), *caches) if cache]
    for project in (folder, *folder.parents):
        digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]
        for place in filter(None, (env.get("POETRY_VIRTUALENVS_PATH"), *places)):
            found = glob(f"{escape(place)}/*-{digest}-py*")
            if found:
                return {"VIRTUAL_ENV": max(found, key=os.path.getmtime)}
    return {}


def editable_installs(site: Path, others: OtherCheckouts) -> Iterator[Install]:
    for name in names_in(site):
        if not name.endswith((".pth", ".egg-link")):
            continue
        for line in text_of(site / name).splitlines():
            if line.startswith(("import ", "import\t")):
                yield from _import_hooks(site / name, line, others)
            elif line.strip() and not line.startswith("#"):
                theirs = site / line.rstrip()
                ours = others.counterpart(theirs)
                if ours and ours.name.startswith("__editable__") and not ours.exists():
                    cause = f"{site / name} is a strict editable install, of links in {theirs}"
                    raise wrong_checkout(cause, OWN_ENVIRONMENT)
                if ours:
                    yield Install(site / name, theirs, ours, ours)


def _import_hooks(file: Path, line: str, others: OtherCheckouts) -> Iterator[Install]:
    """The installs behind a line of code in a .pth file. Only the hooks that gk can redirect are allowed."""
    module = re.split(r"[\s;,]+", line)[1]
    code = text_of(file.parent / f"{module}.py")
    known = module.startswith("__editable__") or "editables.redirector" in code or "-nspkg" in file.name
    for quoted in _QUOTED_PATH.findall(f"{line}\n{code}"):
        theirs = Path("".join(quoted))
        ours = others.counterpart(theirs)
        if ours and not known:
            raise wrong_checkout(f"the import hook in {file} loads code from {theirs}", OWN_ENVIRONMENT)
        if ours:
            package = ours.parent if ours.name == "__init__.py" else ours
            yield Install(file, theirs, ours, package.parent)


def copied_installs(site: Path, others: OtherCheckouts, projects: list[Path]) -> Iterator[Install]:
    """Copies that were installed from another checkout, or from anywhere if they are of `projects`."""
    by_name = {package_name(project): project for project in projects}
    for metadata, origin in _copies_in(site):
        project = origin and others.counterpart(origin)
        project = project or by_name.get(metadata.name.partition("-")[0].replace(".", "_").lower())
        if project:
            yield from _copied_packages(metadata, project)


def outdated_copies(site: Path, others: OtherCheckouts) -> Iterator[Install]:
    """Copies that were installed from this checkout, whose code has changed since."""
    for metadata, origin in _copies_in(site):
        is_ours = origin and real(origin).is_relative_to(others.top) and not others.around(origin)
        if origin and is_ours and any(_is_outdated(site, file, origin) for file in _code_of(metadata)):
            yield from _copied_packages(metadata, real(origin))


def _copies_in(site: Path) -> Iterator[tuple[Path, Path | None]]:
    """The metadata of each install that is not editable, and the folder that it was built from, if any."""
    for name in names_in(site):
        if not name.endswith(".dist-info"):
            continue
        try:
            origin = json.loads(text_of(f"{site}/{name}/direct_url.json") or "{}")
        except ValueError:
            origin = {}
        if "dir_info" not in origin:
            yield site / name, None
        elif not origin["dir_info"].get("editable"):
            yield site / name, Path(unquote(origin["url"].removeprefix("file://")))


def _code_of(metadata: Path) -> list[str]:
    files = [line.rsplit(",", 2)[0] for line in text_of(metadata / "RECORD").splitlines()]
    return [file for file in files if file.endswith((".py", ".so")) and not file.startswith("..")]


def _is_outdated(site: Path, file: str, project: Path) -> bool:
    """The build may have added or rewritten a file, so its source must have been edited since."""
    for folder in _SOURCE_FOLDERS:
        source = project / folder / file
        if file.endswith(".py") and source.is_file() and (site / file).is_file():
            is_newer = source.stat().st_mtime_ns >= (site / file).stat().st_mtime_ns
            return is_newer and text_of(source) != text_of(site / file)
    return False


def _copied_packages(metadata: Path, project: Path) -> Iterator[Install]:
    code = _code_of(metadata)
    for package in sorted({file.partition("/")[0] for file in code}):
        cause = f"{metadata.parent / package} is an installed copy of the project"
        fix = "install the project with `pip install -e`"
        folders = [project / name for name in _SOURCE_FOLDERS if (project / name / package).exists()]
        if not folders:
            raise wrong_checkout(f"{cause}, and gk cannot find its source in {project}", fix)
        source = folders[0] / package
        if source.is_dir() and not (source / "__init__.py").exists():
            # The parts of a namespace package are merged, so the copy would supply what the source lacks.
            needed = code
        else:
            needed = [file for file in code if file.endswith(".so")]
        for file in needed:
            if file.startswith(f"{package}/") and not (folders[0] / file).exists():
                raise wrong_checkout(f"{cause}, and only the copy has {file}", fix)
        yield Install(metadata, metadata.parent / package, source, folders[0], is_copy=True)
