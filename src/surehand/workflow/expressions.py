"""Values with `${{ JMESPath }}` in them. An expression can only read data, and data is never read as one."""

import re
from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions

from surehand.errors import DefinitionError, SkillError
from surehand.text import did_you_mean, dumps, show

Reference = tuple[str, str | None]
"""A name in the scope, and the member of it that is read: `("steps", "search")`."""

_HOLE = re.compile(r"\$\{\{(.+?)\}\}(?!\})", re.DOTALL)
_FROM_THE_FIRST = (
    "subexpression",
    "index_expression",
    "projection",
    "filter_projection",
    "value_projection",
    "flatten",
    "pipe",
)
_FUNCTIONS: Any = vars(Functions)["FUNCTION_TABLE"]


class Expression:
    """One expression, with or without `${{ }}` around it."""

    def __init__(self, text: str) -> None:
        self.text = (found[1] if (found := _HOLE.fullmatch(text.strip())) else text).strip()
        try:
            self._compiled = jmespath.compile(self.text)
        except (JMESPathError, RecursionError) as error:
            hint = "A number is written `5`, text 'like this', and a name that is not ASCII \"像这样\"."
            raise DefinitionError(f"{show(self.text)} is not JMESPath: {str(error).splitlines()[0]} {hint}") from None
        _check_functions(self._compiled.parsed)
        self.references = list(_references(self._compiled.parsed))

    def value(self, scope: dict[str, Any]) -> Any:
        try:
            return self._compiled.search(scope)
        except (JMESPathError, TypeError):  # Its message would quote the data.
            raise SkillError(f"The expression {self.text} met a value of the wrong type.") from None

    def holds(self, scope: dict[str, Any]) -> bool:
        """As JMESPath has it: null, false and what is empty are false, and 0 is not."""
        return (value := self.value(scope)) is not False and value not in (None, "", [], {})


class Template:
    """A JSON value. A text that is one whole expression takes its value, of any type."""

    def __init__(self, written: Any) -> None:
        self._written = written
        self._expressions = {hole: Expression(hole) for text in _texts(written) for hole in _holes(text)}
        self.references = [found for each in self._expressions.values() for found in each.references]

    def value(self, scope: dict[str, Any]) -> Any:
        return self._fill(self._written, scope)

    def references_by_key(self) -> dict[str | None, list[Reference]]:
        """What each member reads. The key is None if the template is not written as an object."""
        if not isinstance(self._written, dict):
            return {None: self.references}
        return {key: Template(member).references for key, member in self._written.items()}

    def _fill(self, part: Any, scope: dict[str, Any]) -> Any:
        if isinstance(part, dict):
            return {name: self._fill(member, scope) for name, member in part.items()}
        if isinstance(part, list):
            return [self._fill(item, scope) for item in part]
        if not isinstance(part, str):
            return part
        if (found := _HOLE.match(part.strip())) and found.end() == len(part.strip()):
            return self._expressions[found[1]].value(scope)
        return _HOLE.sub(lambda hole: self._as_text(hole[1], scope), part)

    def _as_text(self, hole: str, scope: dict[str, Any]) -> str:
        if (value := self._expressions[hole].value(scope)) is None:
            raise SkillError(f"The expression {hole.strip()} gave nothing to put in the text.")
        return value if isinstance(value, str) else dumps(value)


def _texts(part: Any) -> Iterator[str]:
    if isinstance(part, str):
        yield part
    elif isinstance(part, dict | list):
        for member in part.values() if isinstance(part, dict) else part:
            yield from _texts(member)


def _holes(text: str) -> list[str]:
    rest = _HOLE.sub("", text)
    if "${{" in rest or re.search(r"\{\s*(?:inputs|steps|errors)\.|\{\s*item\b[\w.]*\s*\}", rest):
        raise DefinitionError(
            f"{show(text)} would be sent as it stands. Write an expression as ${{{{ inputs.name }}}}."
        )
    return _HOLE.findall(text)


def _references(node: Any) -> Iterator[Reference]:
    """What an expression reads of the scope. Further along a path, names belong to other values."""
    children = [child for child in node["children"] if isinstance(child, dict)]
    if node["type"] == "field":
        yield node["value"], None
    elif node["type"] in ("current", "identity"):
        yield "@", None
    elif node["type"] == "subexpression" and children[0]["type"] == "field":
        yield from ((children[0]["value"], member) for member, _ in _references(children[1]))
    elif node["type"] != "expref":
        for child in children[:1] if node["type"] in _FROM_THE_FIRST else children:
            yield from _references(child)


def _check_functions(node: Any) -> None:
    if node["type"] == "function_expression" and node["value"] not in _FUNCTIONS:
        raise DefinitionError(f"JMESPath has no function {node['value']}.{did_you_mean(node['value'], _FUNCTIONS)}")
    for child in node["children"]:
        if isinstance(child, dict):
            _check_functions(child)
