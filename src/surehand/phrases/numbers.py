"""Numbers in digits, Chinese numerals or English words."""

import re
from fractions import Fraction

from surehand.phrases.unclear import Unclear

LONGEST = 120

# Not NFKC, which would turn 10² into 102.
NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x3000: 0x20}
_PLAIN = NARROW | str.maketrans(
    "〇○壹幺贰貳两兩俩倆叁參肆伍陆陸柒捌玖拾佰仟萬億點負−\u00a0\u202f\u2009",
    "零零一一二二二二二二三三四五六六七八九十百千万亿点负-___",
)
ARABIC = str.maketrans("零一二三四五六七八九", "0123456789")
_SCALES = (("亿", 10**8), ("万", 10**4), ("千", 1000), ("百", 100), ("十", 10))

_WRITTEN = re.compile(r"(?:[1-9]\d{0,2}([,_])\d{3}(?:\1\d{3})*|\d+|(?=\.))(?:\.\d+)?(?:e[+-]?\d{1,3})?", re.ASCII)
_SIGN = re.compile(r"(?:(-|负|minus |negative )|\+|正)? ?")
_SPACE_BESIDE_CHINESE = re.compile(r" (?=[一-鿿])|(?<=[一-鿿]) ")
_ROUGH = re.compile(r"[多几幾余餘来來约約~]|左右|上下|大概|\b(about|around|roughly|nearly|approx\w*|few|several)\b")

_ONES = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(_ONES.split())} | {w: 10 * n for n, w in enumerate(_TENS.split(), 2)}
_WORD_SCALES = (("trillion", 10**12), ("billion", 10**9), ("million", 10**6), ("thousand", 1000), ("hundred", 100))


def read_number(text: str) -> Fraction:
    """The exact value of all of `text`, such as 一百二, 1.5万 or "twenty-one", as repair reads a number.

    An approximation, a range or a number with a unit raises `ValueError`.
    """
    if len(text) > LONGEST:
        raise _not_a_number()
    text = " ".join(text.strip().translate(_PLAIN).lower().split())
    try:
        return _signed(text)
    except Unclear:
        if _ROUGH.search(text):
            raise Unclear("is an approximation, and an exact number is needed") from None
        raise


def _not_a_number() -> Unclear:
    return Unclear("is not one exact number with no unit")


def _signed(text: str) -> Fraction:
    sign = _SIGN.match(text)
    assert sign is not None
    text = text[sign.end() :]
    if _WRITTEN.fullmatch(text):
        number = _written(text)
    elif text.isascii():
        number = _english(re.sub(r"(?<=ty)-(?=[a-z])", " ", text).split())
    else:
        number = _chinese_fraction(_SPACE_BESIDE_CHINESE.sub("", text).replace("万万", "亿"))
    return -number if sign[1] else number


def _written(text: str) -> Fraction:
    if not _WRITTEN.fullmatch(text) or not text.strip("."):
        raise _not_a_number()
    digits = text.replace(",", "").replace("_", "")
    return Fraction(int(digits)) if digits.isdigit() else Fraction(digits)


def _chinese_fraction(text: str) -> Fraction:
    """三又二分之一. 百分之五 is refused as 5% is: nobody can tell whether the field wants 5 or 0.05."""
    if "分之" not in text:
        return _chinese_decimal(text)
    whole, mixed, fraction = text.rpartition("又")
    below, _, above = fraction.partition("分之")
    if not (denominator := _chinese(below)):
        raise _not_a_number()
    return (_chinese(whole) if mixed else 0) + _chinese(above) / denominator


def _chinese_decimal(text: str) -> Fraction:
    if decimal := re.fullmatch("(.+)点([零一二三四五六七八九0-9]+)(万亿|[万亿]?)", text):
        whole, places, scale = decimal.groups()
        # In 两万三点五 the 三 could be 3 or 3000, and in 一万二点五万 the scale is said twice.
        if re.search("[百千万亿][^零十百千万亿]$", whole) or (scale and scale[0] in whole) or "." in whole:
            raise _not_a_number()
        return (_chinese(whole) + Fraction(f"0.{places.translate(ARABIC)}")) * (_chinese(f"一{scale}"))
    if re.fullmatch("[零一二三四五六七八九]{3,}", text) and (digits := text.translate(ARABIC)) not in "123456789":
        return Fraction(
            int(digits)
        )  # Read out digit by digit, as 二〇二七. Two digits or a run is a range: 两三, 三四五.
    return _chinese(text)


def _chinese(text: str, scales: tuple[tuple[str, int], ...] = _SCALES) -> Fraction:
    """Split at the largest scale; each side may use only smaller ones."""
    if not scales:
        return _written(text.translate(ARABIC) if len(text) == 1 else text)
    (mark, size), smaller = scales[0], scales[1:]
    head, found, tail = text.partition(mark)
    if not found:
        return _chinese(text, smaller)
    count = Fraction(1) if not head and size == 10 else _chinese(head, smaller if size > 1000 else ())
    if not count or (size <= 1000 and count >= 10) or (tail and count.denominator != 1):
        raise _not_a_number()
    if not tail:
        return count * size
    rest = _chinese(tail.removeprefix("零"), smaller)
    if len(tail) == 1:
        return count * size + rest * size / 10  # 三千五 is 3500.
    # With no 零 to say which places are skipped, 3万25 and 一亿五千 each have two readings.
    unplaced = (tail.isascii() and rest < size // 10) or (mark == "亿" and rest < 10**4)
    if rest >= size or (unplaced and not tail.startswith("零")):
        raise _not_a_number()
    return count * size + rest


def _english(words: list[str]) -> Fraction:
    if "point" not in words:
        return _english_whole(words)
    at = words.index("point")
    places = [_WORDS.get(word, 10) for word in words[at + 1 :]]
    whole = _english_whole(words[:at])
    if not places or max(places) > 9 or whole.denominator != 1:
        raise _not_a_number()
    return whole + Fraction(f"0.{''.join(map(str, places))}")


def _english_whole(words: list[str], scales: tuple[tuple[str, int], ...] = _WORD_SCALES) -> Fraction:
    if not scales:
        values = [_WORDS.get(word, -1) for word in words]
        if len(values) == 2 and values[0] >= 20 and 1 <= values[1] <= 9:
            return Fraction(sum(values))
        return Fraction(values[0]) if len(values) == 1 and values[0] >= 0 else _written(" ".join(words))
    (mark, size), smaller = scales[0], scales[1:]
    if mark not in words:
        return _english_whole(words, smaller)
    at = words.index(mark)
    head, tail = words[:at], words[at + 1 :]
    count = Fraction(1) if head == ["a"] else _english_whole(head, smaller)
    rest = _english_whole(tail[1:] if tail[0] == "and" else tail, smaller) if tail else Fraction(0)
    if rest >= size or (tail and count.denominator != 1):
        raise _not_a_number()
    return count * size + rest
