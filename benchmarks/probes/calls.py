"""`python -m probes.calls CONTENDER async|sync`: time batches of calls.

Prints whether handlers run on the event loop's thread. Then, for each batch size read from standard input,
prints the seconds a call took. The process stays up so that the driver can alternate between contenders.
"""

import asyncio
import json
import sys
import threading
from time import perf_counter

from contenders import load

from probes.answers import expect, value_in


async def add_async(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def add_sync(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def thread_id() -> int:
    """Identify the thread that runs sync handlers."""
    return threading.get_ident()


async def main(contender: str, kind: str) -> None:
    tools = load(contender)([add_async, add_sync, thread_id])
    name = f"add_{kind}"
    print(json.dumps(value_in(await tools.call("thread_id", "{}")) == threading.get_ident()), flush=True)
    used = 0
    for line in sys.stdin:
        numbers = range(used, used + int(line))  # No two calls are alike, so no cache can answer.
        used = numbers.stop
        requests = [json.dumps({"a": number, "b": 2}) for number in numbers]
        start = perf_counter()
        answers = [await tools.call(name, request) for request in requests]
        await asyncio.sleep(0)  # Whatever the calls left for the loop to clear up is theirs to pay for.
        seconds = perf_counter() - start
        expect([value_in(answer) for answer in answers], [number + 2 for number in numbers])
        print(seconds / len(numbers), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2]))
