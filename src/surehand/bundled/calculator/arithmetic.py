"""Operations on exact fractions, and on long decimals once a value is irrational."""

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, Underflow
from fractions import Fraction
from functools import partial
from typing import Any

from surehand import SkillError
from surehand.bundled._setup import needs_extra

Number = Fraction | Decimal

MOST_DIGITS = 1000
WORKING = Context(120, Emin=-MOST_DIGITS, Emax=MOST_DIGITS - 1)
WORKING.traps.update(dict.fromkeys([DivisionByZero, InvalidOperation, Overflow, Underflow], True))
_TRUSTED = Context(100)  # The digits beyond these may be rounding error.
_NOISE = Decimal("1e-100")
_LIMIT = 10**MOST_DIGITS


def refusal(message: str) -> SkillError:
    return SkillError(message, "invalid_arguments", field="expression")


def too_large() -> SkillError:
    return SkillError(f"A number in that is out of range: the limit is {MOST_DIGITS:,} digits.", "too_large")


def approximate(value: Number) -> Decimal:
    return Decimal(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def settled(value: Number | int) -> Number:
    """Within the limits, and exact again if only rounding error is in the way, as with sqrt(2)^2."""
    if isinstance(value, Decimal):
        short = _TRUSTED.normalize(value)
        return Fraction(short) if len(short.as_tuple().digits) <= 50 else value
    if abs(value) >= _LIMIT:
        raise too_large()
    return approximate(Fraction(value)) if value.denominator >= _LIMIT else Fraction(value)


def _combine(operation: Callable[[Any, Any], Any], left: Number, right: Number) -> Number:
    if isinstance(left, Fraction) and isinstance(right, Fraction):
        return settled(operation(left, right))
    return settled(operation(approximate(left), approximate(right)))


multiply = partial(_combine, operator.mul)
divide = partial(_combine, operator.truediv)


def add(left: Number, right: Number) -> Number:
    total = _combine(operator.add, left, right)
    is_exact = isinstance(left, Fraction) and isinstance(right, Fraction)
    return total if is_exact or abs(approximate(total)) > abs(approximate(left)) * _NOISE else Fraction(0)


def floor_divide(left: Number, right: Number) -> Number:
    return Fraction(math.floor(divide(left, right)))


def modulo(left: Number, right: Number) -> Number:
    return add(left, -multiply(right, floor_divide(left, right)))


def power(base: Number, exponent: Number) -> Number:
    if base == 0:
        return Fraction(0) ** ((exponent > 0) - (exponent < 0))
    # The size is known before the work is done, which is what stops 9**9**9**9.
    if isinstance(base, Fraction) and isinstance(exponent, Fraction) and exponent.denominator == 1:
        bits = max(base.numerator.bit_length(), base.denominator.bit_length())
        if bits * abs(exponent) <= 8 * MOST_DIGITS:
            return settled(base**exponent.numerator)
    if base > 0:
        return settled(approximate(base) ** approximate(exponent))
    if isinstance(exponent, Decimal) or exponent.denominator % 2 == 0:
        raise refusal("That root of a negative number is not a real number.")
    return -power(-base, exponent) if exponent.numerator % 2 else power(-base, exponent)


def _whole(value: Number, what: str) -> int:
    if value != int(value):
        raise refusal(f"{what} must be a whole number.")
    if abs(int(value)) > MOST_DIGITS:
        raise too_large()
    return int(value)


def factorial(value: Number) -> Number:
    if value < 0:
        raise refusal("A negative number has no factorial.")
    return settled(math.factorial(_whole(value, "The number of a factorial")))


def _round(value: Number, places: Number = Fraction(0)) -> Number:
    """Halves go away from zero, as at school and in a spreadsheet."""
    scale = Fraction(10) ** _whole(places, "The number of places")
    size = math.floor(abs(Fraction(value)) * scale + Fraction(1, 2)) / scale
    return size if value >= 0 else -size


def _ln(value: Number) -> Decimal:
    if value <= 0:
        raise refusal("Only a positive number has a logarithm.")
    return approximate(value).ln()


def _log(value: Number, base: Number | None = None) -> Number:
    if base is None:
        raise refusal("log can have base 10 or base e. Write log10(x), ln(x) or log(x, base).")
    return divide(_ln(value), _ln(base))


def _circular(name: str, value: Number) -> Number:
    """The decimal module has no trigonometry."""
    with needs_extra():
        import mpmath

    if name in ("asin", "acos") and not -1 <= value <= 1:
        raise refusal(f"{name} takes a number from -1 to 1.")
    if name in ("sin", "cos") and abs(int(value)) > 10**50:
        raise refusal("An angle can be at most 1e50.")
    context = mpmath.MPContext()  # The shared one is not safe among threads.
    context.dps = WORKING.prec
    found = Decimal(str(getattr(context, name)(context.mpf(str(approximate(value))))))
    return Fraction(0) if name in ("sin", "cos") and abs(found) < abs(approximate(value)) * _NOISE else found


def pi() -> Number:
    return _circular("acos", Fraction(-1))


def radians(angle: Number) -> Number:
    return multiply(angle, divide(pi(), Fraction(180)))


CONSTANTS: dict[str, Callable[[], Number]] = {"pi": pi, "e": lambda: Decimal(1).exp()}
# Each with the least and the most arguments that it takes.
FUNCTIONS: dict[str, tuple[Callable[..., Number | int], int, float]] = {
    "sqrt": (lambda x: power(x, Fraction(1, 2)), 1, 1),
    "abs": (abs, 1, 1),
    "round": (_round, 1, 2),
    "floor": (math.floor, 1, 1),
    "ceil": (math.ceil, 1, 1),
    "min": (min, 2, math.inf),
    "max": (max, 2, math.inf),
    "mod": (modulo, 2, 2),
    "pow": (power, 2, 2),
    "factorial": (factorial, 1, 1),
    "exp": (lambda x: approximate(x).exp(), 1, 1),
    "ln": (_ln, 1, 1),
    "log": (_log, 1, 2),
    "log10": (lambda x: _log(x, Fraction(10)), 1, 1),
    "log2": (lambda x: _log(x, Fraction(2)), 1, 1),
    "tan": (lambda x: divide(_circular("sin", x), _circular("cos", x)), 1, 1),
    "degrees": (lambda x: divide(x, radians(Fraction(1))), 1, 1),
    "radians": (radians, 1, 1),
    **{name: (partial(_circular, name), 1, 1) for name in ("sin", "cos", "asin", "acos", "atan")},
}
