"""`/me`."""

from dataclasses import dataclass

from surehand.serve.http.resource import Resource
from surehand.serve.http.visit import Visit

resource = Resource("server")


@dataclass(frozen=True, slots=True)
class Caller:
    """Who sent the request. `revision` rises when this process reloads the skills."""

    user: str | None
    roles: tuple[str, ...]
    timezone: str
    revision: int


@resource.route("GET", "/me", gives=Caller)
async def get_caller(visit: Visit) -> Caller:
    """Give the caller's user, roles and zone."""
    return Caller(visit.caller.user, tuple(visit.caller.roles), str(visit.caller.zone), visit.skills.revision)
