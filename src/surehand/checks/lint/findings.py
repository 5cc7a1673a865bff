"""The rules, and what one of them found."""

from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple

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
