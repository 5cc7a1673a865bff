"""`surehand tools`."""

import click

from surehand.cli.loading import loaded
from surehand.cli.options import Source, json_option, role_option, source_option
from surehand.cli.output import print_json
from surehand.core.context import Context
from surehand.dialects import DIALECTS


@click.command("tools")
@click.argument("dialect", type=click.Choice(DIALECTS), default="openai")
@source_option
@click.option("--strict", is_flag=True, help="For the provider's strict mode.")
@role_option
@json_option
def command(dialect: str, source: Source, strict: bool, roles: tuple[str, ...], as_json: bool) -> None:
    """Print the tool definitions for a provider (default: openai)."""
    with loaded(source) as skills:
        tools = skills.tools(dialect, strict=strict, context=Context(roles=roles))
    if isinstance(tools, str) and not as_json:
        click.echo(tools)
    else:
        print_json(tools)
