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
    parts = path.parts
    within = parts[len(parts) - parts[::-1].index(STATE_DIR) :] if STATE_DIR in parts else None
    if within is not None and within[:1] == ("runs",):
        return f"{path} {_LEDGER}"
    # Records are known by their names, so that no graph has to be read to find its evidence folder.
    if within == ():
        names = _names(path, "evidence/*/*")
    elif within == ("evidence",):
        names = _names(path, "*/*")
    elif re.fullmatch(r"[0-9a-f]{64}\..+", path.name):  # an attached file lies beside its record
        names = _names(path.parent, "*")
    else:
        names = os.listdir(path) if os.path.isdir(path) else [path.name]
    return f"{path} {_RECORDS}" if _any_record(names) else None


def _names(folder: Path, pattern: str) -> list[str]:
    return [path.name for path in folder.glob(pattern)]


def _any_record(names: list[str]) -> bool:
    likely = [name for name in names if name.endswith(".json") and name[:8].isdigit()]
    if not likely:
        return False
    from gkgate.evidence.record import names_among

    return bool(names_among(likely))
