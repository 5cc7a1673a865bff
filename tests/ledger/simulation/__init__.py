"""A seeded simulation of the ledger: `with simulated(): simulate(seed)`.

The product's own code runs, with real SQL on SQLite. Only time, threads and the job queue are stand-ins.

- `runtime.py`: the simulated clock, threads and processes.
- `programs.py`: generates workflows, and has the ways to run one.
- `as_code.py`: runs one as a program of code mode.
- `world.py`: the skills, the effects that really happened, and the faults.
- `scenario.py`: a caller who retries, an operator who settles, and the invariants.
- `mistakes.py`: deliberate mistakes that it must catch.

It replaces the product's clock and threads, so it needs a process of its own.
"""

from .runtime import simulated
from .scenario import Violation, simulate

__all__ = ["Violation", "simulate", "simulated"]
