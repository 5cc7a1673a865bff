"""The providers' published rules, written without the code under test. A broken rule is an AssertionError."""

import re

FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
COMMON = {"type", "title", "description", "enum", "anyOf", "$ref", "$defs", "format", "pattern", "items"}
COMMON |= {"properties", "required", "additionalProperties", "minItems"}
BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"}


def below(schema):
    items = [schema["items"]] if "items" in schema else []
    return [*schema.get("properties", {}).values(), *schema.get("anyOf", []), *items]


def check_tool(provider, name, schema, strict):
    assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"bad name {name}"
    assert schema["type"] == "object" and "properties" in schema, "the root must be an object"
    assert not {"anyOf", "oneOf", "allOf", "not", "$ref"} & set(schema), "composition at the root"
    if strict:
        for node in (schema, *schema.get("$defs", {}).values()):
            check_strict(provider, node, schema.get("$defs", {}), ())


def check_strict(provider, node, defs, path):
    openai = provider == "openai"
    assert set(node) <= (COMMON | BOUNDS if openai else COMMON), f"refused keyword in {node}"
    assert len({"type", "anyOf", "$ref"} & set(node)) == 1, f"needs exactly one of type, anyOf and $ref: {node}"
    if "$ref" in node:
        name = node["$ref"].removeprefix("#/$defs/")
        assert len(node) == 1 and name in defs, "a $ref must resolve and stand alone"
        if not openai:
            assert name not in path, "recursion"
            check_strict(provider, defs[name], defs, (*path, name))
    if "object" in node.get("type", ""):
        assert node["additionalProperties"] is False, "open object"
        assert not openai or set(node["required"]) == set(node["properties"]), "optional field"
    if "array" in node.get("type", ""):
        assert "items" in node, "untyped items"
    assert node.get("format", "date") in (FORMATS if openai else FORMATS | {"uri"}), "unknown format"
    assert not re.search(r"\(\?<?[=!]", node.get("pattern", "")), "lookaround"
    if not openai:
        assert node.get("minItems", 0) in (0, 1), "minItems"
        assert not re.search(r"\\[b1-9]", node.get("pattern", "")), "backreference or word boundary"
    for child in below(node):
        check_strict(provider, child, defs, path)
