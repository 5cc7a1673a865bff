"""`surehand tools`."""

import click

from surehand.cli.common import json_option, loaded, print_json, source_option
from surehand.dialects import DIALECTS


@click.command("tools")
@click.argument("dialect", type=click.Choice(DIALECTS), default="openai")
@source_option
@click.option("--strict", is_flag=True, help="For the provider's strict mode.")
@json_option
def command(dialect: str, source: str | None, strict: bool, as_json: bool) -> None:
    """Print the tool definitions for a provider (default: openai)."""
    with loaded(source) as skills:
        tools = skills.tools(dialect, strict=strict)
    if isinstance(tools, str) and not as_json:
        click.echo(tools)
    else:
        print_json(tools)
