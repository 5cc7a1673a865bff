"""A skill's parameters, and the slots that stand for them."""

import re
from collections.abc import Iterator
from typing import Any

from surehand.checks.lint.rules import Finding
from surehand.checks.lint.subject import Subject
from surehand.core.examples import pieces
from surehand.core.names import wire_keys
from surehand.dialects.flatten import flatten, is_open, merge, ref_name
from surehand.dialects.walker import types_of
from surehand.schema.canonical import Schema, map_subschemas
from surehand.secrets.credentials import is_secret_name
from surehand.text import did_you_mean, listing, show

_PROMISE = re.compile(
    r"\bdefaults? (?:to|is|value is|will be)\b(?! to be)|\bdefault ?[:=]|\(default\b|\b(?:is|as) (?:the )?default[.,)]"
    r"|\bby default\b|\bif (?:omitted|not (?:given|specified|provided))|^\W*optional\b|\(optional\)"
    r"|默认[为是值取用：: \dA-Za-z今当本]|[（(，,]默认|缺省|不[填传]则|[（(]可选[)）]|选填",
    re.IGNORECASE,
)
_NO_PROMISE = re.compile(r"\bno default|没有默认|无默认", re.IGNORECASE)
_CREDENTIAL = re.compile(
    r"auth|access|api|bearer|session|login|secret|credential|jwt|令牌|认证|鉴权|凭证", re.IGNORECASE
)
_PASSWORD = re.compile(r"pass|pwd|密码", re.IGNORECASE)


def about_parameters(subject: Subject) -> Iterator[Finding]:
    """The findings in a skill's schema and examples."""
    skill, defs = subject.skill, subject.skill.schema.get("$defs", {})
    root = flatten(skill.schema, defs)
    fields = {name: merge(part, defs) for name, part in root.get("properties", {}).items()}
    bare = [name for name, part in fields.items() if not _is_explained(name, part, defs, skill.description)]
    if bare and not skill.hidden:
        yield subject.finding("SH203", f"Nothing describes {listing(bare, 8)}.", "parameters", bare[0])
    if not skill.hidden:
        for name in wire_keys(fields):
            yield subject.finding(
                "SH402", f"Anthropic refuses the name {show(name)} from MCP or a framework.", "parameters", name
            )
    for path, part, is_required in _members(root, defs, (), set()):
        label, text = show(".".join(path)), str(part.get("description", ""))
        if is_required and (promise := _PROMISE.search(text)) and not _NO_PROMISE.search(text):
            message = f"{label} is required, but its description says {show(text[promise.start() :][:50].strip())}."
            yield subject.finding("SH206", message, "parameters", path[0])
        if _is_secret(path[-1], part, defs):
            message = f"{label} is a secret, which the model would have to see and repeat."
            yield subject.finding("SH303", message, "parameters", path[0])
    for at, example in enumerate(() if is_open(root) else skill.examples):
        for slot in dict.fromkeys(piece.slot for piece in pieces(example)):
            if slot and slot not in fields and slot.partition(".")[0] not in fields:
                message = f"An example has the slot {show(slot)}, which is no parameter.{did_you_mean(slot, fields)}"
                yield subject.finding("SH207", message, "examples", at)


def branches(part: Any, defs: Schema) -> list[Schema]:
    """The alternatives that a value's schema allows, with references followed."""
    merged = merge(part, defs)
    inner = merged.get("anyOf") or merged.get("oneOf")
    return [branch for each in inner for branch in branches(each, defs)] if inner else [merged]


def _is_explained(name: str, part: Schema, defs: Schema, description: str) -> bool:
    """Choices, a format or inner fields speak for themselves, and so does a description that names the parameter."""
    telling = {"description", "enum", "const", "format", "properties", "examples"}
    kinds = branches(part, defs)
    kinds += [item for kind in kinds if "items" in kind for item in branches(kind["items"], defs)]
    if any(each.get(keyword) for each in (part, *kinds) for keyword in telling):
        return True
    spelt = re.escape(name).replace("_", "[_ ]")
    return name != "a" and bool(re.search(rf"(?<![a-z]){spelt}s?(?![a-z])", description, re.IGNORECASE))


def _members(
    schema: Schema, defs: Schema, path: tuple[str, ...], seen: set[str]
) -> Iterator[tuple[tuple[str, ...], Schema, bool]]:
    """Each named member at any depth: its path, its schema, and whether it is required."""
    inner: list[Schema] = []
    if "$ref" in schema and schema["$ref"] not in seen:
        seen.add(schema["$ref"])
        inner.append(defs[ref_name(schema["$ref"])])
    map_subschemas(schema, inner.append, frozenset({"items", "prefixItems", "allOf", "anyOf", "oneOf"}))
    for part in inner:
        yield from _members(part, defs, path, seen)
    for name, part in schema.get("properties", {}).items():
        if isinstance(part, dict):
            yield (*path, name), part, name in schema.get("required", ())
            yield from _members(part, defs, (*path, name), seen)


def _is_secret(name: str, part: Schema, defs: Schema) -> bool:
    kinds = branches(part, defs)
    if not is_secret_name(name) or not any("string" in (types_of(k) or ["string"]) and "enum" not in k for k in kinds):
        return False
    if _PASSWORD.search(name):  # One that is marked is meant to come from the user.
        return not any(each.get("x-sensitive") for each in (part, *kinds))
    # A token can also be a coin or a word.
    text = part.get("description")
    return not name.lower().endswith("token") or not text or bool(_CREDENTIAL.search(f"{name} {text}"))
