"""Strict JSON, within the limits of size and depth."""

import json
import math
import re
from collections.abc import Mapping
from json.scanner import make_scanner
from typing import Any

from surehand.arguments.refusal import Refusal
from surehand.core.limits import Limits
from surehand.core.result import Issue
from surehand.text import clip

CUT_OFF: Any = object()
"""Stands for arguments that the provider says were cut off, however whole they look."""

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_LONG_NUMBER = re.compile(r'"(?:[^"\\]++|\\.)*+"|(?<![\d.])(?=[\d.]{17})(\d++\.\d++)')


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        for name, value in pairs:
            if value is not result[name] and not same(value, result[name]):
                raise Refusal.of([Issue(clip(name), "is given twice, with different values. Send it once.")])
    return result


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it, where `true` is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[name], other[name]) for name in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _float(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        return _not_a_number(text)
    if not number.is_integer() or (len(text) < 16 and number):
        return number
    # A whole float passes for an integer, so it must be the very number that was written.
    from decimal import Decimal

    if (written := Decimal(text)) == Decimal(repr(number)):
        return number
    if written != written.to_integral_value():
        raise _rounded(text)
    return int(written)


def refuse_rounding(text: str) -> None:
    """For a skill that takes a `Decimal`: refuse a JSON number with more digits than a float keeps."""
    from decimal import Decimal

    for number in _LONG_NUMBER.findall(text):
        if number and Decimal(number) != Decimal(repr(float(number))):
            raise _rounded(number)


def _rounded(number: str) -> Refusal:
    return Refusal(f"{clip(number, 40)} has more digits than a JSON number keeps. Send it as text.")


def _not_a_number(text: str) -> float:
    raise Refusal(f"The arguments hold {clip(text, 20)}, which is not a finite number.")


def _plain(value: Any) -> Any:
    """The JSON form of a Python value that a program passed in a mapping."""
    from pydantic_core import to_jsonable_python

    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "get_secret_value"):
        return value.get_secret_value()
    if hasattr(value, "model_dump"):  # In Python mode, so that a secret inside is not turned into stars.
        return value.model_dump(by_alias=True, round_trip=True)
    return to_jsonable_python(value)


_decoder = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float, parse_constant=_not_a_number)
# Most calls are one short, flat object. They need no hook for their keys, nor `decode`'s care for space around them.
_scan = make_scanner(json.JSONDecoder(parse_float=_float, parse_constant=_not_a_number))  # type: ignore[arg-type]
_SHORT = 400
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def as_text(arguments: Any, limits: Limits) -> str:
    """The arguments as JSON text within the size limit. A mapping goes through text too, so that both read alike."""
    if type(arguments) is str and arguments.isascii() and len(arguments) <= limits.argument_bytes:
        return arguments
    try:
        if isinstance(arguments, str):
            text = arguments
        elif isinstance(arguments, bytes):
            # Too many bytes may have been cut inside a character, which is not the fault to report.
            text = arguments.decode("latin-1" if len(arguments) > limits.argument_bytes else "utf-8-sig")
        elif arguments is CUT_OFF:
            raise cut_off()
        elif isinstance(arguments, Refusal):  # From a door that has refused the call itself, and wants it recorded.
            raise arguments
        else:
            text = "{}" if arguments is None else _encode(arguments)
        too_large = len(text) > limits.argument_bytes or (
            not text.isascii() and len(text.encode()) > limits.argument_bytes
        )
    except RecursionError:
        raise too_deep(limits) from None
    except UnicodeError:
        raise _not_unicode() from None
    except (TypeError, ValueError):
        raise Refusal("The arguments hold a value that JSON cannot express.") from None
    if too_large:
        raise Refusal(f"The arguments are over the limit of {limits.argument_bytes:,} bytes.", "too_large")
    return text


def parse(text: str, limits: Limits) -> Any:
    """Read strict JSON. Raises `JSONDecodeError` for bad syntax, and `Refusal` for what no repair could mend."""
    if len(text) < _SHORT and "\\u" not in text and "[" not in text and text.rfind("{") == 0:
        try:
            value, end = _scan(text, 0)
            if end == len(text) and len(value) > text.count(","):  # So no key stands twice.
                return value
        except (StopIteration, ValueError, ArithmeticError):
            pass
    try:
        value = _decoder.decode(text)
        if "\\u" in text and _SURROGATE.search(text):
            _encode(value).encode()
    except RecursionError:
        raise too_deep(limits) from None
    except UnicodeError:
        raise _not_unicode() from None
    except json.JSONDecodeError:
        raise
    except (ValueError, ArithmeticError):
        raise Refusal("A number in the arguments has too many digits.") from None
    if len(text) > 2 * limits.depth and text.count("{") + text.count("[") > limits.depth:
        check_depth(value, limits)
    return value


def check_depth(value: Any, limits: Limits) -> None:
    """Refuse a value that nests too deeply."""
    level = [value]
    for _ in range(limits.depth):
        groups = (part.values() if type(part) is dict else part for part in level if type(part) in (dict, list))
        if not (level := [member for group in groups for member in group if type(member) in (dict, list)]):
            return
    raise too_deep(limits)


def too_deep(limits: Limits) -> Refusal:
    """The refusal for arguments that nest too deeply."""
    return Refusal(f"The arguments nest more than {limits.depth} levels deep.", "too_large")


def not_json(error: json.JSONDecodeError) -> Refusal:
    """The refusal for bad syntax. It quotes nothing, since the text may hold a secret."""
    cause = error.msg.removesuffix(" at")
    return Refusal(f"The arguments are not JSON ({cause}). Send one whole JSON object, and nothing else.")


def cut_off() -> Refusal:
    """The refusal for arguments that end too soon."""
    return Refusal("The arguments were cut off before their end. Send the whole call again.")


def _not_unicode() -> Refusal:
    return Refusal("The arguments are not valid Unicode text.")
