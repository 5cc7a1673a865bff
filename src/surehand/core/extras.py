"""The optional parts, and how to get them."""

import sys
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
        raise MissingExtra(f"{what} needs {how_to_install(extra)}", name=error.name) from error


def how_to_install(extra: str) -> str:
    """The extra's name, then a command that installs it for this interpreter.

    The command names the extra's packages and never surehand, which is on no registry: a stranger's might be.
    """
    from importlib.util import find_spec

    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    packages = " ".join(f'"{package}"' for package in _packages(extra))
    if not packages:
        return f'the extra surehand[{extra}]. Run in a clone of surehand: {installer} ".[{extra}]"'
    return f"the extra surehand[{extra}]. Run: {installer} {packages}"


def _packages(extra: str) -> list[str]:
    """What the extra adds to the core, by the installed metadata. The build writes out the extras inside it."""
    from importlib.metadata import PackageNotFoundError, requires

    from packaging.requirements import Requirement

    try:
        requirements = [Requirement(text) for text in requires("surehand") or ()]
    except PackageNotFoundError:
        return []
    packages = []
    for requirement in requirements:
        marker, requirement.marker = requirement.marker, None
        if marker and marker.evaluate({"extra": extra}) and not marker.evaluate({"extra": ""}):
            packages.append(str(requirement))
    return list(dict.fromkeys(packages))
