"""The web application, with the skills under /tools and MCP at /tools/mcp.

Run, in examples/: ORDERS_ISSUER=https://id.example.com uvicorn orders.main:build --factory
"""

import os
from contextlib import asynccontextmanager

from fastapi import FastAPI

from orders.api import AUDIENCE, router
from orders.database import get_engine, seed
from orders.payments import Payments
from orders.tools import skills
from surehand.serve import OpenID, create_app


def build() -> FastAPI:
    openid = OpenID(
        os.environ["ORDERS_ISSUER"],
        AUDIENCE,
        tenant_claim="tenant",
        provide=lambda token, claims: {Payments: Payments(token)},
    )
    tools = create_app(skills, openid=openid)

    @asynccontextmanager
    async def lifespan(app: FastAPI):
        seed(get_engine())
        async with tools.router.lifespan_context(tools):  # At shutdown, writes under way finish.
            yield

    app = FastAPI(lifespan=lifespan)
    app.include_router(router)
    app.mount("/tools", tools)
    return app
