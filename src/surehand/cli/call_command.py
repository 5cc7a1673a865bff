"""`surehand call`."""

import sys

import click

from surehand.cli.common import caller, caller_options, json_option, loaded, print_json, printable, source_option
from surehand.core.result import Result
from surehand.core.text import dumps


@click.command("call")
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@source_option
@caller_options
@json_option
def command(
    name: str,
    arguments: str,
    source: str | None,
    user: str | None,
    roles: tuple[str, ...],
    timezone: str | None,
    as_json: bool,
) -> None:
    """Call a skill as a model would. With - for JSON, the arguments are read from standard input."""
    context = caller(user, roles, timezone)
    with loaded(source) as skills:
        given = sys.stdin.buffer.read(skills.limits.argument_bytes + 1) if arguments == "-" else arguments
        result = skills.call_sync(name, given, context=context)
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result)
    sys.exit(0 if result.ok else 1)


def print_result(result: Result) -> None:
    """The value goes to standard output, and all else to standard error."""
    data = result.to_dict()
    for repair in data["repairs"]:
        change = f": {dumps(repair['before'])} -> {dumps(repair['after'])}" if repair["after"] is not None else ""
        click.echo(printable(f"repaired {repair['field'] or 'the text'} ({repair['kind']}){change}"), err=True)
    if result.error:
        click.echo(printable(f"{result.error.code}: {result.error.message}"), err=True)
        return
    if result.message:
        click.echo(printable(result.message), err=True)
    print_json(data["value"])
