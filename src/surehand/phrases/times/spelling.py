"""One spelling for each phrase: narrow, lower case, simplified, and with its numbers in digits."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache

from surehand.phrases.numbers import ARABIC, read_number
from surehand.phrases.times.refusals import Unreadable
from surehand.phrases.unclear import Unclear

Rewrite = tuple[str, str | Callable[[re.Match[str]], str]]

_TRADITIONAL = "後點時週禮號個這兩鐘過來現從當間內淩萬頭於歷曆農節約幾紀與為開黃餘裡裏東國標準陰舊臘財聖誕"
_SIMPLIFIED = "后点时周礼号个这两钟过来现从当间内凌万头于历历农节约几纪与为开黄余里里东国标准阴旧腊财圣诞"
_CHARACTERS = str.maketrans(
    dict(zip(_TRADITIONAL, _SIMPLIFIED, strict=True))
    | dict.fromkeys("‐‑‒–—−", "-")
    | {"〜": "~", "’": "'", "、": ",", "。": ".", "〇": "零", "廿": "二十", "卅": "三十"}
)  # fmt: skip

_ONES = "one|two|three|four|five|six|seven|eight|nine"
_TEENS = "ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_ORDINALS = (
    "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth|thirteenth|fourteenth"
    "|fifteenth|sixteenth|seventeenth|eighteenth|nineteenth|twentieth"
)
_RANKS = {word: rank for rank, word in enumerate(_ORDINALS.split("|"), 1)} | {"thirtieth": 30}
_TWO_DIGITS = rf"(?:(?:{_TENS})(?:[ -](?:{_ONES}))?|{_TEENS})"
_SMALL = rf"(?:{_TWO_DIGITS}|{_ONES})"
_CARDINAL = (
    rf"(?:{_ONES}) thousand(?: (?:{_ONES}) hundred)?(?:(?: and)? {_SMALL})?"
    rf"|(?:{_ONES}) hundred(?:(?: and)? {_SMALL})?|{_SMALL}|zero"
)
_UNIT = "(?:second|sec|minute|min|hour|hr|day|week|fortnight|month|quarter|year)"
_PERIOD = "(?:week|month|quarter|year)"
_WHICH = "(?:this|current|next|last|past|previous)"
_SYNONYMS = {
    "qtr": "quarter",
    "wk": "week",
    "cw": "week",
    "yr": "year",
    "mth": "month",
    "mths": "months",
    "week-end": "weekend",
    "most recent": "recent",
    "this past week": "past week",
    "this past month": "past month",
    "this past year": "past year",
    "past fortnight": "past 14 days",
    "prior to": "before",
    "in another": "in",
    "through to": "to",
    "current date": "today",
    "eom": "month end",
    "eoq": "quarter end",
    "eoy": "year end",
}


def _value(words: str | None) -> int:
    return int(read_number(words)) if words else 0


def _chinese_number(match: re.Match[str]) -> str:
    digits = match[0].translate(ARABIC)
    # Years (二零二七) and padded minutes (零五) are spelt digit by digit. `read_number` refuses 两三.
    if not (digits.isascii() and (len(digits) in (1, 4) or digits[0] == "0")):
        try:
            digits = str(_value(match[0]))
        except Unclear:
            raise Unclear(f"has no exact number in {match[0]}") from None
    before, after = match.string[: match.start()][-1:], match.string[match.end() :][:1]
    return " " * before.isdigit() + digits + " " * after.isdigit()  # So that 2027-01-4三点 is not the 43rd.


_CHINESE: tuple[Rewrite, ...] = (
    (r"(?<=[一-鿿]) | (?=[一-鿿])", ""),
    (r"星期|礼拜", "周"),
    # Outside a full date, these name lunar feasts.
    (r"(?<![\d零一二三四五六七八九十千]年)(?:[七八]月十五|(?<!十)二月二|七月七|九月九)(?![日号十])", r"农历\g<0>"),
    (r"元月", "1月"),
    (r"(?<=年)一整年", "全年"),
    (r"(?:(?<=[周年])|(?<=[上下个]月))(?=的?(?:这个?时候|此时))", "的今天"),
    (r"个自然(?=日)", ""),
    (r"^(?=昨今|今明|明后)(.)(.)[两二2][天日]$", r"\1天和\2天"),
    (r"(?<=[午晚上]\d)\.(?=\d\d$)", ":"),
    # Weekdays first, or 周三十点 would hold a thirty. 两周一天 is a length of time.
    (r"周([一二三四五六日天])(?!天|个?小时)", lambda m: f"周{min('一二三四五六日天'.index(m[1]) + 1, 7)} "),
    (r"(?<=[时天年月周])零(?=[一二两三四五六七八九十\d]{1,3}(?:分钟|个|天|小时))", ""),
    (r"[零一二两三四五六七八九十百千万]+", _chinese_number),
    (r"(?<!\d)(\d+)点(\d+)(?=个|小时|天)", r"\1.\2"),
    (r"(?<![\d.])(\d+)个半", r"\1.5个"),
    (r"(?<![\d.点])(\d+)(个?(?:小时|钟头)|分钟?|天|年)半", r"\1.5\2"),
    (r"(?<![上下前后\d])半(?=个?(?:小时|钟头)|分钟|年)", "0.5"),  # Not 半天: it also means a morning's work, or "ages".
)
_ENGLISH_NUMBERS: tuple[Rewrite, ...] = (
    # "second" is a unit after a count, but the twenty-second is a day.
    (
        rf"\b(?:(twenty|thirty(?! second))[ -])?(?!(?<=\d )second|(?<=\ba )second|(?<=one )second|(?<=[^n]ty )second)"
        rf"({'|'.join(_RANKS)})\b",
        lambda m: f"{_value(m[1]) + _RANKS[m[2]]}th",
    ),
    (
        rf"\b(eighteen|nineteen|twenty)[ -](?:(?:hundred (?:and )?|oh )({_SMALL})|({_TWO_DIGITS}))\b"
        rf"(?![ -](?:{_ONES})| {_UNIT}s)",
        lambda m: str(100 * _value(m[1]) + _value(m[2] or m[3])),
    ),
    (
        rf"\b(eighteen|nineteen|twenty)[ -]({_TENS.replace('ty', 't')})ies\b",
        lambda m: f"{_value(m[1])}{_value(m[2] + 'y')}s",
    ),
    (rf"(?<=the )({_TENS.replace('ty', 't')})ies\b", lambda m: f"{_value(m[1] + 'y')}s"),
    (r"\btwenty[ -]tens\b", "2010s"),
    (r"\btwo thousands\b", "2000s"),
    (rf"\boh ({_ONES})\b", lambda m: f"0{_value(m[1])}"),
    (rf"\b(?:{_CARDINAL})\b", lambda m: str(_value(m[0]))),
)
_ENGLISH: tuple[Rewrite, ...] = (
    (r"(?<=[\d ])\.?([ap])(?: ?\. ?| )m\b(?: ?\.)?|(?<=\d)\.([ap])m\b", r"\1\2m"),
    (r"\b(?:(?:a|1) )?quarter (?:of an )?hour\b", "15 minutes"),
    (rf"\b(?:half an?|(?<!and )a half|(?<!a )half)[ -](?={_UNIT}\b(?<!year))", "0.5 "),
    (r"\bhalf a year\b|(?<=past )half[ -]year\b", "6 months"),
    (rf"\ban? (?={_UNIT}\b)", "1 "),
    (rf"(?<![\d.])(\d+)( {_UNIT}s?)? and a half\b", r"\1.5\2"),
)
# Other ways to say what the rules already read.
_ENGLISH_IDIOMS: tuple[Rewrite, ...] = (
    (rf"^{_WHICH}(?:[_-]\w+)+$", lambda m: re.sub("[_-]", " ", m[0])),
    (rf"^({_WHICH})(?={_PERIOD}$)", r"\1 "),
    (rf"(?<=\d) more(?= {_UNIT})", ""),
    (r"((?:morning|noon|evening|night) \d\d?)\.(?=\d\d$)", r"\1:"),
    (rf"\b(?:{'|'.join(_SYNONYMS)})(?![a-z])", lambda m: _SYNONYMS[m[0]]),
    (rf"^(?:(?:in|over|for|during) )?(?:the )?(?:last|past) (?:calendar|full|complete) (?={_PERIOD}$)", "previous "),
    (rf"(^|this |current |previous |^next |^last )(?:calendar|whole|entire) (?={_PERIOD}\b)", r"\1"),
    (r"(?<=[a-z]{3})'s(?: date$|(?= ))|(?<=\d) (?=(?:st|nd|rd|th)\b)", ""),
    (
        r"\b(?:this (?:day|date)|today|(this time)) (next|last) (week|month|year)$",
        lambda m: f"{m[1] or ''} 1 {m[3]} {'later' if m[2] == 'next' else 'ago'}",
    ),
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Patterns compile on first use, which keeps the import quick. Digits and word boundaries are ASCII's."""
    return re.compile(pattern, re.ASCII)


def rewrite(text: str, table: tuple[Rewrite, ...]) -> str:
    for pattern, replacement in table:
        if compiled(pattern).search(text):  # A miss is the usual case, and `sub` is slower to find it out.
            text = compiled(pattern).sub(replacement, text)
    return text


def respell(text: str) -> str:
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):
            raise Unreadable  # Folding would turn 1½ into 11/2, and 2² into 22.
        text = unicodedata.normalize("NFKC", text).translate(_CHARACTERS)
    if "M" in text and compiled(r"\dM\b").search(text) and not compiled(r"(?i)\d ?h|p[\dt]|\ds").search(text):
        raise Unclear("is ambiguous: M could be minutes or months")
    text = " ".join(text.lower().split())
    if len(text) > 2 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if not text.isascii():
        text = rewrite(text, _CHINESE)
    if compiled("[a-z][a-z.]|[ap] ").search(text):
        text = rewrite(text, _ENGLISH_NUMBERS + _ENGLISH + _ENGLISH_IDIOMS)
    return (text if text.endswith("..") else text.removesuffix(".")).strip()
