"""What a provider would refuse, and what the tool list costs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Subject
from surehand.core.names import wire_name
from surehand.core.skill import Skill
from surehand.dialects import get_dialect
from surehand.dialects.anthropic import AnthropicWalker
from surehand.dialects.openai import OpenAIWalker
from surehand.dialects.strict import Inexpressible, StrictWalker
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema
from surehand.text import dumps, show

_MOST_TOOLS = 128
_SCALARS = ("string", "integer", "number", "boolean")
_OF_SIMPLE_OBJECTS = {"type", "title", "description", "properties", "required", "additionalProperties"}
_OF_SIMPLE_VALUES = {"type", "title", "description", "default", "format", "minimum", "maximum"}


def estimate(text: str) -> int:
    """Tokens, roughly: four ASCII characters or one other make one."""
    plain = len(text.encode("ascii", "ignore"))
    return math.ceil(plain / 4) + len(text) - plain


def tokens_of(skills: Iterable[Skill]) -> dict[str, int]:
    """About how many tokens each listed skill adds to every request."""
    listed = [skill for skill in skills if not skill.hidden]
    openai = get_dialect("openai")
    return {skill.name: estimate(dumps(openai.tools([skill], strict=False)[0])) for skill in listed}


def refusals(subject: Subject) -> Iterator[Finding]:
    """A name or a schema that cannot be sent as it is."""
    skill = subject.skill
    if skill.hidden:
        return
    sent = wire_name(skill.name)
    if sent != skill.name:
        yield subject.finding("SH401", f"Some providers refuse this name, so it is sent as {show(sent)}.", "name")
    if _is_simple(skill.schema):
        return
    if skill.schema.get("properties") and (reason := _why_plain(skill, AnthropicWalker)):
        who = "Strict mode" if _why_plain(skill, OpenAIWalker) else "Anthropic's strict mode"
        yield subject.finding("SH403", f"{who} cannot express {reason}, so the tool is sent plain.", "parameters")
        return
    try:
        get_dialect("openai").tools([] if _why_plain(skill, OpenAIWalker) else [skill], strict=True)
    except DefinitionError as error:
        yield subject.finding("SH403", str(error), "parameters")


def about_catalogue(skills: Iterable[Skill], costs: Mapping[str, int], max_tokens: int) -> Iterator[Finding]:
    """Limits that hold for a request's tools together."""
    listed = [skill for skill in skills if not skill.hidden]
    total = sum(costs.values())
    if total > max_tokens:
        dearest = ", ".join(f"{name} ({costs[name]:,})" for name in sorted(costs, key=lambda name: -costs[name])[:3])
        yield Finding(
            "SH404", f"The tools cost about {total:,} tokens a request, over {max_tokens:,}. Most: {dearest}."
        )
    if len(listed) > _MOST_TOOLS:
        yield Finding("SH404", f"There are {len(listed):,} tools, and some providers take at most {_MOST_TOOLS}.")
    strict = (skill for skill in listed if not _why_plain(skill, AnthropicWalker))
    try:
        get_dialect("anthropic").tools(list(islice(strict, _MOST_TOOLS)), strict=True)  # Its limit is far lower.
    except DefinitionError as error:
        yield Finding("SH403", str(error))


def _is_simple(schema: Schema) -> bool:
    """Whether it is a short list of plain values. Most are, and every strict mode takes those."""
    fields = schema.get("properties", {})
    if schema.get("additionalProperties") is not False or not schema.keys() <= _OF_SIMPLE_OBJECTS:
        return False
    for field in fields.values():
        if not isinstance(field, dict) or field.get("type") not in _SCALARS or not field.keys() <= _OF_SIMPLE_VALUES:
            return False
    return len(fields) < 100 and sum(map(len, fields)) < 10_000


def _why_plain(skill: Skill, walker: type[StrictWalker]) -> str | None:
    try:
        walker(skill.schema).export()
    except Inexpressible as reason:
        return str(reason)
    return None
