"""Scoring notes for a query. FTS5 finds the candidates; this weighs them with what FTS5 cannot see."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from gkgate.memory.english import ANSWER_CUES
from gkgate.memory.index import Candidate, Index
from gkgate.memory.query import Term, query_terms

CANDIDATES = 100
K1 = 1.0  # BM25's saturation
FIELD_WEIGHTS = {"subject": 1.0, "title": 2.0, "place": 0.5, "date": 1.0}
ASKED = 0.4  # a note that asks about something is seldom the one that answers
CONTEXT = {-3: 0.15, -2: 0.35, -1: 0.45, 1: 0.3, 2: 0.25, 3: 0.15}  # by distance in a thread
ANSWERS = 0.9  # for the terms of a question in the note before
ECHO = 0.5  # for what a neighbour only repeats
PROXIMITY = 0.3  # of the commoner term's weight, for two side by side
WINDOW = 3
ON_SUBJECT = 1.5  # for a note whose tag or label the query names
HAS_ANSWER = 1.3

NEIGHBOURS = "(neighbours)"


class Scored(NamedTuple):
    row: int
    parts: dict[str, float]  # added up
    factors: dict[str, float]  # and then multiplied

    @property
    def score(self) -> float:
        score = sum(self.parts.values())
        for factor in self.factors.values():
            score *= factor
        return score

    def times(self, reason: str, factor: float) -> "Scored":
        return self._replace(factors=self.factors | {reason: factor})


class _Match(NamedTuple):
    """How one note holds the query's terms, each by its place in the query."""

    strength: dict[int, float]
    asked: dict[int, float]
    places: dict[int, list[int]]
    on_subject: bool


def salience_factor(salience: float) -> float:
    return 0.5 + min(salience, 1)


def rank(index: Index, query: str, limit: int, among: set[int] | None = None) -> list[Scored]:
    """The best current notes for the query, best first; of equals, the newest."""
    notes, mean_length = index.size()
    terms = query_terms(index, query, notes)
    forms: dict[str, list[tuple[int, float]]] = {}
    for number, term in enumerate(terms):
        for form, weight in term.forms.items():
            forms.setdefault(form, []).append((number, weight))
    rows = index.best_matches(forms, max(CANDIDATES, limit), among)
    candidates = index.with_neighbours(rows, max(CONTEXT))
    matches = {note.row: _match(note, forms, mean_length) for note in candidates}
    thread = {note.position: matches[note.row] for note in candidates if note.position is not None}
    candidates.sort(key=lambda note: (-note.created, note.id))
    scored = [_score(note, matches[note.row], terms, thread) for note in candidates]
    best = _best((found for found in scored if among is None or found.row in among), max(CANDIDATES, limit))
    return _best(_favour_answers(index, query, best), limit)


def _best(scored: Iterable[Scored], limit: int) -> list[Scored]:
    return sorted((found for found in scored if found.parts), key=lambda found: -found.score)[:limit]


def _match(note: Candidate, forms: dict[str, list[tuple[int, float]]], mean_length: float) -> _Match:
    """BM25F: a term's occurrences are weighed by field and added before they saturate."""
    body, questions = note.fields.body.split(), note.fields.asked.split()
    subject = note.fields.subject.split()
    # Among one-line notes, a longer one says more; among documents, it mostly says it at greater length.
    b = min(0.3 + mean_length / 200, 0.75)
    shrink = 1 - b + b * note.length / mean_length
    counts = {form: body.count(form) / shrink for form in forms.keys() & body}
    in_questions = {form for form in counts if form in questions and form not in subject}
    for form in in_questions:
        counts[form] -= (1 - ASKED) * min(counts[form], questions.count(form) / shrink)
    for field, weight in FIELD_WEIGHTS.items():
        for form in forms.keys() & getattr(note.fields, field).split():
            counts[form] = counts.get(form, 0) + weight
    match = _Match({}, {}, {}, any(form in forms and not form.isdigit() for form in subject))
    for form, count in counts.items():
        for number, weight in forms[form]:
            strength = weight * count * (K1 + 1) / (count + K1)
            match.strength[number] = max(match.strength.get(number, 0), strength)
            if form in in_questions:
                match.asked[number] = max(match.asked.get(number, 0), weight)
    if len(counts) > 1:
        for place, form in enumerate(body):
            if form in counts and form not in subject:
                match.places.setdefault(forms[form][0][0], []).append(place)
    return match


def _score(note: Candidate, match: _Match, terms: list[Term], thread: dict[int, _Match]) -> Scored:
    parts = {terms[n].text: terms[n].rarity * strength for n, strength in sorted(match.strength.items())}
    if closeness := _proximity(match, terms):
        parts["(close together)"] = closeness
    if note.position is not None and (context := _context(note.position, match, terms, thread)):
        parts[NEIGHBOURS] = context
    factors = {"salience": salience_factor(note.salience)}
    return Scored(note.row, parts, factors | ({"subject": ON_SUBJECT} if match.on_subject else {}))


def _proximity(match: _Match, terms: list[Term]) -> float:
    """For terms that follow each other in the query and stand close together in the note."""
    total = 0.0
    for first, second in pairwise(sorted(match.places)):
        others = set(match.places[second])
        for distance in range(1, WINDOW + 1):
            if any(place + distance in others or place - distance in others for place in match.places[first]):
                total += PROXIMITY * min(terms[first].rarity, terms[second].rarity) / distance
                break
    return total


def _context(position: int, match: _Match, terms: list[Term], thread: dict[int, _Match]) -> float:
    """What the neighbours hold of the query: in full where this note lacks it, in part where it has it."""
    lent: dict[int, float] = {}
    for distance, weight in CONTEXT.items():
        if neighbour := thread.get(position + distance):
            for number, strength in neighbour.strength.items():
                answered = ANSWERS * neighbour.asked.get(number, 0) if distance == -1 else 0
                lent[number] = max(lent.get(number, 0), weight * strength, answered)
    total = 0.0
    for number, strength in sorted(lent.items()):
        own = match.strength.get(number, 0)
        total += terms[number].rarity * (max(strength - own, 0) + ECHO * min(strength, own))
    return total


def _favour_answers(index: Index, query: str, scored: list[Scored]) -> list[Scored]:
    """A question that asks when or why wants a note that gives a time or a reason."""
    for sort, (question, cue) in ANSWER_CUES.items():
        if re.search(question, query.lower().strip()):
            entries = index.at(found.row for found in scored)
            return [
                found.times(f"gives {sort}", HAS_ANSWER)
                if re.search(cue, entries[found.row].note.body.lower())
                else found
                for found in scored
            ]
    return scored
