"""A thread that looks for changes. It polls, which also works on network and container mounts."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def repeating(reload: Callable[[], object], seconds: float) -> Iterator[None]:
    """Call `reload` every so many seconds, until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            try:
                reload()
            except Exception:
                logging.getLogger("surehand").exception("The skills could not be reloaded")

    threading.Thread(target=repeat, name="surehand-watch", daemon=True).start()
    try:
        yield
    finally:
        ended.set()
