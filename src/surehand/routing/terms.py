"""The terms by which a request and a skill are compared. Neither language needs a dictionary."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import snowballstemmer

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_RUN = re.compile(rf"([{_UNSPACED}]+)|([^\W\d_{_UNSPACED}]+|\d+)")
_NUMERAL = re.compile("[〇零一二两三四五六七八九十百]+(?=[点分秒月号年天])")  # 三点 and 五点 ask for the same skill.
_PARTICLES = re.compile("[的了吗呢吧啊请帮给个把]|一下")
_FILLER = frozenset(
    {*"的了吗呢吧啊我你请帮给一下个是在把"}
    | set(
        re.findall(
            r"\w+",
            """a an the of to in on for and or is are be am was were i me my you your it its this that with can
            could would will please do does at by from as we us our what how some any about need want like help tell
            give get""",
        )
    )
)
FILLER = "_"
"""Begins a term that says little by itself."""

_stemmer = snowballstemmer.stemmer("english")
_stemming = threading.Lock()


class Terms(NamedTuple):
    """Three views of a text, which are scored apart.

    Attributes:
        words: Stems, and single Chinese characters.
        pieces: Three or four letters of a word, or one or two characters. They bridge typos and compounds.
        pairs: Neighbouring words, or characters once the particles are out, so that 设个闹钟 meets 设闹钟.
    """

    words: list[str]
    pieces: list[str]
    pairs: list[str]


def terms_of(text: str) -> Terms:
    """Names are split as in `getWeather` and `get_weather`."""
    words: list[str] = []
    pieces: list[str] = []
    pairs: list[str] = []
    before = "^"
    for unspaced, word in _RUN.findall(_HUMP.sub(" ", unicodedata.normalize("NFKC", text)).casefold()):
        if word:
            term, own_pieces = _word(word)
            words.append(term)
            pieces += own_pieces
            pairs.append(f"{before} {term}")
            before = term
        else:
            unspaced = _NUMERAL.sub("#", unspaced)
            characters = [FILLER + each if each in _FILLER else each for each in unspaced]
            couples = [one + other for one, other in pairwise(unspaced)]
            words += characters
            pieces += characters + couples
            pairs += [one + other for one, other in pairwise("<" + _PARTICLES.sub("", unspaced) + ">")]
    return Terms(words, pieces, pairs)


@lru_cache(maxsize=65_536)
def _word(word: str) -> tuple[str, tuple[str, ...]]:
    if word in _FILLER:
        return FILLER + word, ()
    with _stemming:
        stem = _stemmer.stemWord(word)
    marked = "" if word.isdigit() else f"<{word[:40]}>"
    return stem, tuple(marked[at : at + size] for size in (3, 4) for at in range(len(marked) - size + 1))
