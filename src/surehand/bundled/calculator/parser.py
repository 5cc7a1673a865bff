"""Reads an expression by precedence, and works it out on the way. Nothing is handed to Python to run."""

from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction

from surehand import SkillError

from . import arithmetic
from .arithmetic import CONSTANTS, FUNCTIONS, MOST_DIGITS, Number, refusal, settled
from .tokens import tokens_of

_DEEPEST = 50
_PRODUCTS: dict[str, Callable[[Number, Number], Number]] = {
    "*": arithmetic.multiply,
    "/": arithmetic.divide,
    "//": arithmetic.floor_divide,
    "%": arithmetic.modulo,
    "mod": arithmetic.modulo,
}
_END = ""


class Parser:
    def __init__(self, expression: str) -> None:
        self._tokens = [*tokens_of(expression), _END]
        self._at = 0
        self._depth = 0

    def value(self) -> Number:
        value = self._sum()
        if self._next != _END:
            raise self._unexpected("an operator such as *")
        return value

    @property
    def _next(self) -> str:
        return self._tokens[self._at]

    def _take(self, *wanted: str) -> str | None:
        if (token := self._next) not in wanted:
            return None
        self._at += 1
        return token

    def _unexpected(self, wanted: str) -> SkillError:
        return refusal(f"Expected {wanted}, but found {repr(self._next) if self._next else 'the end'}.")

    def _sum(self) -> Number:
        total, is_percentage = self._term()
        while sign := self._take("+", "-"):
            term, is_too = self._term()
            if is_too != is_percentage and (total if is_too else term) != 1:
                raise refusal("That % has two readings. Write 200*(1+10%) for a rise, 200+0.1 for a sum, or mod(a, b).")
            total, is_percentage = arithmetic.add(total, term if sign == "+" else -term), is_too and is_percentage
        return total

    def _term(self) -> tuple[Number, bool]:
        """A product, and whether it is just a percentage."""
        value = self._signed()
        is_percentage = self._tokens[self._at - 1] == "%"
        while sign := self._take(*_PRODUCTS):
            value, is_percentage = _PRODUCTS[sign](value, self._signed()), False
        return value, is_percentage

    def _signed(self) -> Number:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise SkillError(f"An expression can be nested at most {_DEEPEST} deep.", "too_large")
        if sign := self._take("+", "-"):
            value = self._signed() if sign == "+" else -self._signed()
        elif self._take("√"):
            value = arithmetic.power(self._signed(), Fraction(1, 2))
        else:
            value = self._suffixed(self._atom())
            if self._take("^"):
                value = arithmetic.power(value, self._signed())
        self._depth -= 1
        return value

    def _suffixed(self, value: Number) -> Number:
        if self._take("!"):
            return arithmetic.factorial(value)
        if self._take("°"):
            return arithmetic.radians(value)
        if self._next == "%" and self._tokens[self._at + 1] in (_END, "+", "-", "*", "/", "^", ")", ","):
            self._at += 1
            return arithmetic.divide(value, Fraction(100))
        return value

    def _atom(self) -> Number:
        if self._take("("):
            return self._closed(self._sum())
        if name := self._take(*CONSTANTS):
            return CONSTANTS[name]()
        if name := self._take(*FUNCTIONS):
            return self._call(name)
        if self._next.isascii() and self._next.isalpha():
            raise refusal(f"{self._next!r} is unknown. The names are: {', '.join([*CONSTANTS, *FUNCTIONS])}.")
        if not self._next.lstrip(".").startswith(tuple("0123456789")):
            raise self._unexpected("a number in digits")
        number = Decimal(self._next)
        if abs(number.adjusted()) > MOST_DIGITS:
            raise arithmetic.too_large()
        self._at += 1
        return settled(Fraction(number))

    def _call(self, name: str) -> Number:
        if not self._take("("):
            raise self._unexpected(f"( after {name}")
        arguments = [self._sum()]
        while self._take(","):
            arguments.append(self._sum())
        function, least, most = FUNCTIONS[name]
        if not least <= len(arguments) <= most:
            raise refusal(f"{name} was given too {'few' if len(arguments) < least else 'many'} arguments.")
        return self._closed(settled(function(*arguments)))

    def _closed(self, value: Number) -> Number:
        if not self._take(")"):
            raise self._unexpected(")")
        return value
