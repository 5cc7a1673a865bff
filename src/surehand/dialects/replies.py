"""Reading an SDK's reply object and its dict in the same way, without importing the SDK."""

from collections.abc import Mapping, MutableMapping
from typing import Any


def field(source: Any, *spellings: str) -> Any:
    """The key or attribute of `source` under the first spelling that is set, else None."""
    for name in spellings:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def inside(source: Any, *path: str) -> Any:
    """`source` without the envelopes in `path`, any of which the caller may have taken off already."""
    for name in path:
        if (inner := field(source, name)) is not None:
            source = inner
    return source


def listed(value: Any) -> list[Any]:
    """A list as it is, and one item as a list."""
    return list(value) if isinstance(value, list | tuple) else [value]


def assign(target: Any, name: str, value: Any) -> None:
    """Set a key or an attribute."""
    try:
        if isinstance(target, MutableMapping):
            target[name] = value
        else:
            setattr(target, name, value)
    except (AttributeError, TypeError, ValueError):
        raise ValueError(f"A call's {name} is damaged, and this reply cannot be changed. Pass it as a dict.") from None


def finish_reason(reply: Any) -> str:
    """Why the model stopped, in the provider's own word and in lower case. Empty if the reply does not say."""
    alternatives = field(reply, "choices", "candidates")
    first = listed(alternatives)[0] if alternatives else reply
    reason = field(first, "finish_reason", "finishReason", "stop_reason", "stopReason", "status")
    return str(getattr(reason, "value", reason) or "").lower()


def words(reply: Any, reasoning: list[str]) -> str | None:
    """What the model said, in any provider's envelope, or None if this is no reply. Its thoughts go to `reasoning`."""
    if reply is None or isinstance(reply, str):
        return reply
    if isinstance(reply, list | tuple):
        texts = [words(part, reasoning) for part in reply]
        return "".join(filter(None, texts)) if not reply or any(text is not None for text in texts) else None
    if field(reply, "thought", "reasoningContent") or field(reply, "type") in ("reasoning", "thinking"):
        thought = inside(reply, "reasoningContent", "reasoningText")
        reasoning.append(words(field(thought, "thinking", "text", "content", "summary"), []) or "")
        return ""
    if field(reply, "role") not in (None, "assistant", "model"):
        return None  # A call quoted by a user or in a result is not the model's.
    alternatives = field(reply, "choices", "candidates")
    if alternatives is not None:
        return words(listed(alternatives)[:1], reasoning)
    thought = field(reply, "reasoning_content", "reasoning")
    if isinstance(thought, str):
        reasoning.append(thought)
    inner = field(reply, "output", "message", "content", "parts", "text")
    if inner is None and field(reply, "role", "finishReason", "finish_reason"):
        return ""
    return words(inner, reasoning)
