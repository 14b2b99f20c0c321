"""Text to search terms: stems of words, parts of identifiers, and pairs of unspaced characters."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import Stemmer  # type: ignore[import-not-found]

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by can could
    did do does doing done during each few for from had has have having he her here hers herself him himself
    his how i if in into is it its itself just many may me might more most much must my myself no nor not of
    off on once only or other our ours ourselves out over own same shall she should so some such than that the
    their theirs them themselves then there these they this those through to too under until up us very was we
    were what when where whether which while who whom whose why will with would you your yours yourself
    """.split()  # noqa: SIM905
)

# Forms that no suffix rule reaches, and the short spellings that programmers use.
_FORMS = """
    begin began begun; break broke broken; bring brought; build built; catch caught; choose chose chosen;
    find found; forget forgot forgotten; freeze froze frozen; get got gotten; give gave given;
    go went gone goes; grow grew grown; hang hung; hide hid hidden; hold held; keep kept; know knew known;
    lose lost; make made; overwrite overwrote overwritten; pay paid; rebuild rebuilt;
    rewrite rewrote rewritten; run ran; see saw seen; send sent; show shown; stick stuck; take took taken;
    throw threw thrown; write wrote written; child children; index indices; fail failure failures;
    decide decision decisions; database db dbs; dependency dep deps; directory dir dirs; environment env;
    javascript js; kubernetes k8s; message msg; package pkg; typescript ts
"""
_BASE_FORMS = {form: words[0] for words in map(str.split, _FORMS.split(";")) for form in words[1:]}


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
        if not pairs:
            return (word,)
        return (*pairs, *(char for char in word if "\u3400" <= char <= "\u9fff"))
    word = word[:_MAX_WORD].replace("++", "pp").replace("#", "sharp")
    parts = list(filter(None, _CAMEL_HUMP.split(word)))
    if len(parts) > 1:  # also whole, so that userId, user_id and userid all meet
        return (*(_stem(part) for part in parts if part.lower() not in STOP_WORDS), _stem("".join(parts)))
    return tuple(_stem(part) for part in parts if part.lower() not in STOP_WORDS or part in ("IT", "US"))


def _stem(word: str) -> str:
    word = word.casefold()
    if word.isascii():
        script = ""
    else:
        script = unicodedata.name(word[0], "").partition(" ")[0]
    if script == "ARABIC" and len(word) > 4:  # its stemmer treats a word differently after the article
        word = word.removeprefix("\u0627\u0644")
    return _stemmer(_LANGUAGES.get(script, "english")).stemWord(_BASE_FORMS.get(word, word)) or word


@cache
def _stemmer(language: str) -> Any:
    return Stemmer.Stemmer(language, 0)
