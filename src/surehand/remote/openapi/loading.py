"""Fetch or read an OpenAPI document, and make a named skill of each of its operations."""

import asyncio
import logging
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from surehand.core.extras import needs_extra
from surehand.core.names import wire_name
from surehand.core.options import Options, check_options
from surehand.core.skill import LONGEST_NAME, Skill
from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.remote import Headers, is_url
from surehand.runtime.loops import wait_for
from surehand.secrets.redaction import learn_from, learn_url, redact
from surehand.text import clip, did_you_mean, listing

with needs_extra("openapi", "Loading an OpenAPI document"):
    import httpx2

    from surehand.remote.openapi.api import Api, check_address, read_headers
    from surehand.remote.openapi.client import Connections, exchange, is_same_origin
    from surehand.remote.openapi.document import LARGEST_DOCUMENT, TOO_LARGE, Node, OpenApiDocument, as_mapping, parse
    from surehand.remote.openapi.operations import EFFECTS, PLACEHOLDER

logger = logging.getLogger("surehand")

_FETCH_SECONDS = 60


def load_operations(
    source: Any, base_url: str | None, headers: Headers | None, tools: Mapping[str, Options], options: Options
) -> tuple[list[Skill], list[FileProblem]]:
    """A skill for each operation that can be read, and why the others cannot. See `openapi_skills`."""
    for chosen in (options, *tools.values()):
        check_options(chosen)
    headers = headers if callable(headers) else read_headers(headers or {})
    learn_from(headers)
    app = source if callable(source) else None
    base_url = base_url or ("http://localhost" if app else None)
    if base_url:
        learn_url(base_url)
        check_address(base_url, "base_url must be an address such as https://api.example.com/v1.")
    location = source if isinstance(source, str) and is_url(source) else ""
    learn_url(location)
    label = redact(os.fspath(source)) if isinstance(source, str | os.PathLike) else "The OpenAPI document"
    try:
        document = OpenApiDocument(_read(source, location, base_url, headers))
    except DefinitionError as error:
        raise DefinitionError(f"{label}: {error}") from None

    api = Api(document, base_url, headers, location, app)
    skills, problems = [], []
    operations = _name_operations(document)
    # A misspelt name would leave an operation without its approval or roles.
    if unknown := min(tools.keys() - operations.keys(), default=None):
        raise DefinitionError(f"The API has no operation called {unknown!r}.{did_you_mean(unknown, operations)}")
    for name, (method, path, item) in operations.items():
        try:
            skills.append(api.skill(name, method, path, item, {**options, **tools.get(name, {})}))
        except (DefinitionError, RecursionError) as error:
            cause = "Its schema nests too deeply." if isinstance(error, RecursionError) else error
            problems.append(FileProblem(label, 1, f"{method.upper()} {clip(path, 200)}: {cause}"))
    if not skills and problems:
        raise problems[0]
    if not skills:
        logger.warning("%s: It describes no operation.", label)
    if document.unresolved:
        missing = listing(sorted(document.unresolved), 5)
        logger.warning("%s: No $ref is fetched, so what these describe is left out or unchecked: %s", label, missing)
    return skills, problems


def _read(source: Any, location: str, base_url: str | None, headers: Headers) -> Any:
    if isinstance(source, Mapping):
        return source
    if callable(getattr(source, "openapi", None)):  # FastAPI has this even where it does not serve the document.
        return source.openapi()
    own = {} if callable(headers) else headers
    if callable(source):
        return parse(wait_for(_fetch(f"{base_url}/openapi.json", own, source)))
    if location:
        # The document may be kept on another host, which must not get the API's credentials.
        is_the_api = base_url and is_same_origin(httpx2.URL(base_url), httpx2.URL(location))
        return parse(wait_for(_fetch(location, own if is_the_api else {})))
    try:
        with Path(source).expanduser().open("rb") as file:
            return parse(file.read(LARGEST_DOCUMENT + 1))
    except OSError as error:
        raise DefinitionError(f"It cannot be read: {error.strerror}.") from None


async def _fetch(url: str, headers: Mapping[str, str], app: Any = None) -> bytes:
    connections = Connections()
    try:
        async with asyncio.timeout(_FETCH_SECONDS):
            request = httpx2.Request("GET", url, headers={"user-agent": "surehand", **headers})
            response, content = await exchange(connections, request, app, LARGEST_DOCUMENT)
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        raise DefinitionError(f"It cannot be fetched: {redact(str(error)) or type(error).__name__}.") from None
    finally:
        await connections.aclose()
    if not response.is_success:
        is_refused = response.status_code in (401, 403) and not headers
        hint = " Fixed headers are sent for it if base_url is on the same host." if is_refused else ""
        raise DefinitionError(f"The request for it was answered with {response.status_code}.{hint}")
    if content is None:
        raise DefinitionError(TOO_LARGE if response.extensions.get("too_large") else "The download broke off.")
    return content


def _operations(document: OpenApiDocument) -> Iterator[tuple[str, str, Node]]:
    for path, entry in document.data["paths"].items():
        item = {} if str(path).startswith("x-") else document.resolve(entry)
        yield from ((method, str(path), item) for method in item if method in EFFECTS)


def _name_operations(document: OpenApiDocument) -> dict[str, tuple[str, str, Node]]:
    """Name each by its `operationId`. One with none, or with one that is taken, is named after its method and path."""
    named = {}
    taken: set[str] = set()
    for method, path, item in _operations(document):
        declared = as_mapping(item[method]).get("operationId")
        declared = "".join(filter(str.isprintable, str(declared))).strip() if isinstance(declared, str | int) else ""
        route = "_".join([method, *re.findall(r"[^\W_]+", PLACEHOLDER.sub(r" by \1", path))])
        name = declared or route
        if declared and not taken.isdisjoint((name, wire_name(name))):
            name = f"{declared}_{route}"
        stem = name = name if len(name) <= LONGEST_NAME else wire_name(name)
        number = 1
        while not taken.isdisjoint((name, wire_name(name))):
            number += 1
            name = f"{stem[:120]}_{number}"
        taken.update((name, wire_name(name)))
        named[name] = (method, path, item)
    return named
