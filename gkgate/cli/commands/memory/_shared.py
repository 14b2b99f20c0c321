from typing import Any

from gkgate.cli.output import warn
from gkgate.errors import counted
from gkgate.memory.index import Malformed

_NAMED = 10


def report_malformed(malformed: list[Malformed], as_json: bool) -> dict[str, Any]:
    """Warns people, and gives the keys that tell programs."""
    if malformed and not as_json:
        rest = f", the first {_NAMED} named here and all by --json" if len(malformed) > _NAMED else ""
        warn(f"skipped {counted(len(malformed), 'malformed file')}{rest}")
        for file, reason in malformed[:_NAMED]:
            warn(f"{file}: {reason}")
    return {"malformed": len(malformed), "malformed_files": [file._asdict() for file in malformed]}
