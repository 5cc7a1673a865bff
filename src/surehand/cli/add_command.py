"""`surehand add`."""

import click

from surehand.cli.options import Source, json_option, source_option
from surehand.cli.output import print_changes, print_json, print_left_out
from surehand.cli.source_folder import file_errors, source_folder
from surehand.sharing.locking import add_and_lock, lock_for
from surehand.sharing.published import fetch, from_project


@click.command("add")
@click.argument("origin", metavar="FROM")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--sha256", metavar="HEX", help="Refuse any zip file but the one with this checksum.")
@source_option
@json_option
def command(origin: str, names: tuple[str, ...], sha256: str | None, source: Source, as_json: bool) -> None:
    """Add or upgrade skills from git+URL[@REF], a folder, a zip or a .skill file: those named, or else all.

    No code runs, and no local edit is lost. What is added is recorded in surehand.lock.
    """
    target = source_folder(source)
    lock = lock_for(target)
    with file_errors():
        origin = from_project(origin, lock.parent)
        if target.resolve().is_relative_to((lock.parent / origin).resolve()):
            raise click.UsageError(f"That folder is or holds the source, {target}. Name another one to add from.")
        fetched = fetch(origin, names, lock.parent, sha256)
        changes = add_and_lock(fetched, list(names), target, lock).changes()
    print_left_out(fetched.left_out)
    if as_json:
        print_json(changes)
    else:
        print_changes(changes)
