"""Which findings are wanted."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Self

from surehand.checks.lint.findings import RULES
from surehand.core.project import project_settings
from surehand.errors import DefinitionError
from surehand.folders.documents import read_text
from surehand.folders.problems import Problem
from surehand.text import did_you_mean, show

_COMMENT = re.compile(r"#\s*surehand[:：]\s*ignore\s*\[([^\]]*)\]", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,，、]+")


@dataclass(frozen=True)
class Choices:
    """A rule is named by its code, the start of its code, or its name. Raises `DefinitionError` for any other word.

    Attributes:
        select: The only rules to run. Default: all.
        ignore: Rules not to run.
        per_skill: Rules to ignore, by a skill's name or a pattern such as `legacy_*`.
        max_tokens: What the tool list may cost.
    """

    select: Collection[str] = ()
    ignore: Collection[str] = ()
    per_skill: Mapping[str, Collection[str]] = field(default_factory=dict)
    max_tokens: int = 10_000

    def __post_init__(self) -> None:
        if type(self.max_tokens) is not int or self.max_tokens < 1:
            raise DefinitionError("max-tokens must be a whole number above 0.")
        if not isinstance(self.per_skill, Mapping):
            raise DefinitionError('per-skill must be a table, such as {my_skill = ["SH203"]}.')
        object.__setattr__(self, "select", _codes(self.select))
        object.__setattr__(self, "ignore", _codes(self.ignore))
        object.__setattr__(self, "per_skill", {name: _codes(words) for name, words in self.per_skill.items()})

    @classmethod
    def of_project(cls) -> Self:
        """Those under `[tool.surehand.lint]`."""
        table, keys = project_settings().get("lint", {}), ("select", "ignore", "per-skill", "max-tokens")
        try:
            if not isinstance(table, dict):
                raise DefinitionError("It must be a table.")
            for key in table:
                if key.replace("_", "-") not in keys:
                    raise DefinitionError(f"There is no key {show(key)}.{did_you_mean(key, keys)}")
            return cls(**{key.replace("-", "_"): value for key, value in table.items()})
        except DefinitionError as error:
            raise DefinitionError(f"In [tool.surehand.lint]: {error}") from None

    def wants(self, code: str, skill: str | None = None) -> bool:
        """Whether this rule is on, for this skill."""
        if code in self.ignore or (self.select and code not in self.select):
            return False
        names = (name for name, codes in self.per_skill.items() if code in codes)
        return skill is None or not any(skill == name or fnmatchcase(skill, name) for name in names)


def commented(file: str) -> dict[int, set[str]]:
    """The codes that `# surehand: ignore[...]` turns off, by line. On a line of its own, it speaks of the next."""
    ignored: dict[int, set[str]] = {}
    with suppress(Problem):
        for number, line in enumerate(read_text(file).split("\n"), 1):
            if found := _COMMENT.search(line):
                codes = ignored.setdefault(number + line.lstrip().startswith("#"), set())
                codes.update(code for word in _words([found[1]]) for code in _meant(word))
    return ignored


def _words(texts: Iterable[str]) -> list[str]:
    return [word for text in texts for word in _SEPARATOR.split(text) if word]


def _meant(word: str) -> set[str]:
    return {code for code, rule in RULES.items() if code.startswith(word.upper()) or rule.name == word}


def _codes(given: Any) -> frozenset[str]:
    texts = [given] if isinstance(given, str) else given
    if not isinstance(texts, Collection) or not all(isinstance(text, str) for text in texts):
        raise DefinitionError('Rules are named in a list of texts, such as ["SH203"].')
    for word in (words := _words(texts)):
        if not _meant(word):
            names = (rule.name for rule in RULES.values())
            raise DefinitionError(f"There is no rule {show(word)}.{did_you_mean(word, names)}")
    return frozenset(code for word in words for code in _meant(word))
