"""A few hundred seeds of the simulation. `benchmarks/simulation.py` runs more, and replays one."""

import pytest
from ledger.simulation import simulate, simulated


@pytest.fixture(autouse=True)
def simulation():
    with simulated():
        yield


def test_no_invariant_is_broken():
    endings = [simulate(seed).ending for seed in range(200)]
    assert endings.count("done") > 0.9 * len(endings)


def test_a_seed_replays():
    assert [simulate(seed).story() for seed in range(20)] == [simulate(seed).story() for seed in range(20)]
