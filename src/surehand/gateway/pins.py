"""What a person has accepted of each server, in `surehand.lock`: whole definitions, so that a diff shows a change."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from surehand.folders.lock import edit_section, find_lock, read_section

_SECTION = "servers"
_VOLATILE = ("_meta", "icons")  # No model reads them.

Pin = dict[str, Any]
"""A server's `instructions`, and its `tools` by name."""


def pin_of(tools: Mapping[str, Mapping[str, Any]], instructions: str | None) -> Pin:
    """What a server offers now, as the lock would keep it."""
    kept = {}
    for name, definition in tools.items():
        kept[name] = {key: value for key, value in definition.items() if key not in _VOLATILE}
    return {"instructions": instructions, "tools": kept}


class Pins:
    """Those of one gateway file. Both methods raise `DefinitionError` for a damaged lock."""

    def __init__(self, gateway_file: Path) -> None:
        self.lock = find_lock(gateway_file.parent)
        self._key = Path(os.path.relpath(gateway_file, self.lock.parent)).as_posix()

    def read(self) -> dict[str, Pin]:
        """Each pinned server's pin, by its name."""
        pins: dict[str, Pin] = read_section(self.lock, _SECTION).get(self._key, {})
        return pins

    def accept(self, name: str, pin: Pin) -> None:
        """Pin a server, in place of any earlier pin."""
        with edit_section(self.lock, _SECTION) as files:
            files.setdefault(self._key, {})[name] = pin
