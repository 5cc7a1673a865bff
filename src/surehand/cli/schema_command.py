"""`surehand schema`."""

import click

from surehand.cli.output import print_json
from surehand.folders.formats import FORMATS, schema_of


@click.command("schema")
@click.argument("format", type=click.Choice(FORMATS), default="skill")
def command(format: str) -> None:
    """Print the JSON Schema of one of our files (default: skill.yaml), for an editor."""
    print_json(schema_of(format))
