"""Ranking notes for a query. FTS5 finds the candidates, and BM25F over words orders them."""

import math
from collections import Counter
from typing import NamedTuple

from gkgate.memory.index import Candidate, NoteIndex
from gkgate.memory.search_terms import terms

MAX_TERMS = 32  # of a long query, such as a whole objective, the rarest
_MAX_READ = 256
_MAX_RELATIVES = 8
_SHORTEST_ROOT = 4
RELATIVE = 0.5  # what a related word counts for
CANDIDATES = 100
K1 = 1.0  # BM25's saturation
HEADING_WEIGHT = 2.0
PLACE_WEIGHT = 0.5


class QueryTerm(NamedTuple):
    text: str
    rarity: float  # BM25's inverse document frequency
    forms: dict[str, float]  # what counts as this term, and for how much


class Scored(NamedTuple):
    row: int
    parts: dict[str, float]  # added up
    factors: dict[str, float]  # and then multiplied

    @property
    def score(self) -> float:
        return sum(self.parts.values()) * math.prod(self.factors.values())

    def times(self, reason: str, factor: float) -> "Scored":
        return self._replace(factors=self.factors | {reason: factor})


def by_salience(row: int, parts: dict[str, float], salience: float) -> Scored:
    return Scored(row, parts, {"salience": 0.5 + min(salience, 1)})


def rank(index: NoteIndex, query: str, limit: int, among: set[int] | None = None) -> list[Scored]:
    """The best current notes for the query, best first; of equals, the newest."""
    notes, mean_length = index.size()
    asked = _query_terms(index, query, notes)
    forms = sorted({form for term in asked for form in term.forms})
    candidates = index.candidates(forms, max(CANDIDATES, limit), among)
    scored = [_score(note, asked, mean_length) for note in candidates]
    return sorted(scored, key=lambda found: -found.score)[:limit]


def _score(note: Candidate, asked: list[QueryTerm], mean_length: float) -> Scored:
    """BM25F: a term's occurrences are weighed by field and added before they saturate."""
    body = Counter(note.terms.body.split())
    heading = set(note.terms.heading.split())
    place = set(note.terms.place.split())
    # Length counts against a document more than against a one-line note, where it means more facts.
    b = min(0.3 + mean_length / 200, 0.75)
    length_norm = 1 - b + b * note.length / mean_length

    def strength(form: str) -> float:
        count = body.get(form, 0) / length_norm
        if form in heading:
            count += HEADING_WEIGHT
        if form in place:
            count += PLACE_WEIGHT
        return count * (K1 + 1) / (count + K1)

    parts = {}
    for term in asked:
        best = max(weight * strength(form) for form, weight in term.forms.items())
        if best:
            parts[term.text] = term.rarity * best
    return by_salience(note.row, parts, note.salience)


def _query_terms(index: NoteIndex, text: str, notes: int) -> list[QueryTerm]:
    """In the order of the query. Terms that no note has, even in a related form, are left out."""

    def rarity(count: int) -> float:
        return math.log(1 + (notes - count + 0.5) / (count + 0.5))

    found = []
    for term in list(dict.fromkeys(terms(text)))[:_MAX_READ]:
        counts = _family(index, term)
        if not counts:
            continue
        own = rarity(counts.get(term) or min(notes, sum(counts.values())))
        # A common relative must not borrow the weight of a rare term.
        forms = {form: RELATIVE * min(1, rarity(count) / own) for form, count in counts.items()}
        if term in counts:
            forms[term] = 1
        found.append(QueryTerm(term, own, forms))
    rarest = {term.text for term in sorted(found, key=lambda term: -term.rarity)[:MAX_TERMS]}
    return [term for term in found if term.text in rarest]


def _family(index: NoteIndex, term: str) -> dict[str, int]:
    """The term and its relatives, with their numbers of notes.

    A relative extends or shortens the term (auth, authentication) or differs in its last letters, which
    covers the endings of languages that have no stemmer here.
    """
    if len(term) < _SHORTEST_ROOT or not term.isalpha():
        return index.frequencies(term, term)
    root = term[:_SHORTEST_ROOT]
    counts = index.frequencies(root, f"{root}\U0010ffff")
    related = [other for other in counts if _are_related(term, other)]
    nearest = sorted(related, key=lambda other: (other != term, -counts[other], other))[: _MAX_RELATIVES + 1]
    return {other: counts[other] for other in nearest}


def _are_related(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    without_ending = longer[: max(_SHORTEST_ROOT + 1, len(longer) - 2)]
    return longer.startswith(shorter) or shorter.startswith(without_ending)
