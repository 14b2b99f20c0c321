"""The files that only gk may change: evidence records, results, the run ledger and the list of signers."""

import os
import re
from pathlib import Path

from gkgate.git.project import STATE_DIR

_RECORDS = (
    "is for evidence, and only gk changes that. Record new evidence with `gk evidence run --key KEY` or "
    "`gk evidence add FILE --key KEY`; it supersedes the old."
)
_LEDGER = "is part of the run ledger, which only gk changes. Report results through `gk run`."
_LOCAL = "holds gk's results, which only gk changes. `gk gate --run` makes new ones."
_SIGNERS = "says who may sign, and only a person changes that. Tell the user what you need."


def refusal(path: Path) -> str | None:
    """Why an agent may not change `path`, which is resolved."""
    within = _within_state_dir(path)
    if (within and within[0] == "runs") or (within == () and os.path.isdir(path / "runs")):
        return f"{path} {_LEDGER}"
    if within == ("allowed_signers",) or (within == () and os.path.exists(path / "allowed_signers")):
        return f"{path} {_SIGNERS}"
    if _is_local_state(path):
        return f"{path} {_LOCAL}"
    if _is_evidence(path, within):
        return f"{path} {_RECORDS}"
    return None


def _is_evidence(path: Path, within: tuple[str, ...] | None) -> bool:
    if within and within[:-1] == ("evidence",) and not path.suffix and not path.name.startswith("."):
        return True  # a key's folder, whatever it holds at the moment
    # Records are known by their names, so that no graph has to be read to find its evidence folder.
    if within == ():
        names = [found.name for found in path.glob("evidence/*/*")]
    elif within == ("evidence",):
        names = [found.name for found in path.glob("*/*")]
    elif re.fullmatch(r"[0-9a-f]{64}\..+", path.name):  # an attached file lies beside its record
        names = [found.name for found in path.parent.glob("*")]
    elif os.path.isdir(path):
        names = os.listdir(path)
    else:
        names = [path.name]
    return _any_record(names)


def is_git_folder(folder: Path) -> bool:
    return folder.name == ".git" or (os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects"))


def _is_local_state(path: Path) -> bool:
    """Whether it lies in `gkgate/` of git's own folder, and is nothing that gk gave an agent to work on."""
    if "gkgate" not in path.parts or str(path) == os.environ.get("GK_STATUS_FILE"):
        return False
    for folder in (path, *path.parents):
        if folder.name == "gkgate" and is_git_folder(folder.parent):
            return True
        if os.path.lexists(folder / ".git"):
            break
    return False


def _within_state_dir(path: Path) -> tuple[str, ...] | None:
    """The parts of the path below its innermost state folder; None if it lies in none."""
    for folder in (path, *path.parents):
        if folder.name == STATE_DIR:
            return path.relative_to(folder).parts
    return None


def _any_record(names: list[str]) -> bool:
    likely = [name for name in names if name.endswith(".json") and name[:8].isdigit()]
    if not likely:
        return False
    from gkgate.evidence.record import names_among

    return bool(names_among(likely))
