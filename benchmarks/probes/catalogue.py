"""Generate any number of plausible tool functions, the same on every run, and no two alike."""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

HEADER = """
from datetime import date
from typing import Literal
from pydantic import BaseModel
"""
NOUNS = ["city", "order", "account", "region", "invoice", "message", "product", "ticket", "route", "device"]
MODEL = "class Filter{n}(BaseModel):\n    field_{n}: str\n    limit_{n}: int = 10\n"
TYPES: list[tuple[str, object]] = [  # An annotation that every contender accepts, and a JSON value that fits it.
    ("str", "text"),
    ("str", "文字"),
    ("int", 7),
    ("float", 1.5),
    ("bool", True),
    ("date", "2027-01-01"),
    ("list[str]", ["a", "b"]),
    ("dict[str, int]", {"a": 1}),
    ("Literal['all', 'new_{n}', 'old_{n}']", "all"),
    ("int | str", 1),
]
DOCSTRINGS = [  # A heading and a line for each parameter: none, Google, NumPy, Sphinx.
    ("", ""),
    ("Args:\n", "    {name}: The {name} to use.\n"),
    ("Parameters\n----------\n", "{name}\n    The {name} to use.\n"),
    ("", ":param {name}: The {name} to use.\n"),
]


@dataclass(frozen=True)
class Entry:
    """A function, arguments that it accepts, and the number that it returns."""

    function: Callable[..., Any]
    arguments: dict[str, object]
    answer: int


def generate(numbers: range) -> list[Entry]:
    module = ModuleType(f"catalogue_{numbers.start}")
    sys.modules[module.__name__] = module  # Libraries look a function's module up to resolve its types.
    exec(HEADER, vars(module))
    entries = []
    for n in numbers:
        source, arguments = write(n)
        exec(source, vars(module))
        entries.append(Entry(getattr(module, f"tool_{n}"), arguments, n))
    return entries


def write(n: int) -> tuple[str, dict[str, object]]:
    """Return the source of function `n`, which has one to six parameters, and arguments for it."""
    choose = random.Random(n)
    parameters: list[tuple[str, str, object]] = []
    for noun in choose.sample(NOUNS, choose.randint(1, 4)):
        annotation, value = choose.choice(TYPES)
        parameters.append((f"{noun}_{n}", annotation.format(n=n), value))
    model = MODEL.format(n=n) if choose.random() < 0.1 else ""
    if model:
        parameters.append((f"where_{n}", f"Filter{n}", {f"field_{n}": "name"}))
    if choose.random() < 0.5:
        parameters.append((f"note_{n}", "str | None = None", "a note"))

    heading, line = choose.choice(DOCSTRINGS)
    details = heading + "".join(line.format(name=name) for name, _, _ in parameters)
    docstring = f"Look up record {n} by {parameters[0][0]}.\n\n{details}".strip().replace("\n", "\n    ")
    signature = ", ".join(f"{name}: {annotation}" for name, annotation, _ in parameters)
    keyword = choose.choice(["def", "async def"])
    source = f'{model}{keyword} tool_{n}({signature}) -> int:\n    """{docstring}\n    """\n    return {n}\n'
    return source, {name: value for name, _, value in parameters}
