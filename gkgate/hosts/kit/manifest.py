"""The list that tells the kit's files from the user's, and untouched ones from edited ones."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Disk
from gkgate.formats.schema import load_schema
from gkgate.hosts.catalog import HOSTS
from gkgate.hosts.host import Host
from gkgate.hosts.kit.formatters import wording


class Manifest(NamedTuple):
    files: dict[str, str]  # path -> digest of what gk wrote
    created: list[str]

    def text(self) -> str:
        """Laid out as prettier would, with the short list on one line."""
        created = json.dumps(sorted(self.files.keys() & self.created))
        files = json.dumps(self.files, indent=2, sort_keys=True).replace("\n", "\n  ")
        return f'{{\n  "created": {created},\n  "files": {files},\n  "format": 2\n}}\n'


def digest(part: str) -> str:
    """Of the wording alone, so that a formatter's pass is no edit."""
    return _sha256(wording(part))


def is_untouched(part: str, digests: list[str]) -> bool:
    return digest(part) in digests or _sha256(part) in digests  # format 1 took the exact text


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def manifest_path(host: Host) -> str:
    return f"{host.folder}/gk-kit.json"


def installed_hosts(root: Path) -> list[Host]:
    return [host for host in HOSTS.values() if (root / manifest_path(host)).exists()]


def read_manifest(root: Path, host: Host) -> Manifest:
    path = manifest_path(host)
    raw = Disk(root).read(path, MIB)
    if raw is None:
        return Manifest({}, [])
    try:
        fields = json.loads(raw)
    except (ValueError, RecursionError):
        fields = None
    if not load_schema("kit").accepts(fields):
        hint = f"upgrade gk; or delete it and run `gk kit install --target {host.id}`, which keeps your files"
        raise GkError("KIT_MANIFEST_INVALID", f"{path} is damaged, or was written by a newer gk", hint)
    return Manifest(fields["files"], fields["created"])
