"""A text as words and Chinese characters, and which of them say nothing of any subject."""

import re
from typing import Literal, NamedTuple

from surehand.phrases.numbers import NARROW

Language = Literal["zh", "en"]

HAN = "\u3400-\u9fff"
_TOKEN = re.compile(rf"[{HAN}]|\d+|[^\W\d_{HAN}]+(?:'[a-z]+)?|\S")
_FILLER = re.compile(
    rf"([{HAN}])不\1|有没有|请问|麻烦|帮忙|帮我|给我|替我|告诉我|我们|[我想]?想要|我想|我要|需要|想|知道|了解|可以|能否"
    r"|查询|查看|[查看问搜][一]?下|查一?查|看一?看|问问|一下|一个|怎么样|怎样|咋样|如何|什么|多少|那边|这边|那里|这里|那儿|这儿|外面"
    r"|当地|本地|那么|那个|这个|还是|还有|然后|另外|顺便|对了|左右|大概|谢谢|你好|您好|非常|情况|只看|只要|就行|就好|好了|到时候|记得|出发"
    r"|[的了吗呢吧啊呀嘛哦嗯我你您请在是查看把再就也还要个]|(?<![\u3400-\u9fff])那(?!曲)"
    r"|(?<![a-z\d'])(?:an?|the|of|to|in|on|for|and|or|is|are|be|am|was|were|i|i'm|i'd|i'll|me|my|you|your|it|it's|its"
    r"|this|that|there|here|with|can|could|would|will|please|do|does|did|at|by|from|as|we|us|our|what|what's|whats"
    r"|how|how's|some|any|about|need|want|like|help|tell|give|get|show|check|know|let|let's|look|looking|going|gonna"
    r"|just|only|also|too|then|so|instead|hi|hey|hello|thanks|ok|okay|again"
    r"|outside|around|right|currently|up)(?![a-z\d'])"
)


class Token(NamedTuple):
    """`word` is folded, and the offsets are into the text as it was given."""

    word: str
    start: int
    end: int


def fold(text: str) -> str:
    """In lower case and half width. Each character keeps its place."""
    return "".join(each.lower()[0] for each in text.translate(NARROW).replace("’", "'"))


def tokens_of(text: str) -> list[Token]:
    return [Token(found[0], *found.span()) for found in _TOKEN.finditer(fold(text))]


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(fold(text)))


def fillers(text: str, tokens: list[Token]) -> list[bool]:
    """For each token, whether it is punctuation or a word that any request may have."""
    places = {at for found in _FILLER.finditer(fold(text)) for at in range(*found.span())}
    return [token.start in places or not token.word[0].isalnum() for token in tokens]


def has_han(text: str) -> bool:
    return re.search(f"[{HAN}]", text) is not None


def language_of(text: str, otherwise: Language) -> Language:
    """A name, a number or an "ok" does not change the language."""
    if has_han(text):
        return "zh"
    return "en" if len(re.findall("[a-z]{2,}", fold(text))) > 1 else otherwise


def any_of(phrases: list[str]) -> re.Pattern[str]:
    """Finds the longest of these in folded text, as whole words, however they are spaced or hyphenated."""

    def spelt(phrase: str) -> str:
        parts = re.split(r"(?<=\w)[\s_-]+(?=\w)", phrase)
        before = "(?<![a-z'])" if phrase[0].isalpha() else r"(?<![\d.])"
        after = r"(?!\d)" if phrase[-1].isdigit() else "(?:e?s)?(?![a-z'])" if len(phrase) > 2 else "(?![a-z'])"
        edges = (before if phrase[0].isascii() else "", after if phrase[-1].isascii() else "")
        return r"[\s_-]*".join(map(re.escape, parts)).join(edges)

    folded = sorted({fold(phrase).strip() for phrase in phrases} - {""}, key=lambda each: (-len(each), each))
    return re.compile("|".join(map(spelt, folded)) or "(?!)")
