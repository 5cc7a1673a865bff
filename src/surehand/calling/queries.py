"""A model's JMESPath expression over a stored result, with a bound on what it can build."""

from typing import Any

import jmespath
from jmespath.functions import Functions, signature
from jmespath.visitor import TreeInterpreter

from surehand.errors import SkillError
from surehand.text import clip, dumps

_GROWTH = 8
_BUILDERS = frozenset({"multi_select_list", "multi_select_dict", "function_expression"})


def narrowed(value: Any, query: str) -> Any:
    """What the expression selects from a JSON value. A mistake in it is a `SkillError`."""
    try:
        return _Bounded(_GROWTH * len(dumps(value)) + 100_000).visit(jmespath.compile(query).parsed, value)
    except (ValueError, TypeError, RecursionError) as error:
        cause = clip(str(error).partition("\n")[0], 300)
        raise SkillError(f"The query cannot be used. {cause}", "invalid_arguments", field="query") from None


class _Bounded(TreeInterpreter):
    """Counts all that is built, since a few characters such as `[@,@]|[@,@]` double a value at each step."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance
        super().__init__(jmespath.Options(custom_functions=_Functions(self)))

    def spend(self, characters: int) -> None:
        self.allowance -= characters
        if self.allowance < 0:
            raise ValueError("It builds far more than the result holds.")

    def visit(self, node: Any, *arguments: Any, **options: Any) -> Any:
        found = super().visit(node, *arguments, **options)
        waiting = [found] if node["type"] in _BUILDERS else []
        while waiting:
            part = waiting.pop()
            self.spend(len(part) + 1 if isinstance(part, str) else 1)
            if isinstance(part, dict):
                waiting += [*part, *part.values()]
            elif isinstance(part, list):
                waiting += part
        return found


class _Functions(Functions):
    def __init__(self, interpreter: _Bounded) -> None:
        self.interpreter = interpreter

    @signature({"types": ["string"]}, {"types": ["array-string"]})
    def _func_join(self, separator: str, texts: list[str]) -> str:
        self.interpreter.spend(len(separator) * len(texts))
        return separator.join(texts)
