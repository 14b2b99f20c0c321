"""Checks on the bytes of evidence: an attached artifact, or a plain `<key>.md`."""

import json
import re
from typing import NamedTuple

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import sha256
from gkgate.evidence.verdict import Proof, State
from gkgate.evidence.view import is_view
from gkgate.formats.frontmatter import split_frontmatter

MAX_ARTIFACT_BYTES = 100 * MIB  # the ceiling for evidence_max_bytes: GitHub refuses larger files

_MARKERS = re.compile(r"^(?:```|~~~|<{7} |={7}\r?$|>{7} )", re.MULTILINE)


class Content(NamedTuple):
    state: State
    reason: str
    proof: Proof | None


def _has_conflict(text: str) -> bool:
    """Whether git's three markers appear in order, outside a code block that may quote them."""
    if "<<<<<<<" not in text:
        return False
    quoted = False
    seen = ""
    for marker in _MARKERS.findall(text):
        if marker[0] in "`~" and not seen:
            quoted = not quoted
        elif not quoted and marker[0] == "<=>"[len(seen)]:
            seen += marker[0]
            if len(seen) == 3:
                return True
    return False


def _is_json(data: bytes) -> bool:
    try:
        json.loads(data, parse_constant=int, parse_int=str)  # int() refuses NaN and Infinity
    except (ValueError, RecursionError):
        return False
    return True


def inspect(data: bytes, path: str, kind: str) -> Content:
    proof = Proof(path, sha256(data), len(data))
    text = data.decode(errors="replace")
    # A blank file that Windows saved as UTF-16 is a byte order mark and NULs.
    if not text.removeprefix("\ufffd\ufffd").strip("\ufeff\u200b\0 \t\r\n\f\v\xa0\u3000"):
        return Content("empty", f"{path} is empty", proof)
    if _has_conflict(text):
        return Content("corrupt", f"{path} has conflict markers", proof)
    if kind == "json" and not _is_json(data):
        return Content("corrupt", f"{path} is not JSON, which the criterion's kind requires", proof)
    return Content("ok", "", proof)


def check_artifact(files: Files, path: str, expected: str, kind: str) -> Content:
    try:
        data = files.read(path, MAX_ARTIFACT_BYTES)
    except GkError as error:
        return Content("corrupt", error.message, None)
    if data is None:
        return Content("corrupt", f"the artifact {path} is absent", None)
    content = inspect(data, path, kind)
    if content.proof and content.proof.sha256 != expected:
        return Content("corrupt", f"the artifact {path} does not match its recorded hash", content.proof)
    return content


def plain_bytes(files: Files, rule: Rule) -> bytes | None:
    """`<key>.md`, unless gk generated it."""
    data = files.read(rule.view, MAX_ARTIFACT_BYTES)
    return None if data is None or is_view(data) else data


def graphkit_marker(data: bytes) -> dict[str, str]:
    """The fields of a marker that GraphKit wrote; none for any other file. Its values are not YAML."""
    front = split_frontmatter(data[:65536].decode(errors="replace")).frontmatter
    fields = dict(reversed(re.findall(r"^(\w+): *(.*?)\s*$", front, re.MULTILINE)))
    if "artifact_sha256" in fields or {"artifact", "key"} <= fields.keys():
        return fields
    return {}


def check_plain(files: Files, rule: Rule, data: bytes) -> Content:
    marker = graphkit_marker(data)
    if not marker:
        return inspect(data, rule.view, rule.kind)
    own = inspect(data, rule.view, "text")
    if own.state != "ok":
        return own
    artifact = f"{rule.folder}/{marker.get('artifact', '')}"
    return check_artifact(files, artifact, marker.get("artifact_sha256", ""), rule.kind)
