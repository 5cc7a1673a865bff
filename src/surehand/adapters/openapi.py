"""The operations of an HTTP API, as a set of skills."""

import logging
import os
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Unpack

from surehand.core.options import Options
from surehand.remote import Headers, behind_search_if_many
from surehand.remote.openapi.loading import load_operations
from surehand.skillset import SkillSet

logger = logging.getLogger("surehand")


def openapi_skills(
    source: str | os.PathLike[str] | Mapping[str, Any] | Callable[..., Awaitable[None]],
    *,
    base_url: str | None = None,
    headers: Headers | None = None,
    tools: Mapping[str, Options] | None = None,
    **options: Unpack[Options],
) -> SkillSet:
    """Make a skill of each operation of an OpenAPI 3 or Swagger 2.0 document. It blocks, and raises `DefinitionError`.

    An operation that cannot be read is logged and listed in the set's `problems`, and the others load.

    Args:
        source: The document's path or URL, the document itself, or an ASGI app, which is called in this process.
        base_url: Where requests go, in place of the document's server and base path.
        headers: Sent with every request, or a function of the `Context` that gives them. An entry that has the name
            of an API key of the document goes where the document wants it, which may be the query or a cookie.
        tools: Options by skill name, which win over `options`.
        options: Those of `@skill`, for every operation.
    """
    operations, problems = load_operations(source, base_url, headers, tools or {}, options)
    skills = SkillSet(behind_search_if_many(operations))
    skills.problems = problems
    for problem in problems:
        logger.warning("Not loaded: %s", problem)
    return skills
