"""The skills and the store that a subcommand works on."""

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


def opened(source: Source, store: str | None) -> closing[Store]:
    """The store that the source's calls use. A project needs no skills to have one."""
    if store is None and source:
        with loaded(source) as skills:
            return closing(skills.store)
    if store is None:
        with stdout_aside(), suppress(MissingSource):
            return closing(_load((), None).store)
    return closing(Store(store))
