"""Where a manifest and its function disagree, although the two can be joined."""

from collections.abc import Iterator

from surehand.checks.lint.findings import Finding
from surehand.checks.lint.parameters import branches
from surehand.checks.lint.subject import Subject
from surehand.core.handler import EMPTY, Signature
from surehand.core.skill import Skill
from surehand.defining.inputs import function_inputs, model_inputs
from surehand.dialects.walker import types_of
from surehand.errors import DefinitionError
from surehand.schema.canonical import Schema, canonical
from surehand.text import listing, show


def disagreements(subject: Subject, loaded: Skill) -> Iterator[Finding]:
    """Values that pass the manifest's schema and not the function's types, and defaults that differ."""
    declared, typed = subject.skill.schema, _schema_of_code(loaded)
    for name, ours in declared.get("properties", {}).items():
        if not isinstance(ours, dict) or not isinstance(theirs := typed.get("properties", {}).get(name), dict):
            continue
        taken = branches(theirs, typed.get("$defs", {}))
        for offered in branches(ours, declared.get("$defs", {})):
            if refused := _refused(offered, taken):
                message = f"The manifest lets {show(name)} be {refused}, which the function's type does not."
                yield subject.finding("SH301", message, "parameters", name)
        one, other = ours.get("default"), theirs.get("default")
        if one is not None and other is not None and one != other:
            message = f"The default of {show(name)} is {show(one)} in the manifest, and {show(other)} in the code."
            yield subject.finding("SH302", message, "parameters", name)


def _schema_of_code(loaded: Skill) -> Schema:
    try:
        parameters = Signature(loaded.handler.function).split(lenient=True)
        if loaded.handler.bundle:
            model = parameters[0].annotation
            is_model = hasattr(model, "model_fields") or hasattr(model, "__dataclass_fields__")
            return canonical(model_inputs(model, {}).parameters) if is_model else {}
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        schema = canonical(function_inputs([each for each in named if each.annotation is not EMPTY], {}).parameters)
    except DefinitionError:  # Its types say nothing that a schema can.
        return {}
    untyped = [each for each in named if each.annotation is EMPTY and isinstance(each.default, str | int | float)]
    return schema | {"properties": schema.get("properties", {}) | {p.name: {"default": p.default} for p in untyped}}


def _refused(offered: Schema, taken: list[Schema]) -> str | None:
    choices = [each.get("enum", [each["const"]] if "const" in each else None) for each in taken]
    choices = [[None] if each.get("type") == "null" else own for each, own in zip(taken, choices, strict=True)]
    if "enum" in offered and None not in choices:
        extra = [value for value in offered["enum"] if not any(value in (own or ()) for own in choices)]
        return listing(extra, 5) if extra else None
    kinds = {kind for each in taken for kind in types_of(each)}
    if not all(map(types_of, taken)):
        return None
    kinds |= {"integer"} if "number" in kinds else set()
    # Such text may well be made to convert, as digits are to an int.
    kinds |= set() if offered.keys().isdisjoint({"pattern", "format", "enum"}) else {"string"}
    return " or ".join(f"of type {kind}" for kind in types_of(offered) if kind not in kinds) or None
