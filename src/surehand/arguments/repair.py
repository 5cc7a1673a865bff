"""Repair of values, led by the schema. A value that fits is never touched, and one with two readings is left alone."""

import re
from datetime import datetime
from fractions import Fraction
from functools import cached_property
from json import JSONDecodeError
from math import inf
from typing import Any, NamedTuple

from surehand.arguments.explain import expected
from surehand.arguments.loose import read_loosely
from surehand.arguments.moments import read_moment, time_format
from surehand.arguments.parse import same
from surehand.arguments.refusal import check_deadline
from surehand.arguments.spelling import find_choices, find_key
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.core.result import Repair
from surehand.phrases.numbers import NARROW, read_number
from surehand.phrases.unclear import Unclear
from surehand.schema.shape import Shape, kind_of
from surehand.text import Path, field_name, listing, show

_TRUTHS = {"true": True, "yes": True, "是": True, "false": False, "no": False, "否": False}
_SEPARATOR = re.compile(r"[,，、;；\n]")


class Place(NamedTuple):
    """Where a value stands, and what the shapes above say of it."""

    path: Path = ()
    prefer: str | None = None
    aliased: Shape | None = None
    may_wrap: bool = True
    union: Shape | None = None  # All that is allowed here, while one alternative is being tried.

    def under(self, shape: Shape) -> "Place":
        if not shape.has_marks:
            return self
        aliased = shape if shape.get("x-aliases") else self.aliased
        return Place(self.path, shape.get("x-prefer", self.prefer), aliased, self.may_wrap, self.union)


class _Reading(NamedTuple):
    value: Any
    repairs: list[Repair]
    doubts: dict[Path, str]


class Mender:
    """Mends the arguments of one call, as far as it can. The caller validates them again.

    Attributes:
        repairs: What was changed.
        doubts: For a value that was left alone, a better message than the schema's own.
    """

    def __init__(self, context: Context, limits: Limits, *, only_nulls: bool, ends: float = inf) -> None:
        self.context = context
        self.limits = limits
        self.ends = ends
        self.only_nulls = only_nulls
        self.repairs: list[Repair] = []
        self.doubts: dict[Path, str] = {}
        # Without these, a recursive union would be tried an exponential number of times.
        self._readings: dict[tuple[Shape, Place, int], tuple[Any, _Reading]] = {}
        self._decoded: dict[str, Any] = {}

    @cached_property
    def now(self) -> datetime:
        """One instant for all of the call's phrases."""
        return self.context.local_now()

    def mend(self, shape: Shape, value: Any, place: Place) -> Any:
        """`value`, or its one reading as what `shape` wants."""
        if shape.fits(value):
            return value
        check_deadline(self.ends)
        place = place.under(shape)
        if shape.branches and not (shape.choices is not None and isinstance(value, str)):
            value = self._union(shape, value, place)
            if shape.schema.keys().isdisjoint(("type", "properties", "items", "allOf")) or shape.fits(value):
                return value
        if isinstance(value, dict) and "object" in shape.kinds:
            return self._object(shape, value, place)
        if isinstance(value, list) and "array" in shape.kinds:
            # For a list of lists, [1, 2] could be one row or two.
            may_wrap = len(value) == 1
            places = (Place((*place.path, at), place.prefer, place.aliased, may_wrap) for at in range(len(value)))
            return [self.mend(shape.item(at), value[at], inner) for at, inner in enumerate(places)]
        if self.only_nulls or value is None:
            return value
        try:
            return self._convert(shape, value, place)
        except Unclear as doubt:
            timed = time_format(shape) in ("date", "date-time", "date-range")
            clock = f" It is now {self.now:%A} {self.now.isoformat(timespec='seconds')}." if timed else ""
            self.doubts[place.path] = f"{show(value)} {doubt}. Send {expected(place.union or shape)}.{clock}"
            return value

    def _note(self, place: Place, kind: str, before: Any = None, after: Any = None) -> Any:
        self.repairs.append(Repair(field_name(place.path), kind, before, after))
        return after

    def _convert(self, shape: Shape, value: Any, place: Place) -> Any:
        kind = time_format(shape)
        if isinstance(value, list):
            if kind == "date-range" and len(value) == 2:
                self._note(place, "pair_for_range")
                return self.mend(shape, dict(zip(("start", "end"), value, strict=True)), place)
            if len(value) != 1 or value[0] is None:
                return value
            self._note(place, "list_for_item")
            return self.mend(shape, value[0], place)
        if isinstance(value, str):
            if value.lstrip()[:1] in ("[", "{") and not shape.kinds.isdisjoint(("array", "object")):
                return self._decode(shape, value, place)
            if _says_null(shape, value) and shape.fits(None):
                return self._note(place, "null_as_text", value, None)
        if type(value) is int and kind == "date" and 10**7 <= value < 10**8:
            return self._note(place, "time", value, read_moment(kind, str(value), self.now, place.prefer))
        if kind and isinstance(value, str):
            return self._note(place, "time", value, read_moment(kind, value, self.now, place.prefer))
        if shape.choices is not None and type(value) in (str, int):
            if len(found := find_choices(shape, str(value), place.aliased)) > 1:
                raise Unclear(f"could be any of {listing(found)}")
            if found:
                return self._note(place, "choice", value, found[0])
        if isinstance(value, str) and (scalar := self._scalar(shape, value, place)) is not value:
            return scalar
        wants_list = "array" in shape.kinds and kind_of(value) not in shape.kinds
        return self._wrap(shape, value, place) if wants_list and place.may_wrap else value

    def _scalar(self, shape: Shape, text: str, place: Place) -> Any:
        if "string" in shape.kinds and shape.choices is None:
            return text  # Text is wanted here, so this text broke a rule and is not another type in disguise.
        if "boolean" in shape.kinds and (word := text.translate(NARROW).strip().casefold()) in _TRUTHS:
            return self._note(place, "boolean", text, _TRUTHS[word])
        if "integer" not in shape.kinds:
            return text
        try:
            return self._note(place, "number", text, _json_number(read_number(text)))
        except Unclear:
            if shape.kinds <= {"integer", "number", "null"} and shape.choices is None:
                raise
            return text

    def _decode(self, shape: Shape, text: str, place: Place) -> Any:
        if text not in self._decoded:
            try:
                self._decoded[text] = read_loosely(text, self.limits, self.ends)[0]
            except JSONDecodeError:
                raise Unclear("looks like JSON in a string, but is cut off or broken") from None
        self._note(place, "json_as_text")
        return self.mend(shape, self._decoded[text], place)

    def _wrap(self, shape: Shape, value: Any, place: Place) -> Any:
        item = shape.item(0)
        if isinstance(value, dict) and not (value and (item.properties or item.branches or item.kinds == {"object"})):
            return value
        if isinstance(value, str):
            if not value.strip() or _says_null(item, value):
                return value
            if _SEPARATOR.search(value) and item.choices is None and not time_format(item):
                raise Unclear("could be one item or several")
        self._note(place, "item_for_list")
        return [self.mend(item, value, Place((*place.path, 0), place.prefer, place.aliased, may_wrap=False))]

    def _object(self, shape: Shape, value: dict[str, Any], place: Place) -> dict[str, Any]:
        mended = {}
        for key, member in (value if self.only_nulls else self._rename(shape, value, place)).items():
            inner, here = shape.member(key), Place((*place.path, key), place.prefer)
            if inner is None or inner.fits(member):
                mended[key] = member
            elif key in shape.properties and key not in shape.required and self._is_absent(inner, member):
                self._note(here, "empty_dropped", member)
            else:
                mended[key] = self.mend(inner, member, here)
        return mended

    def _is_absent(self, shape: Shape, value: Any) -> bool:
        if self.only_nulls or not isinstance(value, str):
            return value is None
        return not value.strip() or (_says_null(shape, value) and "null" not in shape.kinds)

    def _rename(self, shape: Shape, value: dict[str, Any], place: Place) -> dict[str, Any]:
        renamed: dict[str, Any] = {}
        for key, member in value.items():
            check_deadline(self.ends)
            name = None if key in shape.properties else find_key(shape, key)
            # Where extra keys are allowed, this one fits as it is, unless the object is incomplete without it.
            if name is None or (shape.member(key) is not None and (name not in shape.required or name in value)):
                renamed[key] = member
            elif same(member, value.get(name, renamed.get(name, member))):
                renamed[name] = member
                self._note(Place((*place.path, name)), "key", key, name)
            else:
                renamed[key] = member
                self.doubts[(*place.path, key)] = f"repeats {show(name)} with another value. Send only that key."
        return renamed

    def _union(self, shape: Shape, value: Any, place: Place) -> Any:
        inside = place if place.union else place._replace(union=shape)
        readings = [(branch, self._try(branch, value, inside)) for branch in shape.branches]
        fitting = [reading for branch, reading in readings if branch.fits(reading.value)]
        # A reading that keeps the value's form goes first: "5" for `int | list[int]` is 5.
        fitting = [reading for reading in fitting if _form(reading.value) == _form(value)] or fitting
        if any(not same(reading.value, fitting[0].value) for reading in fitting):
            self.doubts[place.path] = f"{show(value)} can be read in more than one way. Send {expected(shape)}."
            return value
        if not fitting:
            # Nothing will run. The nearest reading is kept, so that the refusal names only the real faults.
            tried = [(branch, reading) for branch, reading in readings if reading.repairs or reading.doubts]
            meant = shape.branches_for(value)
            fitting = [reading for branch, reading in tried if branch in meant] or [reading for _, reading in tried]
            fitting = [] if isinstance(value, dict) and len(fitting) > 1 else fitting
            # An alternative that found several readings came nearer than one that found none.
            fitting.sort(key=lambda reading: "is ambiguous" not in reading.doubts.get(place.path, ""))
        elif value == "None" and any(branch.choices for branch in shape.branches) and fitting[0].value is None:
            return value
        for reading in fitting[:1]:
            self.repairs += reading.repairs
            self.doubts |= reading.doubts
            return reading.value
        return value

    def _try(self, shape: Shape, value: Any, place: Place) -> _Reading:
        key = (shape, place, id(value))
        if key not in self._readings:
            outer = self.repairs, self.doubts
            self.repairs, self.doubts = [], {}
            reading = _Reading(self.mend(shape, value, place), self.repairs, self.doubts)
            self.repairs, self.doubts = outer
            if _form(reading.value) == "scalar":
                return reading
            self._readings[key] = value, reading  # The value is held, so that its id stays its own.
        return self._readings[key][1]


def _form(value: Any) -> str:
    return kind_of(value) if isinstance(value, dict | list) else "scalar"


def _says_null(shape: Shape, text: str) -> bool:
    # Among choices, "None" may be a choice that the model hoped for, such as no notification.
    return text == "null" or (text == "None" and shape.choices is None)


def _json_number(number: Fraction) -> int | float:
    if abs(number) > 10**308:
        raise Unclear("is too large")
    if number.denominator == 1:
        return number.numerator
    nearest = float(number)
    is_decimal = pow(10, 1100, number.denominator) == 0
    if is_decimal and Fraction(repr(nearest)) != number:
        raise Unclear("has more digits than a JSON number can keep")
    return nearest
