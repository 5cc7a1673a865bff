"""The skills and the store that a subcommand works on."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from pathlib import Path

import click

from surehand.cli.options import Source
from surehand.cli.output import log_to_stderr
from surehand.core.project import project_root, project_settings, project_sources
from surehand.errors import DefinitionError
from surehand.folders.python import MissingSource
from surehand.folders.source import is_gateway_file
from surehand.inject.resources import how_to_provide
from surehand.skillset import SkillSet
from surehand.store import Store


def default_sources() -> list[str]:
    """Where the skills are when `-s` does not say."""
    try:
        return project_sources() or ["./skills"]
    except DefinitionError as error:
        raise click.UsageError(str(error)) from None


@contextmanager
def stdout_aside() -> Iterator[None]:
    """Send all that is written to standard output, by child processes too, to standard error."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _load(source: Source, store: str | None) -> SkillSet:
    # As with `python -m`, the project's own modules can be imported.
    sys.path += [folder for folder in (str(Path.cwd()), str(project_root())) if folder not in sys.path]
    log_to_stderr()
    scripts = project_settings().get("scripts", False)
    return SkillSet.load(*source or default_sources(), scripts=scripts, store=store, record=True)


@contextmanager
def loaded(source: Source, store: str | None = None) -> Iterator[SkillSet]:
    """The skills of a source. Whatever their code prints goes to standard error, so that our output stays clean."""
    with stdout_aside():
        try:
            skills = _load(source, store)
        except MissingSource as error:
            raise click.UsageError(f"{error} Say where the skills are with -s SOURCE.") from None
        with skills:
            yield skills


def warn_of_unprovided(skills: SkillSet) -> None:
    """Say at a server's start which skills would fail at each call, since its callers bring no objects of their own."""
    for name, kinds in skills.unprovided().items():
        for kind in dict.fromkeys(kinds):
            logging.getLogger("surehand").warning("Skill %s: %s", name, how_to_provide(kind))


def gateway_files(source: Source) -> list[Path]:
    """The gateway files among the sources. There must be one."""
    paths = [Path(each).expanduser().absolute() for each in source or default_sources()]
    if not any(map(is_gateway_file, paths)):
        raise click.UsageError("Name a gateway file with -s FILE.")
    return list(filter(is_gateway_file, paths))


def has_only_gateways(source: Source) -> bool:
    """Whether every source is a gateway file."""
    return all(is_gateway_file(Path(each).expanduser()) for each in source or default_sources())


def opened(source: Source, store: str | None) -> closing[Store]:
    """The store that the source's calls use. A project needs no skills to have one."""
    if store is not None:
        return closing(Store(store))
    # A gateway file names no store, and its servers may need the very secret that is about to be set.
    others = tuple(each for each in source or default_sources() if not is_gateway_file(Path(each).expanduser()))
    if others and source:
        with loaded(others) as skills:
            return closing(skills.store)
    if others:
        with stdout_aside(), suppress(MissingSource):
            return closing(_load(others, None).store)
    return closing(Store(store))
