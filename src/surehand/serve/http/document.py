"""An OpenAPI 3.1 document, as the routes build it up."""

import re
from functools import cache
from importlib.metadata import version
from inspect import getdoc
from typing import Any

from pydantic import TypeAdapter

from surehand.errors import ERROR_CODES
from surehand.schema.canonical import DEFS, Schema, map_subschemas
from surehand.serve.http.replies import PROBLEM_JSON, Result
from surehand.serve.http.resource import Endpoint

SCHEMAS = "#/components/schemas/"
_PARAMETER = re.compile(r"\{(\w+)(?::\w+)?\}")
_TEXT = {"type": "string"}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A repeat with the same key gets the first outcome, and does not run. A read ignores it.",
    "schema": {"type": "string", "pattern": '^("[ !#-Z^-~]+"|[!#-~]+)$', "maxLength": 255},
}


def record(**fields: Schema) -> Schema:
    """The schema of an object that has all these fields."""
    return {"type": "object", "properties": fields, "required": list(fields)}


def json_of(schema: Schema) -> dict[str, Any]:
    """The `content` of a body or a reply."""
    return {"application/json": {"schema": schema}}


_ERROR = record(code={"enum": list(ERROR_CODES)}, message=_TEXT, retryable={"type": "boolean"})
_PROBLEM = record(title=_TEXT, status={"type": "integer"}, detail=_TEXT, ok={"const": False}, error=_ERROR)


@cache
def _listed(kind: Any) -> Schema:
    """Inside a list, even the type itself is a named definition."""
    return TypeAdapter(list[kind]).json_schema()


class DocumentBuilder:
    """`data` is the document so far."""

    def __init__(self, prefix: str, *, tokens: bool) -> None:
        self._schemas: dict[str, Schema] = {"Problem": _PROBLEM}
        self.data: dict[str, Any] = {
            "openapi": "3.1.0",
            "info": {"title": "surehand", "version": version("surehand")},
            "servers": [{"url": prefix or "/"}],
            "paths": {},
            "components": {"schemas": self._schemas},
        }
        if tokens:
            self.data["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
            self.data["security"] = [{"token": []}]

    def schema(self, schema: Schema, prefix: str = "") -> Schema:
        """A schema that can stand anywhere in the document: its definitions move out, with `prefix` on their names."""

        def move(part: Schema) -> Schema:
            part = map_subschemas(part, move)
            part.pop("discriminator", None)  # It repeats `oneOf`, by references that no longer hold.
            if "$ref" in part:
                part["$ref"] = SCHEMAS + prefix + part["$ref"].removeprefix(DEFS)
            return part

        moved = move(schema)
        self._schemas |= {prefix + name: part for name, part in moved.pop("$defs", {}).items()}
        return moved

    def type(self, kind: Any) -> Schema:
        """The schema of one of our own types."""
        listed: Schema = self.schema(_listed(kind))["items"]
        return listed

    def add(self, method: str, path: str, operation: dict[str, Any], *, calls: bool = False) -> None:
        """Add an operation. Any can be answered with a problem, and one that `calls` with a failed result."""
        refusals = {PROBLEM_JSON: {"schema": {"$ref": f"{SCHEMAS}Problem"}}}
        operation["responses"]["default"] = {"description": "It failed, or was refused.", "content": refusals}
        if calls:
            refusals |= json_of(self.type(Result))
            operation.setdefault("requestBody", {"content": json_of({"type": "object"})})
            operation["parameters"] = [*operation.get("parameters", ()), _KEY]
        self.data["paths"].setdefault(path, {})[method.lower()] = operation

    def add_endpoint(self, endpoint: Endpoint, tag: str) -> None:
        """Add the operation that a route declares."""
        summary, _, more = (getdoc(endpoint.handler) or "").partition("\n\n")
        names = _PARAMETER.findall(endpoint.path)
        parameters = [{"name": name, "in": "path", "required": True, "schema": _TEXT} for name in names]
        query = self.schema(endpoint.query.model_json_schema()) if endpoint.query else {}
        for name, schema in query.get("properties", {}).items():
            needed = name in query.get("required", ())
            parameters.append({"name": name, "in": "query", "required": needed, "schema": schema})
        operation: dict[str, Any] = {
            "operationId": endpoint.handler.__name__,
            "tags": [tag],
            "summary": summary,
            "description": (f"Needs the role `{endpoint.role}`. " * bool(endpoint.role) + more).strip(),
            "parameters": parameters,
            "responses": {
                str(endpoint.status): {"description": "Done.", "content": json_of(self.type(endpoint.gives))}
            },
        }
        if endpoint.body:
            operation["requestBody"] = {"required": True, "content": json_of(self.type(endpoint.body))}
        if endpoint.public:
            operation["security"] = []
        self.add(endpoint.method, _PARAMETER.sub(r"{\1}", endpoint.path), operation, calls=endpoint.calls)
