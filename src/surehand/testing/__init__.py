"""Helpers for the tests of skills. Each is imported on first use, since they need different extras."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surehand.testing.clock import Clock as Clock
    from surehand.testing.fuzzing import FuzzFailure as FuzzFailure
    from surehand.testing.fuzzing import fuzz as fuzz
    from surehand.testing.scripted import ScriptedModel as ScriptedModel

_HOMES = {"Clock": "clock", "FuzzFailure": "fuzzing", "ScriptedModel": "scripted", "fuzz": "fuzzing"}

if not TYPE_CHECKING:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'surehand.testing' has no attribute {name!r}")
        return getattr(import_module(f"surehand.testing.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
