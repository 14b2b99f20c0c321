"""Text to search terms: stems of words, parts of identifiers, pairs of unspaced characters, and dates."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import Stemmer  # type: ignore[import-not-found]

from gkgate.memory.english import BASE_FORMS, MONTHS, STOP_WORDS

_MAX_WORD = 64  # longer runs are hashes and encoded data, and their start identifies them

_CONTRACTION = re.compile(r"\b[a-z]{1,6}n't\b|(?<=\w)'(?:s|re|ve|ll|d|m)\b", re.IGNORECASE)
_ASCII_WORD = re.compile(r"[CcFf](?:\+\+|#)|\w+", re.ASCII)
_CAMEL_HUMP = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Compiled on first use, which is slow for such ranges: Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
# To `\w`, the vowel signs of Indic scripts are not letters.
_ANY_WORD = rf"[{_UNSPACED}]+|\b[CcFf](?:\+\+|#)|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]"
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

_YEAR = re.compile(r"20\d\d|19\d\d")
_DAY = r"(\d\d?)(?:st|nd|rd|th)?\b"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_DATE = re.compile(
    rf"\b(?:(\d{{4}})-(\d\d)(?:-(\d\d))?|(?:{_DAY} (?:of )?)?({_MONTH})\b(?: {_DAY})?(?:,? ?(\d{{4}}))?)"
)


def terms(text: str) -> list[str]:
    """In the order of the text, without stop words."""
    return list(chain.from_iterable(map(_spaced_terms, text.split())))


@lru_cache(maxsize=200_000)
def _spaced_terms(text: str) -> tuple[str, ...]:
    """For what stands between two spaces. Most of it repeats, which makes a first indexing quick."""
    if text.isascii():
        words = _ASCII_WORD.findall(_CONTRACTION.sub("", text) if "'" in text else text)
    else:
        plain = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text.replace("\u2019", "'")))
        words = re.findall(_ANY_WORD, _CONTRACTION.sub("", unicodedata.normalize("NFC", plain)))
    return tuple(chain.from_iterable(map(_word_terms, words)))


@lru_cache(maxsize=200_000)
def _word_terms(word: str) -> tuple[str, ...]:
    if not word.isascii() and re.match(f"[{_UNSPACED}]", word):
        # No dictionary says where these words end, so each pair counts; a Han character is a word too.
        pairs = [word[at : at + 2] for at in range(len(word) - 1)]
        return (*pairs, *(char for char in word if "\u3400" <= char <= "\u9fff" or not pairs))
    word = word[:_MAX_WORD].replace("++", "pp").replace("#", "sharp")
    parts = list(filter(None, _CAMEL_HUMP.split(word)))
    if len(parts) > 1:  # also whole, so that userId, user_id and userid all meet
        return (*(_stem(part) for part in parts if part.lower() not in STOP_WORDS), _stem("".join(parts)))
    return tuple(_stem(part) for part in parts if part.lower() not in STOP_WORDS or part in ("IT", "US"))


def _stem(word: str) -> str:
    word = word.casefold()
    script = "" if word.isascii() else unicodedata.name(word[0], "").partition(" ")[0]
    if script == "ARABIC" and len(word) > 4:  # its stemmer treats a word differently after the article
        word = word.removeprefix("\u0627\u0644")
    return _stemmer(_LANGUAGES.get(script, "english")).stemWord(BASE_FORMS.get(word, word)) or word


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)


def _dates(text: str) -> Iterator[tuple[str, int, int]]:
    """The year, month and day of each date; an unnamed year is empty and an unnamed day 0."""
    text = text.lower()
    for date in _DATE.finditer(text):
        year, month, day, day_before, name, day_after, year_after = date.groups()
        if name:
            year, day = year_after, day_before or day_after
            month = 1 + [known[:3] for known in MONTHS].index(name[:3])
        if year or day or text.endswith(("in ", "of ", "during "), 0, date.start()):  # "may" is a verb too
            yield year or "", int(month), int(day or 0)


def _date_terms(year: str, month: int, day: int) -> list[str]:
    return [f"@{year}m{month}", *([f"@m{month}d{day}"] if day else [])]


def asked_dates(query: str) -> list[str]:
    return [term for date in _dates(query) for term in _date_terms(*date)]


def held_dates(text: str, created: float | None) -> list[str]:
    """Terms for when a note was made and for the full dates in it, which meet `asked_dates`."""
    dates = [date for date in _dates(text) if date[0]] if _YEAR.search(text) else []
    if created:
        moment = datetime.fromtimestamp(created, UTC)
        dates.append((str(moment.year), moment.month, moment.day))
    return sorted({term for date in dates for term in (f"@m{date[1]}", *_date_terms(*date))})
