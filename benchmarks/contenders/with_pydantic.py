"""The floor: validate, call and serialise, with no timeout, thread or error handling."""

from collections.abc import Sequence
from types import CoroutineType
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import to_json

from contenders import Functions


class Tools:
    def __init__(self, functions: Functions) -> None:
        self.functions: list[Any] = [*functions]
        self.adapters: dict[str, TypeAdapter[Any]] = {each.__name__: TypeAdapter(each) for each in self.functions}

    async def export(self) -> Sequence[object]:
        return [
            {"name": name, "description": function.__doc__, "parameters": adapter.json_schema()}
            for function, (name, adapter) in zip(self.functions, self.adapters.items(), strict=True)
        ]

    async def call(self, name: str, arguments: str) -> str:
        value = self.adapters[name].validate_json(arguments)  # A function's adapter also calls it.
        return to_json(await value if isinstance(value, CoroutineType) else value).decode()
