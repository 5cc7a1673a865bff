"""Marks for `Annotated[...]`. Each stands for a keyword that a JSON Schema can have too."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from surehand.errors import DefinitionError


class _Mark:
    keywords: dict[str, Any]

    def __get_pydantic_json_schema__(self, core_schema: Any, generate: Callable[[Any], dict[str, Any]]) -> Any:
        return generate(core_schema) | self.keywords

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.keywords})"


class Prefer(_Mark):
    """Which way a date with no year, or a bare weekday, is read: `"x-prefer"`."""

    def __init__(self, direction: Literal["future", "past"]) -> None:
        self.keywords = {"x-prefer": direction}
        check_marks(self.keywords)


class Sensitive:
    """An argument that is masked in logs, and encrypted where it must be stored: `"x-sensitive"`."""

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, generate: Callable[[Any], dict[str, Any]]) -> Any:
        return generate(core_schema) | {"x-sensitive": True}  # So that it also works with no brackets.


class Aliases(_Mark):
    """Other words that are read as one of a field's choices (`"x-aliases"`), or as its key (`"x-names"`).

    Write `Aliases({"celsius": ["摄氏度", "C"]})` for choices, and `Aliases(names=["town"])` for the key.
    """

    def __init__(self, choices: Mapping[str, str | Iterable[str]] | None = None, *, names: Iterable[str] = ()) -> None:
        aliases = {choice: _listed(words) for choice, words in (choices or {}).items()}
        self.keywords = {name: value for name, value in (("x-aliases", aliases), ("x-names", _listed(names))) if value}
        check_marks(self.keywords)


def _listed(words: str | Iterable[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(word, str) for word in value)


def check_marks(schema: Mapping[str, Any]) -> None:
    """A misspelt mark would silently do nothing, so it is the author's mistake."""
    if schema.get("x-prefer", "past") not in ("future", "past"):
        raise DefinitionError(f'x-prefer must be "future" or "past", not {schema["x-prefer"]!r}.')
    if "x-names" in schema and not _is_words(schema["x-names"]):
        raise DefinitionError("x-names must be a list of the field's other keys.")
    if (aliases := schema.get("x-aliases")) is not None:
        if not isinstance(aliases, dict) or not all(map(_is_words, aliases.values())):
            raise DefinitionError('x-aliases must list the other words for each choice: {"celsius": ["摄氏度"]}.')
        if isinstance(schema.get("enum"), list) and (unknown := aliases.keys() - set(map(str, schema["enum"]))):
            raise DefinitionError(f"x-aliases names {min(unknown)!r}, which is not one of the choices.")
