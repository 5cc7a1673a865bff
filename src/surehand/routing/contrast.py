"""What tells a skill from its neighbours: a small ridge regression of its examples against the nearest of theirs."""

from typing import Any

import numpy as np

from surehand.routing.sparse import Ids, Postings, Rows, Scores

_TELLING_TERMS = 100
_MOST_POSTINGS = 6_000
_RIVALS = 10
_COUNTEREXAMPLES = 40
_RIDGE = 0.3
_NEGLIGIBLE = 0.01
_LARGEST_PRODUCT = 2**18  # In multiplications. BLAS shares more among threads, at many times the cost of the work.


class Contrast:
    """Learns for one skill at a time.

    Args:
        samples: For each skill, the vectors of its description and its examples.
        known: The number of terms.
    """

    def __init__(self, samples: list[Rows], postings: Postings, known: int) -> None:
        self._samples = samples
        self._postings = postings
        # Tables by term, which spare each skill a sort of its terms.
        self._own_weights = np.zeros(known)
        self._cell_of_term = np.zeros(known, np.intp)

    def learn(self, skill: int, terms: Ids, weights: Scores) -> tuple[Ids, Scores]:
        """From a skill's profile, weights that give about 1 for its own samples and 0 for its rivals'."""
        own = self._samples[skill]
        others = Rows.stacked([self._samples[rival] for rival in self._rivals(skill, terms, weights)])
        samples = Rows.stacked([own, self._counterexamples(own, others)])
        cells = np.arange(len(samples.columns))
        # One of the cells of each term stands for them all.
        self._cell_of_term[samples.columns] = cells
        leaders = self._cell_of_term.take(samples.columns)
        products = _products(samples, leaders)
        np.fill_diagonal(products, samples.sums(samples.values**2) + _RIDGE)
        wanted = np.zeros(len(samples))
        wanted[: len(own)] = 1
        shares = np.linalg.solve(products, wanted)
        learnt = np.bincount(leaders, samples.values * shares.repeat(samples.lengths))
        kept = (abs(learnt) > _NEGLIGIBLE).nonzero()[0]
        return samples.columns[kept], learnt[kept].astype(np.float64)

    def _rivals(self, skill: int, terms: Ids, weights: Scores) -> list[int]:
        telling = np.argsort(-weights)[:_TELLING_TERMS]
        # In a large catalogue the commonest of them would take most of the time, and say the least.
        frequencies = self._postings.frequencies[terms[telling]]
        if frequencies.sum() > _MOST_POSTINGS:
            order = frequencies.argsort()
            telling = telling[order[: frequencies[order].cumsum().searchsorted(_MOST_POSTINGS) + 1]]
        near = self._postings.times(terms[telling], weights[telling])
        candidates = (near > 0).nonzero()[0]
        if len(candidates) <= _RIVALS:
            candidates = np.arange(len(near))
        order = np.argpartition(-near[candidates], min(_RIVALS, len(candidates) - 1))
        nearest = candidates[order[: _RIVALS + 1]]
        return [rival for rival in nearest.tolist() if rival != skill]

    def _counterexamples(self, own: Rows, others: Rows) -> Rows:
        """Those of the other samples that are most like the skill's own."""
        if len(others) <= _COUNTEREXAMPLES:
            return others
        np.add.at(self._own_weights, own.columns, own.values)
        likeness = others.sums(self._own_weights.take(others.columns) * others.values)
        self._own_weights[own.columns] = 0
        return others.take(np.argsort(-likeness)[:_COUNTEREXAMPLES])


def _products(samples: Rows, leaders: Ids) -> Any:
    """The dot product of each two samples. Only the terms that several have can add to one."""
    shared = (np.bincount(leaders) > 1).nonzero()[0]
    width = _LARGEST_PRODUCT // len(samples) ** 2
    blocks = len(shared) // width + 1
    width = len(shared) // blocks + 1
    # The other terms all go to one more row, which is dropped.
    places = np.full(len(leaders), blocks * width)
    places[shared] = np.arange(len(shared))
    matrix = np.zeros((blocks * width + 1, len(samples)), np.float32)
    matrix.put(places.take(leaders) * len(samples) + samples.row_of_cells(), samples.values)
    stack = matrix[:-1].reshape(blocks, width, len(samples))
    return np.matmul(stack.transpose(0, 2, 1), stack.copy()).sum(axis=0).astype(np.float64)
