"""Skills that would take each other's requests."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Subject
from surehand.checks.lint.wording import telling_words
from surehand.core.context import Context
from surehand.core.examples import pieces, plain
from surehand.core.skill import Skill
from surehand.routing.terms import words_of
from surehand.skillset import SkillSet
from surehand.text import show

# Another skill's score, as a share of the skill's own.
_CLOSE = 0.7  # For a request.
_ALIKE = 0.45  # For a description.
_SURE = 0.95  # Below this, each must contest a text of the other.
_OVERLAP = 0.7
_NEAREST = 4
_MOST_PROBES = 40
_LONGEST_PROBE = 1000
_PUNCTUATION = re.compile(r"[\s.,!?;:'\"。、“”‘’~]+")

_SENTENCE_END = re.compile(r"[.;]\s|[。；\n]")
_MANY = re.compile(r"\blists?\b|\ball\b|所有|全部|列表|列出", re.IGNORECASE)
_ONE = re.compile(r"\b(?:a (?:specific|single)|by (?:its )?id)\b|单个|某一?个|详情", re.IGNORECASE)

Pair = tuple[str, str]


class _Contest(NamedTuple):
    """A text of one skill that another would take."""

    name: str
    rival: str
    text: str
    is_sure: bool


def shared_examples(subjects: Mapping[str, Subject]) -> Iterator[Finding]:
    """Each skill is paired with the first that has the same example, whatever its case, punctuation or slots' names."""
    first: dict[str, Skill] = {}
    shared: dict[Pair, list[int]] = defaultdict(list)
    for skill in (each.skill for each in subjects.values() if not each.skill.hidden and not each.skill.deprecated):
        for at, example in enumerate(skill.examples):
            words = unicodedata.normalize("NFKC", "".join(piece.text or "{}" for piece in pieces(example)))
            other = first.setdefault(_PUNCTUATION.sub("", words.casefold()), skill)
            if other is not skill and _meet(skill, other):
                shared[skill.name, other.name].append(at)
    for (name, rival), places in shared.items():
        subject = subjects[name]
        finding = subject.finding("SH101", f"{show(name)} and {show(rival)} share an example.", "examples", places[0])
        yield replace(finding, rival=rival, requests=tuple(subject.skill.examples[at] for at in places))


def rivals(skills: SkillSet, subjects: Mapping[str, Subject], known: list[Finding]) -> Iterator[Finding]:
    """Each skill's own words are put to the router, so the work is one search a text, and not one a pair."""
    contests = list(_contests(skills, subjects))
    ways = {(each.name, each.rival) for each in contests}
    taken: dict[Pair, list[str]] = defaultdict(list)
    for name, rival, text, is_sure in contests:
        if is_sure or (rival, name) in ways:
            taken[name, rival].append(text)
    reported = {frozenset((each.skill, each.rival)) for each in known}
    for (name, rival), requests in taken.items():
        pair = frozenset((name, rival))
        if pair not in reported:
            reported.add(pair)
            message = f"{show(name)} and {show(rival)} would take the same requests."
            both = tuple(dict.fromkeys([*requests, *taken.get((rival, name), ())]))
            yield replace(subjects[name].finding("SH102", message), rival=rival, requests=both)


def _contests(skills: SkillSet, subjects: Mapping[str, Subject]) -> Iterator[_Contest]:
    from surehand.routing.router import Router

    router = Router(skills)
    everyone = Context(roles=tuple({role for skill in skills for role in skill.roles}))
    listed = [subject.skill for subject in subjects.values() if not subject.skill.hidden]
    texts = [(skill, text) for skill in listed for text in (*_requests(skill), skill.description)]
    queries = [plain(text)[:_LONGEST_PROBE] for _, text in texts]
    results = router.search_each(queries, _NEAREST, context=everyone)
    request_words = cache(lambda name: [telling_words(plain(text)) for text in _requests(skills[name])])
    for (skill, text), query, matches in zip(texts, queries, results, strict=True):
        is_description = text is skill.description
        own_score = next((match.score for match in matches if match.skill is skill), 0)
        least = max((_ALIKE if is_description else _CLOSE) * own_score, router.threshold)
        words = telling_words(_gist(skill) if is_description else plain(text))
        for match in matches:
            other = match.skill
            if other is skill or other.name not in subjects:
                continue
            # In a small set the router gives shared words so little weight that it scores twins far apart.
            theirs = [telling_words(_gist(other))] if is_description else request_words(other.name)
            is_near = match.score >= least or _says_the_same(words, theirs)
            if is_near and not _is_settled(skill, other) and not _tells_apart(query, skill, other):
                yield _Contest(skill.name, other.name, text, match.score >= _SURE * own_score)


def _says_the_same(words: frozenset[str], texts: list[frozenset[str]]) -> bool:
    """Whether one of the texts has mostly the same words."""
    for theirs in texts:
        shared = len(words & theirs)
        if shared > _OVERLAP * (len(words) + len(theirs) - shared):
            return True
    return False


def _requests(skill: Skill) -> tuple[str, ...]:
    return *skill.examples[:_MOST_PROBES], *skill.use_when[:_MOST_PROBES]


def _tells_apart(request: str, skill: Skill, other: Skill) -> bool:
    """Whether the request has a word that is the point of one skill, and foreign to the other.

    So `get_user` and `delete_user` are siblings and no rivals, however alike the rest of their wording.
    """
    if _names(request, skill) and not _names(request, other):
        return True
    own, theirs = telling_words(_gist(skill)), telling_words(f"{other.name} {_gist(other)}")
    named = telling_words(skill.name)
    if named == telling_words(other.name) and "_to" in words_of(skill.name):  # As in km_to_miles.
        return True
    one, two = sorted((_gist(skill), _gist(other)), key=lambda gist: bool(_MANY.search(gist)))
    if _MANY.search(two) and _ONE.search(one) and not _MANY.search(one):  # One item, and the list of them.
        return True
    points = named | telling_words(_gist(skill).partition(" ")[0] if skill.description.isascii() else "")
    # Where the name is in another language or is a code, any word can be the point, if each skill has its own.
    if not named & own and telling_words(_gist(other)) - own:
        points |= own
    return bool(points & telling_words(request) - theirs)


def _gist(skill: Skill) -> str:
    """Its first sentence. Later ones may well speak of its neighbours."""
    return _SENTENCE_END.split(skill.description, maxsplit=1)[0]


def _names(text: str, skill: Skill) -> bool:
    is_there = skill.name in text  # Compiling a pattern for each skill would take longer than the searches.
    return is_there and bool(re.search(rf"(?<![A-Za-z0-9_-]){re.escape(skill.name)}(?![A-Za-z0-9_-])", text))


def _is_settled(one: Skill, other: Skill) -> bool:
    """Whether the author has said which to choose."""
    if one.priority != other.priority or one.deprecated or other.deprecated or not _meet(one, other):
        return True
    return _names("\n".join(one.avoid_when), other) or _names("\n".join(other.avoid_when), one)


def _meet(one: Skill, other: Skill) -> bool:
    """Whether they are meant for the same callers."""
    return not one.roles or not other.roles or not set(one.roles).isdisjoint(other.roles)
