"""What the subcommands print."""

import json
import logging
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import zip_longest
from textwrap import wrap
from typing import Any
from unicodedata import east_asian_width

import click

from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.secrets.redaction import redact
from surehand.text import dumps

_GAP = "  "
_NARROWEST = 8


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


def caller_name(tenant: str | None, user: str | None) -> str | None:
    """The user, as `tenant/user` if they have a tenant."""
    return user if tenant is None else f"{tenant}/{user or ''}"


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str = "") -> None:
    """Print aligned columns, or the note `empty` on standard error. In a pipe each row stays on one line, for grep."""
    table = [[_spaced(cell(value)) for value in row] for row in (headers, *rows)]
    if len(table) == 1:
        if empty:
            click.echo(empty, err=True)
        return
    widths = [max(1, *map(len, column)) for column in zip_longest(*table, fillvalue="")]
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
        widest = room
        while widest > _NARROWEST and sum(min(width, widest) for width in widths) > room:
            widest -= 1
        widths = [min(width, max(widest, _NARROWEST)) for width in widths]
    for number, row in enumerate(table):
        cells = [
            [text] if len(text) <= width else wrap(text, width - 1) for text, width in zip(row, widths, strict=False)
        ]
        for parts in zip_longest(*cells, fillvalue=""):
            spaced = (_spaced(part.replace("\0", "")) for part in parts)  # A cut may part a character from its NUL.
            line = _GAP.join(map(str.ljust, spaced, widths)).replace("\0", "").rstrip()
            click.echo(click.style(line, bold=True) if number == 0 else line)


def _spaced(text: str) -> str:
    """With a NUL after each character that takes two columns, as a Chinese one does, so its length is its width."""
    if text.isascii():
        return text
    return "".join(f"{each}\0" if east_asian_width(each) in ("W", "F") else each for each in text)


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
