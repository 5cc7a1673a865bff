"""Hypothesis strategies for the values that fit a schema.

hypothesis-jsonschema makes the numbers and the text. It reads only draft 7 and no recursive reference, so objects,
lists and unions are made here.
"""

from collections.abc import Mapping
from datetime import UTC, timedelta, timezone
from functools import cache
from typing import Any

from surehand.arguments.moments import time_format
from surehand.core.extras import needs_extra
from surehand.schema.shape import Shape

with needs_extra("test", "Fuzzing"):
    from hypothesis import strategies as st
    from hypothesis_jsonschema import from_schema

Values = st.SearchStrategy[Any]

_FULL_DEPTH = 5  # Below this, only what is required is made.
_DEEPEST = 16
_MORE_ITEMS = 5
_KINDS = ("null", "boolean", "integer", "number", "string", "array", "object")  # The simplest first.
_RULES = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength")
_JOINS = ("anyOf", "oneOf", "allOf", "$ref", "$defs")
_AWKWARD = (
    0,
    -1,
    2**31,
    2**63,
    1e308,
    " ",
    "\n",
    "上海",
    "１２",
    "²",
    "😀",
    "'",
    '"',
    "\\",
    "%s",
    "{x}",
    "-1",
    "a" * 300,
)

_ZONES = st.sampled_from([UTC, timezone(timedelta(hours=8)), timezone(-timedelta(hours=3, minutes=30))])
_WORDS = st.text("abcxyz019", min_size=1, max_size=8)
# A handler may well connect to what it is given, so each address is one that is reserved never to exist.
_HOSTS = _WORDS.map("{}.invalid".format)
_URLS = st.builds("https://{}{}".format, _HOSTS, st.sampled_from(["", "/", ":8443/a?b=c#d", "/%20"]))
_FORMATS: dict[str, Values] = {
    "date": st.dates().map(str),
    "date-time": st.datetimes(timezones=_ZONES).map(lambda moment: moment.isoformat()),
    "time": st.times(timezones=st.none() | _ZONES).map(str),
    "duration": st.builds(
        "{}P{}DT{}S".format, st.sampled_from(["", "-"]), st.integers(0, 10**6), st.integers(0, 10**5)
    ),
    "uuid": st.uuids().map(str),
    "uuid4": st.uuids(version=4).map(str),
    "ipv4": st.integers(1, 254).map("192.0.2.{}".format),
    "ipv6": st.integers(1, 0xFFFF).map("2001:db8::{:x}".format),
    **dict.fromkeys(("email", "idn-email"), st.builds("{}@{}".format, _WORDS, _HOSTS)),
    **dict.fromkeys(("hostname", "idn-hostname"), _HOSTS),
    **dict.fromkeys(("uri", "iri", "url", "uri-reference", "iri-reference"), _URLS),
}


def valid_arguments(root: Shape, given: Mapping[str, Any]) -> Values:
    """Arguments that fit. A field in `given` has that value, or is drawn from that strategy."""

    @cache
    def alternatives(shape: Shape) -> list[Shape]:
        """Each branch of a union, with what is said beside the union."""
        beside = [{key: part[key] for key in part if key not in _JOINS} for part in shape.parts]
        return [Shape({"allOf": [*beside, branch.schema]}, root) for branch in shape.branches]

    @cache
    def values(shape: Shape, depth: int) -> Values:
        if depth > _DEEPEST:
            return st.nothing()
        if shape.choices is not None:
            made = [st.just(choice) for choice in shape.choices]
        elif shape.branches:
            made = [values(each, depth) for each in alternatives(shape)]
        else:
            made = [of_kind(shape, kind, depth) for kind in _KINDS if kind in shape.kinds]
        return st.one_of(made).filter(shape.fits) if depth else st.one_of(made)

    def of_kind(shape: Shape, kind: str, depth: int) -> Values:
        if kind == "array":
            return lists(shape, depth)
        return objects(shape, depth) if kind == "object" else _scalars(shape, kind)

    def lists(shape: Shape, depth: int) -> Values:
        least, first = shape.get("minItems", 0), len(shape.get("prefixItems", ()))
        most = min(max(least, first) + _MORE_ITEMS, shape.get("maxItems", 10**9)) if depth < _FULL_DEPTH else least
        first = min(first, most)
        head = st.tuples(*(values(shape.item(at), depth + 1) for at in range(first))).map(list)
        if most == first or shape.get("items") is False:
            return head
        unique = repr if shape.get("uniqueItems") else None
        item = values(shape.item(first), depth + 1)
        rest = st.lists(item, min_size=max(least - first, 0), max_size=most - first, unique_by=unique)
        return st.builds(list.__add__, head, rest)

    def objects(shape: Shape, depth: int) -> Values:
        if time_format(shape) == "date-range":
            ends = st.lists(_FORMATS["date"], min_size=2, max_size=2)
            return ends.map(lambda days: {"start": min(days), "end": max(days)})
        required = {name: values(shape.member(name) or Shape(False), depth + 1) for name in shape.required}
        if not depth:
            required |= {
                name: each if isinstance(each, st.SearchStrategy) else st.just(each) for name, each in given.items()
            }
        if depth >= _FULL_DEPTH:
            return st.fixed_dictionaries(required)
        optional = {name: values(each, depth + 1) for name, each in shape.properties.items() if name not in required}
        listed = st.fixed_dictionaries(required, optional=optional)
        if shape.properties or not depth:
            return listed
        return st.builds(dict.__or__, mappings(shape, depth), listed)

    def mappings(shape: Shape, depth: int) -> Values:
        names = [Shape({"pattern": pattern}) for pattern in shape.get("patternProperties", ())]
        keys = st.one_of([_scalars(each, "string") for each in names or [Shape(shape.get("propertyNames", {}), root)]])
        pairs = keys.flatmap(lambda key: st.tuples(st.just(key), values(shape.member(key) or Shape(False), depth + 1)))
        least = shape.get("minProperties", 0)
        return st.lists(pairs, min_size=least, max_size=least + _MORE_ITEMS).map(dict)

    return values(root, 0).filter(root.fits)


def _scalars(shape: Shape, kind: str) -> Values:
    if kind == "string" and shape.get("format") in _FORMATS:
        return _FORMATS[shape.get("format")]
    if kind == "string" and shape.choices:
        return st.sampled_from(shape.choices)
    rules = {key: shape.get(key) for key in (*_RULES, "pattern", "format") if shape.get(key) is not None}
    made = from_schema(rules | {"type": kind})
    # The author's examples get past a handler's own checks, where random text seldom does.
    known = [*shape.get("examples", ()), shape.get("default"), *_AWKWARD]
    known = [each for each in known if isinstance(each, str if kind == "string" else int | float) and shape.fits(each)]
    return made | st.sampled_from(known) if known and kind not in ("null", "boolean") else made
