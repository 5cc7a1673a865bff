"""A document's schemas as canonical JSON Schema, for requests or for responses.

Real documents break the specification in many ways. A keyword is taken if it is known and well formed, and left out
otherwise, so whatever comes out compiles. A shared schema is converted once, however many operations use it.
"""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from surehand.folders.documents import plain_scalar
from surehand.remote.openapi.document import Node, OpenApiDocument, as_list, as_mapping, as_text, is_true
from surehand.schema.canonical import DEFS, Schema, close_objects
from surehand.schema.shape import ALL_KINDS, kind_of
from surehand.schema.validator import compile_schema
from surehand.text import clip, dumps

LONGEST_DESCRIPTION = 2000

_TYPE_NAMES = {kind: kind for kind in ALL_KINDS} | {"file": "string", "int": "integer", "bool": "boolean"}
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_NUMBERS = frozenset({*_COUNTS, *_BOUNDS, "multipleOf"})
_SUBSCHEMAS = ("additionalProperties", "unevaluatedProperties", "propertyNames", "contains")
_CONDITIONS = ("not", "if", "then", "else")
_UNIONS = ("anyOf", "oneOf")
_NESTING = frozenset(
    {"properties", "patternProperties", "dependentRequired", "dependencies", "items", "prefixItems"}
    | {*_SUBSCHEMAS, *_CONDITIONS, *_UNIONS}
)
_REFERENCES = ("$ref", "$dynamicRef")
# Beside a reference, these leave it a plain reference.
_NOTES = frozenset(
    {"description", "title", "summary", "default", "example", "examples", "nullable", "readOnly", "writeOnly"}
    | {"deprecated", "xml", "externalDocs", "type", "$comment"}
)
_SPELT = {"true": True, "false": False}
_REFERENCE = re.compile(r'"\$ref":"#/\$defs/([\w-]+)"')


class _Definition(NamedTuple):
    schema: Schema
    size: int
    needs: list[str]


class Schemas:
    """The schemas of one document. A named or recursive one becomes a definition, which the others refer to."""

    def __init__(self, document: OpenApiDocument, *, for_responses: bool = False) -> None:
        self._document = document
        self._left_out = "writeOnly" if for_responses else "readOnly"
        # These are by the `id` of a node. Each holds the node too, so that its `id` is not used again.
        self._names: dict[int, tuple[str, Node]] = {}
        self._flat: dict[int, tuple[Node, Node]] = {}
        self._inlined: dict[int, Node] = {}
        self._waiting: list[tuple[str, Node]] = []
        self._open: dict[str, Schema] = {}
        self._closed: dict[str, _Definition] = {}

    def convert(self, node: Any) -> Schema:
        """The JSON Schema of a node, whose objects are not closed yet."""
        if not isinstance(node, dict):
            return {"not": {}} if node is False else {}
        if reference := _only_reference(node):
            target = self._document.target(reference)
            return self._refer(target, reference.rpartition("/")[2], node)
        flat = self.flatten(node)
        # A node that comes up again, through `allOf` or a YAML alias, could otherwise be written out without end.
        if _has_children(flat):
            if id(node) in self._inlined:
                return self._refer(node, as_text(node.get("title")), {})
            self._inlined[id(node)] = node
        return self._build(flat)

    def flatten(self, node: Any) -> Node:
        """A node with its reference and its `allOf` parts merged in. Its members stay as the document has them."""
        if not isinstance(node, dict):
            return {}
        if "$ref" not in node and "allOf" not in node and "$dynamicRef" not in node:
            return node
        if id(node) not in self._flat:
            own = {key: value for key, value in node.items() if key not in ("allOf", *_REFERENCES)}
            self._flat[id(node)] = (own, node)  # What a part finds if it leads back here.
            parts = [self._document.target(node[key]) for key in _REFERENCES if as_text(node.get(key))]
            merged: Node = {}
            for part in [*parts, *as_list(node.get("allOf"))]:
                merged = _merge(merged, self._inherited(self.flatten(part), node))
            self._flat[id(node)] = (_merge(merged, own), node)
        return self._flat[id(node)][0]

    def without_null(self, node: Any) -> Node:
        """`flatten`, which also sees through the union with null that marks an optional value."""
        flat = self.flatten(node)
        for keyword in _UNIONS:
            branches = [each for each in as_list(flat.get(keyword)) if as_mapping(each).get("type") != "null"]
            if len(branches) == 1:
                rest = {key: value for key, value in flat.items() if key != keyword}
                return _merge(self.flatten(branches[0]), rest)
        return flat

    def fields(self, flat: Node) -> tuple[dict[str, Any], list[str]]:
        """The nodes of the fields that a request or response can have, and the names that it must have."""
        fields, left_out = {}, set()
        required = [str(name) for name in as_list(flat.get("required")) if isinstance(name, str | int)]
        for name, node in as_mapping(flat.get("properties")).items():
            member = self.flatten(node)
            if is_true(member.get(self._left_out)):
                left_out.add(str(name))
                continue
            fields[str(name)] = node
            if is_true(member.get("required")):  # As in draft 3.
                required.append(str(name))
        return fields, [name for name in dict.fromkeys(required) if name not in left_out]

    def complete(self, root: Schema, most: float = math.inf) -> tuple[Schema, bool]:
        """`root` closed and with the definitions that it needs, and whether they all fitted in `most` characters.

        The nearest definitions come first. Of those that do not fit, only the type is kept.
        """
        self._convert_waiting()
        first = self._close(root)
        defs: dict[str, Schema] = {}
        size, is_whole = first.size, True
        needed = list(first.needs)
        for name in needed:
            if name in defs:
                continue
            if name not in self._closed:
                self._closed[name] = self._close(self._open[name])
            definition = self._closed[name]
            if size + definition.size <= most:
                size += definition.size
                needed += definition.needs
                defs[name] = definition.schema
            else:
                is_whole = False
                defs[name] = {"type": definition.schema["type"]} if "type" in definition.schema else {}
        return (first.schema | {"$defs": defs} if defs else first.schema), is_whole

    def _close(self, schema: Schema) -> _Definition:
        with suppress(RecursionError):  # A recursive object that is also a union. It stays open to other keys.
            schema = close_objects(schema, self._open)
        text = dumps(schema)
        needs = [name for name in _REFERENCE.findall(text) if name in self._open]
        return _Definition(schema, len(text), needs)

    def _refer(self, target: Any, label: str, node: Node) -> Schema:
        """A schema for `target`, with what `node` says beside the reference."""
        flat = self.flatten(target)
        if not _has_children(flat):  # A scalar reads better in its place.
            notes = {key: value for key, value in node.items() if key in _NOTES and key != "type"}
            return self.convert(False) if target is False else self._build(flat | notes)
        if id(target) not in self._names:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", label)[:60] or "Part"
            if name in self._open:
                name = f"{name}_{len(self._open)}"
            self._names[id(target)] = (name, target)
            self._open[name] = {}
            self._waiting.append((name, flat))
        schema: Schema = {"$ref": DEFS + self._names[id(target)][0]}
        if _is_nullable(node):
            schema = {"anyOf": [schema, {"type": "null"}]}
        return schema | _annotations(node)

    def _convert_waiting(self) -> None:
        """Definitions wait in a list, since a chain of references can be longer than Python's stack."""
        new = []
        while self._waiting:
            name, flat = self._waiting.pop()
            self._open[name] = self._build(flat)
            new.append(name)
        done: set[int] = set()
        for name in new:
            self._break_loops(self._open[name], set(), done)

    def _break_loops(self, schema: Schema, above: set[int], done: set[int]) -> None:
        """Cut a reference that leads back to its own schema without going into a member. No check of it would end."""
        if id(schema) in done:
            return
        above.add(id(schema))
        parts = [part for keyword in ("allOf", *_UNIONS) for part in schema.get(keyword, ())]
        parts += [schema[keyword] for keyword in _CONDITIONS if keyword in schema]
        if "$ref" in schema:
            target = self._open[schema["$ref"].removeprefix(DEFS)]
            if id(target) in above:
                del schema["$ref"]
                schema["not"] = {}
            else:
                parts.append(target)
        for part in parts:
            self._break_loops(part, above, done)
        above.remove(id(schema))
        done.add(id(schema))

    def _inherited(self, parent: Node, child: Node) -> Node:
        """What a schema takes from one that it extends: not the list of that one's own subtypes."""
        dropped = {"discriminator"} if _only_reference(child) is None else set()
        for keyword in _UNIONS:
            references = (_only_reference(as_mapping(branch)) for branch in as_list(parent.get(keyword)))
            if any(reference and self._document.target(reference) is child for reference in references):
                dropped.add(keyword)
        return {key: value for key, value in parent.items() if key not in dropped}

    def _build(self, node: Node) -> Schema:
        schema = _scalar_keywords(node) | _annotations(node)
        if "properties" in node or "required" in node:
            fields, required = self.fields(node)
            if fields:
                schema["properties"] = {name: self.convert(member) for name, member in fields.items()}
            if required:
                schema["required"] = required
        if _has_children(node):
            self._add_subschemas(node, schema)
        if "enum" in node:
            _add_choices(node, schema)
        return _allow_null(schema) if _is_nullable(node) else schema

    def _add_subschemas(self, node: Node, schema: Schema) -> None:
        for keyword in (*_SUBSCHEMAS, *_CONDITIONS):
            value = node.get(keyword)
            if isinstance(value, dict):
                schema[keyword] = self.convert(value)
            elif isinstance(value, bool):
                schema[keyword] = value if keyword in _SUBSCHEMAS else self.convert(value)
        if not schema.get("not"):  # What it forbade was not understood.
            schema.pop("not", None)

        items: Any = node.get("items")
        first_items = as_list(node.get("prefixItems"))
        if isinstance(items, list) and len(items) == 1:  # Meant for every item, not for the first.
            items = items[0]
        elif isinstance(items, list):
            items, first_items = node.get("additionalItems"), items
        if first_items:
            schema["prefixItems"] = [self.convert(each) for each in first_items]
        if items is not None:
            schema["items"] = self.convert(items)

        patterns = as_mapping(node.get("patternProperties"))
        if patterns and all(map(_is_pattern, patterns)):
            schema["patternProperties"] = {pattern: self.convert(member) for pattern, member in patterns.items()}
        elif patterns:
            schema["additionalProperties"] = True
        needs = as_mapping(node.get("dependentRequired") or node.get("dependencies"))
        if needs and all(isinstance(names, list) for names in needs.values()):
            schema["dependentRequired"] = {str(name): _distinct(map(str, names)) for name, names in needs.items()}

        for keyword in _UNIONS:
            if branches := [self.convert(branch) for branch in as_list(node.get(keyword))]:
                # Authors write oneOf for branches that overlap, which would refuse what their servers take.
                is_exclusive = all("required" in each and "properties" not in each for each in branches)
                union = keyword if is_exclusive else "anyOf"
                if union in schema:
                    schema["allOf"] = [{union: branches}]
                else:
                    schema[union] = branches
        if "discriminator" in node and "properties" in schema and schema.keys().isdisjoint(_UNIONS):
            schema.setdefault("additionalProperties", True)  # The fields of its subtypes.


def _only_reference(node: Node) -> str | None:
    """The reference that a node is, if it adds nothing but notes to it."""
    reference = node.get("$ref") or node.get("$dynamicRef")
    if reference is None and "allOf" in node:
        parts = [part for part in as_list(node["allOf"]) if not _NOTES.issuperset(as_mapping(part))]
        reference = _only_reference(parts[0]) if len(parts) == 1 == len(node["allOf"]) else None
    if not isinstance(reference, str):
        return None
    others = [key for key in node if key not in _NOTES and not str(key).startswith("x-")]
    return reference if len(others) == 1 else None


def _has_children(flat: Node) -> bool:
    return not _NESTING.isdisjoint(flat)


def _merge(first: Node, second: Node) -> Node:
    """One node for two that describe the same value. Where the two cannot be joined, the second wins."""
    merged = first | second
    for key in first.keys() & second.keys():
        one, other = first[key], second[key]
        if key == "properties":
            merged[key] = as_mapping(one) | as_mapping(other)
            for name in as_mapping(one).keys() & as_mapping(other).keys():
                if one[name] is not other[name]:
                    merged[key][name] = {"allOf": [one[name], other[name]]}
        elif key == "required":
            merged[key] = _distinct(name for name in as_list(one) + as_list(other) if isinstance(name, str))
        elif key == "enum":
            merged[key] = [choice for choice in as_list(other) if choice in as_list(one)] or other
        elif key in _COUNTS + _BOUNDS and _is_number(one) and _is_number(other):
            merged[key] = max(one, other) if "min" in key.lower() else min(one, other)
        elif key in _UNIONS and one is not other:
            spare = "oneOf" if key == "anyOf" else "anyOf"
            merged.setdefault(spare, one)
    return merged


def _scalar_keywords(node: Node) -> Schema:
    schema: Schema = {}
    declared = node.get("type", [])
    names = declared if isinstance(declared, list) else [declared]
    kinds = _distinct(_TYPE_NAMES.get("null" if name is None else as_text(name).lower()) for name in names)
    if kinds and None not in kinds and declared is not None:
        schema["type"] = kinds[0] if len(kinds) == 1 else kinds
    for keyword, value in node.items():
        if keyword in _NUMBERS and isinstance(value, str):
            value = plain_scalar(value)
        if keyword in _COUNTS and _is_number(value) and 0 <= value < 2**31:
            schema[keyword] = int(value)
        elif (
            (keyword in _BOUNDS and _is_number(value))
            or (keyword == "multipleOf" and _is_number(value) and value > 0)
            or (keyword == "uniqueItems" and value is True)
            or (keyword == "format" and as_text(value))
            or (keyword == "pattern" and isinstance(value, str) and _is_pattern(value))
            or (keyword == "const" and _is_plain(value))
        ):
            schema[keyword] = value
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if node.get(exclusive) is True and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if schema.get("format") == "password":
        schema["x-sensitive"] = True
    return schema


def _annotations(node: Node) -> Schema:
    schema: Schema = {}
    if description := as_text(node.get("description")):
        schema["description"] = clip(description, LONGEST_DESCRIPTION)
    if "default" in node and _is_plain(node["default"]):
        schema["default"] = node["default"]
    return schema


def _add_choices(node: Node, schema: Schema) -> None:
    """Take an `enum`, whose choices are often of another type than the one declared."""
    choices = as_list(node["enum"])
    if not choices or not all(map(_is_plain, choices)):
        return
    declared = schema.get("type", list(ALL_KINDS))
    kinds = {declared} if isinstance(declared, str) else set(declared)
    if kinds == {"array"} and not any(isinstance(choice, list) for choice in choices):
        if "$ref" not in schema.setdefault("items", {}):
            _add_choices(node, schema["items"])
        return
    if "number" in kinds:
        kinds.add("integer")
    fitting = []
    for choice in choices:
        if kind_of(choice) not in kinds and choice is not None:
            choice = dumps(choice) if "string" in kinds else _SPELT.get(str(choice), choice)
        if kind_of(choice) not in kinds and "integer" in kinds and re.fullmatch(r"-?[0-9]{1,18}", str(choice)):
            choice = int(choice)
        if kind_of(choice) in kinds:
            fitting.append(choice)
    if fitting:
        schema["enum"] = fitting


def _allow_null(schema: Schema) -> Schema:
    if "type" in schema:
        kinds = as_list(schema["type"]) or [schema["type"]]
        schema["type"] = _distinct([*kinds, "null"])
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"].append(None)
    if "anyOf" in schema:
        schema["anyOf"].append({"type": "null"})
    return schema


def _is_nullable(node: Node) -> bool:
    return is_true(node.get("nullable")) or is_true(node.get("x-nullable"))


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _is_plain(value: Any, depth: int = 2) -> bool:
    """Whether it is a small JSON value. A mapping that PyYAML made can hold dates, and aliases can hold anything."""
    if isinstance(value, dict):
        return all(isinstance(key, str) for key in value) and _is_plain(list(value.values()), depth)
    if isinstance(value, list):
        return depth > 0 and len(value) <= 30 and all(_is_plain(item, depth - 1) for item in value)
    return value is None or isinstance(value, str | bool) or _is_number(value)


@lru_cache(maxsize=4096)
def _is_pattern(pattern: Any) -> bool:
    """Whether it can be enforced. Many are in the syntax of Java or .NET, or stand between slashes as in JavaScript."""
    if not isinstance(pattern, str) or re.fullmatch(r"/\^.*/[gimsu]*|/.*\$/[gimsu]*", pattern, re.DOTALL):
        return False
    try:
        compile_schema({"pattern": pattern})
    except ValueError:
        return False
    return True


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))
