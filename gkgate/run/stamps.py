"""Telling, without judging it, whether a key's evidence is still the same."""

from pathlib import Path

from gkgate.base.files import Disk


def stamp(root: Path, folder: str, key: str) -> str:
    """The id of the newest record, then `+` and the hash of a plain `<key>.md`. Empty if there is neither."""
    from gkgate.evidence.content import MAX_ARTIFACT_BYTES
    from gkgate.evidence.record import names_among, sha256
    from gkgate.evidence.view import is_view

    disk = Disk(root)
    names = names_among(disk.names(f"{folder}/{key}"))
    plain = disk.read(f"{folder}/{key}.md", MAX_ARTIFACT_BYTES)
    hashed = "+" + sha256(plain.replace(b"\r\n", b"\n"))[:20] if plain and not is_view(plain) else ""
    return (names[-1].id if names else "") + hashed
