"""A query's terms, with how rare each is and which other terms may stand in for it."""

import math
from typing import NamedTuple

from gkgate.memory.index import Index
from gkgate.memory.terms import asked_dates, terms

MAX_TERMS = 32  # of a long query, such as a whole objective, the rarest
_MAX_READ = 256
_MAX_RELATIVES = 8
_SHORTEST_ROOT = 4
RELATIVE = 0.5


class Term(NamedTuple):
    text: str
    rarity: float  # BM25's inverse document frequency
    forms: dict[str, float]  # what counts as this term, and for how much


def query_terms(index: Index, text: str, notes: int) -> list[Term]:
    """In the order of the query. Terms that no note has, even in a related form, are left out."""

    def rarity(count: int) -> float:
        return math.log(1 + (notes - count + 0.5) / (count + 0.5))

    found = []
    for term in list(dict.fromkeys(asked_dates(text) + terms(text)))[:_MAX_READ]:
        if counts := _family(index, term):
            own = rarity(counts.get(term) or min(notes, sum(counts.values())))
            # A common relative must not borrow the weight of a rare term.
            forms = {form: RELATIVE * min(1, rarity(count) / own) for form, count in counts.items()}
            found.append(Term(term, own, forms | ({term: 1} if term in counts else {})))
    rarest = {term.text for term in sorted(found, key=lambda term: -term.rarity)[:MAX_TERMS]}
    return [term for term in found if term.text in rarest]


def _family(index: Index, term: str) -> dict[str, int]:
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
    return longer.startswith(shorter) or shorter.startswith(
        longer[: max(_SHORTEST_ROOT + 1, len(longer) - 2)]
    )
