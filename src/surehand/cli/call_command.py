"""`surehand call`."""

import sys
from dataclasses import replace

import click

from surehand.cli.loading import loaded
from surehand.cli.options import Source, caller_options, json_option, source_option, store_option
from surehand.cli.output import print_json, printable, repair_lines
from surehand.core.context import Context
from surehand.core.result import Result


@click.command("call")
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--key", help="An idempotency key: a repeat gets the first outcome, and does not run.")
@click.option("--session", help="The conversation. Default: one for all of the user's calls.")
@click.option("--request", help="The user's own words, which vouch for a target. At a terminal, the JSON does.")
@source_option
@store_option
@json_option
@caller_options
def command(
    name: str,
    arguments: str,
    key: str | None,
    session: str | None,
    request: str | None,
    source: Source,
    store: str | None,
    context: Context,
    as_json: bool,
) -> None:
    """Call a skill as a model would. With - for JSON, the arguments are read from standard input."""
    typed = arguments if sys.stdin and sys.stdin.isatty() else None
    context = replace(context, session_id=session, request=request or typed)
    with loaded(source, store) as skills:
        given = sys.stdin.buffer.read(skills.limits.argument_bytes + 1) if arguments == "-" else arguments
        result = skills.call_sync(name, given, context=context, key=key)
    if as_json:
        print_json(result.to_dict())
    else:
        print_result(result)
        if result.error and result.error.code == "approval_required":
            click.echo(f"To approve it: surehand approvals approve {result.error.approval_id}", err=True)
    sys.exit(0 if result.ok else 1)


def print_result(result: Result) -> None:
    """The value goes to standard output, and all else to standard error."""
    for line in repair_lines(result):
        click.echo(printable(line), err=True)
    if result.error:
        effect = "Nothing ran. " if result.error.nothing_ran else ""
        click.echo(printable(f"{result.error.code}: {effect}{result.error.message}"), err=True)
        return
    if result.replayed:
        click.echo(f"Nothing ran. This is the outcome of call {result.call_id}.", err=True)
    if result.message:
        click.echo(printable(result.message), err=True)
    print_json(result.to_dict()["value"])
