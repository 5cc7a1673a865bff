"""One module a resource. To add one, give it a `Resource` and list that here."""

from surehand.serve.http.routes import approvals, chat, health, jobs, mcp, skills, unknown

RESOURCES = tuple(module.resource for module in (skills, chat, jobs, approvals, unknown, mcp, health))
