"""Run the ledger's simulation (tests/ledger/simulation) over many seeds.

python benchmarks/simulation.py 100000          seeds 0 to 99,999
python benchmarks/simulation.py 1000 --no-code  no programs of code mode, whose sandbox takes most of the time
python benchmarks/simulation.py --replay 1234   the story of one seed
python benchmarks/simulation.py --mistakes      check that deliberate mistakes in the ledger are caught

To try another version, run this with the Python that has that version installed.
"""

import argparse
import sys
import time
import traceback
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from ledger.simulation import Violation, simulate, simulated
from ledger.simulation.programs import WAYS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", type=int, nargs="?", default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--replay", type=int, nargs="+", metavar="SEED")
    parser.add_argument("--mistakes", action="store_true")
    parser.add_argument("--no-code", action="store_true")
    options = parser.parse_args()
    if options.no_code:
        for way in WAYS.keys() - {"as written"}:
            del WAYS[way]
    with simulated():
        if options.mistakes:
            return make_mistakes()
        return replay(options.replay) if options.replay else sweep(range(options.first, options.first + options.runs))


def replay(seeds: list[int]) -> int:
    status = 0
    for seed in seeds:
        try:
            print(simulate(seed).story())
        except Violation as violation:
            print(*traceback.format_exception_only(violation), sep="")
            status = 1
    return status


def make_mistakes() -> int:
    from ledger.simulation.mistakes import MISTAKES, first_seed_to_catch

    seeds = {mistake: first_seed_to_catch(mistake) for mistake in MISTAKES}
    for mistake, seed in seeds.items():
        print(f"{mistake}: {'MISSED' if seed is None else f'caught by seed {seed}'}")
    return 1 if None in seeds.values() else 0


def sweep(seeds: range) -> int:
    began, totals, broken = time.process_time(), Counter[str](), defaultdict(list)
    for done, seed in enumerate(seeds, 1):
        try:
            scenario = simulate(seed)
            totals.update(scenario.world.struck)
            totals.update(tries=len(scenario.attempts), effects=len(scenario.world.effects))
            totals[f"ended {scenario.ending}"] += 1
        except Exception as error:
            broken[error.invariant if isinstance(error, Violation) else repr(error)].append(seed)
        if done % 1000 == 0 or done == len(seeds):
            print(f"{done:,} runs in {time.process_time() - began:.0f} s of CPU: {dict(sorted(totals.items()))}")
            for invariant, failing in broken.items():
                print(f"  {invariant}: {len(failing):,} runs, such as seeds", *failing[:20])
            sys.stdout.flush()
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
