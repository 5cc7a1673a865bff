"""The canonical form of a parameters schema: the one that we enforce, repair by and export.

It is JSON Schema 2020-12, whatever draft the author wrote. Every reference is `#/$defs/<name>`, and an object
that lists its properties refuses others unless the author allowed them.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import unquote

from surehand.errors import DefinitionError
from surehand.schema.marks import check_marks
from surehand.text import dumps, listing

Schema = dict[str, Any]

DEFS = "#/$defs/"
_ONE = frozenset(
    {"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains"}
    | {"not", "if", "then", "else"}
)
_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
_MAP = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs"})
_NESTING = _ONE | _LIST | _MAP
_IN_PLACE = ("allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas", "not")
_MEMBERS = frozenset({"properties", "patternProperties", "additionalProperties", "items", "prefixItems"})
_EXTRAS = frozenset({"additionalProperties", "unevaluatedProperties"})
_VALUE_RULES = ("type", "const", "minimum", "maximum", "minLength", "maxLength", "pattern")
_NOT_KEPT = frozenset({"$schema", "$id", "$anchor", "$comment", "$defs", "definitions"})


def map_subschemas(schema: Schema, change: Callable[[Any], Any], only: frozenset[str] = _NESTING) -> Schema:
    """A shallow copy of `schema`, with `change` applied to each direct subschema that is an object."""
    if only.isdisjoint(schema):
        return dict(schema)

    def apply(child: Any) -> Any:
        return change(child) if isinstance(child, dict) else child

    copy = dict(schema)
    for keyword, value in schema.items():
        if keyword not in only:
            continue
        if keyword in _ONE:
            copy[keyword] = apply(value)
        elif keyword in _LIST and isinstance(value, list):
            copy[keyword] = [apply(child) for child in value]
        elif keyword in _MAP and isinstance(value, dict):
            copy[keyword] = {name: apply(child) for name, child in value.items()}
    return copy


def canonical(schema: Schema) -> Schema:
    """Bring an author's schema to the canonical form."""
    references = _References(schema)
    root = references.rewrite(schema)
    defs = references.defs
    for definition in defs.values():
        _refuse_loops(definition, defs, set())
    if "$ref" in root:  # Pydantic writes a recursive model so, and providers want the object itself.
        root = defs[root.pop("$ref").removeprefix(DEFS)] | root
    root.pop("components", None)  # OpenAPI's definitions. Those in use are in `defs` by now.
    if root.get("type") is None:
        root["type"] = "object"
    if root["type"] != "object":
        raise DefinitionError('The parameters must be a JSON Schema of "type": "object".')
    root = close_objects(root, defs)
    return root | {"$defs": {name: close_objects(part, defs) for name, part in defs.items()}} if defs else root


def is_unsatisfiable_enum(schema: Schema) -> bool:
    """Whether the schema lists choices, and its other keywords refuse every one."""
    choices = schema.get("enum")
    if not isinstance(choices, list):
        return False
    rules = {keyword: schema[keyword] for keyword in _VALUE_RULES if keyword in schema}
    if not rules or (rules == {"type": "string"} and choices and isinstance(choices[0], str)):
        return not choices
    from jsonschema_rs import Draft202012Validator

    try:
        return not any(map(Draft202012Validator(rules).is_valid, choices))
    except ValueError:
        return False  # A rule is not valid itself, which compiling the whole schema will report with its place.


class _References:
    """Moves whatever a `$ref` points at into one flat table."""

    def __init__(self, root: Schema) -> None:
        self.root = root
        self.names: dict[str, str] = {}
        self.defs: dict[str, Schema] = {}

    def rewrite(self, schema: Schema) -> Schema:
        check_marks(schema)
        schema = map_subschemas(_upgrade(schema), self.rewrite)
        if is_unsatisfiable_enum(schema):
            rules = {keyword: schema[keyword] for keyword in _VALUE_RULES if keyword in schema}
            problem = f"none of {listing(schema['enum'], 5)} fits {dumps(rules)}" if schema["enum"] else "it is empty"
            hint = ' For a list of choices, put the enum under "items".' if rules.get("type") == "array" else ""
            raise DefinitionError(f"No value can satisfy an enum: {problem}.{hint}")
        if "$dynamicRef" in schema or "$recursiveRef" in schema:
            raise DefinitionError("Dynamic references are not supported. Use $ref.")
        if "$ref" in schema:
            schema["$ref"] = DEFS + self._define(schema["$ref"])
        return schema

    def _define(self, reference: Any) -> str:
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            raise DefinitionError(
                f"The $ref {reference!r} is remote or not a pointer, and nothing is ever fetched. "
                'Copy that schema under "$defs" and refer to it as "#/$defs/Name".'
            )
        if reference not in self.names:
            steps = [unquote(step).replace("~1", "/").replace("~0", "~") for step in reference.split("/")[1:]]
            name = re.sub(r"[^A-Za-z0-9_-]", "_", steps[-1] if steps else "") or "Parameters"
            while name in self.defs:
                name += "_"
            self.names[reference] = name
            self.defs[name] = {}
            self.defs[name] = self.rewrite(self._target(reference, steps))
        return self.names[reference]

    def _target(self, reference: str, steps: list[str]) -> Schema:
        target: Any = self.root
        try:
            for step in steps:
                target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, TypeError, ValueError):
            target = None
        if isinstance(target, bool):
            return {} if target else {"not": {}}
        if not isinstance(target, dict):
            raise DefinitionError(f"The $ref {reference!r} points at no schema.")
        return target


def _upgrade(schema: Schema) -> Schema:
    """Respell what older drafts and OpenAPI 3.0 say otherwise."""
    new = {keyword: value for keyword, value in schema.items() if keyword not in _NOT_KEPT}
    if isinstance(new.get("allOf"), list) and len(new["allOf"]) == 1 and "$ref" not in new:
        (only,) = new["allOf"]
        if isinstance(only, dict) and only.keys() == {"$ref"}:  # How a `$ref` used to get a description.
            new["$ref"] = new.pop("allOf")[0]["$ref"]
    new.pop("discriminator", None)  # It only repeats `oneOf`, by references that no longer hold.
    if isinstance(new.get("items"), list):
        new["prefixItems"] = new.pop("items")
        if "additionalItems" in new:
            new["items"] = new.pop("additionalItems")
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(new.get(exclusive), bool) and new.pop(exclusive) and bound in new:
            new[exclusive] = new.pop(bound)
    if isinstance(new.get("dependencies"), dict):
        for name, needs in new.pop("dependencies").items():
            keyword = "dependentRequired" if isinstance(needs, list) else "dependentSchemas"
            new[keyword] = new.get(keyword, {}) | {name: needs}
    if new.pop("nullable", False) is True and isinstance(new.get("type"), str):
        new["type"] = [new["type"], "null"]
        if isinstance(new.get("enum"), list) and None not in new["enum"]:
            new["enum"] = [*new["enum"], None]
    return new


def _parts(schema: Schema, defs: dict[str, Schema]) -> Iterator[Schema]:
    """The subschemas that describe the same value as `schema` does."""
    if "$ref" in schema:
        yield defs[schema["$ref"].removeprefix(DEFS)]
    found: list[Schema] = []
    map_subschemas(schema, found.append, frozenset(_IN_PLACE))
    yield from found


def _refuse_loops(schema: Schema, defs: dict[str, Schema], above: set[int]) -> None:
    if id(schema) in above:
        raise DefinitionError("A $ref leads back to itself without describing anything.")
    for part in _parts(schema, defs):
        _refuse_loops(part, defs, above | {id(schema)})


def _lists_properties(schema: Schema, defs: dict[str, Schema]) -> bool:
    return bool(schema.get("properties")) or any(_lists_properties(part, defs) for part in _parts(schema, defs))


def close_objects(schema: Schema, defs: dict[str, Schema]) -> Schema:
    """Make the objects in `schema` refuse the keys that they do not list."""
    joined = [keyword for keyword in ("$ref", *_IN_PLACE) if keyword in schema]
    speaks = not _EXTRAS.isdisjoint(schema)
    if not joined or not any(_lists_properties(part, defs) for part in _parts(schema, defs)):
        schema = _open(schema, defs)
        if not speaks and isinstance(listed := schema.get("properties"), dict) and listed:
            required = schema["required"] if isinstance(schema.get("required"), list) else []
            schema["properties"] = listed | {name: {} for name in required if name not in listed}
            schema["additionalProperties"] = False
        return schema
    if not speaks and not schema.get("properties") and joined in (["$ref"], ["anyOf"], ["oneOf"]):
        return map_subschemas(schema, lambda part: close_objects(part, defs))
    # Several parts list the properties of one object. Each stays open, and their sum is closed.
    return _open(schema, defs) | ({} if speaks else {"unevaluatedProperties": False})


def _open(schema: Schema, defs: dict[str, Schema]) -> Schema:
    """Close the members of an object, but not the object itself."""
    if "$ref" in schema and _lists_properties({"$ref": schema["$ref"]}, defs):
        # The shared definition is closed, so this use of it needs an open copy.
        rest = {keyword: value for keyword, value in schema.items() if keyword != "$ref"}
        schema = rest | {"allOf": [defs[schema["$ref"].removeprefix(DEFS)], *rest.get("allOf", [])]}
    schema = map_subschemas(schema, lambda member: close_objects(member, defs), _MEMBERS)
    return map_subschemas(schema, lambda part: _open(part, defs), frozenset({"allOf", "anyOf", "oneOf"}))
