"""Valid arguments, spoilt in the ways that models spoil them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from surehand.schema.shape import Shape

_WIDE = str.maketrans("0123456789", "０１２３４５６７８９")


def dirty_forms(shape: Shape, arguments: dict[str, Any]) -> list[str]:
    """Texts that each have one fault, and that can mean nothing but `arguments`."""
    text = _json(arguments)
    spoilt = [_json(each) for each in _spoilt(shape, arguments) if isinstance(each, dict) and not shape.fits(each)]
    return [
        *spoilt,
        f"```json\n{text}\n```",
        f"{text[:-1]},}}",
        f"{{/* arguments */{text[1:]}",
        repr(arguments),
        _json(text),
        json.dumps(arguments, ensure_ascii=False, separators=("，", "：")),
        text[:-1],
        text[: len(text) // 2],
    ]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _spoilt(shape: Shape, value: Any) -> Iterator[Any]:
    """Copies of `value` with one change, at any depth."""
    branches = [branch for branch in shape.branches if branch.kinds != {"null"}]
    if len(branches) <= 1:  # Among several alternatives, a changed value may rightly be read as another one.
        yield from _disguises(branches[0] if branches else shape, value)
    if isinstance(value, dict | list) and not shape.properties:
        shape = next((branch for branch in branches if branch.fits(value)), shape)
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from ([*value[:at], each, *value[at + 1 :]] for each in _spoilt(shape.item(at), item))
    elif isinstance(value, dict):
        yield from (value | {name: None} for name in shape.properties if name not in value)
        for name, member in value.items():
            yield from (value | {name: each} for each in _spoilt(shape.member(name) or Shape(True), member))
            for other in _other_keys(shape, name):
                yield {other if key == name else key: value[key] for key in value}


def _other_keys(shape: Shape, name: str) -> list[str]:
    if name not in shape.properties:
        return []
    camel = re.sub(r"_(\w)", lambda found: found[1].upper(), name)
    keys = dict.fromkeys([camel, name.title().replace("_", "-"), *shape.properties[name].get("x-names", ())])
    return [key for key in keys if key not in shape.properties]


def _disguises(shape: Shape, value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        yield _json(value)
        if isinstance(value, list) and len(value) == 1 and _is_plain(value[0]):
            yield value[0]
        return
    if value is not None:
        yield [value]
    if isinstance(value, bool):
        yield from (str(value), "是" if value else "否")
    elif isinstance(value, int | float) and abs(value) < 2**53:
        yield from (str(value), str(value).translate(_WIDE), f"{value:,}")
    elif isinstance(value, str) and shape.choices and _is_plain(value):
        yield from (value.upper(), f" {value} ", *shape.get("x-aliases", {}).get(value, ()))
    elif isinstance(value, str) and shape.get("format") == "date" and "1900" < value < "2100":
        year, month, day = map(int, value.split("-"))
        yield from (f"{year}年{month}月{day}日", f"{year}/{month}/{day}")


def _is_plain(value: Any) -> bool:
    """Whether it could not be taken for JSON in a string, or for no value."""
    if isinstance(value, str):
        return value[:1].isalnum() and value not in ("null", "None")
    return isinstance(value, int | float)
