"""Skills that would take each other's requests."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from surehand.checks.lint.findings import Finding
from surehand.checks.lint.subject import Subject
from surehand.checks.lint.vocabulary import telling_words
from surehand.core.context import Context
from surehand.core.examples import pieces, plain
from surehand.core.skill import Skill
from surehand.core.text import show
from surehand.routing.router import Router
from surehand.routing.terms import terms_of
from surehand.skillset import SkillSet

# Another skill's score, as a share of the skill's own.
_CLOSE = 0.7  # For a request.
_ALIKE = 0.45  # For a description, if it holds both ways.
_SAME = 0.95  # For a description, one way.
_NEAREST = 4
_MOST_PROBES = 40
_LONGEST_PROBE = 1000
_PUNCTUATION = re.compile(r"[\s.,!?;:'\"。、“”‘’~]+")

Pair = tuple[str, str]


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
    router = Router(skills)
    everyone = Context(roles=tuple({role for skill in skills for role in skill.roles}))
    taken: dict[Pair, list[str]] = defaultdict(list)
    alike: dict[Pair, float] = {}
    for skill in (each.skill for each in subjects.values() if not each.skill.hidden):
        for text in (*skill.examples[:_MOST_PROBES], *skill.use_when[:_MOST_PROBES], skill.description):
            words = plain(text)[:_LONGEST_PROBE]
            matches = router.search(words, _NEAREST, context=everyone)
            own = next((match.score for match in matches if match.skill is skill), matches[-1].score if matches else 0)
            for match in matches:
                other = match.skill
                if other is skill or other.name not in subjects or match.score < max(_ALIKE * own, router.threshold):
                    continue
                if _is_settled(skill, other) or _tells_apart(words, skill, other):
                    continue
                if text is skill.description:
                    alike[skill.name, other.name] = match.score / own
                elif match.score >= _CLOSE * own:
                    taken[skill.name, other.name].append(text)
    for (name, rival), ratio in alike.items():
        if ratio >= _SAME or (rival, name) in alike:
            taken[name, rival].append(subjects[name].skill.description)
    reported = {frozenset((each.skill, each.rival)) for each in known}
    for (name, rival), requests in taken.items():
        if (pair := frozenset((name, rival))) not in reported:
            reported.add(pair)
            message = f"{show(name)} and {show(rival)} would take the same requests."
            both = tuple(dict.fromkeys([*requests, *taken.get((rival, name), ())]))
            yield replace(subjects[name].finding("SH102", message), rival=rival, requests=both)


def _tells_apart(request: str, skill: Skill, other: Skill) -> bool:
    """Whether the request has a word that is the point of one skill, and foreign to the other.

    So `get_user` and `delete_user` are siblings and no rivals, however alike the rest of their wording.
    """
    if _names(request, skill) and not _names(request, other):
        return True
    own, theirs = telling_words(_gist(skill)), telling_words(f"{other.name} {_gist(other)}")
    named = telling_words(skill.name)
    if named == telling_words(other.name) and "_to" in terms_of(skill.name).words:  # As in km_to_miles.
        return True
    points = named | telling_words(_gist(skill).partition(" ")[0] if skill.description.isascii() else "")
    # Where the name is in another language or is a code, any word can be the point, if each skill has its own.
    if not named & own and telling_words(_gist(other)) - own:
        points |= own
    return bool(points & telling_words(request) - theirs)


def _gist(skill: Skill) -> str:
    """Its first sentence. Later ones may well speak of its neighbours."""
    return re.split(r"[.;]\s|[。；\n]", skill.description, maxsplit=1)[0]


def _names(text: str, skill: Skill) -> bool:
    return bool(re.search(rf"(?<![A-Za-z0-9_-]){re.escape(skill.name)}(?![A-Za-z0-9_-])", text))


def _is_settled(one: Skill, other: Skill) -> bool:
    """Whether the author has said which to choose."""
    if one.priority != other.priority or one.deprecated or other.deprecated or not _meet(one, other):
        return True
    return _names("\n".join(one.avoid_when), other) or _names("\n".join(other.avoid_when), one)


def _meet(one: Skill, other: Skill) -> bool:
    """Whether they are meant for the same callers."""
    return not one.roles or not other.roles or not set(one.roles).isdisjoint(other.roles)
