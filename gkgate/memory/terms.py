"""Text to search terms: stems of words, parts of identifiers, pairs of unspaced characters, and dates."""

import re
import unicodedata
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any

import Stemmer  # type: ignore[import-not-found]

from gkgate.memory.english import BASE_FORMS, MONTHS, STOP_WORDS

_MAX_WORD = 64  # longer runs are hashes and encoded data, and their start identifies them

_CONTRACTION = re.compile(r"\b[a-z]{1,6}n't\b|(?<=\w)'(?:s|re|ve|ll|d|m)\b", re.IGNORECASE)
_ASCII_WORD = re.compile(r"\b[CcFf](?:\+\+|#)|\w+")
_CAMEL_HUMP = re.compile(r"_+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# Compiled on first use, which is slow for such ranges: Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af"
# To `\w`, the vowel signs of Indic scripts are not letters.
_ANY_WORD = rf"[{_UNSPACED}]+|\b[CcFf](?:\+\+|#)|(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+"
_ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]"
_LANGUAGES = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "DEVANAGARI": "hindi"}

_DAY = r"(\d\d?)(?:st|nd|rd|th)?\b"
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS)
_DATE = re.compile(
    rf"\b(?:(\d{{4}})-(\d\d)(?:-(\d\d))?|(?:{_DAY} (?:of )?)?({_MONTH})\b(?: {_DAY})?(?:,? ?(\d{{4}}))?)"
)


def terms(text: str) -> list[str]:
    """In the order of the text, without stop words."""
    if text.isascii():
        words = _ASCII_WORD.findall(_CONTRACTION.sub("", text) if "'" in text else text)
    else:
        plain = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text.replace("\u2019", "'")))
        words = re.findall(_ANY_WORD, _CONTRACTION.sub("", unicodedata.normalize("NFC", plain)))
    return [term for word in words for term in _word_terms(word)]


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


def date_terms(text: str) -> list[str]:
    """Terms for the months and days that a query names, which meet those of `moment_terms`."""
    found: list[str] = []
    for date in _DATE.finditer(text.lower()):
        year, month, day, day_before, name, day_after, year_after = date.groups()
        if name:
            year, day = year_after, day_before or day_after
            month = 1 + [known[:3] for known in MONTHS].index(name[:3])
            if not (year or day or text[: date.start()].lower().endswith(("in ", "of ", "during "))):
                continue  # "may" and "march" are verbs too
        found += [f"@{year or ''}m{int(month)}", *([f"@m{int(month)}d{int(day)}"] if day else [])]
    return found


def moment_terms(moment: float) -> list[str]:
    date = datetime.fromtimestamp(moment, UTC)
    return [f"@m{date.month}", f"@{date.year}m{date.month}", f"@m{date.month}d{date.day}"]
