from time import monotonic

import pytest

from surehand import Context, Limits, skill
from surehand.arguments.reader import Reader
from surehand.arguments.refusal import Refusal


@skill
def add(numbers: list[int]) -> int:
    """Add numbers."""
    return sum(numbers)


@pytest.mark.parametrize("dirty", ["{'numbers': [1]}", '{"numbers": ["1"]}', '{"numbers": "[1,]"}'])
def test_repair_stops_at_the_deadline(dirty):
    reader = Reader(add, Limits())
    assert reader.read(dirty, Context(), [], monotonic() + 600) == {"numbers": [1]}
    with pytest.raises(Refusal) as refused:
        reader.read(dirty, Context(), [], monotonic() - 1)
    assert refused.value.failure.code == "timeout"
