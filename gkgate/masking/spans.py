"""The places of secrets in a text, and their replacement."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

MASK = "***"

TERMINAL_CODE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")
# JSON's, and the \xNN with which Python prints a value or pytest names a test.
_ESCAPE = re.compile(
    rb'\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|x[0-9a-f]{2}|["\\/bfnrt])'
)
_JSON_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[\w.+-]+')


class Span(NamedTuple):
    start: int
    end: int
    label: str  # the variable, file or shape; never the value


Search = Callable[[bytes], list[Span]]


def utf8(text: str) -> bytes:
    """Arguments and variables may hold lone surrogates, which must survive the way there and back."""
    return text.encode(errors="surrogatepass")


def from_utf8(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


def labels(spans: Iterable[Span]) -> list[str]:
    return list(dict.fromkeys(span.label for span in spans))


def search_through_escapes(data: bytes, search: Search) -> list[Span]:
    """Search the text as it is, and as it reads without backslash escapes and colour codes.

    The spans are in order and do not overlap.
    """

    def search_through_codes(text: bytes) -> list[Span]:
        return search(text) + _search_decoded(text, TERMINAL_CODE, lambda code: b"", search)

    spans = search_through_codes(data) + _search_decoded(data, _ESCAPE, _unescape, search_through_codes)
    return _merged(spans)


@lru_cache(maxsize=4096)
def _unescape(escape: bytes) -> bytes:
    return utf8(json.loads(b'"' + escape.replace(b"\\x", b"\\u00") + b'"'))


def _search_decoded(
    data: bytes, pattern: re.Pattern[bytes], decode: Callable[[bytes], bytes], search: Search
) -> list[Span]:
    """Search with each match of `pattern` decoded, and give the places in the original."""
    if not pattern.search(data):
        return []
    spans = search(pattern.sub(lambda match: decode(match[0]), data))
    if not spans:
        return []
    # From places[i] on, the decoded text is shifts[i] bytes behind the original.
    places = [0]
    shifts = [0]
    is_removed = [False]
    for match in pattern.finditer(data):
        decoded = decode(match[0])
        is_removed.append(not decoded)
        shifts.append(shifts[-1] + len(match[0]) - len(decoded))
        places.append(match.end() - shifts[-1])

    # A code just before or after a secret is no part of it, and stays.
    moved = []
    for span in spans:
        start = span.start + shifts[bisect_right(places, span.start) - 1]
        index = bisect_left(places, span.end)
        if index == len(places) or places[index] != span.end or is_removed[index]:
            index -= 1
        moved.append(Span(start, span.end + shifts[index], span.label))
    return moved


def _merged(spans: list[Span]) -> list[Span]:
    """Of spans with one start, the one that was found first gives the label."""
    merged: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def replace_spans(data: bytes, spans: list[Span]) -> bytes:
    return _splice(data, ((span.start, span.end, MASK.encode()) for span in spans))


def replace_spans_in_json(data: bytes, spans: list[Span]) -> bytes:
    """Replace only within strings and numbers, so that the structure stays."""
    return _splice(data, _json_edits(data, spans))


def _json_edits(data: bytes, spans: list[Span]) -> Iterator[tuple[int, int, bytes]]:
    ends = [span.end for span in spans]
    for scalar in _JSON_SCALAR.finditer(data):
        start, end = scalar.span()
        first = bisect_right(ends, start)
        if first == len(spans):
            return
        if spans[first].start >= end:
            continue
        if scalar[0].startswith(b'"'):
            touching = spans[first : bisect_right(ends, end) + 1]
            yield from _string_edits(data, start + 1, end - 1, touching)
        else:
            yield start, end, f'"{MASK}"'.encode()


def _string_edits(data: bytes, start: int, end: int, spans: list[Span]) -> Iterator[tuple[int, int, bytes]]:
    """The parts of the spans within one string, widened so that no escape is cut in two."""
    escape_around = {}
    for escape in _ESCAPE.finditer(data, start, end):
        for place in range(escape.start() + 1, escape.end()):
            escape_around[place] = escape.span()
    for span in spans:
        first = max(span.start, start)
        last = min(span.end, end)
        if first < last:
            first = escape_around.get(first, (first, first))[0]
            last = escape_around.get(last, (last, last))[1]
            yield first, last, MASK.encode()


def _splice(data: bytes, edits: Iterable[tuple[int, int, bytes]]) -> bytes:
    pieces = []
    done = 0
    for start, end, replacement in edits:
        pieces += [data[done:start], replacement]
        done = end
    return b"".join([*pieces, data[done:]])
