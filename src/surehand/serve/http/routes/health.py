"""`/healthz`."""

from surehand.serve.http.resource import Resource
from surehand.serve.http.visit import Visit

resource = Resource("server")


@resource.route("GET", "/healthz", public=True, gives=dict[str, bool])
async def health(visit: Visit) -> dict[str, bool]:
    """Say that the process answers."""
    return {"ok": True}
