"""Whether two values mean the same."""

from contextlib import suppress
from datetime import datetime, time, timedelta
from typing import Any

from pydantic import TypeAdapter

from surehand.arguments.repair import Mender, Place
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.schema.shape import Shape

_TIMES: dict[str, Any] = {"date-time": datetime, "time": time, "duration": timedelta}


def wrong_arguments(shape: Shape, wanted: dict[str, Any], got: dict[str, Any], context: Context) -> list[str]:
    """The names of those that differ. What a case wants is repaired as a call is, so it can say `tomorrow`."""
    mender, got = Mender(context, Limits(), only_nulls=False), shape.defaults | got
    return [
        name
        for name, value in wanted.items()
        if (member := shape.member(name)) is None
        or not _same(member, value if value is None else mender.mend(member, value, Place()), got.get(name))
    ]


def _same(shape: Shape, wanted: Any, got: Any) -> bool:
    shape = next(iter(shape.branches_for(got)), shape)
    if isinstance(wanted, dict) and isinstance(got, dict):
        wanted, got = shape.defaults | wanted, shape.defaults | got
        return all(_same(shape.member(name) or Shape(True), wanted.get(name), got.get(name)) for name in wanted | got)
    if isinstance(wanted, list) and isinstance(got, list):
        if len(wanted) != len(got):
            return False
        if shape.get("uniqueItems"):
            return all(any(_same(shape.item(0), each, item) for item in got) for each in wanted)
        return all(_same(shape.item(at), each, got[at]) for at, each in enumerate(wanted))
    if isinstance(wanted, str) and isinstance(got, str) and (kind := _TIMES.get(shape.get("format"))):
        with suppress(ValueError):
            read = TypeAdapter(kind).validate_python
            return bool(read(wanted) == read(got))
    if type(wanted) is int and not shape.fits(wanted):  # In YAML, an order's number is typed with no quotes.
        wanted = str(wanted)
    return _equal(wanted, got)


def holds(wanted: Any, got: Any) -> bool:
    """Whether a result is as wanted. Of an object, only the wanted keys are looked at."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        return all(name in got and holds(value, got[name]) for name, value in wanted.items())
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(holds, wanted, got))
    if isinstance(wanted, str) and isinstance(got, str):
        with suppress(ValueError):
            first, second = datetime.fromisoformat(wanted), datetime.fromisoformat(got)
            if first.tzinfo and second.tzinfo:
                return first == second
    if isinstance(got, float) and type(wanted) in (int, float):
        return bool(abs(wanted - got) <= 1e-12 * abs(got))  # As with 0.1 + 0.2.
    return _equal(wanted, got)


def _equal(wanted: Any, got: Any) -> bool:
    return isinstance(wanted, bool) == isinstance(got, bool) and bool(wanted == got)
