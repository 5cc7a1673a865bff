"""An operation of a document: its arguments, and where in a request each of them goes."""

import re
from dataclasses import dataclass, field
from typing import Any

from surehand.core.options import Effect
from surehand.remote.openapi.document import Node, as_text
from surehand.remote.openapi.schemas import LONGEST_DESCRIPTION
from surehand.schema.canonical import Schema
from surehand.text import clip

# TRACE is left out: its answer would show the model our credentials.
EFFECTS: dict[str, Effect] = {
    "get": "read",
    "head": "read",
    "options": "read",
    "put": "idempotent",
    "delete": "idempotent",
    "post": "write",
    "patch": "write",
}
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
JSON, FORM, MULTIPART = "application/json", "application/x-www-form-urlencoded", "multipart/form-data"


@dataclass(frozen=True, slots=True)
class Parameter:
    """How one value is written into a request.

    Attributes:
        place: `path`, `query`, `header`, `cookie`, or `form` for a field of a form.
        style: One of OpenAPI's styles, `json` for JSON text, or `file`.
        media_type: That of a part of a multipart form, if the document gives one.
        keeps_slashes: Whether a value in the path is several of its segments, as in `projects/7/jobs/2`.
        takes_slashes: Whether a value in the path may hold a slash at all.
    """

    name: str
    place: str
    style: str
    explode: bool
    required: bool = False
    media_type: str | None = None
    keeps_slashes: bool = False
    takes_slashes: bool = False


@dataclass(slots=True)
class Body:
    """An operation's request body.

    Attributes:
        content_type: The media type with the parameters that the document gives it, such as a version.
        is_spread: Whether its fields are arguments of their own. If not, it is the argument `body`.
        parts: How the fields of a form are written.
        rules: The schema of the whole body, if the arguments' schema cannot say all of it.
    """

    media_type: str
    required: bool
    content_type: str
    is_spread: bool = False
    is_file: bool = False
    parts: dict[str, Parameter] = field(default_factory=dict)
    rules: Schema | None = None


@dataclass(slots=True)
class Operation:
    """All that is needed to describe an operation to a model, and to call it.

    Attributes:
        parameters: By the name of their argument.
        api_keys: Where each of its API keys goes that is no header, by the key's name.
        key_header: The schema of `Idempotency-Key`, if the operation declares that header.
    """

    method: str
    path: str
    node: Node
    properties: dict[str, Schema] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    others: Schema | bool = False
    parameters: dict[str, Parameter] = field(default_factory=dict)
    body: Body | None = None
    api_keys: dict[str, str] = field(default_factory=dict)
    key_header: Node | None = None
    accept: str = "*/*"

    @property
    def schema(self) -> Schema:
        """The schema of the arguments, without its definitions."""
        required = {"required": self.required} if self.required else {}
        return {"type": "object", "properties": self.properties, **required, "additionalProperties": self.others}

    @property
    def route(self) -> str:
        """The path, with `{+}` for each parameter that is several segments."""
        route = self.path
        for parameter in self.parameters.values():
            if parameter.keeps_slashes:
                route = route.replace(f"{{{parameter.name}}}", "{+}")
        return route

    @property
    def description(self) -> str:
        summary, details = as_text(self.node.get("summary")), as_text(self.node.get("description"))
        text = details if details.startswith(summary) else f"{summary}\n\n{details}".strip()
        return clip(text or f"{self.method.upper()} {self.path}", LONGEST_DESCRIPTION)


def essence(media_type: Any) -> str:
    """A media type without its parameters."""
    return as_text(media_type).partition(";")[0].strip().lower()


def is_json(media_type: Any) -> bool:
    return as_text(media_type).endswith(("/json", "+json")) or "/x-amz-json-" in as_text(media_type)
