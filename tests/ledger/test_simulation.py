"""A few hundred seeds of the simulation in `simulation/`."""

from support import ROOT, python


def simulation(*arguments):
    done = python(ROOT / "benchmarks/simulation.py", *arguments, timeout=250)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_no_invariant_is_broken():
    assert simulation(300).startswith("300 runs")


def test_deliberate_mistakes_are_caught():
    assert simulation("--mistakes").count("caught by seed") == 7


def test_a_seed_replays_whatever_ran_before_it():
    forwards = simulation("--replay", *range(20)).splitlines()
    backwards = simulation("--replay", *reversed(range(20))).splitlines()
    assert sorted(forwards) == sorted(backwards) and any("FAULT" in line for line in forwards)


def test_rare_seeds_that_once_broke_an_invariant():
    seeds = [10604, 56572, 103601, 109277, 154481, 212126, 253649, 255999, 307787, 314311, 356962, 443157]
    assert simulation("--no-code", "--replay", *seeds).count("as written") == len(seeds)
