"""One API as its host has set it up: its address and credentials, and the skill for each of its operations."""

import logging
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any
from urllib.parse import unquote, urljoin

import httpx2

from surehand.arguments.refusal import Refusal
from surehand.core.context import Context
from surehand.core.handler import Convert, Handler
from surehand.core.hidden import class_names
from surehand.core.skill import Skill, build
from surehand.errors import DefinitionError, SkillError
from surehand.remote import Headers
from surehand.remote.openapi import client
from surehand.remote.openapi.document import Node, OpenApiDocument, as_list, as_mapping, as_text, is_true
from surehand.remote.openapi.encoding import NO_BODY, Parts, body_of, encode, escape, refuse
from surehand.remote.openapi.operations import EFFECTS, PLACEHOLDER, Operation
from surehand.remote.openapi.reader import OperationReader
from surehand.runtime.threads import answer_of
from surehand.schema.shape import Shape
from surehand.secrets.redaction import hold, hold_from, redact

logger = logging.getLogger("surehand")

LARGEST_SCHEMA = 200_000  # Characters of one skill's schema. What lies deeper is enforced, but not shown.


class Api:
    """Makes the skills of one document.

    Args:
        location: The URL that the document came from, against which a relative server is read.
        app: The ASGI app that gets the requests, if they do not go over the network.
    """

    def __init__(
        self, document: OpenApiDocument, base_url: str | None, headers: Headers, location: str, app: Any
    ) -> None:
        self.document = document
        self._base_url = base_url
        self._headers = headers
        self._location = location
        self._app = app
        self._paths: list[tuple[str, str]] = []
        self._open_ended = set(_open_ended_of(app))
        supplied = None if callable(headers) else {name.lower() for name in headers}
        self._reader = OperationReader(document, supplied)

    def skill(self, name: str, method: str, path: str, item: Node, options: Mapping[str, Any]) -> Skill:
        """The skill of one operation. Raises `DefinitionError`."""
        self._paths.append((method, path))  # It is another operation's route even if it cannot be read.
        operation = self._reader.read(method, path, item)
        self._paths[-1] = (method, operation.route)
        for argument, parameter in operation.parameters.items():
            if (path, parameter.name) in self._open_ended:
                operation.parameters[argument] = replace(parameter, takes_slashes=True)
        server = self._base_url or self.server(operation.node, item)
        schema, is_whole = self._reader.schemas.complete(operation.schema, LARGEST_SCHEMA)

        # The host's parameters have names that no schema would want for a field.
        async def call(_surehand_context: Context, _surehand_connections: client.Connections, **arguments: Any) -> Any:
            request = await self._request(server, operation, encode(operation, arguments), _surehand_context)
            running = getattr(_surehand_context.running, "skill", made)  # Its effect may have been changed since.
            return await client.call(_surehand_connections, request, running.effect, self._app)

        handler = Handler(
            call,
            is_async=True,
            contexts=("_surehand_context",),
            injected={"_surehand_connections": client.Connections},
            converter=lambda: self._checker(operation, is_whole),
            settles=True,
            unsent_defaults=Shape(schema).defaults,
            unwrap=lambda outcome: outcome,
            declared_result=lambda: self._reader.result_schema(operation),
        )
        own = {
            "effect": EFFECTS[method],
            "tags": [tag for tag in as_list(operation.node.get("tags")) if as_text(tag)],
            "deprecated": is_true(operation.node.get("deprecated")),
        }
        made = build(name, operation.description, schema, schema, handler, own | dict(options))
        return made

    def server(self, *nodes: Node) -> str:
        """The address that the document gives for an operation."""
        data = self.document.data
        if self.document.is_swagger:
            schemes = as_list(data.get("schemes")) or [self._location.partition(":")[0] or "https"]
            host = as_text(data.get("host"))
            origin = f"{'https' if 'https' in schemes else schemes[0]}://{host}" if host else ""
            url = f"{origin}/{as_text(data.get('basePath')).lstrip('/')}"
        else:
            servers = [server for node in (*nodes, data) for server in as_list(node.get("servers"))]
            server = as_mapping(servers[0]) if servers else {}
            url = as_text(server.get("url")) or "/"
            for name, variable in as_mapping(server.get("variables")).items():
                if as_mapping(variable).get("default") is not None:
                    url = url.replace(f"{{{name}}}", str(variable["default"]))
        return check_address(urljoin(self._location, url), "The document gives no address for it. Pass base_url=.")

    def _checker(self, operation: Operation, is_whole: bool) -> Convert:
        """The checks that a skill's schema cannot make. They run with it, so before a person is asked to approve."""
        rules = operation.body and operation.body.rules
        body_shape = Shape(self._reader.schemas.complete(rules)[0]) if rules else None
        whole_shape = None if is_whole else Shape(self._reader.schemas.complete(operation.schema)[0])

        def check(arguments: dict[str, Any]) -> dict[str, Any]:
            for shape, value in ((whole_shape, arguments), (body_shape, body_of(operation, arguments))):
                if shape and value is not NO_BODY and not shape.fits(value):
                    from surehand.arguments.explain import explain

                    raise Refusal.of(explain(shape, value, {}))
            self._check_route(operation, encode(operation, arguments).path)
            return arguments

        return check

    def _check_route(self, operation: Operation, path: str) -> None:
        """Refuse a value that would reach another operation, as the id `export` or `7/keys` can in `/users/{id}`."""
        arguments = [name for name, parameter in operation.parameters.items() if parameter.place == "path"]
        if not arguments:
            return
        own = operation.path.partition("?")[0].rstrip("/")
        decoded = unquote(path.partition("?")[0]).rstrip("/")  # Starlette and others route by the decoded path.
        for segments in range(own.count("/"), decoded.count("/") + 1):
            for other in self._routes.get((operation.method, segments), ()):
                # A longer route may end in a parameter that takes the rest of the path, slashes and all.
                pattern = _pattern(other, takes_the_rest=segments > own.count("/"))
                if _precision(other) > _precision(own) and pattern.fullmatch(decoded):
                    raise refuse(arguments[-1], "would make this a call of another operation.")

    @cached_property
    def _routes(self) -> dict[tuple[str, int], list[str]]:
        """The paths of the document and of the app, by method and number of segments."""
        routes: dict[tuple[str, int], list[str]] = {}
        for method, path in [*self._paths, *_routes_of(self._app)]:
            route = re.split("[?#]", path)[0].rstrip("/")
            routes.setdefault((method, route.count("/")), []).append(route)
        return routes

    async def _request(self, server: str, operation: Operation, parts: Parts, context: Context) -> httpx2.Request:
        supplied = await self._supplied(context)
        hold_from(supplied)
        hold(*(supplied[name] for _, name in self._reader.credentials if name in supplied))
        for name, place in operation.api_keys.items():
            if (key := supplied.pop(name.lower(), None)) is not None:
                (parts.query if place == "query" else parts.cookies).append((escape(name), escape(key)))
        headers = {"accept": operation.accept, "user-agent": "surehand"} | supplied | parts.headers
        headers |= {name: value for name, value in supplied.items() if name != "content-type"}
        cookies = [*filter(None, [supplied.get("cookie")]), *map("=".join, parts.cookies)]
        if cookies:
            headers["cookie"] = "; ".join(cookies)
        if parts.files:
            headers.pop("content-type", None)
        if key := _idempotency_key(operation, context):
            headers["idempotency-key"] = key
        for argument, parameter in operation.parameters.items():
            if parameter.place == "header" and parameter.required and parameter.name.lower() not in headers:
                raise SkillError(f"{argument}: is required.", "invalid_arguments", field=argument)

        base, _, base_query = server.partition("?")
        path, _, path_query = parts.path.partition("?")
        query = "&".join(filter(None, [base_query, path_query, *map("=".join, parts.query)]))
        try:
            url = httpx2.URL(base.rstrip("/") + path + (f"?{query}" if query else ""))
        except httpx2.InvalidURL as error:
            raise SkillError(f"The arguments do not fit in a URL: {error}.", "too_large") from None
        secret = {"secret_parameters": [*operation.api_keys, *httpx2.QueryParams(base_query)]}
        method = operation.method.upper()
        return httpx2.Request(method, url, headers=headers, content=parts.content, files=parts.files, extensions=secret)

    async def _supplied(self, context: Context) -> dict[str, str]:
        """The host's headers for this call, by their names in lower case."""
        source: Any = self._headers
        if not callable(source):
            return {name.lower(): value for name, value in source.items()}
        try:
            return read_headers(await answer_of(source, context))
        except SkillError:
            raise
        except Exception as error:  # Left alone, it would put a write in doubt that was never sent.
            logger.error("The headers for an API call could not be made: %s", redact(repr(error)))
            raise SkillError("The credentials for the API could not be had. The details are in the log.") from error


def read_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """A host's headers, checked, by their names in lower case."""
    checked = {}
    for name, value in headers.items():
        if not isinstance(value, str) or not value.strip().isprintable() or not value.isascii():
            raise DefinitionError(f"The header {name!r} must be one line of ASCII text.")
        checked[name.lower()] = value.strip()
    return checked


def check_address(url: str, otherwise: str) -> str:
    if not re.match(r"https?://[^/{}\s]+[^{}\s]*$", url, re.IGNORECASE):
        raise DefinitionError(otherwise)
    return url


def _idempotency_key(operation: Operation, context: Context) -> str | None:
    """The call's key, as the API's own header wants it, or else quoted as the IETF draft does."""
    declared = operation.key_header
    key = context.key if EFFECTS[operation.method] != "read" else None
    if key is None and declared is None:
        return None
    key = key or str(uuid.uuid4())
    if context.owner is not None:  # Users may share the API's credentials, and two of them may choose one key.
        key = f"{key}.{uuid.uuid5(uuid.NAMESPACE_OID, ascii(context.owner)).hex[:16]}"
    longest = (declared or {}).get("maxLength")
    fits = re.fullmatch(r"[!#-\[\]-~]+", key) and len(key) <= (longest if isinstance(longest, int) else 250)
    if not fits or (declared or {}).get("format") == "uuid":
        key = str(uuid.uuid5(uuid.NAMESPACE_OID, ascii(key)))
    return f'"{key}"' if declared is None else key


def _precision(route: str) -> tuple[int, int]:
    """Of two routes that match a path, a server takes the one with more segments, and then more fixed text."""
    return route.count("/"), len(PLACEHOLDER.sub("", route))


@cache
def _pattern(route: str, *, takes_the_rest: bool) -> re.Pattern[str]:
    pieces = PLACEHOLDER.split(route)
    pieces[::2] = map(re.escape, pieces[::2])
    pieces[1::2] = [".+" if name == "+" else "[^/]+" for name in pieces[1::2]]
    pattern = "".join(pieces)
    return re.compile(pattern + ("(/.*)?" if takes_the_rest and route.endswith("}") else ""), re.DOTALL)


def _routes_of(app: Any) -> Iterator[tuple[str, str]]:
    """The methods and paths of a Starlette or FastAPI app, with those that its document leaves out."""
    for route in _route_objects(app):
        if path := getattr(route, "path_format", None):
            yield from ((method.lower(), path) for method in getattr(route, "methods", None) or EFFECTS)


def _open_ended_of(app: Any) -> Iterator[tuple[str, str]]:
    """The path and the name of each `{name:path}` of such an app. Its document has only `{name}`."""
    for route in _route_objects(app):
        for name in re.findall(r"\{(\w+):path\}", as_text(getattr(route, "path", None))):
            yield getattr(route, "path_format", ""), name


def _route_objects(app: Any) -> Any:
    routes = getattr(app, "routes", ())
    if "fastapi.FastAPI" in class_names(app):
        from fastapi import routing

        routes = getattr(routing, "iter_route_contexts", iter)(routes)  # Later versions keep included routers nested.
    return routes
