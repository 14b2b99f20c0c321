"""The one way that stored files spell a time."""

from datetime import UTC, datetime


def iso(moment: float) -> str:
    """Seconds since the epoch, as ISO 8601 in UTC with milliseconds."""
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
