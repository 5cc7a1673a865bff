"""`/me`, and the exchange of a one-time code from `surehand dev` for its token."""

from dataclasses import dataclass

from surehand.secrets.redaction import redact
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Resource
from surehand.serve.http.visit import Visit

resource = Resource("server")


@dataclass(frozen=True, slots=True)
class Caller:
    """Who sent the request, and the state of the skills in this process.

    Attributes:
        revision: Rises when the skills are reloaded.
        has_skills: Whether any skill is loaded, for whatever caller.
        broken_files: How many files do not load.
        problems: Each one's path and cause, for an operator with no tenant.
    """

    user: str | None
    tenant: str | None
    roles: tuple[str, ...]
    timezone: str
    revision: int
    has_skills: bool
    broken_files: int
    problems: list[str]


@resource.route("GET", "/me", gives=Caller)
async def get_caller(visit: Visit) -> Caller:
    """Give the caller's user, tenant, roles and zone."""
    caller, skills = visit.caller, visit.skills
    return Caller(
        user=caller.user,
        tenant=caller.tenant,
        roles=tuple(caller.roles),
        timezone=str(caller.zone),
        revision=skills.revision,
        has_skills=len(visit.service.own_skills) > 0,
        broken_files=len(skills.problems),
        problems=[redact(str(problem)) for problem in skills.problems] if visit.runs_server else [],
    )


@resource.route("POST", "/sign-in", public=True, listed=False)
async def sign_in(visit: Visit) -> dict[str, str]:
    developer = visit.service.developer
    token = developer and developer.redeem(visit.request.headers.get("x-code", ""))
    if not token:
        raise Problem("forbidden", "This code is used up, or is not this server's.")
    return {"token": token}
