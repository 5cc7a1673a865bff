"""From valid arguments to the parts of a request. A value that would not stay in its place is refused."""

import json
import mimetypes
import re
from base64 import b64decode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import quote

from surehand.arguments.refusal import Refusal
from surehand.core.result import Issue
from surehand.remote.openapi.operations import FORM, MULTIPART, PLACEHOLDER, Body, Operation, Parameter, is_json
from surehand.text import dumps

Pair = tuple[str, str]
Part = tuple[str | None, bytes, str | None]  # A file name, the content and a media type.

NO_BODY: Any = object()
escape = partial(quote, safe="", errors="replace")

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
_MIME_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(; ?[\w-]+=[\w.+-]+)*", re.ASCII)


@dataclass(slots=True)
class Parts:
    """A request, without what the host adds to it. The path, the query and the cookies are percent-encoded."""

    path: str
    query: list[Pair] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)
    cookies: list[Pair] = field(default_factory=list)
    content: bytes | None = None
    files: list[tuple[str, Part]] = field(default_factory=list)


def refuse(argument: str, message: str) -> Refusal:
    return Refusal.of([Issue(argument, message)])


def encode(operation: Operation, arguments: Mapping[str, Any]) -> Parts:
    """Write the arguments as the document says. Raises `Refusal`."""
    parts = Parts(operation.path)
    in_path = {}
    for argument, parameter in operation.parameters.items():
        value = arguments.get(argument)
        _check_delimiter(argument, parameter, value)
        if parameter.place == "path":
            in_path[parameter.name] = _in_path(argument, parameter, value)
        elif value is None:  # These places have no way to write a null.
            if parameter.required and argument in arguments:
                raise refuse(argument, "is required, and a null cannot be sent.")
        elif parameter.place == "header":
            parts.headers[parameter.name.lower()] = _in_header(argument, parameter, value)
        else:
            pairs = _pairs(parameter, value, escape)
            if parameter.required and not pairs:
                raise refuse(argument, "is required, and an empty value cannot be sent.")
            _check_names(argument, operation, parameter, pairs)
            (parts.query if parameter.place == "query" else parts.cookies).extend(pairs)
    pieces = PLACEHOLDER.split(operation.path)
    pieces[::2] = [quote(literal, safe="/?&=%:@!$'()*+,;") for literal in pieces[::2]]
    pieces[1::2] = [in_path[name] for name in pieces[1::2]]
    parts.path = "".join(pieces)
    body = body_of(operation, arguments)
    if operation.body and body is not NO_BODY:
        _add_body(parts, operation.body, body)
    return parts


def body_of(operation: Operation, arguments: Mapping[str, Any]) -> Any:
    """The value of the request's body, or `NO_BODY`."""
    if operation.body is None:
        return NO_BODY
    if not operation.body.is_spread:
        return arguments.get("body", NO_BODY)
    fields = {name: value for name, value in arguments.items() if name not in operation.parameters}
    return fields if fields or operation.body.required else NO_BODY


def _text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value)


def _joined(parameter: Parameter, value: Any, protect: Callable[[str], str], separator: str = ",") -> str:
    """A value as one text: `1,2,3` for a list, and `a,1,b,2` or exploded `a=1,b=2` for an object."""
    if parameter.style == "json":
        return protect(dumps(value))
    if parameter.style in _DELIMITERS:
        separator = protect(_DELIMITERS[parameter.style])
    if isinstance(value, dict):
        sign = "=" if parameter.explode else separator
        members = [(name, member) for name, member in value.items() if member is not None]
        return separator.join(f"{protect(name)}{sign}{protect(_text(member))}" for name, member in members)
    items = value if isinstance(value, list) else [value]
    return separator.join(protect(_text(item)) for item in items if item is not None)


def _pairs(parameter: Parameter, value: Any, protect: Callable[[str], str]) -> list[Pair]:
    """A value as the names and values of a query, a form or cookies."""
    if parameter.style == "deepObject":
        pairs = list(_nested(parameter.name, value))
    elif parameter.style == "json" or not parameter.explode:
        return [(protect(parameter.name), _joined(parameter, value, protect))]
    else:
        members = value if isinstance(value, dict) and parameter.style != "part" else {parameter.name: value}
        pairs = []
        for name, member in members.items():
            pairs += [(name, item) for item in (member if isinstance(member, list) else [member])]
    return [(protect(name), protect(_text(item))) for name, item in pairs if item is not None]


def _nested(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """`filter[tags][0]=a`. OpenAPI defines one level, and deeper ones follow the servers that use this style."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if re.search(r"[][]", str(key)):
                raise refuse(name.partition("[")[0], "cannot have a key with [ or ], which would nest it.")
            yield from _nested(f"{name}[{key}]", member)
    else:
        yield name, value


def _check_delimiter(argument: str, parameter: Parameter, value: Any) -> None:
    """Servers decode a list before they split it, so an item that holds the delimiter would arrive as two."""
    is_joined = not parameter.explode or parameter.place in ("path", "header")
    if isinstance(value, list) and is_joined and parameter.style not in ("json", "deepObject", "file"):
        delimiter = _DELIMITERS.get(parameter.style, ",")
        if any(isinstance(item, str) and delimiter in item for item in value):
            raise refuse(argument, f"an item cannot hold {dumps(delimiter)}, which separates the items.")


def _check_names(argument: str, operation: Operation, parameter: Parameter, pairs: list[Pair]) -> None:
    """The keys of an exploded object become parameters, and must not pose as other ones."""
    names = {name for name, _ in pairs} - {escape(parameter.name)}
    if not names:
        return
    taken = [other.name for other in operation.parameters.values() if other.place == parameter.place]
    for name in (*taken, *operation.api_keys):
        if escape(name) in names:
            raise refuse(argument, f"cannot have the key {dumps(name)}, which is a parameter of its own.")


def _in_path(argument: str, parameter: Parameter, value: Any) -> str:
    text = _joined(parameter, value, escape)
    if parameter.style == "label":
        text = "." + _joined(parameter, value, escape, "." if parameter.explode else ",")
    elif parameter.style == "matrix":
        text = "".join(f";{name}={each}" for name, each in _pairs(parameter, value, escape))
    # Many servers and proxies decode a path before they resolve its dots and route it.
    segments = re.split("%2F|%5C", text)
    if not text.replace("%2F", "") or any(re.fullmatch(r"(\.|%252[Ee]){1,2}(%3B.*)?", each) for each in segments):
        raise refuse(argument, 'is a part of the path, so it cannot be empty, "." or "..".')
    if "%2F" in text and not parameter.takes_slashes:
        reason = "The API's document does not show that it takes one, and the server could read it as another route."
        raise refuse(argument, f'is one segment of the path, so it cannot hold "/". {reason}')
    return text.replace("%2F", "/") if parameter.keeps_slashes else text


def _in_header(argument: str, parameter: Parameter, value: Any) -> str:
    text = _joined(parameter, value, str)
    if parameter.style == "json":
        text = json.dumps(value, separators=(",", ":"))
    if not text.isascii() or not text.isprintable():
        raise refuse(argument, "is sent as a header, so it must be one line of ASCII.")
    return text.strip()


def _add_body(parts: Parts, body: Body, value: Any) -> None:
    media_type: str | None = body.content_type
    if is_json(body.media_type):
        parts.content = dumps(value).encode(errors="backslashreplace")  # Half a surrogate pair becomes its JSON escape.
    elif body.is_file:
        _, parts.content, given = _file("body", value)
        media_type = value.get("mime_type") and given if isinstance(value, dict) else None
    elif body.media_type not in (FORM, MULTIPART):
        parts.content = _text(value).encode(errors="replace")
        media_type = f"{body.media_type}; charset=utf-8" if body.media_type.startswith("text/") else None
    else:
        pairs = []
        for name, member in (value or {}).items():
            part = body.parts.get(name) or Parameter(name, "form", "part", True)
            _check_delimiter(name, part, member)
            if member is not None and body.media_type == FORM:
                pairs += _pairs(part, member, escape)
            elif member is not None:
                parts.files += _multipart(part, member)
        if parts.files:
            return  # The HTTP client writes the header, with its boundary.
        parts.content = "&".join(map("=".join, pairs)).encode()
        if body.media_type == MULTIPART:
            parts.content, media_type = b"--empty--\r\n", f"{MULTIPART}; boundary=empty"
    parts.headers["content-type"] = media_type or body.media_type


def _multipart(part: Parameter, value: Any) -> list[tuple[str, Part]]:
    if part.style == "file":
        files = value if isinstance(value, list) else [value]
        return [(part.name, _file(part.name, each, part.media_type)) for each in files]
    media_type = part.media_type or ("application/json" if part.style == "part" and isinstance(value, dict) else None)
    return [(name, (None, text.encode(errors="replace"), media_type)) for name, text in _pairs(part, value, str)]


def _file(argument: str, value: Any, media_type: str | None = None) -> Part:
    """A file is given by its content. A model never names a file of this machine."""
    given = value if isinstance(value, dict) else {"text": value}
    if ("text" in given) == ("base64" in given):
        raise refuse(argument, "a file needs either text or base64.")
    try:
        if "text" in given:
            content = given["text"].encode(errors="replace")
        else:
            content = b64decode("".join(given["base64"].split()), validate=True)
    except ValueError:
        raise refuse(argument, "base64 is not valid Base64.") from None
    name = given.get("name") or argument
    if re.search(r"[/\\]", name) or not name.isprintable() or name in (".", ".."):
        raise refuse(argument, "name must be a file's name, not a path.")
    if "mime_type" in given and not _MIME_TYPE.fullmatch(given["mime_type"]):
        raise refuse(argument, 'mime_type must be like "image/png".')
    return name, content, given.get("mime_type") or media_type or mimetypes.guess_type(name)[0]
