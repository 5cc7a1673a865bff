"""A `SKILL.md` against the Agent Skills specification. Loading is more lenient than other clients may be."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from surehand.checks.lint.providers import estimate
from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Subject
from surehand.text import did_you_mean, show

_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")
_CLIENT_KEYS = (
    *("when_to_use", "argument-hint", "arguments", "disable-model-invocation", "user-invocable", "disallowed-tools"),
    *("model", "effort", "context", "agent", "background", "hooks", "paths", "shell"),
)
_LONGEST = {"name": 64, "description": 1024, "compatibility": 500}
_NAME = re.compile(r"[^\W_]+(?:-[^\W_]+)*")  # The reference validator takes letters of any script.
_MOST_LINES, _MOST_TOKENS = 500, 5000


def against_spec(subject: Subject) -> Iterator[Finding]:
    """Nothing, for a skill of another kind."""
    found = subject.instructions
    if not found or not subject.file:
        return
    for slip in found.slips:
        yield Finding("SH501", slip.cause, subject.skill.name, slip.file, slip.line)
    for key, cause in _breaches(found.fields, Path(subject.file).absolute().parent.name):
        yield subject.finding("SH501", cause, key)
    for key in found.fields:
        if key in _CLIENT_KEYS:
            yield subject.finding("SH503", f"{show(key)} is Claude Code's key, and not in the specification.", key)
        elif key not in _KEYS:
            yield subject.finding("SH502", f"The specification has no key {show(key)}.{did_you_mean(key, _KEYS)}", key)
    lines, tokens = found.body.count("\n") + 1, estimate(found.body)
    if lines > _MOST_LINES or tokens > _MOST_TOKENS:
        advice = f"{_MOST_LINES} and {_MOST_TOKENS:,} are advised"
        yield subject.finding("SH504", f"The instructions have {lines:,} lines and about {tokens:,} tokens; {advice}.")


def _breaches(fields: dict[str, Any], folder: str) -> Iterator[tuple[str, str]]:
    name = unicodedata.normalize("NFKC", (fields.get("name") or "").strip())
    if not name:
        yield "name", "The front matter has no name."
    elif not _NAME.fullmatch(name) or name != name.lower():
        yield "name", "A name has only lower-case letters and digits, with single hyphens between them."
    elif name != unicodedata.normalize("NFKC", folder):
        yield "name", f"The name must be that of its folder, {show(folder)}."
    for key, longest in _LONGEST.items():
        text = fields.get(key)
        if isinstance(text, str) and len(text) > longest:
            yield key, f"The {key} has {len(text):,} characters, and at most {longest:,} are allowed."
    for key in ("license", "compatibility"):
        if isinstance(fields.get(key), dict | list):
            yield key, f"The {key} must be text."
    metadata = fields.get("metadata") or {}
    if not isinstance(metadata, dict) or any(isinstance(value, dict | list) for value in metadata.values()):
        yield "metadata", "The metadata must map keys to texts, with no list or mapping inside."
