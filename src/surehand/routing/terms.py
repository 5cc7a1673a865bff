"""The terms by which a request and a skill are compared. Neither language needs a dictionary.

A text has three views, which are scored apart:

- words: stems, and single Chinese characters.
- pieces: three or four letters of a word, or one or two characters. They bridge typos and compounds.
- pairs: neighbouring words, or neighbouring characters.
"""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import snowballstemmer

from surehand.core.examples import plain
from surehand.core.skill import Skill
from surehand.schema.canonical import map_subschemas

_HUMP = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]))")  # The W of getWeather, and the S of HTTPServer.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_RUN = re.compile(rf"[{_UNSPACED}]+|[^\W\d_{_UNSPACED}]+|\d+")
_ASCII_RUN = re.compile("[a-z]+|[0-9]+")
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
FILLERS = frozenset(FILLER + word for word in _FILLER)

_stemmer = snowballstemmer.stemmer("english")
_stemming = threading.Lock()


def runs_of(text: str) -> list[str]:
    """Its words, and its stretches of Chinese or Japanese. Names are split as in `getWeather` and `get_weather`."""
    if text.isascii():
        return _ASCII_RUN.findall(_split_humps(text).lower())
    return _RUN.findall(_split_humps(unicodedata.normalize("NFKC", text)).casefold())


def words_of(text: str) -> list[str]:
    """Its stems, and its single Chinese characters."""
    if text.isascii():
        return list(map(stem_of, runs_of(text)))
    words = []
    for run in runs_of(text):
        words += _characters(_NUMERAL.sub("#", run)) if is_unspaced(run) else [stem_of(run)]
    return words


def is_unspaced(run: str) -> bool:
    """Whether a run is in a script that has no spaces between its words."""
    return bool(_UNSPACED_CHARACTER.match(run))


@lru_cache(maxsize=65_536)
def stem_of(word: str) -> str:
    if word in _FILLER:
        return FILLER + word
    with _stemming:
        stem: str = _stemmer.stemWord(word)
    return stem


def pieces_of(word: str) -> list[str]:
    """Each three and four letters in a row, counting its two ends as letters."""
    if word in _FILLER or word.isdigit():
        return []
    marked = f"<{word[:40]}>"
    return [marked[at : at + size] for size in (3, 4) for at in range(len(marked) - size + 1)]


def unspaced_terms(run: str) -> tuple[list[str], list[str], list[str]]:
    """The words, pieces and pairs of a stretch of Chinese. Pairs skip particles, so that 设个闹钟 meets 设闹钟."""
    run = _NUMERAL.sub("#", run)
    characters = _characters(run)
    couples = [one + other for one, other in pairwise(run)]
    pairs = [one + other for one, other in pairwise("<" + _PARTICLES.sub("", run) + ">")]
    return characters, characters + couples, pairs


def _characters(run: str) -> list[str]:
    return [FILLER + each if each in _FILLER else each for each in run]


def _split_humps(text: str) -> str:
    return text if text[1:].islower() else _HUMP.sub(r" \g<0>", text)


def requests_of(skill: Skill) -> list[str]:
    """What a skill says of the requests that it serves."""
    return [*map(plain, skill.examples), *skill.use_when]


def parameter_words(skill: Skill) -> tuple[str, str]:
    """The names and choices of a skill's parameters, and their descriptions."""
    names: list[str] = []
    descriptions: list[str] = []
    parts = [skill.schema]
    for part in parts:
        names += part.get("properties", ())
        names += [choice for choice in part.get("enum", ()) if isinstance(choice, str)]
        for aliases in part.get("x-aliases", {}).values():
            names += aliases
        descriptions.append(str(part.get("description", "")))
        map_subschemas(part, parts.append)
    return " ".join(names), " ".join(descriptions[1:])
