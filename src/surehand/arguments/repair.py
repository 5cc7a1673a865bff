"""Repairs that the schema leads."""

from typing import Any

from surehand.arguments.shape import Shape
from surehand.core.result import Repair
from surehand.core.text import Path, field_name


def drop_nulls(shape: Shape, value: Any, path: Path, repairs: list[Repair]) -> Any:
    """Leave out null for an optional member that does not allow it, which is how strict modes say "not given"."""
    if shape.fits(value):
        return value
    if len(branches := shape.branches_for(value)) == 1:
        value = drop_nulls(branches[0], value, path, repairs)
    if isinstance(value, list):
        return [drop_nulls(shape.item(index), item, (*path, index), repairs) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, member in value.items():
        inner = shape.properties.get(name)
        if inner and member is None and name not in shape.required and not inner.fits(None):
            repairs.append(Repair(field_name((*path, name)), "null_dropped"))
        else:
            kept[name] = drop_nulls(inner, member, (*path, name), repairs) if inner else member
    return kept
