"""`surehand new`."""

import click

from surehand.cli.options import Source, json_option, source_option
from surehand.cli.output import print_json
from surehand.cli.source_folder import file_errors, source_folder
from surehand.sharing.scaffold import scaffold


@click.command("new")
@click.argument("name")
@source_option
@json_option
def command(name: str, source: Source, as_json: bool) -> None:
    """Make a skill's folder in the source, with a test, an example and an eval set."""
    with file_errors():
        files = [file.as_posix() for file in scaffold(name, source_folder(source))]
    if as_json:
        print_json({"name": name, "files": files})
    else:
        click.echo("\n".join(files))
