"""Where a lower layer calls a higher one that it may not import. The package's `__init__` fills each place."""

from collections.abc import Callable
from typing import Any

open_gateway: Callable[..., Any]
"""Makes the `folders.source.Gateway` of a file, from its path, a store, and a function to call when it has changed."""
