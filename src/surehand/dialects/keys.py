"""Parameter names that every provider takes. The call path reads them back."""

from surehand.core.names import wire_keys
from surehand.schema.canonical import Schema


def with_wire_keys(schema: Schema) -> Schema:
    """A field that is renamed has its real name at the start of its description."""
    if not (keys := wire_keys(schema.get("properties", ()))):
        return schema
    fields = {}
    for name, field in schema["properties"].items():
        if name in keys and isinstance(field, dict):
            field = field | {"description": f"{name}: {field.get('description', '')}".rstrip(": ")}
        fields[keys.get(name, name)] = field
    required = {"required": [keys.get(name, name) for name in schema["required"]]} if "required" in schema else {}
    return schema | {"properties": fields} | required
