"""`python -m probes.define CONTENDER COUNT`: print the seconds taken to define and export that many tools."""

import asyncio
import gc
import json
import sys
from time import perf_counter

from contenders import load

from probes.answers import expect, value_in
from probes.catalogue import Entry, generate

WARM_UP = 20
CALLED = 20


async def measure(contender: str, entries: list[Entry]) -> float:
    define = load(contender)
    functions = [entry.function for entry in entries]
    gc.collect()
    start = perf_counter()
    tools = define(functions)
    definitions = await tools.export()
    seconds = perf_counter() - start

    for entry, definition in zip(entries, definitions, strict=True):
        text = json.dumps(definition)
        expect([name for name in (entry.function.__name__, *entry.arguments) if f'"{name}"' not in text], [])
    for entry in entries[-CALLED:]:
        expect(value_in(await tools.call(entry.function.__name__, json.dumps(entry.arguments))), entry.answer)
    return seconds


async def main(contender: str, count: int) -> None:
    await measure(contender, generate(range(WARM_UP)))  # Lazy imports belong to the start-up figure.
    print(await measure(contender, generate(range(WARM_UP, WARM_UP + count))), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2])))
