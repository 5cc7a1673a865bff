"""`surehand add`."""

from pathlib import Path

import click

from surehand.cli.options import Source, json_option, source_option
from surehand.cli.output import print_json, print_table
from surehand.cli.source_folder import file_errors, source_folder
from surehand.sharing.adding import add
from surehand.sharing.archive import read_archive


@click.command("add")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--sha256", metavar="HEX", help="Refuse any archive but the one with this checksum.")
@source_option
@json_option
def command(file: Path, sha256: str | None, source: Source, as_json: bool) -> None:
    """Add the skills of an archive to the source, or upgrade them. No code runs, and no local edit is lost."""
    with file_errors():
        plan = add(read_archive(file, sha256), source_folder(source))
    done = {"added": plan.added, "updated": plan.updated, "removed": sorted(plan.removed), "kept": plan.kept}
    if as_json:
        print_json(done)
    else:
        rows = [(change, path) for change, paths in done.items() for path in paths]
        print_table(("Change", "File"), rows, "All is up to date.")
