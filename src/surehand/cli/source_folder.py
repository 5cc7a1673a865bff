"""The one folder that `new`, `pack` and `add` work on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from pathlib import Path

import click

from surehand.cli.loading import default_sources
from surehand.cli.options import Source
from surehand.core.project import project_root


def source_folder(source: Source) -> Path:
    """The source that is a folder, or that can become one."""
    sources = source or default_sources()
    base = Path() if source else project_root()
    folders = [base / Path(each).expanduser() for each in sources if not _is_file_or_module(each)]
    if not folders:
        raise click.UsageError(f"{sources[0]} is a file, a module or a plugin. Name a folder with -s FOLDER.")
    if len(folders) > 1:
        raise click.UsageError("There are several sources. Name one folder with -s FOLDER.")
    folder = folders[0].absolute() if source or sources != ["./skills"] else Path.cwd() / "skills"
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _is_file_or_module(source: str) -> bool:
    """A folder of a module's name would take its place as the source. Nothing is imported to find out."""
    if (path := Path(source).expanduser()).exists():
        return not path.is_dir()
    if source.startswith("plugin:") or path.suffix == ".py":
        return True
    steps = source.split(".")
    places = [os.curdir, str(project_root()), *sys.path]
    return all(map(str.isidentifier, steps)) and (len(steps) > 1 or PathFinder.find_spec(source, places) is not None)


@contextmanager
def file_errors() -> Iterator[None]:
    """A full disk or a missing permission gets a message, not a traceback."""
    try:
        yield
    except OSError as error:
        raise click.ClickException(f"{error.filename or 'The file'}: {error.strerror}.") from None
