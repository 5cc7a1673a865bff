"""Arguments as they may be shown in a log, or to someone who approves them."""

from itertools import chain
from typing import Any

from surehand.schema.shape import Shape
from surehand.secrets.credentials import is_secret_name

MASKED = "[masked]"


def _is_marked(shape: Shape) -> bool:
    return bool(shape.get("x-sensitive") or shape.get("writeOnly") or shape.get("format") == "password")


def _is_sensitive(shape: Shape) -> bool:
    return _is_marked(shape) or any(map(is_secret_name, shape.properties))


def _takes_any_key(shape: Shape) -> bool:
    """Whether a value here, or an item of it, can be an object with keys that the schema does not name."""
    if "object" in shape.kinds and (shape.any_member is not None or shape.get("patternProperties")):
        return True
    parts = [*shape.properties.values(), *shape.branches]
    if "array" in shape.kinds:
        parts += [shape.item(at) for at in range(len(shape.get("prefixItems", ())) + 1)]
    return any(not part.schema for part in parts)


def has_sensitive(shape: Shape) -> bool:
    """Whether any field is marked as sensitive, or is named like a secret."""
    return shape.reaches(_is_sensitive)


def may_be_sensitive(shape: Shape, value: Any) -> bool:
    """False if `mask` would find nothing in a valid value. It takes a small part of that time."""
    if has_sensitive(shape):
        return True
    level = [value] if shape.reaches(_takes_any_key) else []
    keys: set[str] = set()
    while level:
        objects = [part for part in level if type(part) is dict]
        keys.update(*objects)
        members = chain(chain.from_iterable(map(dict.values, objects)), *(part for part in level if type(part) is list))
        level = [member for member in members if type(member) in (dict, list)]
    return any(map(is_secret_name, keys))


def _with_branches(shapes: list[Shape]) -> list[Shape]:
    found = list(dict.fromkeys(shapes))
    for shape in found:
        found += [branch for branch in shape.branches if branch not in found]
    return found


def mask(shape: Shape, value: Any, hidden: list[str]) -> Any:
    """A copy of `value` without its sensitive parts, whose texts are added to `hidden`."""
    return _mask([shape], value, hidden)


def _mask(shapes: list[Shape], value: Any, hidden: list[str]) -> Any:
    shapes = _with_branches(shapes)  # What is sensitive in any alternative is masked.
    if any(map(_is_marked, shapes)):
        return _hide(value, hidden)
    if isinstance(value, list):
        return [_mask([shape.item(at) for shape in shapes], item, hidden) for at, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    masked = {}
    for name, member in value.items():
        inner = [found for shape in shapes if (found := shape.member(name))]
        is_secret = is_secret_name(name) and not isinstance(member, bool)
        masked[name] = _hide(member, hidden) if is_secret else _mask(inner, member, hidden)
    return masked


def _hide(value: Any, hidden: list[str]) -> Any:
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            _hide(member, hidden)
    elif value is not None and not isinstance(value, bool):
        hidden.append(str(value))
    return None if value is None else MASKED
