"""An expression as people type it, cut into numbers, names and signs."""

import re

from surehand import read_number

from .arithmetic import FUNCTIONS, refusal

# Not NFKC, which would turn 5² into 52.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_SPELLINGS = {
    "+": "加上 加 plus",
    "-": "− – 负 减去 减 minus",
    "*": "× ✕ x 乘以 乘 times",
    "/": "÷ 除以",
    "^": "**",
    "pi": "π",
}
_SIGNS = {spelling: sign for sign, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|log(?:10|2)|[a-z]+|\*\*|//|加上|减去|[乘除]以|\S")
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
_NUMERAL = "[零〇一二两三四五六七八九十百千万亿]"
_CHINESE = re.compile(rf"(?<![\d.])[\d.]*{_NUMERAL}(?:{_NUMERAL}|[\d.点]|分之|又)*")


def tokens_of(expression: str) -> list[str]:
    text = expression.translate(_PLAIN).lower().replace("divided by", "/").replace("% of ", "% * ")
    text = re.sub(r"=[\s?]*$", "", text)
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda raised: f"^({raised[0].translate(_RAISED)})", text)
    if not any(most > 1 and re.search(rf"{name}\s*\(", text) for name, (_, _, most) in FUNCTIONS.items()):
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    elif _THOUSANDS.search(text) and re.search(r",\s|,0\d", text):
        raise refusal("A comma there could part thousands or arguments. Write the numbers without commas.")
    return [_SIGNS.get(token, token) for token in _TOKEN.findall(_CHINESE.sub(_in_digits, text))]


def _in_digits(found: re.Match[str]) -> str:
    try:
        number = read_number(found[0])
    except ValueError as why:
        raise refusal(f"{found[0]!r} {why}. Write it in digits.") from None
    return f" {number} " if number.denominator == 1 else f"({number})"
