"""`python -m probes.repairs surehand`: time calls that need repair.

For each line `CASE COUNT` read from standard input, prints the seconds a call took. A small case makes COUNT calls;
a large one makes one call of about COUNT bytes.
"""

import asyncio
import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from time import process_time
from typing import Literal

from probes.answers import expect
from probes.phrases import NOW, PHRASES, phrase
from surehand import Context, SkillSet, skill

CONTEXT = Context(now=NOW.replace(tzinfo=UTC), timezone="UTC")


@skill(effect="read")
async def order(count: int, tags: list[str], size: Literal["small", "large"]) -> int:
    """Count an order."""
    return count


@skill(effect="read")
async def remind(at: datetime) -> datetime:
    """Give back the instant."""
    return at


@skill(effect="read")
async def tally(numbers: list[int] | None = None, times: list[datetime] | None = None) -> int:
    """Count the items."""
    return len(numbers or times or [])


SKILLS = SkillSet([order, remind, tally])
Call = tuple[str, str, object]  # The skill, its arguments, and the value or the error code that must come back.


def small(case: str, number: int) -> Call:
    if case in PHRASES:
        text, instant = phrase(case, number)
        return "remind", json.dumps({"at": text}, ensure_ascii=False), instant.replace(tzinfo=UTC)
    if case == "text":
        return "order", f"```json\n{{count: {number}, 'tags': ['a', 'b',], 'size': 'large',}}\n```", number
    return "order", json.dumps({"count": f"{number:,}", "tags": "a", "size": "LARGE"}), number


def large(case: str, size: int) -> Call:
    items: dict[str, Callable[[int], str]] = {
        "long_text": lambda number: f"{number:6}",
        "long_cut": lambda number: f"{number:6}",
        "long_values": lambda number: f'"{number + 1_000_000}"',
        "long_times": lambda number: f'"{phrase("en", number)[0]:20}"',
    }
    count = (size - 20) // (len(items[case](0)) + 1)
    body = ",".join(map(items[case], range(count)))
    if case == "long_cut":
        return "tally", f"{{numbers: [{body}", "invalid_arguments"
    if case == "long_text":
        return "tally", f"{{numbers: [{body},]}}", count
    return "tally", f'{{"{"times" if case == "long_times" else "numbers"}": [{body}]}}', count


async def main() -> None:
    used = 0
    for line in sys.stdin:
        case, count = line.split()[0], int(line.split()[1])
        calls = [large(case, count)] if case.startswith("long") else [small(case, used + n) for n in range(count)]
        used += len(calls)
        start = process_time()
        results = [await SKILLS.call(name, arguments, context=CONTEXT) for name, arguments, _ in calls]
        texts = [result.text for result in results]
        seconds = process_time() - start
        expect([result.error.code if result.error else result.value for result in results], [c[2] for c in calls])
        expect(all(texts) and all(result.repairs or result.error for result in results), True)
        print(seconds / len(calls), flush=True)


if __name__ == "__main__":
    asyncio.run(main())
