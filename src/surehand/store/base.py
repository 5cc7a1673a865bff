"""What every part of the store shares, without importing SQLAlchemy."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from surehand.runtime.forks import no_fork
from surehand.runtime.threads import start

T = TypeVar("T")

SEALED = "sealed:"
"""Begins a text that the vault has encrypted."""


class StoreError(Exception):
    """The store cannot be opened, read or written."""


class StoreTooNew(StoreError):
    """A later surehand has changed the store's format."""


class RowExists(StoreError):
    """Another process inserted the same row first."""


def storable(text: str) -> str:
    """Text from outside, without what PostgreSQL refuses to keep."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


async def in_store(work: Callable[[], T], patience: float | None = None) -> T:
    """Use the store without blocking the loop. Each use has its own thread, so a stuck write holds up no read."""

    def whole() -> T:
        with no_fork:
            return work()

    return await outcome_of(start(whole), patience)


async def outcome_of(work: Future[T], patience: float | None) -> T:
    """Wait for work on the store. Raises `StoreError` after `patience` seconds, although the work goes on."""
    if work.done():
        return work.result()
    try:
        async with asyncio.timeout(patience and min(patience, 1e9)):
            return await asyncio.wrap_future(work)
    except TimeoutError:
        raise StoreError(f"The store did not answer within {patience:g} seconds.") from None
