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
_NUMBER = r"(\d[\d.,]*+|\([^()]*\))"
# A word applies to a whole operand. In 1/2的50% or "the square root of 1/4" it is left standing, and so is refused.
_BEFORE = rf"(?<![\d.,/^a-z]){_NUMBER} *"
_AFTER = rf" *{_NUMBER}(?![/^%!])"
# Everyday wordings, and the same in signs.
_PHRASES = (
    (r"^([^再]+)再([^再]+)$", r"(\1)\2"),
    (r" *per ?cent\b", "%"),
    (r"\bdivided by\b|\bover\b", "/"),
    (r"\bmultiplied by\b", "*"),
    (r"\b(?:raised )?to the power(?: of)?\b", "^"),
    (r"(?<=[\d)]) *([/^]) *(?=[\d(])", r"\1"),
    (rf"{_BEFORE}(?:raised )?to the +(\d+) *(?:st|nd|rd|th)(?: power)?\b", r"(\1^\2)"),
    (rf"{_BEFORE}的 *(-?{_NUMBER}) *次[方幂]", r"(\1^(\2))"),
    (rf"{_BEFORE}(?:的(?:算术)?平方根|开平?方|开根号)", r"sqrt(\1)"),
    (rf"{_BEFORE}的立方根", r"(\1^(1/3))"),
    (rf"{_BEFORE}(?:squared\b|的?平方(?!根))", r"(\1^2)"),
    (rf"{_BEFORE}(?:cubed\b|的?立方(?!根))", r"(\1^3)"),
    (rf"{_BEFORE}(?:factorial\b|的阶乘)", r"\1!"),
    (rf"{_BEFORE}的 *({_NUMBER} *%|\(\d+/\d+\))", r"(\1*\2)"),
    (rf"{_BEFORE}的 *{_NUMBER} *倍", r"(\1*\2)"),
    (rf"{_BEFORE}打 *([1-9](?:\.\d)?) *折", r"(\1*\2/10)"),
    (rf"(?:\b(?:the )?square root of|\bsqrt(?: of)?(?= +\d)|根号下?){_AFTER}", r"sqrt(\1)"),
    (rf"\b(?:the )?cube root of{_AFTER}", r"(\1^(1/3))"),
    (rf"\b(?:the )?factorial of{_AFTER}", r"\1!"),
    (rf"\b(?:double|twice){_AFTER}", r"(2*\1)"),
    (rf"\bhalf of{_AFTER}", r"(\1/2)"),
    (rf"{_BEFORE}% off(?: of)?{_AFTER}", r"(\2*(1-\1%))"),
    (rf"{_BEFORE}% (?:of|tip on) ", r"\1% * "),
    (r"^(\d+/\d+) of ", r"\1 * "),
    (rf"\b(?:the )?sum of{_AFTER} +and{_AFTER}", r"(\1+\2)"),
    (rf"\b(?:the )?product of{_AFTER} +and{_AFTER}", r"(\1*\2)"),
    (rf"^add{_AFTER} +(?:and|to){_AFTER} *$", r"\1+\2"),
    (rf"^subtract{_AFTER} +from{_AFTER} *$", r"\2-\1"),
    (rf"^multiply{_AFTER} +(?:by|and){_AFTER} *$", r"\1*\2"),
    (rf"^divide{_AFTER} +by{_AFTER} *$", r"\1/\2"),
)
_WORD = (
    r"(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|[a-z]{3,5}teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|[mb]illion)\b"
)
_ENGLISH = re.compile(rf"\b(?:a |[\d.]+ (?=hundred|thousand|[mb]illion))?{_WORD}(?:(?:[ -]|(?<=[dn]) and ){_WORD})*")
_SIGNS = {spelling: sign for sign, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_TOKEN = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|log(?:10|2)|[a-z]+|\*\*|//|加上|减去|[乘除]以|\S")
_THOUSANDS = re.compile(r"(?<![\d.])[1-9]\d{0,2}(?:,\d{3})+(?!\d)")
_NUMERAL = "[零〇一二两三四五六七八九十百千万亿]"
_CHINESE = re.compile(rf"(?<![\d.])[\d.]*{_NUMERAL}(?:{_NUMERAL}|[\d.点]|分之|又)*")


def tokens_of(expression: str) -> list[str]:
    text = _ENGLISH.sub(_in_digits, expression.translate(_PLAIN).lower())
    text = re.sub(rf"百分之((?:[\d.点]|{_NUMERAL})+)", r"\1%", text.replace("的一半", "的二分之一"))
    text = re.sub(r"(?<![\d.])(\d+)分之(\d+)", r"(\2/\1)", text)
    if re.search(rf"负(?:[\d.点]|{_NUMERAL})+的(?:平方|立方|.{{1,4}}次)", text):
        raise refusal("That power has two readings. Write (-3)^2 or -(3^2).")
    text = _CHINESE.sub(_in_digits, text)
    for words, signs in _PHRASES:
        text = re.sub(words, signs, text)
    text = re.sub(r"=[\s?]*$", "", text)
    text = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda raised: f"^({raised[0].translate(_RAISED)})", text)
    if not any(most > 1 and re.search(rf"{name}\s*\(", text) for name, (_, _, most) in FUNCTIONS.items()):
        text = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text)
    elif _THOUSANDS.search(text) and re.search(r",\s|,0\d", text):
        raise refusal("A comma there could part thousands or arguments. Write the numbers without commas.")
    return [_SIGNS.get(token, token) for token in _TOKEN.findall(text)]


def _in_digits(found: re.Match[str]) -> str:
    try:
        number = read_number(found[0])
    except ValueError as why:
        raise refusal(f"{found[0]!r} {why}. Write it in digits.") from None
    return f" {number} " if number.denominator == 1 else f"({number})"
