"""Searching and masking a file that may be text, binary or an archive."""

import codecs
import io
import json
import re
import zlib
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import IO

from gkgate.base.errors import GkError, some
from gkgate.masking.spans import Search, labels, replace_spans, replace_spans_in_json, utf8

MAX_UNPACKED_BYTES = 256 * 1024 * 1024
_MAX_DEPTH = 4
_GZIP = b"\x1f\x8b\x08"
_ZIP = b"PK\x03\x04"
_XZ = b"\xfd7zXZ\0"
_BZIP2 = re.compile(rb"BZh\d1AY&SY")
_OTHER_ARCHIVES = (
    b"\x28\xb5\x2f\xfd",
    b"7z\xbc\xaf\x27\x1c",
    b"Rar!\x1a\x07",
    b"\x04\x22\x4d\x18",
)  # zstd, lz4
_PDF_STREAM = re.compile(rb"stream\r?\n(\x78.*?)(?:endstream|\Z)", re.DOTALL)
_EMBEDDED_ZIP = re.compile(rb"base64,(UEsDB[A-Za-z0-9+/]++=*)")  # as in Playwright's HTML report
_UTF16_TEXT = re.compile(rb"\0[ -~]\0[ -~]\0[ -~]")
_HINT = "attach it as plain text, or have a person say that it holds no secret (docs/secrets.md)"


def text_encoding(data: bytes) -> str:
    """With the byte order named, so that the mark is kept and the text encodes to the same bytes."""
    if data.startswith(codecs.BOM_UTF16_LE):
        return "utf-16-le"
    if data.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    return "utf-8"


def mask_file(data: bytes, search: Search) -> tuple[bytes, list[str]]:
    text = _as_utf8_text(data)
    if text is None:
        _refuse_secrets(_BinarySearch(search).labels_in(data))
        return data, []
    if _EMBEDDED_ZIP.search(text):
        _refuse_secrets(_BinarySearch(search).labels_packed_in(text))
    spans = search(text)
    if not spans:
        return data, []
    if _is_json(text):
        masked = replace_spans_in_json(text, spans)
    else:
        masked = replace_spans(text, spans)
    return masked.decode().encode(text_encoding(data)), labels(spans)


def _refuse_secrets(secrets: Iterator[str]) -> None:
    found = list(dict.fromkeys(secrets))
    if found:
        message = f"the file holds a secret ({some(found)}) that is not plain text, so it cannot be masked"
        raise GkError("SECRET_FOUND", message, _HINT, {"found": found})


def _as_utf8_text(data: bytes) -> bytes | None:
    try:
        text = data.decode(text_encoding(data))
    except UnicodeDecodeError:
        return None
    if "\0" in text or text.startswith("%PDF-"):  # a PDF may be all ASCII, but it holds offsets
        return None
    return utf8(text)


def _is_json(text: bytes) -> bool:
    """One value, or one on each line."""
    return _parses(text) or all(_parses(line) for line in io.BytesIO(text) if line.strip())


def _parses(text: bytes) -> bool:
    try:
        json.loads(text, object_pairs_hook=lambda pairs: None, parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


class _BinarySearch:
    """Searches a file and what is packed in it, up to a limit for all of it together."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._bytes_left = MAX_UNPACKED_BYTES

    def labels_in(self, data: bytes, depth: int = 0) -> Iterator[str]:
        yield from labels(self._search(data))
        if _UTF16_TEXT.search(data):
            yield from labels(self._search(data.replace(b"\0", b"")))
        yield from self.labels_packed_in(data, depth)

    def labels_packed_in(self, data: bytes, depth: int = 0) -> Iterator[str]:
        if data.startswith(_OTHER_ARCHIVES):
            raise _unchecked("gk cannot unpack this kind of archive")
        for member in chain(self._unpacked(data), self._embedded(data)):
            if depth == _MAX_DEPTH:
                raise _unchecked(f"it has archives more than {_MAX_DEPTH} deep")
            yield from self.labels_in(member, depth + 1)

    def _unpacked(self, data: bytes) -> Iterator[bytes]:
        # Together these take longer to import than masking a text does.
        import bz2
        import gzip
        import lzma
        import tarfile
        import zipfile

        damaged = (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
        try:
            if data.startswith(_GZIP):
                yield self._read(gzip.GzipFile(fileobj=io.BytesIO(data)))
            elif data.startswith(_XZ):
                with lzma.open(io.BytesIO(data)) as stream:
                    yield self._read(stream)
            elif _BZIP2.match(data):
                yield self._read(bz2.BZ2File(io.BytesIO(data)))
            elif data.startswith(_ZIP):
                archive = zipfile.ZipFile(io.BytesIO(data))
                for entry in archive.infolist():
                    yield self._read(archive.open(entry))
            elif data[257:262] == b"ustar":
                with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
                    for file in filter(None, map(tar.extractfile, filter(tarfile.TarInfo.isfile, tar))):
                        yield self._read(file)
        except (*damaged, tarfile.TarError, RuntimeError):  # zipfile raises the last for a password
            raise _unchecked("it is a damaged or encrypted archive") from None

    def _embedded(self, data: bytes) -> Iterator[bytes]:
        for archive in _EMBEDDED_ZIP.finditer(data):
            with suppress(ValueError):
                yield b64decode(archive[1])
        if not data.startswith(b"%PDF-"):
            return
        for stream in _PDF_STREAM.finditer(data):
            with suppress(zlib.error):
                yield self._read(io.BytesIO(zlib.decompressobj().decompress(stream[1], self._bytes_left + 1)))

    def _read(self, stream: IO[bytes] | io.BufferedIOBase) -> bytes:
        with stream:
            data = stream.read(self._bytes_left + 1)
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise _unchecked(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB")
        return data


def _unchecked(reason: str) -> GkError:
    return GkError("SECRET_UNCHECKED", f"the file cannot be searched for secrets: {reason}", _HINT)
