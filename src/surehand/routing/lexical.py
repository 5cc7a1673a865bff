"""Ranking by shared terms: a cosine of TF-IDF vectors for each view of the text, from 0 to about 1."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count, repeat

import numpy as np

from surehand.core.skill import Skill
from surehand.routing.contrast import contrast
from surehand.routing.postings import Postings, Scores, Vector
from surehand.routing.profiles import parameter_words, requests_of
from surehand.routing.terms import FILLER, Terms, terms_of

_SHARES = np.array([0.385, 0.385, 0.23])  # Of words, pieces and pairs.
_NAME, _PARAMETER, _PARAMETER_NOTE = 1.5, 0.6, 0.4  # Beside 1 for the description.
_USUAL_REQUEST = 8  # In words. A longer example counts for less in each of them.
_SATURATION = 3.0
_FILLER = 0.7
_PIVOT = 0.2  # Spares a skill a little of the cost of saying much.
_AVOIDED = 0.8
_CONTRAST = 0.33
_MOST_SAMPLES = 40


class Lexical:
    """An inverted index of some skills. Its constants are the same for every catalogue."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        numbers = count()
        self._ids: list[dict[str, int]] = [defaultdict(numbers.__next__) for _ in _SHARES]
        counted = [self._count(skill) for skill in skills]
        known, size = next(numbers), len(skills)
        self._views, damping = np.zeros(known, np.intp), np.ones(known)
        for view, ids in enumerate(self._ids):
            self._views[list(ids.values())] = view
            damping[[at for term, at in ids.items() if term[0] == FILLER]] = _FILLER
        terms, counts = _joined(counted)
        own = np.maximum(counts, 0)
        # How many skills a term belongs to, where one that uses it far less than the others hardly counts.
        spread = np.bincount(terms, own, known) ** 2 / np.maximum(np.bincount(terms, own**2, known), 1e-9)
        self._rarity: list[float] = ((np.log((size + 1) / (spread + 0.5)) + 0.3) * damping).tolist()
        self._unseen = math.log((size + 1) / 0.5) + 0.3
        profiles = self._weigh(counted)
        self._postings = _postings(profiles, known)
        if taught := [at for at, skill in enumerate(skills) if len(skill.examples) > 1 and size > 1]:
            samples = [
                [self._sample(text) for text in (s.description, *requests_of(s)[:_MOST_SAMPLES])] for s in skills
            ]
            # Samples are weighed by the root of a term's rarity, and queries by all of it.
            scale = _CONTRAST * np.sqrt(_SHARES[self._views] * np.mean(self._rarity) / self._rarity)
            for at in taught:
                plain, sharp = profiles[at], contrast(at, profiles[at], samples, self._postings)
                kept = np.where(plain.weights > 0, 1 - _CONTRAST, 1)
                added = Vector(sharp.terms, sharp.weights * scale[sharp.terms])
                profiles[at] = _joined([Vector(plain.terms, plain.weights * kept), added])
            self._postings = _postings(profiles, known)

    def scores(self, query: str) -> Scores:
        """One for each skill."""
        return self._postings.times(self._vector(terms_of(query)))

    def shared(self, query: str, skill: int) -> dict[str, float]:
        """What each word, or pair of characters, adds to a skill's score or takes from it."""
        words, _, pairs = terms = terms_of(query)
        named = {self._ids[0].get(word): word for word in words if word[0] != FILLER}
        named |= {self._ids[2].get(pair): pair for pair in pairs if pair.isalpha()}
        vector = self._vector(terms)
        parts = {
            named[term]: float(self._postings.times(Vector(vector.terms[[at]], vector.weights[[at]]))[skill])
            for at, term in enumerate(vector.terms.tolist())
            if term in named
        }
        return {term: part for term, part in parts.items() if abs(part) > 0.002}

    def _count(self, skill: Skill) -> Vector:
        """How much the skill says of each term. It is -1 for those that only `avoid_when` has."""
        names, notes = parameter_words(skill)
        texts = (skill.name, " ".join((skill.description, *skill.tags)), names, notes)
        weighed = list(zip(map(terms_of, texts), (_NAME, 1, _PARAMETER, _PARAMETER_NOTE), strict=True))
        for request in map(terms_of, requests_of(skill)):
            weighed.append((request, math.sqrt(_USUAL_REQUEST / max(len(request.words), 2))))
        counts: dict[int, float] = {}
        for terms, weight in weighed:
            for ids, view in zip(self._ids, terms, strict=True):
                for at in map(ids.__getitem__, dict.fromkeys(view)):
                    counts[at] = counts.get(at, 0.0) + weight
        for ids, view in zip(self._ids, terms_of("\n".join(skill.avoid_when)), strict=True):
            counts = {ids[term]: -1.0 for term in view if FILLER not in term} | counts
        return Vector(np.fromiter(counts, np.intp), np.fromiter(counts.values(), np.float64))

    def _weigh(self, counted: list[Vector]) -> list[Vector]:
        terms, counts = _joined(counted)
        sizes = [len(each.terms) for each in counted]
        weights = abs(counts) * (_SATURATION + 1) / (abs(counts) + _SATURATION) * np.sqrt(self._rarity)[terms]
        views = self._views[terms]
        parts = np.arange(len(counted)).repeat(sizes) * len(_SHARES) + views
        own, against = (
            np.sqrt(np.bincount(parts, weights**2 * side, len(counted) * len(_SHARES)))
            for side in (counts > 0, counts < 0)
        )
        usual = own.reshape(-1, len(_SHARES)).sum(axis=0) / max(len(counted), 1)
        lengths = np.where(counts > 0, own[parts] ** (1 - _PIVOT) * usual[views] ** _PIVOT, -against[parts] / _AVOIDED)
        pieces = np.split(weights * _SHARES[views] / lengths, np.cumsum(sizes, dtype=np.intp))
        return [Vector(each.terms, piece) for each, piece in zip(counted, pieces, strict=False)]

    def _sample(self, text: str) -> Vector:
        vector = self._vector(terms_of(text), power=0.5)
        return Vector(vector.terms, vector.weights * np.sqrt(_SHARES)[self._views[vector.terms]])

    def _vector(self, terms: Terms, power: float = 1) -> Vector:
        """Of unit length in each view. Terms that no skill has weaken the others."""
        found: list[int] = []
        weights: list[float] = []
        rarity = self._rarity
        for ids, view in zip(self._ids, terms, strict=True):
            counts = Counter(map(ids.get, view, repeat(-1)))
            unseen = counts.pop(-1, 0) * self._unseen ** (2 * power)
            own = [rarity[at] if times == 1 else rarity[at] * (1 + math.log(times)) for at, times in counts.items()]
            own = own if power == 1 else [weight**power for weight in own]
            length = math.sqrt(math.hypot(*own) ** 2 + unseen)
            found += counts
            weights += [weight / length for weight in own]
        return Vector(np.array(found, np.intp), np.array(weights))


def _joined(vectors: list[Vector]) -> Vector:
    terms, weights = zip(Vector(np.zeros(0, np.intp), np.zeros(0)), *vectors, strict=True)
    return Vector(np.concatenate(terms), np.concatenate(weights))


def _postings(profiles: list[Vector], known: int) -> Postings:
    terms, weights = _joined(profiles)
    skills = np.arange(len(profiles)).repeat([len(each.terms) for each in profiles])
    return Postings(terms, skills, weights, (known, len(profiles)))
