"""What the subcommands print."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import click

from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.secrets.redaction import redact
from surehand.text import dumps


def skill_data(skill: Skill) -> dict[str, Any]:
    """A skill, as `list` and `show` print it."""
    names = "name description effect version tags roles deprecated requires use_when avoid_when examples parameters"
    return {name: getattr(skill, name) for name in names.split()}


def repair_lines(result: Result) -> Iterator[str]:
    """What was changed in a call's arguments."""
    for repair in result.repairs:
        change = f": {dumps(repair.before)} -> {dumps(repair.after)}" if repair.after is not None else ""
        yield f"repaired {repair.field or 'the text'} ({repair.kind}){change}"


def print_json(data: Any) -> None:
    """Print data for a program, or a person, to read."""
    click.echo(json.dumps(data, ensure_ascii=False, indent=2, default=datetime.isoformat))


def printable(text: str) -> str:
    """Text that came from outside, with nothing in it that a terminal would obey."""
    return "".join(c if c.isprintable() or c in "\n\u3000" else repr(c)[1:-1] for c in text)


def cell(value: object) -> str:
    """A value on one line. A time is shown in the machine's zone."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    return "" if value is None else printable(str(value)).replace("\n", "\\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print aligned columns, or the note `empty` on standard error. Cells are text, never markup."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row))
    if table.row_count:
        # In a pipe each row stays on one line, for grep.
        Console(width=None if sys.stdout.isatty() else 100_000).print(table)
    elif empty:
        click.echo(empty, err=True)


def print_changes(changes: Mapping[str, Sequence[str]]) -> None:
    """Print the files that were added, updated and so on."""
    rows = [(change, path) for change, paths in changes.items() for path in paths]
    print_table(("Change", "File"), rows, "All is up to date.")


def print_left_out(causes: Mapping[str, str]) -> None:
    """Name the files that were not taken, on standard error."""
    for path, cause in causes.items():
        if cause != "a cache":
            click.echo(printable(f"Left out {path}: {cause}."), err=True)


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(redact(super().format(record)))


def log_to_stderr() -> None:
    """Show warnings and errors. Those of a skill's own loggers, and of its libraries, lose their secrets too."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting("%(levelname)s %(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
