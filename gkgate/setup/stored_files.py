"""Keeping the records and runs that gk commits away from formatters, and out of published packages."""

from collections.abc import Iterator
from pathlib import Path

from gkgate.base.files import MIB, Disk, inside, read_file, write_atomic
from gkgate.git.project import STATE_DIR
from gkgate.setup.stack import SourceFolder

PRETTIER_IGNORE = ".prettierignore"


def prettier_would_format(root: Path) -> bool:
    files = Disk(root)
    has_settings = any(name.startswith((".prettier", "prettier.config.")) for name in files.names(""))
    is_dependency = b"prettier" in (files.read("package.json", 8 * MIB) or b"")
    return (has_settings or is_dependency) and STATE_DIR.encode() not in (
        files.read(PRETTIER_IGNORE, MIB) or b""
    )


def keep_prettier_out(root: Path) -> None:
    path = inside(root, PRETTIER_IGNORE)
    text = read_file(path, MIB, PRETTIER_IGNORE) or b""
    newline = b"\r\n" if b"\r\n" in text else b"\n"
    if text and not text.endswith(b"\n"):
        text += newline
    write_atomic(path, text + f"{STATE_DIR}/".encode() + newline)


def packaging_advice(root: SourceFolder) -> Iterator[str]:
    """How to keep gk's folder out of each package that would ship it."""
    package = root.manifest("package.json").values
    is_published = "name" in package and not package.get("private")
    if is_published and "files" not in package and STATE_DIR not in root.text(".npmignore"):
        if root.has(".npmignore"):
            yield f"add {STATE_DIR}/ to .npmignore"
        else:  # a new .npmignore would make npm disregard .gitignore
            yield "list what npm should publish under `files` in package.json"

    pyproject = root.text("pyproject.toml")
    if STATE_DIR not in pyproject + root.text("MANIFEST.in"):
        build = root.manifest("pyproject.toml").table("tool", "hatch", "build")
        chosen = build.values.keys() | build.table("targets", "sdist").values.keys()
        if "hatchling.build" in pyproject and not chosen & {"include", "only-include", "packages"}:
            yield f'add `exclude = ["/{STATE_DIR}"]` to [tool.hatch.build.targets.sdist] in pyproject.toml'
        elif "setuptools_scm" in (pyproject + root.text("setup.py")).replace("-", "_"):
            yield f"add `prune {STATE_DIR}` to MANIFEST.in"

    crate = root.manifest("Cargo.toml").table("package").values
    if crate and "include" not in crate and crate.get("publish") is not False and STATE_DIR not in str(crate):
        yield f'add "/{STATE_DIR}" to `exclude` under [package] in Cargo.toml'
