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
    skills,
    traces,
    unknown,
)

RESOURCES = tuple(
    module.resource for module in (skills, catalogue, chat, jobs, approvals, unknown, traces, me, mcp, health, console)
)
