"""Say why a value does not fit, so that a model can mend it in one turn."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from jsonschema_rs import ValidationError, ValidationErrorKind

from surehand.arguments.refusal import MOST_ISSUES
from surehand.core.result import Issue
from surehand.schema.shape import Shape, kind_of
from surehand.schema.validator import BOUNDED_PATTERN, TOO_COSTLY
from surehand.text import Path, clip, did_you_mean, dumps, field_name, listing, show

_KINDS = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_FORMATS = {
    "date": 'a date such as "2027-01-31"',
    "date-time": 'a date and time such as "2027-01-31T09:00:00+08:00"',
    "time": 'a time of day such as "09:00:00"',
    "duration": 'a length of time such as "PT1H30M" or "P2D"',
}
_RULES = {
    "minimum": "be at least {}",
    "maximum": "be at most {}",
    "exclusiveMinimum": "be above {}",
    "exclusiveMaximum": "be below {}",
    "multipleOf": "be a multiple of {}",
    "minLength": "have a length of at least {}",
    "maxLength": "have a length of at most {}",
    "pattern": "match the pattern {}",
    "minItems": "have a length of at least {}",
    "maxItems": "have a length of at most {}",
    "uniqueItems": "not repeat an item",
    "minProperties": "have at least {} keys",
    "maxProperties": "have at most {} keys",
    "dependentRequired": "give these keys together: {}",
    "oneOf": "fit exactly one of its alternatives",
    "propertyNames": "have keys that fit {}",
}


def explain(shape: Shape, value: Any, doubts: Mapping[Path, str]) -> list[Issue]:
    """The first issues of a value that does not fit. Where repair had a doubt, that is the message."""
    issues = []
    for path, message in islice(_issues(shape, value, ()), MOST_ISSUES + 1):
        issues.append(Issue(field_name(path), doubts.get(path) or (message if path else f"The arguments {message}")))
    return issues


def expected(shape: Shape) -> str:
    """What a valid value is, in a few words."""
    if shape.choices is not None:
        return f"one of {listing(shape.choices)}" if len(shape.choices) != 1 else listing(shape.choices)
    if shape.branches and "type" not in shape.schema:
        return " or ".join(dict.fromkeys(map(expected, shape.branches)))
    if "string" in shape.kinds and (name := shape.get("format")):
        return _FORMATS.get(name, f"text in the format {name}")
    if shape.kinds == {"object"} and shape.properties:
        return f"an object with the keys {listing(shape.properties)}"
    kinds = shape.kinds - {"integer"} if "number" in shape.kinds else shape.kinds
    return "a value" if len(kinds) >= 6 else " or ".join(words for kind, words in _KINDS.items() if kind in kinds)


def _issues(shape: Shape, value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if shape.fits(value):
        return
    found = False
    for found_issue in _inner_issues(shape, value, path):
        found = True
        yield found_issue
    if not found:
        yield path, _broken_rule(shape, value)


def _inner_issues(shape: Shape, value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if kind_of(value) not in shape.kinds or shape.choices is not None:
        return
    if isinstance(value, dict):
        yield from _member_issues(shape, value, path)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _issues(shape.item(index), item, (*path, index))
    if (branches := shape.branches_for(value)) and not any(branch.fits(value) for branch in branches):
        if isinstance(value, dict) and (issue := _wrong_tag(branches, value, path)):
            yield issue
            return
        # Only the nearest is followed: to follow all would take exponential time in a recursive union.
        yield from _issues(min(branches, key=lambda branch: _distance(branch, value)), value, path)


def _wrong_tag(branches: list[Shape], value: dict[str, Any], path: Path) -> tuple[Path, str] | None:
    """Where one key tells the alternatives apart and names none of them, all are listed."""
    for name in branches[0].required if len(branches) > 1 else ():
        tags = [tag for branch in branches if (tag := branch.properties.get(name)) and len(tag.choices or ()) == 1]
        if len(tags) == len(branches) and not (name in value and any(tag.fits(value[name]) for tag in tags)):
            wanted = f"one of {listing([choice for tag in tags for choice in tag.choices or ()])}"
            if name not in value:
                return (*path, name), f"is required, but missing. It must be {wanted}."
            return (*path, name), f"must be {wanted}, not {show(value[name])}."
    return None


def _distance(shape: Shape, value: Any) -> int:
    if not isinstance(value, dict):
        return 0
    return sum(shape.member(name) is None for name in value) + sum(name not in value for name in shape.required)


def _member_issues(shape: Shape, value: dict[str, Any], path: Path) -> Iterator[tuple[Path, str]]:
    for name in shape.required:
        if name not in value:
            wanted = f" It must be {expected(shape.properties[name])}." if name in shape.properties else ""
            yield (*path, name), f"is required, but missing.{wanted}"
    for name, member in value.items():
        if (inner := shape.member(name)) is not None:
            yield from _issues(inner, member, (*path, name))
        else:
            known = f"The known keys are {listing(shape.properties)}." if shape.properties else "No key is expected."
            hint = did_you_mean(name, shape.properties.keys() - value.keys())
            yield (*path, name), f"is not a known key.{hint} {known}"


def _broken_rule(shape: Shape, value: Any) -> str:
    keyword = ""
    try:
        shape.validator.validate(value)
    except ValidationError as error:
        steps = error.schema_path
        keyword = "propertyNames" if "propertyNames" in steps else str(steps[-1]) if steps else ""
        if keyword == BOUNDED_PATTERN:
            if TOO_COSTLY in error.message:
                return f"{TOO_COSTLY}, {clip(shape.get('pattern', ''), 200)}. Send a shorter text."
            keyword = "pattern"
        if isinstance(error.kind, ValidationErrorKind.UnevaluatedProperties):
            return f"cannot have the keys {listing(error.kind.unexpected, 5)}."
    typed = kind_of(value) in shape.kinds and shape.choices is None
    if typed and keyword in _RULES and (bound := shape.get(keyword)) is not None:
        if keyword == "pattern" and shape.get("format") == "duration":
            return f"must be {expected(shape)}, in weeks or smaller units, but is {show(value)}."
        rule = _RULES[keyword].format(clip(bound if isinstance(bound, str) else dumps(bound), 200))
        return f"must {rule}, but is {show(value)}."
    if typed and keyword != "format":
        return f"must keep the schema's {keyword or 'false'} rule, which {show(value)} does not."
    choices = [choice for choice in shape.choices or () if isinstance(choice, str)]
    hint = did_you_mean(value, choices) if isinstance(value, str) else ""
    return f"must be {expected(shape)}, not {show(value)}.{hint}"
