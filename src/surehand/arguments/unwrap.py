"""Repair of the arguments as a whole: their syntax, and what they are wrapped in."""

from json import JSONDecodeError
from typing import Any

from surehand.arguments.loose import CutOff, read_loosely
from surehand.arguments.parse import cut_off, not_json
from surehand.arguments.refusal import Refusal
from surehand.arguments.spelling import key_words
from surehand.core.limits import Limits
from surehand.core.result import Repair
from surehand.schema.shape import Shape
from surehand.text import show

_CONTENTS = ("arguments", "parameters", "args", "input")
_LABELS = ("name", "skill", "tool", "id", "type")
_MOST_LAYERS = 4


def read_text(text: str, limits: Limits, repairs: list[Repair], ends: float) -> Any:
    """The value of text that is almost JSON."""
    if not text.strip():
        repairs.append(Repair("", "empty"))
        return {}
    try:
        value, kinds = read_loosely(text, limits, ends)
    except CutOff:
        raise cut_off() from None
    except JSONDecodeError as error:
        raise not_json(error) from None
    repairs += [Repair("", kind) for kind in kinds]
    return value


def unwrap(value: Any, shape: Shape, name: str, limits: Limits, repairs: list[Repair], ends: float) -> Any:
    """Take off layers of encoding and `{"name", "arguments"}` wrappers."""
    for _ in range(_MOST_LAYERS):
        if value is None:
            repairs.append(Repair("", "empty"))
            return {}
        if isinstance(value, str) and value.lstrip()[:1] in ("{", '"', "`", ""):
            repairs.append(Repair("", "double_encoding"))
            value = read_text(value, limits, repairs, ends)
        elif isinstance(value, dict) and (contents := _contents(value, shape)) and not shape.fits(value):
            for label in (value[key] for key in _LABELS[:3] if key in value):
                if not isinstance(label, str) or _words(label) != _words(name):
                    raise Refusal(f"These are arguments for {show(label)}, but {show(name)} was called.")
            repairs.append(Repair("", "wrapper"))
            value = value[contents]
        else:
            break
    return value


def _contents(value: dict[str, Any], shape: Shape) -> str | None:
    """The key that holds the arguments, if `value` is a wrapper and not the skill's own arguments."""
    found = [key for key in _CONTENTS if key in value]
    if len(found) != 1 or found[0] in shape.properties or not value.keys() <= {*_LABELS, *found}:
        return None
    # Beside the wrapped ones, `id` or `type` may be an argument of this skill, which must not be dropped.
    if any(key in value and key in shape.properties for key in _LABELS[3:]):
        return None
    inside = value[found[0]]
    is_arguments = isinstance(inside, dict) or (isinstance(inside, str) and inside.lstrip().startswith("{"))
    return found[0] if is_arguments or (found[0] == "arguments" and inside in (None, "")) else None


def _words(name: str) -> tuple[str, ...]:
    return key_words(name[:200].removeprefix("functions.").replace(".", "_"))
