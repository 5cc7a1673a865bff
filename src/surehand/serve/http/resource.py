"""How a module declares its routes. One declaration gives a route, its checks and its entry in the document."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


class Fields(BaseModel):
    """The base of a route's `query` or `body`. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """One method on one path.

    The handler takes a `Visit`, then by name the path's parameters, `query` and `body`. It returns data to send as
    JSON, or any ASGI app, such as a `Response`. It refuses by raising `Problem`. Its docstring describes it to users.

    Attributes:
        query: The model of the query string.
        body: The model of a JSON body. Without one, the handler reads `Visit.content`.
        gives: The type of the reply, for the document.
        status: The status of a success.
        role: The role that a caller needs.
        public: Whether it needs no token.
        listed: Whether it is in the document.
        calls: Whether its body is a skill's arguments, with a key and a result, for the document.
        envelope: The bytes by which the body may exceed the limit on arguments.
    """

    method: str
    path: str
    handler: Callable[..., Awaitable[Any]]
    query: type[Fields] | None = None
    body: type[Fields] | None = None
    gives: Any = Any
    status: int = 200
    role: str | None = None
    public: bool = False
    listed: bool = True
    calls: bool = False
    envelope: int = 0


@dataclass(frozen=True, slots=True)
class Resource:
    """The routes of one module.

    Attributes:
        name: Its tag in the document.
        describe: Takes the `DocumentBuilder` and the `Visit`, and adds what depends on the skills or the caller.
    """

    name: str
    describe: Callable[..., object] | None = None
    endpoints: list[Endpoint] = field(default_factory=list)

    def route(self, method: str, path: str, **options: Any) -> Callable[[Handler], Handler]:
        """Decorate a handler. The options are those of `Endpoint`."""

        def add(handler: Handler) -> Handler:
            self.endpoints.append(Endpoint(method=method, path=path, handler=handler, **options))
            return handler

        return add
