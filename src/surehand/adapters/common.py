"""What all adapters share."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from surehand.arguments.fingerprint import digest
from surehand.arguments.parse import as_text, parse, refuse_rounding
from surehand.arguments.refusal import Refusal
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.core.skill import Skill
from surehand.dialects import get_dialect
from surehand.skillset import SkillSet

Caller = Context | Callable[..., Context | None] | None
"""A fixed caller, or a function of the framework's own run context."""

Turn = Callable[[], object] | None
"""Names the model's current reply, where a framework does not."""

TEXT = "__text__"
"""The one key of arguments that are still the model's text, where a framework carries only mappings."""


@dataclass(frozen=True, slots=True)
class Offer:
    """A skill as a model is told of it."""

    skill: Skill
    name: str
    description: str
    parameters: dict[str, Any]


def offers(skills: Iterable[Skill]) -> list[Offer]:
    listed = list(skills)
    tools = get_dialect("openai").tools(listed, strict=False)
    return [Offer(skill, **tool["function"]) for skill, tool in zip(listed, tools, strict=True)]


def fixed_offers(skills: SkillSet, context: Caller) -> list[Offer]:
    """For a list that is made before any run. Unless the caller is known by then, roles are left to each call."""
    return offers(skills.visible(context) if isinstance(context, Context) else (s for s in skills if not s.hidden))


def caller(context: Caller, *run: Any, passed: Iterable[object] = ()) -> Context:
    """What the host's function says of `run`, else a `Context` that it passed to this run, else its fixed one."""
    if callable(context):
        return context(*run) or Context()
    return next((each for each in (*passed, context) if isinstance(each, Context)), Context())


def with_request(context: Context, said: Iterable[Any]) -> Context:
    """The caller with the user's words, newest first, as its `request`, unless the host has set that.

    Args:
        said: The contents of the user's messages, oldest first: each a text, or a list of parts.
    """
    if context.request is not None or context.running:  # Inside a skill, the prompt may be another model's.
        return context
    parts = [part for content in said for part in (content if isinstance(content, list | tuple) else [content])]
    texts = [part.get("text") if isinstance(part, Mapping) else part for part in parts]
    words = "\n".join(text for text in reversed(texts) if isinstance(text, str))  # The end of a long one is dropped.
    return replace(context, request=words or None)


def as_sent(arguments: Any, key: str = TEXT) -> Any:
    """The model's text, if that is all that the mapping holds."""
    is_text = isinstance(arguments, Mapping) and len(arguments) == 1 and isinstance(arguments.get(key), str)
    return arguments[key] if is_text else arguments


def as_mapping(arguments: Any, limits: Limits) -> dict[str, Any]:
    """The arguments for a framework's hooks. Text that parsing would change or refuse stays text, for `as_sent`."""
    if isinstance(arguments, Mapping):
        return dict(arguments)
    with suppress(Refusal, ValueError):
        text = as_text(arguments, limits)
        refuse_rounding(text)
        if isinstance(parsed := parse(text, limits), dict):
            return parsed
    return {TEXT: arguments}


def key_for(turn: object, call_id: str | None, arguments: Any) -> str | None:
    """A key for one call in one reply of the model, or None if nothing names that reply.

    A thread is too wide a scope, since some models number their calls from "call_0" in every reply. Others give all
    the calls of a reply one id, so the arguments count too. Pass it with `Terms(transient_key=True)`.
    """
    return f"turn-{digest(turn, call_id, arguments)}" if turn else None
