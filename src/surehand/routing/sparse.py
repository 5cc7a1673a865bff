"""Sparse matrices in plain NumPy. SciPy would be three times the size of all else."""

from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.intp]
Scores = NDArray[np.float64]

_COMMON = 1 / 12  # A row that is fuller than this is quicker to add up whole.


class Rows:
    """A sparse matrix, stored row after row.

    Attributes:
        columns, values: Of each cell.
        lengths: How many cells each row has.
    """

    def __init__(self, columns: Ids, values: Scores, lengths: Ids) -> None:
        self.columns = columns
        self.values = values
        self.lengths = lengths
        self._ends = lengths.cumsum()

    @classmethod
    def summed(cls, rows: Ids, columns: Ids, values: Scores | None, height: int) -> "Rows":
        """From cells in any order. Those at the same place are added up, or with no `values` counted."""
        shift = int(columns.max(initial=0)).bit_length()
        places = rows << shift | columns
        if values is None:
            places.sort()
        else:
            places, order = _sorted_with(places, np.arange(len(places)))
            values = values[order]
        starts, counts = _runs(places)
        sums = counts.astype(np.float64) if values is None else np.add.reduceat(values, starts)
        places = places[starts]
        return cls(places & (1 << shift) - 1, sums, np.bincount(places >> shift, minlength=height))

    @classmethod
    def stacked(cls, parts: list["Rows"]) -> "Rows":
        """One below the other."""
        columns = np.concatenate([part.columns for part in parts])
        values = np.concatenate([part.values for part in parts])
        return cls(columns, values, np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    def row(self, at: int) -> tuple[Ids, Scores]:
        """Its columns and values."""
        cells = slice(self._ends[at] - self.lengths[at], self._ends[at])
        return self.columns[cells], self.values[cells]

    def row_of_cells(self) -> Ids:
        """The row of each cell."""
        return np.arange(len(self)).repeat(self.lengths)

    def take(self, rows: Ids) -> "Rows":
        """Some rows, in the order given."""
        lengths = self.lengths[rows]
        cells = (self._ends[rows] - lengths.cumsum()).repeat(lengths)
        cells += np.arange(len(cells))
        return Rows(self.columns.take(cells), self.values.take(cells), lengths)

    def split(self, heights: list[int]) -> list["Rows"]:
        """Into parts of so many rows each."""
        rows = [0, *accumulate(heights)]
        cells = np.append(0, self._ends)[rows].tolist()
        return [
            Rows(self.columns[start:end], self.values[start:end], self.lengths[top:bottom])
            for (top, bottom), (start, end) in zip(pairwise(rows), pairwise(cells), strict=True)
        ]

    def sums(self, values: Scores) -> Scores:
        """For each row, the sum of a value for each of its cells."""
        # `reduceat` gives an empty row the next cell, so the last row needs one to follow it.
        sums = np.add.reduceat(np.append(values, 0), self._ends - self.lengths)
        return np.where(self.lengths, sums, 0)

    def with_values(self, values: Scores) -> "Rows":
        return Rows(self.columns, values, self.lengths)


class Postings:
    """An inverted index: for each term, the skills that have it. Weights for the same term and skill are added up.

    Args:
        batches: The skills' weights, a row for each skill and a column for each term.
        known: The number of terms.

    Attributes:
        frequencies: How many weights each term has.
    """

    def __init__(self, batches: list[Rows], known: int) -> None:
        self._size = sum(map(len, batches))
        self.frequencies = np.zeros(known, np.intp)
        for batch in batches:
            np.add.at(self.frequencies, batch.columns, 1)
        is_common = self.frequencies > _COMMON * self._size + 8
        self._dense_row = np.where(is_common, is_common.cumsum() - 1, -1)
        self._dense = np.zeros((is_common.sum(), self._size))
        lengths = np.where(is_common, 0, self.frequencies)
        self._sparse = Rows(np.empty(lengths.sum(), np.intp), np.empty(lengths.sum()), lengths)
        free = lengths.cumsum() - lengths  # The next cell of each term.
        first = 0
        for batch in batches:
            self._insert(batch, first, free)
            first += len(batch)

    def _insert(self, batch: Rows, first: int, free: Ids) -> None:
        skills, size = batch.row_of_cells(), len(batch)
        rows = self._dense_row.take(batch.columns)
        common, rare = (rows >= 0).nonzero()[0], (rows < 0).nonzero()[0]
        block = np.bincount(rows[common] * size + skills[common], batch.values[common], len(self._dense) * size)
        self._dense[:, first : first + size] = block.reshape(len(self._dense), size)
        terms, cells = _sorted_with(batch.columns[rare], rare)
        starts, counts = _runs(terms)
        distinct = terms[starts]
        places = (free[distinct] - starts).repeat(counts) + np.arange(len(terms))
        free[distinct] += counts
        self._sparse.columns[places] = skills[cells] + first
        self._sparse.values[places] = batch.values[cells]

    def times(self, terms: Ids, weights: Scores) -> Scores:
        """A score for each skill."""
        found = self._sparse.take(terms)
        parts = found.values * weights.repeat(found.lengths)
        scores = np.bincount(found.columns, parts, self._size).astype(np.float64, copy=False)
        rows = self._dense_row.take(terms)
        common = (rows >= 0).nonzero()[0]
        if len(common):
            # With `@`, BLAS would share this small product among threads, which costs more than the work.
            scores += np.einsum("i,ij", weights[common], self._dense.take(rows[common], axis=0))
        return scores


def _sorted_with(keys: Ids, others: Ids) -> tuple[Ids, Ids]:
    """Both, in the order of the keys. As one number they sort several times faster than `argsort` does."""
    shift = int(others.max(initial=0)).bit_length()
    packed = keys << shift | others
    packed.sort()
    return packed >> shift, packed & (1 << shift) - 1


def _runs(ordered: Ids) -> tuple[Ids, Ids]:
    """Where each run of equal numbers starts, and its length."""
    is_edge = np.ones(len(ordered) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = is_edge.nonzero()[0]
    return edges[:-1], edges[1:] - edges[:-1]
