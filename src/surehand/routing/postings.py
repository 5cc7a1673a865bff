"""A sparse matrix of weights, by term and skill."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.intp]
Scores = NDArray[np.float64]


class Vector(NamedTuple):
    """Some terms, and their weights."""

    terms: Ids
    weights: Scores


class Postings:
    """For each term, the skills that have it. Weights for the same term and skill are added up."""

    def __init__(self, terms: Ids, skills: Ids, weights: Scores, shape: tuple[int, int]) -> None:
        known, self._size = shape
        cells, places = np.unique(terms * self._size + skills, return_inverse=True)
        self._skills, self._weights = cells % max(self._size, 1), np.bincount(places, weights)
        self._lengths = np.bincount(cells // max(self._size, 1), minlength=known)
        self._ends = np.cumsum(self._lengths)

    def times(self, vector: Vector) -> Scores:
        """A score for each skill."""
        lengths = self._lengths[vector.terms]
        ends = lengths.cumsum()
        cells = (self._ends[vector.terms] - ends).repeat(lengths)
        cells += np.arange(len(cells))
        weights = self._weights.take(cells) * vector.weights.repeat(lengths)
        return np.bincount(self._skills.take(cells), weights, self._size).astype(np.float64, copy=False)
