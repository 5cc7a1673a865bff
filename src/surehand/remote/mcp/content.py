"""Between the content of an MCP tool's reply and the value of a result."""

import json
from base64 import b64decode
from contextlib import suppress
from typing import Any

from surehand.core.media import UNKNOWN_TYPE, Media
from surehand.dialects.mcp import media_block

_LONGEST_MESSAGE = 100_000


def text_of(reply: dict[str, Any]) -> str:
    """The text blocks of a reply."""
    return "\n".join(block["text"] for block in reply["content"] if block["type"] == "text")


def value_and_message(reply: dict[str, Any]) -> tuple[Any, str | None]:
    """The value is the structured content, else the text. Text that says more than the former is the message.

    With anything else in the reply, the value is a list of its parts: texts, `Media`, and other blocks as they are.
    """
    blocks, structured = reply["content"], reply.get("structuredContent")
    if all(block["type"] == "text" for block in blocks):
        if structured is None:
            return text_of(reply), None
        if _repeats(blocks, structured):
            return structured, None
        if len(text := text_of(reply)) <= _LONGEST_MESSAGE:
            return structured, text
    parts = [_part(block) for block in blocks]
    if structured is None or _repeats(blocks, structured):
        return parts, None
    return [*parts, structured], None


def _repeats(blocks: list[dict[str, Any]], structured: Any) -> bool:
    """Whether the blocks and the structured content say the same. SDKs wrap what is no object in one member."""
    forms = (
        [structured, *structured.values()] if isinstance(structured, dict) and len(structured) == 1 else [structured]
    )
    texts = [block.get("text") for block in blocks]
    readings: list[Any] = [blocks, texts]
    with suppress(TypeError, ValueError, RecursionError):
        readings.append([json.loads(text) for text in texts])  # type: ignore[arg-type]
    return not blocks or any(reading in (form, [form]) for form in forms for reading in readings)


def _part(block: dict[str, Any]) -> Any:
    if block["type"] == "text":
        return block["text"]
    resource = block.get("resource", {})
    encoded = block.get("data", resource.get("blob"))
    if encoded is None:
        return block
    for mime_type in (block.get("mimeType") or resource.get("mimeType") or UNKNOWN_TYPE, UNKNOWN_TYPE):
        with suppress(ValueError):
            return Media(b64decode(encoded), mime_type, resource.get("uri"))
    return "[A file that is not valid Base64.]"


def reply_of(value: Any, message: str | None, output_schema: dict[str, Any] | None) -> dict[str, Any]:
    """The reverse of `value_and_message`, for a value that was replayed or changed. Annotations are not in a value.

    A client refuses a reply with no structured content if the tool has an `output_schema`.
    """
    schema = output_schema or {}
    parts = value if isinstance(value, list) else [value]
    has_files = any(isinstance(part, Media) or _is_block(part) for part in parts)
    if isinstance(value, dict) or (schema.get("type", "object") != "object" and not has_files):
        only = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else None
        text = message or (only if isinstance(only, str) else value)
        content = _block(text if isinstance(text, str) else _as_json(text))
        return {"content": [content], "structuredContent": json.loads(_as_json(value))}
    blocks = [_block(part) for part in parts]
    reply: dict[str, Any] = {"content": [*blocks, _block(message)] if message else blocks}
    if parts and isinstance(parts[-1], dict) and not _is_block(parts[-1]):
        reply["structuredContent"] = json.loads(_as_json(parts[-1]))
    elif has_files and len(schema.get("properties", ())) == 1:  # It repeated the blocks, in its one member.
        reply["structuredContent"] = dict.fromkeys(schema["properties"], blocks)
    return reply


def _is_block(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in ("resource", "resource_link")


def _block(part: Any) -> Any:
    if _is_block(part):
        return part
    if not isinstance(part, Media):
        return {"type": "text", "text": part if isinstance(part, str) else _as_json(part)}
    if part.name and ":" in part.name:  # It came as a resource, whose URI that is.
        return {"type": "resource", "resource": {"uri": part.name, "mimeType": part.mime_type, "blob": part.base64}}
    return media_block(part)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=repr)
