"""The optional parts, and how to get them."""

from collections.abc import Iterator
from contextlib import contextmanager


class MissingExtra(ModuleNotFoundError):
    """Its message has the command that installs the extra."""


@contextmanager
def needs_extra(extra: str, what: str) -> Iterator[None]:
    """Around the imports of an extra's packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(f"{what} needs an extra. Run: pip install 'surehand[{extra}]'", name=error.name) from error
