"""The files that only gk may change: evidence records and the run ledger."""

import os
import re
from pathlib import Path

from gkgate.git.project import STATE_DIR

_RECORDS = (
    "holds evidence, and only gk changes that. Record new evidence with `gk evidence run --key KEY` or "
    "`gk evidence add FILE --key KEY`; it supersedes the old."
)
_LEDGER = "is part of the run ledger, which only gk changes. Report results through `gk run`."


def refusal(path: Path) -> str | None:
    """Why an agent may not change `path`, which is resolved."""
    within = _within_state_dir(path)
    if within and within[0] == "runs":
        return f"{path} {_LEDGER}"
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
    return f"{path} {_RECORDS}" if _any_record(names) else None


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
