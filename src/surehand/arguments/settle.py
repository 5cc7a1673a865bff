"""The last touch to valid arguments that no Python type converts: defaults filled in, and 5.0 as 5."""

from copy import deepcopy
from typing import Any

from surehand.schema.shape import Shape


def _wants_integer(shape: Shape) -> bool:
    return "integer" in shape.kinds and "number" not in shape.kinds


def needs_settling(shape: Shape) -> bool:
    """Whether `settle` can ever change a value of this shape."""
    return shape.reaches(lambda inner: _wants_integer(inner) or any("default" in part for part in inner.parts))


def settle(shape: Shape, value: Any, fills: bool = True) -> Any:
    """A copy of a valid value, with integers as `int` and, if it `fills`, the schema's defaults."""
    kind = type(value)
    if kind is float:
        if value.is_integer() and _wants_integer(shape):
            from decimal import Decimal

            return int(Decimal(repr(value)))  # By its digits: int(1e23) is not 10**23.
        return value
    if (kind is not dict and kind is not list) or not shape.schema:
        return value
    branch = next((branch for branch in shape.branches if branch.fits(value)), None) if shape.branches else None
    if kind is list:
        value = [settle(shape.item(index), item, fills) for index, item in enumerate(value)]
    else:
        value = {name: settle(shape.member(name) or shape, member, fills) for name, member in value.items()}
        for name, default in shape.defaults.items():
            if fills and name not in value:
                value[name] = deepcopy(default)
    return settle(branch, value, fills) if branch else value


def _has_defaults(shape: Shape) -> bool:
    return bool(shape.defaults)


def with_defaults(shape: Shape, value: Any) -> Any:
    """A valid value with the schema's defaults, to compare or show. It shares with `value` whatever gets none."""
    kind = type(value)
    if (kind is not dict and kind is not list) or not shape.reaches(_has_defaults):
        return value
    branch = next((branch for branch in shape.branches if branch.fits(value)), None) if shape.branches else None
    if kind is list:
        value = [with_defaults(shape.item(index), item) for index, item in enumerate(value)]
    else:
        value = dict(value)
        for name, member in value.items():
            if type(member) in (dict, list):
                value[name] = with_defaults(shape.member(name) or shape, member)
        for name, default in shape.defaults.items():
            value.setdefault(name, default)
    return with_defaults(branch, value) if branch else value
