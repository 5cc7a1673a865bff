"""For checking that a skill has its settings and its packages."""

from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address

from surehand import SkillError

_EXTRA = 'the extra surehand[bundled]. Run in a clone of surehand: pip install ".[bundled]"'


def not_set_up(cause: str) -> SkillError:
    """Worded as surehand words a missing setting."""
    return SkillError(
        f"The skill is not set up: {cause}. Its operator must see to that.", "unavailable", retryable=False
    )


@contextmanager
def needs_extra() -> Iterator[None]:
    """Around the import of a package that the extra brings."""
    try:
        yield
    except ModuleNotFoundError as error:
        cause = f"{error.name} is missing. Its operator must install {_EXTRA}"
        raise SkillError(f"The skill is not set up: {cause}", "unavailable", retryable=False) from error


def is_loopback(host: str) -> bool:
    """Whether what is sent to this host stays on the machine, and so needs no TLS."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
