"""Which skills fit a request, and the tools through which a model searches a large catalogue."""

from __future__ import annotations

import math
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from surehand.calling.paging import read_result
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.core.skill import Skill
from surehand.dialects import get_dialect
from surehand.skillset import SkillSet

with needs_extra("search", "Search"):
    import numpy as np

    from surehand.routing.lexical import Lexical
    from surehand.routing.sparse import Scores

if TYPE_CHECKING:
    from surehand.routing.semantic import Semantic

Embed = Callable[[list[str]], Any]
"""Gives one vector for each text."""

LONGEST_QUERY = 10_000
_TIE = 0.97
_CLOSE = 0.88
_LEAST, _LEAST_WITH_MODEL = 0.12, 0.2
_DEPRECATED = 0.8
_NOTHING = 1e-12

_SEARCH = {
    "properties": {
        "query": {"type": "string", "maxLength": LONGEST_QUERY, "description": "What the user wants done."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 10, "default": 5, "description": "The most to list."},
    },
    "required": ["query"],
}
_CALL = {
    "properties": {
        "name": {"type": "string", "description": "A name that search_skills gave."},
        "arguments": {
            "type": ["object", "string"],
            "default": {},
            "x-sensitive": True,  # Only the skill knows which of its arguments a record may hold.
            "description": "An object that fits its parameters.",
        },
    },
    "required": ["name"],
}


@dataclass(frozen=True, slots=True)
class Match:
    """A skill that may fit.

    Attributes:
        score: From 0 to about 1, and 1 more if one of the skill's patterns matched.
        arguments: The named groups of that pattern.
        rivals: From `route`: the skills that fit nearly as well. If there are any, it is a close call.
    """

    name: str
    score: float
    skill: Skill = field(repr=False)
    arguments: dict[str, str] = field(default_factory=dict)
    rivals: tuple[Match, ...] = ()


class _Index:
    def __init__(self, skills: SkillSet, semantic: Callable[[Sequence[Skill]], Semantic] | None) -> None:
        self.revision = skills.revision
        self.skills = [skill for skill in skills if not skill.hidden]
        self.lexical = Lexical(self.skills)
        self.semantic = semantic(self.skills) if semantic and self.skills else None
        self.factors = np.array([_DEPRECATED if skill.deprecated else 1.0 for skill in self.skills])
        self.priorities = [skill.priority for skill in self.skills]
        self.restricted = [at for at, skill in enumerate(self.skills) if skill.roles]
        self.patterns = [(at, pattern) for at, skill in enumerate(self.skills) for pattern in skill.patterns]

    def matched(self, query: str) -> dict[int, re.Match[str]]:
        return {at: found for at, pattern in reversed(self.patterns) if (found := pattern.search(query))}


class Router:
    """Ranks a set's skills for a request, in Chinese or English. It follows the set as skills are added or reloaded.

    Args:
        embed: An embedding model's hub name or folder, or a function from texts to vectors. Default: no model.
        threshold: The score below which `route` abstains.
    """

    def __init__(
        self, skills: SkillSet, embed: str | os.PathLike[str] | Embed | None = None, *, threshold: float | None = None
    ) -> None:
        self.skills = skills
        self.threshold = (_LEAST_WITH_MODEL if embed else _LEAST) if threshold is None else threshold
        self._semantic = None
        if embed:
            from surehand.routing.semantic import Vectors

            self._semantic = Vectors(embed).index
        self._lock = threading.Lock()
        self._built = _Index(skills, self._semantic)

    def search(self, query: str, k: int = 5, *, context: Context | None = None) -> list[Match]:
        """Up to `k` of the skills that this caller may see, best first. One with nothing in common is left out."""
        return next(self.search_each([query], k, context=context))

    def search_each(
        self, queries: Sequence[str], k: int = 5, *, context: Context | None = None
    ) -> Iterator[list[Match]]:
        """What `search` gives for each query. It is quicker than one search after another."""
        if any(len(query) > LONGEST_QUERY for query in queries):
            raise ValueError(f"A query can have at most {LONGEST_QUERY:,} characters.")
        index = self._index()
        factors = index.factors.copy()
        factors[[at for at in index.restricted if not index.skills[at].allows(context)]] = 0
        for query, scores in zip(queries, index.lexical.scores(queries), strict=True):
            if index.semantic and query.strip():
                scores = index.semantic.blend(query, scores)
            matched = index.matched(query)
            for at in matched:
                scores[at] = max(scores[at], 0) + 1
            scores *= factors
            yield [
                Match(index.skills[at].name, score, index.skills[at], _groups(matched.get(at)))
                for at, score in _best(scores, index.priorities, k)
            ]

    def route(self, query: str, *, context: Context | None = None) -> Match | None:
        """The skill that fits, or None if none does."""
        matches = self.search(query, context=context)
        if not matches or (best := matches[0]).score < self.threshold:
            return None
        close = [other for other in matches[1:] if other.score >= _CLOSE * best.score]
        return replace(best, rivals=tuple(other for other in close if other.skill.priority >= best.skill.priority))

    def explain(self, query: str, name: str) -> list[str]:
        """Why a skill ranks as it does."""
        index, skill = self._index(), self.skills[name]
        if skill.hidden:
            return ["it is hidden"]
        at = index.skills.index(skill)
        shared = sorted(index.lexical.shared(query, at).items(), key=lambda each: -abs(each[1]))
        pairs = "".join(term for term, _ in shared if len(term) == 2)
        shown = [(term, part) for term, part in shared if len(term) > 1 or term not in pairs]
        pattern = index.matched(query).get(at)
        reasons = {
            "pattern": pattern and pattern.re.pattern,
            "shares": ", ".join([term for term, part in shown if part > 0][:6]),
            "against it": ", ".join([term for term, part in shown if part < 0][:6]),
            "meaning": index.semantic and f"{index.semantic.scores(query)[at]:.2f}",
            "priority": skill.priority,
            "deprecated": skill.deprecated,
        }
        return [f"{label}: {reason}" for label, reason in reasons.items() if reason] or [
            "only common words or parts of words"
        ]

    def tools(self) -> SkillSet:
        """`search_skills`, `call_skill` and `read_result`: the whole set, behind a tool list that never changes."""
        return _search_tools(self)

    def _index(self) -> _Index:
        if self._built.revision != self.skills.revision:
            with self._lock:
                if self._built.revision != self.skills.revision:
                    self._built = _Index(self.skills, self._semantic)
        return self._built


def _search_tools(router: Router) -> SkillSet:
    """A call through `call_skill` is the skill's own call: its key, approval, errors, text and record."""
    skills = router.skills.with_read_result()

    searcher = Skill.from_schema(
        name="search_skills",
        description="Find the skills that can do something, with their parameters. Search before you say that it "
        "cannot be done. If none fits, try other words, or Chinese for English and the reverse.",
        parameters=_SEARCH,
        handler=partial(_search, router=router),
        effect="read",
    )
    caller = Skill.from_schema(
        name="call_skill",
        description="Run a skill that search_skills found. Some skills change things.",
        parameters=_CALL,
        handler=lambda name, arguments: None,  # The skill that it names is called in its place.
    )
    tools = SkillSet([searcher], skills.store, limits=skills.limits)
    tools.add(replace(caller, forwards=skills), calling=skills)
    tools.add(read_result)
    return tools


def _search(query: str, limit: int, context: Context, router: Router) -> list[dict[str, Any]]:
    found = [match.skill for match in router.search(query, limit, context=context)]
    tools = [tool["function"] for tool in get_dialect("openai").tools(found, strict=False)]
    return [
        {
            "name": skill.name,
            "description": tool["description"],
            "effect": skill.effect,
            "parameters": tool["parameters"],
        }
        for skill, tool in zip(found, tools, strict=True)
    ]


def _groups(found: re.Match[str] | None) -> dict[str, str]:
    return {name: text for name, text in found.groupdict().items() if text} if found else {}


def _best(scores: Scores, priorities: list[int], k: int) -> list[tuple[int, float]]:
    """Places and their scores. Among those that tie with the best, a higher priority goes first."""
    if k < 1 or not len(scores):
        return []
    top = np.partition(scores, -k)[-k:].tolist() if k < len(scores) else scores.tolist()
    tied = max(top) * _TIE
    wanted = (scores >= max(min(*top, tied), _NOTHING)).nonzero()[0]

    def rank(found: tuple[int, float]) -> tuple[float, float, int]:
        at, score = found
        return priorities[at] if score >= tied else -math.inf, round(score, 9), priorities[at]

    return sorted(zip(wanted.tolist(), scores[wanted].tolist(), strict=True), key=rank, reverse=True)[:k]
