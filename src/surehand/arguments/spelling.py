"""Keys and choices that are written in another style. A misspelling is not a style, and never matches."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from surehand.phrases.numbers import NARROW
from surehand.schema.shape import Shape
from surehand.text import dumps

_LONGEST = 200
_KEY_BREAK = re.compile(r"[\s_-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")
# Between digits, or at either end, a hyphen is a range or a sign.
_CHOICE_BREAK = re.compile(r"\s+|(?<=[^\W\d_])[_-](?=[^\W_])|(?<=\d)[_-](?=[^\W\d_])")
_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_]) (?=[^\W\d_])")
_BESIDE_CHINESE = re.compile(r" (?=[一-鿿])|(?<=[一-鿿]) ")


def key_words(key: str) -> tuple[str, ...]:
    """`returnDate`, `return_date` and `Return-Date` have the same words."""
    return tuple(word.casefold() for word in _KEY_BREAK.split(key.translate(NARROW)) if word)


def _table(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    table: dict[Any, list[Any]] = {}
    for spelling, meaning in pairs:
        if meaning not in table.setdefault(spelling, []):
            table[spelling].append(meaning)
    return table


@lru_cache(maxsize=1024)
def _keys(shape: Shape) -> dict[tuple[str, ...], list[str]]:
    def spellings(name: str, member: Shape) -> list[str]:
        first, *rest = name.split("_")
        return [name, first + "".join(word.capitalize() for word in rest), *member.get("x-names", ())]

    members = shape.properties.items()
    return _table((key_words(spelling), name) for name, member in members for spelling in spellings(name, member))


def find_key(shape: Shape, key: str) -> str | None:
    """The one property that `key` is another spelling of."""
    found = _keys(shape).get(key_words(key), []) if len(key) <= _LONGEST else []
    return found[0] if len(found) == 1 else None


def _fold(text: str) -> str:
    return _BESIDE_CHINESE.sub("", _CHOICE_BREAK.sub(" ", text.translate(NARROW).strip()).casefold())


@lru_cache(maxsize=1024)
def _choices(shape: Shape, aliased: Shape | None) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    texts = [choice for choice in shape.choices or () if isinstance(choice, str)]
    aliases: Mapping[str, list[str]] = aliased.get("x-aliases") if aliased else {}
    named = {choice if isinstance(choice, str) else dumps(choice): choice for choice in shape.choices or ()}
    pairs = [(text, text) for text in texts]
    pairs += [(alias, named[name]) for name, others in aliases.items() if name in named for alias in others]
    folded = [(_fold(spelling), choice) for spelling, choice in pairs]
    joined = [(_BETWEEN_LETTERS.sub("", spelling), choice) for spelling, choice in folded]
    return _table(pairs), _table(folded + joined)


def find_choices(shape: Shape, text: str, aliased: Shape | None) -> list[Any]:
    """The choices that `text` can mean: itself but for spaces, case or width, or an alias declared on `aliased`."""
    exact, folded = _choices(shape, aliased)
    return exact.get(text.strip()) or (folded.get(_fold(text), []) if len(text) <= _LONGEST else [])
