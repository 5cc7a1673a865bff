"""Accuracy, with a 95% interval."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import fmean

_Z = 1.959964


@dataclass(frozen=True, slots=True)
class Accuracy:
    """The mean of the cases' shares of good trials."""

    value: float
    low: float
    high: float
    cases: int

    @property
    def interval(self) -> str:
        return f"{self.low:.0%} to {self.high:.0%}"


def accuracy_of(cases: Iterable[Sequence[bool]]) -> Accuracy | None:
    """Wilson's interval, with a case as one observation however often it was tried.

    Trials of a case mostly agree, so counting each would claim far too much. A share varies no more than a yes or no
    with the same mean does, so this errs on the wide side.
    """
    if not (shares := [fmean(trials) for trials in cases if trials]):
        return None
    count, mean = len(shares), fmean(shares)
    middle = (count * mean + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * sqrt(count * mean * (1 - mean) + _Z**2 / 4) / (count + _Z**2)
    return Accuracy(round(mean, 4), round(max(0.0, middle - reach), 4), round(min(1.0, middle + reach), 4), count)
