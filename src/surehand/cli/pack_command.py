"""`surehand pack`."""

from pathlib import Path

import click

from surehand.cli.loading import loaded
from surehand.cli.options import Source, json_option, source_option
from surehand.cli.output import print_json, print_left_out, printable
from surehand.cli.source_folder import file_errors, source_folder
from surehand.core.project import project_root
from surehand.sharing.archive import Archive, checksum, zipped
from surehand.sharing.packing import Packing


@click.command("pack")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The zip file.")
@click.option("--name", "title", help="An archive upgrades those of its name. Default: PROJECT/FOLDER.")
@source_option
@json_option
def command(names: tuple[str, ...], output: Path, title: str | None, source: Source, as_json: bool) -> None:
    """Write the source, or the named skills and those that they require, to an archive for `surehand add`."""
    folder = source_folder(source)
    with loaded(source) as skills, file_errors():
        if skills.problems and not names:
            raise click.ClickException("Nothing was packed. Mend the folders above, or name the skills to pack.")
        packing = Packing(folder, skills, names, output)
        title = title or f"{project_root(folder.resolve().parent).name}/{folder.resolve().name}"
        data = zipped(Archive(title, packing.folders, packing.files))
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
    files = sorted(packing.files)
    if as_json:
        print_json({"name": title, "sha256": checksum(data), "files": files, "left_out": packing.left_out})
        return
    print_left_out(packing.left_out)
    click.echo(printable("\n".join([*files, f"Packed {output} as {title}. SHA-256: {checksum(data)}"])))
