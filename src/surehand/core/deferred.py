"""The handler of a skill whose code has not been imported yet."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

S = TypeVar("S", bound=Callable[..., Any])


class Deferred(Generic[S]):
    """Loads once, whichever thread asks. A failure is not remembered, so a mended file is picked up."""

    def __init__(self, load: Callable[[], S]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self.loaded: S | None = None

    def load(self) -> S:
        """The skill that really runs. It blocks, and raises `DefinitionError`."""
        with self._lock:
            if self.loaded is None:
                self.loaded = self._load()
            return self.loaded

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.load()(*args, **kwargs)
