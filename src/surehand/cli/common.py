"""Options and output that the subcommands share."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click

from surehand.core.context import Context
from surehand.core.project import project_root, project_settings
from surehand.core.skill import Skill
from surehand.folders.python import MissingSource
from surehand.skillset import SkillSet

F = TypeVar("F", bound=Callable[..., Any])

source_option = click.option(
    "-s",
    "--source",
    metavar="SOURCE",
    help="A .py file, a folder or a module. Default: source in [tool.surehand], else ./skills.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def caller_options(command: F) -> F:
    """The options that `caller` takes."""
    command = click.option("--timezone", metavar="ZONE", help="The caller's zone, such as Asia/Shanghai.")(command)
    command = click.option("--role", "roles", multiple=True, help="A role of the caller. Can be repeated.")(command)
    return click.option("--user", help="Who the call is made for.")(command)


def caller(user: str | None, roles: Sequence[str], timezone: str | None) -> Context:
    """The context of a call from the command line."""
    try:
        return Context(user=user, roles=roles, timezone=timezone)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--timezone") from None


def default_source() -> str:
    """Where the skills are when `-s` does not say."""
    root = project_root()
    if (source := project_settings().get("source")) is not None:
        if not isinstance(source, str):
            raise click.UsageError('In [tool.surehand], source must be one text, such as source = "skills".')
        return str(root / source) if (root / source).exists() else source
    places = [folder / name for folder in (Path.cwd(), root) for name in ("skills", "skills.py")]
    return str(next((place for place in places if place.exists()), "./skills"))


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


@contextmanager
def loaded(source: str | None) -> Iterator[SkillSet]:
    """The skills of a source. Whatever their code prints goes to standard error, so that our output stays clean."""
    # As with `python -m`, the project's own modules can be imported.
    sys.path += [folder for folder in (str(Path.cwd()), str(project_root())) if folder not in sys.path]
    logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
    with stdout_aside():
        try:
            skills = SkillSet.load(source or default_source())
        except MissingSource as error:
            raise click.UsageError(f"{error} Say where the skills are with -s SOURCE.") from None
        with skills:
            yield skills


def skill_data(skill: Skill) -> dict[str, Any]:
    """A skill, as `list` and `show` print it."""
    names = ("name", "description", "effect", "version", "tags", "use_when", "avoid_when", "examples", "parameters")
    return {name: getattr(skill, name) for name in names}


def print_json(data: Any) -> None:
    """Print data for a program, or a person, to read."""
    click.echo(json.dumps(data, ensure_ascii=False, indent=2))


def printable(text: str) -> str:
    """Text that came from outside, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\u3000" else repr(c)[1:-1] for c in text)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Cells are text, never markup."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    # In a pipe each row stays on one line, for grep.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)
