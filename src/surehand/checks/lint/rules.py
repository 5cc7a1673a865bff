"""The rules, their findings, and the project's choice among them."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple, Self

from surehand.core.project import project_settings
from surehand.errors import DefinitionError
from surehand.folders.documents import read_text
from surehand.folders.problems import FileProblem
from surehand.text import did_you_mean, show

Severity = Literal["error", "warning", "note"]


class Rule(NamedTuple):
    """A kind of fault. Its code never changes, and is never used for another."""

    code: str
    name: str
    severity: Severity
    fix: str


_RULES = (
    Rule("SH001", "not-loaded", "error", "Correct the file. Until then its skills are left out."),
    Rule("SH002", "not-checked", "warning", "Install the extra, or ignore SH102."),
    Rule("SH101", "shared-example", "error", "Keep the example with the one skill that should take it."),
    Rule("SH102", "rivals", "warning", "Say in each what sets it apart, or name the other in avoid_when."),
    Rule("SH201", "vague-description", "warning", "Say what it does, to what, and what comes back."),
    Rule("SH202", "no-when", "note", 'Add use_when, examples, or a sentence that begins "Use when".'),
    Rule("SH203", "undescribed-parameter", "warning", "Describe each, with its unit or form."),
    Rule("SH204", "silent-write", "warning", 'Say what it changes. If it changes nothing, set effect to "read".'),
    Rule("SH205", "writing-read", "warning", 'Set effect to "write", or to "idempotent" if a repeat is safe.'),
    Rule("SH206", "required-default", "warning", "Make it optional with that default, or drop the promise."),
    Rule("SH207", "unknown-slot", "error", "Use the name of a parameter."),
    Rule("SH301", "manifest-mismatch", "error", "Make the manifest and its code agree."),
    Rule("SH302", "two-defaults", "warning", "Give both the same default."),
    Rule("SH303", "secret-parameter", "warning", "Take it through Inject. If a user must type it, mark it Sensitive."),
    Rule("SH304", "blocking-call", "warning", "Await an async call or asyncio.to_thread, or use a plain def."),
    Rule("SH305", "unlabelled", "note", "Declare untrusted or targets, so that planted text cannot steer a write."),
    Rule("SH306", "no-targets", "warning", "Name the parameters that say where it goes, or set targets to []."),
    Rule("SH307", "unknown-untrusted", "error", "Name a field of the result, or set untrusted to True."),
    Rule("SH401", "unportable-name", "note", "Use up to 64 ASCII letters, digits, _ and -, a letter first."),
    Rule("SH402", "unportable-parameter", "warning", "Use up to 64 ASCII letters, digits, _, . and -."),
    Rule("SH403", "not-strict", "note", "If you use strict=True, narrow the schema or send fewer tools."),
    Rule("SH404", "costly-catalogue", "warning", "Send a part with skills.filter(), or send Router.tools()."),
    Rule("SH501", "breaks-spec", "error", "Follow the Agent Skills specification, or other clients may refuse it."),
    Rule("SH502", "unknown-key", "warning", "Move it under metadata."),
    Rule("SH503", "client-key", "note", "Remove it if the skill must pass every client's validator."),
    Rule("SH504", "long-instructions", "note", "Move the details to files that the instructions name."),
)
RULES = {rule.code: rule for rule in _RULES}


@dataclass(frozen=True, slots=True)
class Finding:
    """One fault.

    Attributes:
        skill: None for a file that did not load, and for the catalogue as a whole.
        file: None if no file of the author's holds the skill.
        rival: The other skill of a pair.
        requests: Those that both would take.
    """

    code: str
    message: str
    skill: str | None = None
    file: str | None = None
    line: int | None = None
    rival: str | None = None
    requests: tuple[str, ...] = ()

    @property
    def rule(self) -> Rule:
        """Its name, severity and fix."""
        return RULES[self.code]

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, with the fields of its rule."""
        return self.rule._asdict() | asdict(self) | {"requests": list(self.requests)}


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
    with suppress(FileProblem):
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
    words = _words(texts)
    for word in words:
        if not _meant(word):
            names = (rule.name for rule in RULES.values())
            raise DefinitionError(f"There is no rule {show(word)}.{did_you_mean(word, names)}")
    return frozenset(code for word in words for code in _meant(word))
