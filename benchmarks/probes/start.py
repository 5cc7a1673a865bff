"""`python -m probes.start CONTENDER`: import, define one tool, call it, print the answer, then the peak bytes.

The driver stops its clock when the answer arrives, so the interpreter's start counts and its exit does not.
"""

import asyncio
import resource
import sys

from contenders import load


async def add(a: int, b: int) -> int:
    """Add two integers."""
    return a + b


def peak_memory() -> int:
    if sys.platform == "linux":
        # Here ru_maxrss survives exec, so it may report the driver's memory instead of ours.
        with open("/proc/self/status") as status:  # noqa: PTH123 (importing pathlib would be timed)
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith("VmHWM:"))
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


async def main(contender: str) -> None:
    tools = load(contender)([add])
    print(await tools.call("add", '{"a": 1, "b": 2}'), flush=True)
    print(peak_memory())


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
