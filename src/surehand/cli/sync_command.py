"""`surehand sync`."""

from pathlib import Path

import click

from surehand.cli.options import json_option
from surehand.cli.output import print_changes, print_json, printable
from surehand.cli.source_folder import file_errors
from surehand.folders.lock import LOCK, find_lock
from surehand.sharing.locking import sync


@click.command("sync")
@click.option("--force", is_flag=True, help="Also restore the files that were edited here.")
@json_option
def command(force: bool, as_json: bool) -> None:
    """Restore the skills in surehand.lock, exactly as they were added. No code runs."""
    lock = find_lock(Path())
    if not lock.is_file():
        raise click.ClickException(f"This project has no {LOCK}. `surehand add` makes one.")
    with file_errors():
        synced = sync(lock, force)
    if as_json:
        print_json({**synced.changes, "failures": synced.failures})
    elif any(synced.changes.values()) or not synced.failures:
        print_changes(synced.changes)
    if synced.failures:
        raise click.ClickException(printable("\n".join(synced.failures)))
