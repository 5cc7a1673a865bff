"""Ranking by meaning, and the cache of vectors."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import numpy as np

from surehand.core.project import make_own_folder
from surehand.core.skill import Skill
from surehand.routing.sparse import Scores
from surehand.routing.terms import parameter_words, requests_of

if TYPE_CHECKING:
    from surehand.routing.encoder import Encoder
    from surehand.routing.router import Embed

_SHARE = 0.5


def _unit(vectors: Scores) -> Scores:
    unit: Scores = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return unit


class Vectors:
    """An embedding model. The vectors of skills are kept in memory, and for a named model also in `.surehand/`."""

    def __init__(self, embed: "str | os.PathLike[str] | Embed") -> None:
        self.encoder: Encoder | None = None
        if not callable(embed):
            from surehand.routing import encoder

            embed = self.encoder = encoder.Encoder(os.fspath(embed))
        self._embed = embed
        self._kept: dict[str, Scores] = {}

    def of(self, texts: list[str]) -> Scores:
        """Unit vectors, made afresh."""
        return _unit(np.asarray(self._embed(texts), dtype=np.float64))

    def index(self, skills: Sequence[Skill]) -> "Semantic":
        """Each skill is the mean of what it says of itself and of its examples."""
        own = [[_summary(skill), *requests_of(skill)] for skill in skills]
        texts = dict.fromkeys(
            text for skill, some in zip(skills, own, strict=True) for text in (*some, *skill.avoid_when)
        )
        self._kept = {text: self._kept[text] for text in texts if text in self._kept}
        if missing := [text for text in texts if text not in self._kept]:
            self._fill(missing)
        means = _unit(np.array([np.mean([self._kept[text] for text in some], axis=0) for some in own]))
        avoided = [(at, self._kept[text]) for at, skill in enumerate(skills) for text in skill.avoid_when]
        return Semantic(self, means, avoided)

    def _fill(self, texts: list[str]) -> None:
        model = self.encoder.identity if self.encoder else None
        keys = {text: hashlib.sha256(f"{model}\0{text}".encode(errors="replace")).digest() for text in texts}
        # The file only saves time, so a read-only project does without it.
        with suppress(OSError, sqlite3.Error):
            if model:
                with closing(_cache()) as cache:
                    for text, key in keys.items():
                        if row := cache.execute("select vector from vectors where key = ?", [key]).fetchone():
                            self._kept[text] = np.frombuffer(row[0], np.float32).astype(np.float64)
        if new := [text for text in texts if text not in self._kept]:
            self._kept.update(zip(new, self.of(new), strict=True))
        with suppress(OSError, sqlite3.Error):
            if model and new:
                with closing(_cache()) as cache, cache:
                    rows = [(keys[text], self._kept[text].astype(np.float32).tobytes()) for text in new]
                    cache.executemany("replace into vectors values (?, ?)", rows)


class Semantic:
    """The vectors of some skills."""

    def __init__(self, vectors: Vectors, means: Scores, avoided: list[tuple[int, Scores]]) -> None:
        self._vectors = vectors
        self._means = means
        self._avoided = avoided

    def scores(self, query: str) -> Scores:
        """A cosine for each skill, less whatever more one of its `avoid_when` has."""
        vector = self._vectors.of([query])[0]
        own: Scores = self._means @ vector
        scores = own.copy()
        for at, avoided in self._avoided:
            scores[at] = min(scores[at], 2 * own[at] - avoided @ vector)
        return scores

    def blend(self, query: str, lexical: Scores) -> Scores:
        """A model counts only as far as it knows the query's script: an English one would spoil Chinese."""
        share = _SHARE * (self._vectors.encoder.knows(query) if self._vectors.encoder else 1)
        return (1 - share) * lexical + share * self.scores(query) if share else lexical


def _summary(skill: Skill) -> str:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]+", " ", skill.name)
    names = parameter_words(skill)[0].replace("_", " ")[:200]
    return f"{name}: {skill.description}" + (f" ({names})" if names else "")


def _cache() -> sqlite3.Connection:
    connection = sqlite3.connect(make_own_folder() / "vectors.db")
    connection.execute("create table if not exists vectors (key blob primary key, vector blob)")
    return connection
