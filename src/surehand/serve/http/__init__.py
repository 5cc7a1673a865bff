"""The HTTP door. `app.py` puts it together, and each module of `routes/` is one resource."""

from surehand.core.extras import needs_extra

with needs_extra("serve", "The HTTP server"):
    import prometheus_client  # noqa: F401
    import starlette  # noqa: F401
    import uvicorn  # noqa: F401
