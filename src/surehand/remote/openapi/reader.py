"""Read an operation of an OpenAPI 3 or Swagger 2.0 document: its parameters, its body and its API keys."""

import re
from collections.abc import Collection, Iterable
from threading import Lock
from typing import Any

from surehand.errors import DefinitionError
from surehand.remote.openapi.document import Node, OpenApiDocument, as_list, as_mapping, as_text, is_true
from surehand.remote.openapi.operations import (
    FORM,
    JSON,
    MULTIPART,
    PLACEHOLDER,
    Body,
    Operation,
    Parameter,
    essence,
    is_json,
)
from surehand.remote.openapi.schemas import LONGEST_DESCRIPTION, Schemas
from surehand.remote.openapi.slashes import shows_slash
from surehand.schema.canonical import Schema
from surehand.text import clip

_LARGEST_RESULT_SCHEMA = 12_000  # Characters. Of what lies deeper, only the type is given.
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
# These say who is calling, where the request goes or how it is framed, which is never for a model to choose.
_OUR_HEADERS = frozenset(
    {"accept", "accept-encoding", "authorization", "connection", "content-encoding", "content-length", "content-type"}
    | {"cookie", "host", "idempotency-key", "proxy-authorization", "transfer-encoding"}
    | {"x-http-method", "x-http-method-override", "x-method-override"}
)
# With any of these, a path parameter's slashes are the path's own.
_SEVERAL_SEGMENTS = ("allowReserved", "x-ms-skip-url-encoding", "x-multi-segment")
_SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FILE = {
    "description": "A file: its text, or an object with its name and either its text or its bytes in Base64.",
    "anyOf": [
        {"type": "string"},
        {
            "type": "object",
            "properties": {name: {"type": "string"} for name in ("name", "mime_type", "text", "base64")},
        },
    ],
}


class OperationReader:
    """Reads the operations of one document.

    Args:
        supplied: The headers that the host sends, in lower case. None if they are known only at each call.

    Attributes:
        credentials: The place and the name, in lower case, of each API key.
    """

    def __init__(self, document: OpenApiDocument, supplied: Collection[str] | None) -> None:
        self.schemas = Schemas(document)
        self._responses = Schemas(document, for_responses=True)
        self._lock = Lock()  # Responses are read on demand, on any thread.
        self._document = document
        self._supplied = supplied
        components = as_mapping(document.data.get("components"))
        schemes = as_mapping(components.get("securitySchemes") or document.data.get("securityDefinitions"))
        resolved = {name: document.resolve(scheme) for name, scheme in schemes.items()}
        self._keys = {
            name: (as_text(scheme.get("in")), as_text(scheme.get("name")).lower(), as_text(scheme.get("name")))
            for name, scheme in resolved.items()
            if scheme.get("type") == "apiKey"
        }
        self.credentials = {(place, folded) for place, folded, _ in self._keys.values()}

    def read(self, method: str, path: str, item: Node) -> Operation:
        """Read one method of a path item. Raises `DefinitionError`."""
        if not isinstance(item[method], dict):
            raise DefinitionError("The operation is not a mapping.")
        node = self._document.resolve(item[method])
        if not node and "$ref" in item[method]:
            raise DefinitionError("The operation stands in another file, and no $ref is fetched.")
        declared = self._declared(item, node)
        template, said = _read_template(path, {name for place, name in declared if place == "path"})
        operation = Operation(method, template, node)
        operation.api_keys = self._api_keys(node)
        operation.accept = self._accept(node)
        for name in dict.fromkeys(PLACEHOLDER.findall(operation.path)):
            parameter = declared.get(("path", name)) or {"schema": {"type": "string"}}
            self._add_parameter(operation, name, "path", parameter | said.get(name, {}))
        for (place, name), parameter in declared.items():
            if place == "header" and name == "idempotency-key":
                operation.key_header = self.schemas.without_null(parameter.get("schema", parameter))
            elif self._is_for_the_model(place, name):
                self._add_parameter(operation, str(parameter["name"]), place, parameter)
        if body := self._swagger_body(node, declared) or self._body(node):
            self._add_body(operation, body)
        return operation

    def _declared(self, item: Node, node: Node) -> dict[tuple[str, str], Node]:
        """The parameters by place and name. An operation's own replace those of its path."""
        declared = {}
        for entry in as_list(item.get("parameters")) + as_list(node.get("parameters")):
            parameter = self._document.resolve(entry)
            place, name = as_text(parameter.get("in")), parameter.get("name")
            if place == "body" or (isinstance(name, str | int) and name != ""):
                declared[place, str(name).lower() if place == "header" else str(name)] = parameter
        return declared

    def _is_for_the_model(self, place: str, name: str) -> bool:
        if place not in ("query", "header", "cookie") or (place, name.lower()) in self.credentials:
            return False
        if place != "query" and not _HEADER_NAME.fullmatch(name):
            return False
        return place != "header" or (name not in _OUR_HEADERS and name not in (self._supplied or ()))

    def _api_keys(self, node: Node) -> dict[str, str]:
        security = as_list(node.get("security", self._document.data.get("security")))
        named = [self._keys[name] for each in security for name in as_mapping(each) if name in self._keys]
        keys = named or list(self._keys.values())
        headers = {folded for place, folded, _ in keys if place == "header"}
        return {name: place for place, folded, name in keys if place in ("query", "cookie") and folded not in headers}

    def _accept(self, node: Node) -> str:
        offered = as_list(node.get("produces", self._document.data.get("produces")))
        for status, response in as_mapping(node.get("responses")).items():
            if str(status).startswith("2"):
                offered = [*offered, *as_mapping(self._document.resolve(response).get("content"))]
        wanted = [kind for kind in map(essence, offered) if is_json(kind) and kind.isascii() and kind.isprintable()]
        return f"{wanted[0]}, */*;q=0.5" if wanted else "*/*"

    def result_schema(self, operation: Operation) -> Schema | None:
        """The schema of the operation's first success in JSON, if the document gives one."""
        for status, declared in as_mapping(operation.node.get("responses")).items():
            response = self._document.resolve(declared)
            bodies = [body for kind, body in as_mapping(response.get("content")).items() if is_json(essence(kind))]
            node = as_mapping(bodies[0] if bodies else response).get("schema")  # Swagger has no `content`.
            if str(status).startswith("2") and node:
                with self._lock:
                    return self._responses.complete(self._responses.convert(node), _LARGEST_RESULT_SCHEMA)[0]
        return None

    def _add_parameter(self, operation: Operation, name: str, place: str, declared: Node) -> None:
        style, explode = _style(declared, place, self._document.is_swagger)
        node = declared.get("schema", _inline_schema(declared))
        for media_type, content in as_mapping(declared.get("content")).items():
            node = as_mapping(content).get("schema")
            style = "json" if is_json(essence(media_type)) else style
        schema = self.schemas.convert(node)
        if description := as_text(declared.get("description")):
            schema["description"] = clip(description, LONGEST_DESCRIPTION)
        required = place == "path" or is_true(declared.get("required"))
        keeps_slashes = place == "path" and any(is_true(declared.get(key)) for key in _SEVERAL_SEGMENTS)
        takes_slashes = keeps_slashes or (place == "path" and self._shows_slash(name, declared, node))
        parameter = Parameter(name, place, style, explode, required, None, keeps_slashes, takes_slashes)
        argument = _add_argument(operation, parameter, schema)
        if required and not (place == "header" and self._supplied is None):  # The host may yet give that header.
            operation.required.append(argument)

    def _shows_slash(self, name: str, declared: Node, schema: Any) -> bool:
        flat = self.schemas.without_null(schema)
        parts = [flat.get("items"), *as_list(flat.get("anyOf")), *as_list(flat.get("oneOf"))]
        return shows_slash(name, [declared, flat, *map(self.schemas.without_null, filter(None, parts))])

    def _body(self, node: Node) -> Node:
        body = self._document.resolve(node.get("requestBody"))
        if not body and "$ref" in as_mapping(node.get("requestBody")):
            return {"content": {JSON: {}}}
        return body if as_mapping(body.get("content")) else {}

    def _swagger_body(self, node: Node, declared: dict[tuple[str, str], Node]) -> Node:
        """Swagger's `body` or `formData` parameters, as OpenAPI 3 would write them."""
        written = [as_text(kind) for kind in as_list(node.get("consumes", self._document.data.get("consumes")))]
        consumes = list(map(essence, written))
        for (place, _), parameter in declared.items():
            if place == "body":
                kinds = [kind for kind in written if kind] or [JSON]
                return parameter | {"content": {kind: {"schema": parameter.get("schema")} for kind in kinds}}
        fields = {name: parameter for (place, name), parameter in declared.items() if place == "formData"}
        if not fields:
            return {}
        required = [name for name, parameter in fields.items() if is_true(parameter.get("required"))]
        properties = {name: _inline_schema(parameter) for name, parameter in fields.items()}
        has_file = any(self._is_file(each) or self._is_file(each.get("items")) for each in properties.values())
        kind = MULTIPART if has_file or (MULTIPART in consumes and FORM not in consumes) else FORM
        schema = {"type": "object", "properties": properties, "required": required}
        return {"required": bool(required), "content": {kind: {"schema": schema, "encoding": fields}}}

    def _add_body(self, operation: Operation, declared: Node) -> None:
        offered = {essence(kind): as_mapping(content) for kind, content in declared["content"].items()}
        media_type = min(offered, key=lambda kind: self._rank(kind, offered[kind]))
        content = offered[media_type]
        node = content.get("schema")
        flat = self.schemas.without_null(node)
        if "*" in media_type and not is_json(media_type):
            is_bytes = self._is_file(flat) or media_type != "*/*"
            media_type = "application/octet-stream" if is_bytes else JSON
        elif "*" in media_type or not media_type:
            media_type = JSON
        content_type = _with_parameters(media_type, declared["content"])
        body = operation.body = Body(media_type, is_true(declared.get("required")), content_type)

        if media_type in (FORM, MULTIPART):
            flat = node = self._form(body, flat, as_mapping(content.get("encoding")))
        elif not is_json(media_type):
            body.is_file = self._is_file(flat) or not re.search(r"^text/|xml|yaml|json|sql", media_type)
            as_is = {"type": "string", "description": f"The body, as {media_type}."}
            node = _FILE if body.is_file else flat if flat.get("type") == "string" else as_is
            flat = {}

        fields, required = self.schemas.fields(flat)
        names = {*fields, *required}
        if fields and flat.get("type", "object") in ("object", ["object", "null"]) and self._has_own_fields_only(flat):
            body.is_spread = names.isdisjoint(operation.properties)
        if body.is_spread:
            self._spread(operation, body, flat)
            return
        if "body" in operation.parameters:
            _rename(operation, "body")
        schema = operation.properties["body"] = self.schemas.convert(node)
        if description := as_text(declared.get("description")):
            schema.setdefault("description", clip(description, LONGEST_DESCRIPTION))
        if body.required:
            operation.required.append("body")

    def _spread(self, operation: Operation, body: Body, flat: Node) -> None:
        """Make an argument of each field of the body."""
        whole = self.schemas.convert(dict(flat))
        required = whole.get("required", [])
        operation.properties |= whole["properties"] | {name: {} for name in required if name not in whole["properties"]}
        operation.others = whole.get("additionalProperties", "patternProperties" in whole)
        if body.required:
            operation.required += required
        said = {"type", "description", "default", "properties", "additionalProperties"}
        if whole.keys() - said - ({"required"} if body.required else set()):
            body.rules = whole
        if required and not body.required:
            for name in required:
                schema = operation.properties[name]
                note = f"{schema.get('description', '')} Required with any other field of the body."
                operation.properties[name] = schema | {"description": note.strip()}

    def _has_own_fields_only(self, flat: Node) -> bool:
        """False for a union whose branches bring fields of their own."""
        own = as_mapping(flat.get("properties")).keys()
        branches = as_list(flat.get("anyOf")) + as_list(flat.get("oneOf"))
        return all(as_mapping(self.schemas.flatten(each).get("properties")).keys() <= own for each in branches)

    def _form(self, body: Body, flat: Node, encoding: Node) -> Node:
        """Note how each field of a form is written. Returns the form's node, with files as a model can give them."""
        properties = dict(as_mapping(flat.get("properties")))
        for name, node in properties.items():
            how = as_mapping(encoding.get(name))
            style, explode = _style(how, "form", self._document.is_swagger)
            member = self.schemas.without_null(node)
            if body.media_type == MULTIPART and self._is_file(member):
                style = "file"
                note = f"{as_text(member.get('description'))}\n{_FILE['description']}"
                properties[name] = _FILE | {"description": note}
            elif body.media_type == MULTIPART and self._is_file(member.get("items")):
                style = "file"
                properties[name] = member | {"items": dict(_FILE)}
            elif is_json(essence(how.get("contentType"))):
                style = "json"
            elif not self._document.is_swagger and "style" not in how and "explode" not in how:
                style = "part"
            media_type = as_text(how.get("contentType"))
            is_one = re.fullmatch(r"[\w.+-]+/[\w.+-]+", media_type, re.ASCII)
            body.parts[str(name)] = Parameter(str(name), "form", style, explode, False, media_type if is_one else None)
        return flat | {"type": "object", "properties": properties}

    def _is_file(self, node: Any) -> bool:
        flat = self.schemas.without_null(node)
        if flat.get("type") == "file" or flat.get("format") == "binary":
            return True
        return "contentMediaType" in flat and "contentEncoding" not in flat and not is_json(flat["contentMediaType"])

    def _rank(self, media_type: str, content: Node) -> int:
        """Of the media types that a body can have, the one with the lowest rank is sent."""
        if media_type == MULTIPART:
            fields = as_mapping(self.schemas.flatten(content.get("schema")).get("properties"))
            return 2 if any(map(self._is_file, fields.values())) else 4
        return 0 if media_type == JSON else 1 if is_json(media_type) else 3 if media_type == FORM else 5


def _with_parameters(media_type: str, offered: Iterable[Any]) -> str:
    """A JSON media type as the document writes it. Some APIs take their version or a profile from its parameters."""
    for kind in map(as_text, offered):
        parameters = [each.strip() for each in kind.split(";")[1:]]
        kept = [each for each in parameters if "=" in each and not each.lower().startswith("charset")]
        if essence(kind) == media_type and is_json(media_type) and kind.isascii() and kind.isprintable():
            return "; ".join([media_type, *kept])
    return media_type


def _read_template(path: str, declared: Collection[str]) -> tuple[str, dict[str, Node]]:
    """A path with plain `{name}` placeholders, and what its template says of each, in a parameter's keywords.

    Documents also keep the templates of their servers: `{+name}`, `{name=projects/*}`, `{Key+}`, `{id:[0-9]+}`,
    `:id` and `{?page,size}`.
    """
    said: dict[str, Node] = {}

    def plain(placeholder: re.Match[str]) -> str:
        written = placeholder[1]
        if written.startswith(("?", "&")):  # These are query parameters.
            return ""
        bare, _, pattern = re.sub("[=:]", "=", written, count=1).partition("=")
        name = written if written in declared else bare.strip("+* ") or written
        if bare.strip() != bare.strip("+* ") or re.fullmatch(r"path|\*\*|\.[*+]|[\w*-]+(/[\w*-]+)+", pattern):
            said[name] = {"allowReserved": True}
        elif pattern:
            said[name] = {"x-pattern": pattern}
        return f"{{{name}}}"

    template = re.sub(r"\{((?:[^{}]|\{[0-9,]+\})+)\}", plain, path.partition("#")[0])
    segments = template.lstrip("/").split("/")
    segments = [f"{{{each[1:]}}}" if each.startswith(":") and each[1:] in declared else each for each in segments]
    return "/" + "/".join(segments), said


def _inline_schema(parameter: Node) -> Node:
    """Swagger writes a parameter's schema in the parameter itself."""
    return {key: value for key, value in parameter.items() if key != "required"}


def _style(declared: Node, place: str, is_swagger: bool) -> tuple[str, bool]:
    default = "simple" if place in ("path", "header") else "form"
    if is_swagger:
        collection = as_text(declared.get("collectionFormat"))
        return _SWAGGER_STYLES.get(collection, default), collection == "multi"
    style = as_text(declared.get("style")) or default
    return style, is_true(declared.get("explode", style == "form"))


def _add_argument(operation: Operation, parameter: Parameter, schema: Schema, *, prefix: bool = False) -> str:
    """Add a parameter under its own name, or if that is taken, as `query_id` or `header_id`."""
    argument = parameter.name
    while prefix or argument in operation.properties:
        argument, prefix = f"{parameter.place}_{argument}", False
    operation.parameters[argument] = parameter
    operation.properties[argument] = schema
    return argument


def _rename(operation: Operation, argument: str) -> None:
    parameter, schema = operation.parameters.pop(argument), operation.properties.pop(argument)
    renamed = _add_argument(operation, parameter, schema, prefix=True)
    operation.required = [renamed if name == argument else name for name in operation.required]
