"""`/healthz`, `/readyz` and `/metrics`: what an orchestrator and a monitor ask."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.responses import Response

from surehand.runtime.threads import in_thread
from surehand.serve.http.callers import MONITOR, OPERATOR
from surehand.serve.http.lookups import Lookups
from surehand.serve.http.metrics import count_waiting
from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Resource
from surehand.serve.http.service import Service
from surehand.serve.http.visit import Visit
from surehand.store import StoreError
from surehand.store.base import in_store

_PROBE_PATIENCE = 3.0
_PROBE_CACHE_SECONDS = 0.2  # The probe is public, and must not be a way to load the store.

resource = Resource("server")


@asynccontextmanager
async def _probe(service: Service) -> AsyncIterator[Lookups[None]]:
    def read() -> None:
        with service.skills.store.database.transaction(write=False) as connection:
            connection.exec_driver_sql("SELECT version FROM surehand_about").all()

    yield Lookups(lambda _: in_store(read, patience=_PROBE_PATIENCE), _PROBE_CACHE_SECONDS)


@resource.route("GET", "/healthz", public=True, gives=dict[str, bool])
async def health(visit: Visit) -> dict[str, bool]:
    """Say that the process answers."""
    return {"ok": True}


@resource.route("GET", "/readyz", public=True, gives=dict[str, bool])
async def readiness(visit: Visit) -> dict[str, bool]:
    """Say that the store answers too. If it does not, the status is 503."""
    probe = await visit.service.part(_probe)
    await probe.get("store")
    return {"ok": True}


@resource.route("GET", "/metrics", listed=False)
async def metrics(visit: Visit) -> Response:
    if visit.caller.tenant is not None or {MONITOR, OPERATOR}.isdisjoint(visit.caller.roles):
        raise Problem("forbidden", f"The metrics need the role {MONITOR} or {OPERATOR}, and a caller with no tenant.")
    try:
        waiting = await in_store(lambda: count_waiting(visit.skills.store), patience=_PROBE_PATIENCE)
    except StoreError:
        waiting = None
    text = await in_thread(lambda: visit.service.metrics.exposition(waiting))
    return Response(text, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4, "Cache-Control": "no-store"})
