"""One module a resource. To add one, give it a `Resource` and list that here."""

from surehand.serve.http.routes import (
    approvals,
    catalogue,
    chat,
    console,
    health,
    jobs,
    mcp,
    me,
    oauth,
    skills,
    traces,
    unknown,
)

_MODULES = (skills, mcp, catalogue, chat, jobs, approvals, unknown, traces, me, health, oauth, console)
RESOURCES = tuple(module.resource for module in _MODULES)
