"""The value of an expression, as a JSON number wherever one can hold it."""

import sys
from decimal import Decimal, DecimalException, localcontext
from fractions import Fraction

from .arithmetic import WORKING, Number, approximate, refusal, too_large
from .parser import Parser

_LOSES_CENTS = 10**13


def run(expression: str) -> dict[str, int | float | str]:
    with localcontext(WORKING):
        try:
            return {"result": _shown(Parser(expression).value())}
        except ZeroDivisionError:
            raise refusal("That divides by zero.") from None
        except DecimalException:
            raise too_large() from None


def _shown(value: Number) -> int | float | str:
    if isinstance(value, Fraction) and value.denominator == 1:
        return value.numerator
    digits = approximate(value)
    if not sys.float_info.min <= abs(digits) <= sys.float_info.max:
        return f"{digits:.16e}"
    if isinstance(value, Fraction) and abs(value) >= _LOSES_CENTS and Decimal(repr(float(value))) != digits:
        return f"{digits:.10f}".rstrip("0").rstrip(".")
    return float(value)
