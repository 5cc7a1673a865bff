import math
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surehand import SkillSet

SKILLS = SkillSet.load(Path(__file__).parent.parent)


def calculate(expression):
    return SKILLS.call_sync("calculator", {"expression": expression})


VALUES = {
    "0.1+0.2": 0.3,
    "1/3*3-1": 0,
    "1/3": 1 / 3,
    "（３＋５）×2÷4＝？": 4,
    "2^3^2": 512,
    "-2**2 + 2^-1": -3.5,
    "2^100": 2**100,
    "5² x 08": 200,
    "3加5乘以2": 13,
    "一百二除以三": 40,
    "负三点五乘1.5万": -52500,
    "六除以三分之二": 9,
    "9 divided by 2 minus 1": 3.5,
    "1,234.5 * 2": 2469,
    "max(100,200) + min(1,2)": 201,
    "15% * 240 + 100*(1+5%)": 141,
    "10 % 3 + -7 // 2 + mod(-7, 3)": -1,
    "round(2.5) + round(1.005, 2)": 4.01,
    "sqrt(2)": math.sqrt(2),
    "floor(sqrt(2)^2) + √8 - 2*√2": 2,
    "(-8)^(1/3)": -2,
    "5! + log(8, 2) + log10(1000) + ln(e)": 127,
    "sin(pi) + sin(30°) + degrees(atan(1))": 45.5,
    "1.0001^10000": 2.718145926825225,
    "12345678901234567.89 + 0.01": "12345678901234567.9",
    "1e-400": "1.0000000000000000e-400",
}


@pytest.mark.parametrize("expression", VALUES)
def test_value(expression):
    assert calculate(expression).unwrap() == {"result": VALUES[expression]}


@pytest.mark.parametrize(
    ("cause", "expressions"),
    [
        ("zero", ["1/0", "0/0", "0^-1", "5 % 0", "tan(pi/2)", "log(2, 1)"]),
        ("1,000 digits", ["9**9**9**9", "1e999999999", "1000!", "exp(1e9)", "0.1^1e9", "round(1, 1e9)", "9e999*9"]),
        ("deep", ["(" * 400 + "1" + ")" * 400, "-" * 999 + "1"]),
        ("unknown", ["open('x')", "inf"]),
        ("Expected", ["1 +", "(1", "1 2", "6/2(1+2)", "1,5", "1½", "5!!", "1.2.3", "__class__"]),
        ("two readings", ["200 + 10%", "7 % -3", "负3的平方"]),
        ("thousands", ["max(1,500, 20)"]),
        ("in digits", ["两三百加一"]),
        ("log10", ["log(100)"]),
        ("real", ["sqrt(-1)"]),
    ],
)
def test_refusal(cause, expressions):
    for expression in expressions:
        assert cause in calculate(expression).error.message, expression


NUMBERS = st.sampled_from(["0", "1", "-1", "0.5", "7", "1e999", "1e-999", "pi", "e", "-e"])
EXPRESSIONS = st.recursive(
    NUMBERS,
    lambda inner: (
        st.builds("({}{}{})".format, inner, st.sampled_from([*"+-*/^%", "//"]), inner)
        | st.builds("{}({})".format, st.sampled_from(["sqrt", "ln", "exp", "tan", "asin", "round", "factorial"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=150)
@given(EXPRESSIONS)
def test_every_expression_has_a_value_or_a_reason(expression):
    result = calculate(expression)
    assert result.ok or result.error.code in ("invalid_arguments", "too_large")


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("10 percent of 20 percent of 500", 10),
        ("15% of (40 + 40)", 12),
        ("20% off 150", 120),
        ("seven times twenty-one", 147),
        ("5 squared plus the square root of 81", 34),
        ("2的10次方", 1024),
        ("200的百分之十五", 30),
        ("1000减去250再除以5", 150),
        ("100打八折", 80),
        # It is unclear how much of these the words apply to.
        *(
            (each, None)
            for each in ("1/2的50%", "square root of 1/4", "2的3次方的2次方", "sqrt(4)的50%", "1/2 squared")
        ),
    ],
)
def test_a_sum_in_words(expression, result):
    assert calculate(expression).value == (result and {"result": result})
