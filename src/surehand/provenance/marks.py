"""Finding a whole value in text that may not be kept.

Text is split into tokens. An address, a link, a path or a number is one token, so no part of it passes for the whole.
Chinese has no spaces, so each character is a token. A *mark* is a run of up to three tokens, or a whole value. A value
is in a text if all of its runs are, and that can still be asked once the marks have been hashed.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any
from urllib.parse import unquote

MOST_TOKENS = 100_000
MOST_MARKS = 30_000
"""Of one text or result. What lies beyond them vouches for nothing."""

_RUN = 3
_WHOLE = "\n"  # Begins the mark of a whole value. No token holds one.
_LONGEST_ECHO = 20_000
_SHORTEST_PART = 5  # A shorter value is inside some argument by chance.

_HAN = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_WIDE = "\u2014\u2018-\u201f\u2026\u3000-\u303f\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"  # Chinese punctuation.
_LETTERS = rf"""[^\s{_HAN}{_WIDE}"<>()\[\]{{}}|`*;,.:!?'#@]++"""
_JOINT = r"(?!'s\b)[.:!?'#@]++|(?<=\d),(?=\d{3}(?!\d))"
_TOKEN = re.compile(
    rf"""(?i:https?)://(?:(?!\]\()[^\s{_HAN}{_WIDE}"<>`])*[^\s{_HAN}{_WIDE}"<>`.,;:!?'*)\]]"""
    rf"""|(?:(?<![^\s'"(])\.{{1,2}})?{_LETTERS}(?:(?:{_JOINT}){_LETTERS})*+"""
    r"|\S"
)
_SCHEME = re.compile(r"https?://(?![^/]*@)", re.IGNORECASE)  # Without it, a link with a user would be an address.
_ONE_NAME = re.compile(rf"[{_HAN}]{{1,4}}|[A-Za-z]+://\S+")
_ONE_CHARACTER = re.compile(f"[{_HAN}]")

# Chat and mail programs make a link of a bare host too. Endings that files have, such as .md and .py, need a path.
_ENDINGS = "com|net|org|edu|gov|info|biz|io|co|ai|app|dev|me|ly|xyz|top|site|online|link|cn|hk|tw|jp|uk|de|ru|example"
_START = (
    r"(?<![a-z0-9])[a-z][a-z0-9]{1,15}://|(?<=[(\"'=])//(?=\w)|(?<![a-z0-9@.-])"
    rf"(?:www\.(?=\w)|(?:[a-z0-9-]{{1,63}}\.){{1,8}}(?:(?:{_ENDINGS})(?![a-z0-9-]|[a-z0-9._+-]{{0,64}}@)|[a-z]{{2,24}}[/?]\w))"
)
# In Markdown and HTML a link ends only at its bracket or quote, and a browser reads a Chinese full stop as a dot.
_IN_MARKUP = (
    r"(?<=\]\()(?:https?:)?//(?:[^\s()]|\([^\s()]*\))+"
    r"""|(?<==")(?:https?:)?//[^"]+|(?<==')(?:https?:)?//[^']+"""
)
_LINK = re.compile(rf"""{_IN_MARKUP}|(?:{_START}|://)(?:(?!\]\()[^\s{_WIDE}"<>`])*""", re.IGNORECASE)
# Chinese that runs on from a host makes a name that does not exist. After a path, it would reach the host as data.
_HOST_THEN_CHINESE = re.compile(
    rf"((?:[a-z]+://)?[a-z0-9.-]+\.[a-z]+(?::\d+)?)[{_HAN}][{_HAN}a-z0-9]*", re.IGNORECASE | re.ASCII
)
_URL = re.compile(r"\s*(?:[a-z][a-z0-9+]{1,15}://|www\.)\S", re.IGNORECASE)


def texts_in(value: Any, is_left_out: Callable[[str], bool] = lambda name: False) -> Iterator[str]:
    """The keys, texts and numbers in JSON data, without the members whose names are to be left out."""
    if isinstance(value, dict):
        for name, member in value.items():
            if not is_left_out(name):
                yield name
                yield from texts_in(member, is_left_out)
    elif isinstance(value, list):
        for item in value:
            yield from texts_in(item, is_left_out)
    elif value is not None and not isinstance(value, bool):
        yield as_text(value)


def as_text(value: Any) -> str:
    """An id is the same whether it is written as 7, 7.0 or "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def links_in(text: str) -> Iterator[str]:
    """Whatever a reader's program may make a link of. Each goes on to the next space or Chinese punctuation mark."""
    for found in _LINK.finditer(text):
        link = found[0].rstrip(".,;:!?'*]")
        bare = link.rstrip(").,;:!?'*]")
        if link != bare and bare.count("(") > bare.count(")"):
            yield bare + ")"
        elif host := _HOST_THEN_CHINESE.fullmatch(bare):
            yield host[1]
        else:
            yield bare


def has_chinese(text: str) -> bool:
    """Whether the text has a character of a script that is written without spaces."""
    return _ONE_CHARACTER.search(text) is not None


def is_url(text: str) -> bool:
    """Whether the text begins as a URL does."""
    return _URL.match(text) is not None


def marks_of(texts: Iterable[str], *, echoes: Iterable[str] = ()) -> set[str]:
    """The marks of a result's texts, without those that only repeat one of `echoes`."""
    marks: set[str] = set()
    prose, room = [], MOST_TOKENS
    for text in dict.fromkeys(texts):
        tokens = _tokens(text, room)
        room -= len(tokens)
        if room > 0:
            marks.add(_WHOLE + " ".join(tokens))
        if not _ONE_NAME.fullmatch(text):  # A field that holds one name or one link vouches for no part of it.
            prose.append(tokens)
        if room <= 0 or len(marks) >= MOST_MARKS:
            break
    for run in chain.from_iterable(map(_runs, prose)):
        if len(marks) >= MOST_MARKS:
            break
        marks.add(run)
    return _without_echoes(marks, list(echoes))


def marks_of_words(text: str | None) -> set[str]:
    """The marks of what the user or the model wrote, which is prose however short it is."""
    return set(islice(_runs(_tokens(text or "")), MOST_MARKS))


def whole_marks_of(values: Iterable[str]) -> set[str]:
    """Marks that stand for these values, and for no part of them."""
    return {_WHOLE + " ".join(_tokens(value)) for value in islice(values, MOST_MARKS)}


def ways_to_find(value: str) -> list[list[str]]:
    """The value is in a text that has all the marks of any one of these lists."""
    tokens = _tokens(value)
    if len(tokens) == MOST_TOKENS:
        return []
    whole = " ".join(tokens)
    ways = [[_WHOLE + whole]]
    # Any sentence has a full stop, and one Chinese character is more likely part of a word than a word.
    if any(map(str.isalnum, whole)) and not _ONE_CHARACTER.fullmatch(whole):
        ways.append(runs_in(whole))
    return ways


def runs_in(mark: str) -> list[str]:
    """The longest runs that make up a mark. Prose that holds the mark's value has them all."""
    tokens = mark.removeprefix(_WHOLE).split(" ")
    starts = range(max(len(tokens) - _RUN, 0) + 1)
    return [" ".join(tokens[start : start + _RUN]) for start in starts]


def _tokens(text: str, most: int = MOST_TOKENS) -> list[str]:
    found = _TOKEN.finditer(unicodedata.normalize("NFC", text))
    return [_comparable(token[0]) for token in islice(found, most)]


def _comparable(token: str) -> str:
    """Case counts only in a path, and a link is the same with or without its scheme and its last slash."""
    if scheme := _SCHEME.match(token):
        token = token[scheme.end() :]
    head, slash, path = token.partition("/")
    if not head:
        return token
    head = head.lower() if head.isascii() else head
    return (head + slash + path).removesuffix("/") if "." in head else head + slash + path


def _runs(tokens: list[str]) -> Iterator[str]:
    for start in range(len(tokens)):
        for end in range(start + 1, min(start + _RUN, len(tokens)) + 1):
            yield " ".join(tokens[start:end])


def _without_echoes(marks: set[str], echoes: list[str]) -> set[str]:
    if not echoes:
        return marks
    if sum(map(len, echoes)) > _LONGEST_ECHO:
        return set()
    split = [_tokens(text.lower()) for text in {*echoes, *map(unquote, echoes)}]
    runs = set(chain.from_iterable(map(_runs, split)))
    joined = "\n".join(" ".join(tokens) for tokens in split)

    def is_echo(mark: str) -> bool:
        text = mark.removeprefix(_WHOLE).lower()
        return text in runs or (len(text) >= _SHORTEST_PART and text in joined)

    return {mark for mark in marks if not is_echo(mark)}
