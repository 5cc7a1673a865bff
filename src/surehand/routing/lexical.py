"""Ranking by shared terms: a cosine of TF-IDF vectors for each view of the text, from 0 to about 1."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from surehand.core.skill import Skill
from surehand.routing.contrast import Contrast
from surehand.routing.sparse import Postings, Rows, Scores
from surehand.routing.terms import (
    FILLER,
    is_unspaced,
    parameter_words,
    pieces_of,
    requests_of,
    runs_of,
    stem_of,
    unspaced_terms,
)

_WORDS, _PIECES, _PAIRS = range(3)
_SHARES = np.array([0.385, 0.385, 0.23])  # Of those three views.
_VIEWS = len(_SHARES)
_USUAL_REQUEST = 8  # In words. A longer example counts for less in each of them.
_SATURATION = 3.0
_FILLER = 0.7
_PIVOT = 0.2  # Spares a skill a little of the cost of saying much.
_AVOIDED = 0.8
_CONTRAST = 0.33
_MOST_SAMPLES = 40
_BATCH = 200  # Skills or queries. Arrays of this size stay in the processor's cache.

# The weights of a skill's first texts: its name, its parameters' names, their descriptions, its avoid_when and its
# description. Its requests follow.
_WEIGHTS = (1.5, 0.6, 0.4, 0.0, 1.0)
_DESCRIPTION = 4


class _Numbers(dict[str, int]):
    """The numbers of one view's terms. Once it is closed, all new terms share one: that of the view."""

    def __init__(self, view: int, views: "array[int]") -> None:
        self.is_closed = False
        self._view = view
        self._views = views

    def __missing__(self, term: str) -> int:
        if self.is_closed:
            return self._view
        number = self[term] = len(self._views)
        self._views.append(self._view)
        return number


class _Vocabulary:
    """Turns texts into the numbers of their terms.

    Attributes:
        numbers: Of the terms of each view.
        views: The view of each number.
    """

    def __init__(self) -> None:
        self.views = array("b", range(_VIEWS))
        self.numbers = [_Numbers(view, self.views) for view in range(_VIEWS)]
        self._words: dict[str, tuple[str, array[int]]] = {}

    def close(self) -> None:
        """Learn no more terms, so that queries change nothing."""
        for numbers in self.numbers:
            numbers.is_closed = True

    def select(self, is_wanted: Callable[[str], bool]) -> list[int]:
        """The numbers of some terms."""
        return [number for numbers in self.numbers for term, number in numbers.items() if is_wanted(term)]

    def count(self, texts: Iterable[str]) -> Rows:
        """How often each text has each term."""
        found, ends = array("q"), [0]
        words, pairs = self._words, self.numbers[_PAIRS]
        for text in texts:
            before = "^"
            for run in runs_of(text):
                stem, numbers = words.get(run) or self._read(run)
                found += numbers
                if stem:
                    found.append(pairs[f"{before} {stem}"])
                    before = stem
            ends.append(len(found))
        lengths = np.subtract(ends[1:], ends[:-1]).astype(np.intp)
        rows = np.arange(len(lengths)).repeat(lengths)
        return Rows.summed(rows, np.asarray(found, np.intp), None, len(lengths))

    def _read(self, run: str) -> "tuple[str, array[int]]":
        """A run's stem, unless it is Chinese, and the terms that do not depend on its neighbours."""
        stem = "" if is_unspaced(run) else stem_of(run)
        views = ([stem], pieces_of(run), []) if stem else unspaced_terms(run)
        found = array("q")
        for numbers, terms in zip(self.numbers, views, strict=True):
            found.extend(map(numbers.__getitem__, terms))
        if stem and not self.numbers[_WORDS].is_closed:
            self._words[run] = stem, found
        return stem, found


class _Counted(NamedTuple):
    """A batch of skills.

    Attributes:
        terms: How much each skill says of each term. It says 0 of those that only its `avoid_when` has.
        samples: How often each description and request has each term.
        sample_counts: How many of those each skill has.
    """

    terms: Rows
    samples: Rows
    sample_counts: list[int]


class Lexical:
    """An inverted index of some skills. Its constants are the same for every catalogue."""

    def __init__(self, skills: Sequence[Skill]) -> None:
        self._vocabulary = _Vocabulary()
        groups = [skills[at : at + _BATCH] for at in range(0, len(skills) or 1, _BATCH)]
        wants_samples = len(skills) > 1 and any(map(_is_taught, skills))
        counted = [self._count(group, wants_samples) for group in groups]
        self._vocabulary.close()
        self._views = np.asarray(self._vocabulary.views, np.intp)
        known = len(self._views)
        self._rarity = self._rarities([batch.terms for batch in counted])
        profiles = self._weigh([batch.terms for batch in counted])
        self._postings = Postings(profiles, known)
        if wants_samples:
            samples = []
            for batch in counted:
                samples += self._sample_vectors(batch.samples).split(batch.sample_counts)
            del counted
            contrast = Contrast(samples, self._postings, known)
            self._postings = Postings(self._sharpened(skills, profiles, contrast), known)

    def scores(self, queries: Sequence[str]) -> Iterator[Scores]:
        """For each query, one for each skill."""
        for start in range(0, len(queries), _BATCH):
            vectors = self._vectors(self._vocabulary.count(queries[start : start + _BATCH]))
            for at in range(len(vectors)):
                yield self._postings.times(*vectors.row(at))

    def shared(self, query: str, skill: int) -> dict[str, float]:
        """What each word, or pair of characters, adds to a skill's score or takes from it."""
        named: dict[int, str] = {}
        for run in runs_of(query):
            words, _, pairs = unspaced_terms(run) if is_unspaced(run) else ([stem_of(run)], [], [])
            named |= {self._vocabulary.numbers[_WORDS][word]: word for word in words if word[0] != FILLER}
            named |= {self._vocabulary.numbers[_PAIRS][pair]: pair for pair in pairs if pair.isalpha()}
        terms, weights = self._vectors(self._vocabulary.count([query])).row(0)
        places = {term: at for at, term in enumerate(terms.tolist())}
        parts = {}
        for term in sorted(named, key=lambda term: self._views[term]):
            at = places[term]
            parts[named[term]] = float(self._postings.times(terms[[at]], weights[[at]])[skill])
        return {term: part for term, part in parts.items() if abs(part) > 0.002}

    def _count(self, skills: Sequence[Skill], wants_samples: bool) -> _Counted:
        texts: list[str] = []
        sizes = []
        for skill in skills:
            description = " ".join((skill.description, *skill.tags))
            own = [skill.name, *parameter_words(skill), "\n".join(skill.avoid_when), description, *requests_of(skill)]
            texts += own
            sizes.append(len(own))
        counted = self._vocabulary.count(texts)
        rows = counted.row_of_cells()
        owners = np.arange(len(skills)).repeat(sizes)
        places = np.arange(len(texts)) - owners.searchsorted(owners)  # Of each text, among those of its skill.
        is_word = np.array(self._vocabulary.views)[counted.columns] == _WORDS
        words = np.bincount(rows, counted.values * is_word, len(texts))
        of_requests = np.sqrt(_USUAL_REQUEST / np.maximum(words, 2))
        weights = np.where(places <= _DESCRIPTION, np.take(_WEIGHTS, places, mode="clip"), of_requests)
        profiles = Rows.summed(owners[rows], counted.columns, weights[rows], len(skills))
        is_sample = (places >= _DESCRIPTION) & (places <= _DESCRIPTION + _MOST_SAMPLES) & wants_samples
        return _Counted(profiles, counted.take(is_sample.nonzero()[0]), np.bincount(owners[is_sample]).tolist())

    def _rarities(self, batches: list[Rows]) -> Scores:
        """The inverse document frequency of each term. That of an unknown term is the highest."""
        sums, squares = np.zeros((2, len(self._views)))
        for counts in batches:
            np.add.at(sums, counts.columns, counts.values)
            np.add.at(squares, counts.columns, counts.values**2)
        # How many skills a term belongs to, where one that uses it far less than the others hardly counts.
        spread = sums**2 / np.maximum(squares, 1e-9)
        rarity: Scores = np.log((sum(map(len, batches)) + 1) / (spread + 0.5)) + 0.3
        rarity[self._vocabulary.select(lambda term: term[0] == FILLER)] *= _FILLER
        return rarity

    def _weigh(self, batches: list[Rows]) -> list[Rows]:
        """Each view of a skill gets about unit length, and so does the negative part from its `avoid_when`."""
        roots = np.sqrt(self._rarity)
        roots_against = roots.copy()
        if not all(counts.values.all() for counts in batches):
            roots_against[self._vocabulary.select(lambda term: FILLER in term)] = 0
        weighed = []
        for counts in batches:
            terms, is_own = counts.columns, counts.values > 0
            saturated = counts.values * (_SATURATION + 1) / (counts.values + _SATURATION)
            weights = np.where(is_own, saturated * roots[terms], roots_against[terms])
            # A part is one side, against or own, of one view of one skill.
            parts = (counts.row_of_cells() * _VIEWS + self._views[terms]) * 2 + is_own
            lengths = np.sqrt(np.bincount(parts, weights**2, len(counts) * _VIEWS * 2)).reshape(-1, _VIEWS, 2)
            weighed.append((counts.with_values(weights), parts, lengths))
        usual = sum(lengths[..., 1].sum(axis=0) for _, _, lengths in weighed) / max(sum(map(len, batches)), 1)
        for profiles, parts, lengths in weighed:
            against = -_AVOIDED * _SHARES / np.maximum(lengths[..., 0], 1e-9)
            own = _SHARES / np.maximum(lengths[..., 1] ** (1 - _PIVOT) * usual**_PIVOT, 1e-9)
            profiles.values = profiles.values * np.stack([against, own], axis=-1).take(parts)
        return [profiles for profiles, _, _ in weighed]

    def _vectors(self, counts: Rows, power: float = 1) -> Rows:
        """Of unit length in each view. Terms that no skill has weaken the others."""
        terms, is_unknown = counts.columns, counts.columns < _VIEWS
        weights = (self._rarity[terms] * (1 + np.log(np.where(is_unknown, 1, counts.values)))) ** power
        squares = weights**2 * np.where(is_unknown, counts.values, 1)
        parts = counts.row_of_cells() * _VIEWS + self._views[terms]
        return counts.with_values(weights / np.sqrt(np.bincount(parts, squares))[parts])

    def _sample_vectors(self, counts: Rows) -> Rows:
        vectors = self._vectors(counts, power=0.5)
        return vectors.with_values(vectors.values * np.sqrt(_SHARES)[self._views[vectors.columns]])

    def _sharpened(self, skills: Sequence[Skill], batches: list[Rows], contrast: Contrast) -> list[Rows]:
        """The profiles, where a part of each taught skill's gives way to what its examples teach."""
        # Samples are weighed by the root of a term's rarity, and queries by all of it.
        scale = _CONTRAST * np.sqrt(_SHARES[self._views] * self._rarity[_VIEWS:].mean() / self._rarity)
        sharpened = []
        for number, profiles in enumerate(batches):
            terms, weights, lengths = [], [], profiles.lengths.copy()
            for row in range(len(profiles)):
                at = number * _BATCH + row
                own_terms, own_weights = profiles.row(row)
                if _is_taught(skills[at]):
                    learnt_terms, learnt_weights = contrast.learn(at, own_terms, own_weights)
                    terms.append(learnt_terms)
                    weights.append(learnt_weights * scale.take(learnt_terms))
                    lengths[row] += len(learnt_terms)
                    own_weights = np.minimum(own_weights, own_weights * (1 - _CONTRAST))  # What is against it stays.
                terms.append(own_terms)
                weights.append(own_weights)
            sharpened.append(Rows(np.concatenate(terms), np.concatenate(weights), lengths))
        return sharpened


def _is_taught(skill: Skill) -> bool:
    return len(skill.examples) > 1
