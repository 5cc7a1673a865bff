"""Measure repaired calls beside Recognizers-Text, and how their time grows with their size. Prints Markdown.

Exit status: 0 when every target is met, 1 when one is missed, 2 when the run itself fails.
"""

import argparse
import random
import sys
from collections.abc import Sequence
from statistics import median

from environments import OURS, RECOGNIZERS, BenchmarkError, Probe
from speed import machine, table

# Each with the language of the peer's phrase. Calls with no phrase are held to the quicker of the two.
SMALL = {
    "text": ("Damaged text", ["zh", "en"]),
    "values": ("Three wrong values", ["zh", "en"]),
    "zh": ("A Chinese time", ["zh"]),
    "en": ("An English time", ["en"]),
}
LARGE = {
    "long_text": "Damaged text",
    "long_cut": "Cut-off text, refused",
    "long_values": "Numbers as text",
    "long_times": "Time phrases",
}
SIZES = {"256 KiB": 2**18, "1 MiB": 2**20, "4 MiB": 2**22}
MOST_SHARE = 0.1
MOST_GROWTH = 2.0  # Of the time for each byte. Quadratic work would show as 16.

Job = tuple[Probe, str, int]


def ask(probe: Probe, case: str, count: int) -> float:
    probe.send(f"{case} {count}")
    return float(probe.read())


def medians(jobs: Sequence[Job], rounds: int) -> dict[Job, float]:
    """Jobs take turns in a new order each round, so that noise falls on all alike."""
    samples: dict[Job, list[float]] = {job: [] for job in jobs}
    for _ in range(rounds):
        for job in random.sample(jobs, len(jobs)):
            samples[job].append(ask(*job))
    return {job: median(seconds) for job, seconds in samples.items()}


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def shares(ours: Probe, peer: Probe, rounds: int) -> tuple[str, bool]:
    calls = {case: (ours, case, 200) for case in SMALL}
    phrases = {language: (peer, language, 10) for language in ("zh", "en")}
    jobs = [*calls.values(), *phrases.values()]
    medians(jobs, 1)  # Both compile their patterns on first use.
    seconds = medians(jobs, rounds)
    rows, met = [], []
    for case, (title, languages) in SMALL.items():
        own, other = seconds[calls[case]], min(seconds[phrases[language]] for language in languages)
        met.append(own / other < MOST_SHARE)
        rows.append([title, f"{own * 1e6:,.0f}", f"{other * 1e6:,.0f}", f"{own / other:.3f}", verdict(met[-1])])
    heads = ["Call", "surehand, µs", f"{RECOGNIZERS.title} {RECOGNIZERS.version()}, µs", "Ratio", f"Under {MOST_SHARE}"]
    return table(heads, rows, "---:"), all(met)


def growth(ours: Probe, rounds: int) -> tuple[str, bool]:
    rows, met = [], []
    for case, title in LARGE.items():
        ask(ours, case, 1000)
        seconds = medians([(ours, case, size) for size in SIZES.values()], rounds)
        first, *_, last = (taken / size for (_, _, size), taken in seconds.items())
        met.append(last / first < MOST_GROWTH)
        times = [f"{taken * 1e3:,.0f}" for taken in seconds.values()]
        rows.append([title, *times, f"{last / first:.2f}×", verdict(met[-1])])
    heads = ["One long list", *(f"{name}, ms" for name in SIZES), "Growth per byte", f"Under {MOST_GROWTH:.0f}×"]
    return table(heads, rows, "---:"), all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="take fewer samples of the same work")
    quick = parser.parse_args().quick
    try:
        OURS.install()
        RECOGNIZERS.install()
        with OURS.probe("repairs") as ours, RECOGNIZERS.probe("recognizers") as peer:
            sections = [shares(ours, peer, 5 if quick else 25), growth(ours, 1 if quick else 3)]
    except (BenchmarkError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(f"{machine()}. Medians of processor time.", *(text for text, _ in sections), sep="\n\n")
    return 0 if all(met for _, met in sections) else 1


if __name__ == "__main__":
    sys.exit(main())
