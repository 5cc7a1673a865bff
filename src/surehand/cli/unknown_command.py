"""`surehand unknown`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from surehand.cli.loading import loaded, opened
from surehand.cli.options import ListingGroup, Source, json_option, login_name, source_option, store_option
from surehand.cli.output import caller_name, print_json, print_table
from surehand.core.output import Output
from surehand.errors import DefinitionError, SkillError
from surehand.text import dumps

if TYPE_CHECKING:
    from surehand.store import Store
    from surehand.store.entries import UnknownCall


@click.group("unknown", cls=ListingGroup)
def command() -> None:
    """Settle the writes whose outcome nobody knows."""


@command.command("list")
@click.option("--tenant", help="Only this tenant's writes.")
@source_option
@store_option
@json_option
def list_(tenant: str | None, source: Source, store: str | None, as_json: bool) -> None:
    """List them, oldest first."""
    with opened(source, store) as kept:
        calls = _unknown(kept, tenant)
    if as_json:
        print_json([asdict(call) for call in calls])
    else:
        rows = [
            (c.call_id, c.started, caller_name(c.tenant, c.user), c.skill, c.key, dumps(c.arguments)) for c in calls
        ]
        print_table(("Call", "Started", "User", "Skill", "Key", "Arguments"), rows, "No outcome is unknown.")


@command.command()
@click.argument("call_id")
@click.option("--happened/--did-not-happen", default=None, help="What you found when you checked.")
@click.option("--value", metavar="JSON", default="null", help="What repeats of a write that happened get.")
@click.option("--user", help="Who found out, for the record. Default: your login name.")
@click.option("--tenant", help="Their organisation. Only its writes can be settled.")
@source_option
@store_option
def settle(
    call_id: str,
    happened: bool | None,
    value: str,
    user: str | None,
    tenant: str | None,
    source: Source,
    store: str | None,
) -> None:
    """Say what became of a write. If it happened, repeats succeed without running; if not, a repeat runs."""
    if happened is None:
        raise click.UsageError("Say --happened or --did-not-happen.")
    try:
        answer = json.loads(value)
    except ValueError as error:
        raise click.BadParameter(f"It is not JSON: {error}", param_hint="--value") from None
    with opened(source, store) as kept:
        call = next((each for each in _unknown(kept, tenant) if each.call_id == call_id), None)
        output = _output_of(call.skill, source, store) if call and happened else None
        if output and (mismatch := output.mismatch(answer)):
            raise click.BadParameter(f"It does not fit the skill's result type. {mismatch}", param_hint="--value")
        try:
            if not (call and kept.keys.settle(call_id, happened=happened, value=answer, by=user or login_name())):
                raise click.ClickException(f"No write with an unknown outcome has the call id {call_id!r}.")
        except SkillError as error:
            raise click.ClickException(error.message) from None
    click.echo("Settled. Repeats get a success." if happened else "Settled. A repeat will run.")


def _unknown(store: "Store", tenant: str | None) -> "list[UnknownCall]":
    return [call for call in store.keys.unknown() if tenant in (None, call.tenant)] if store.exists else []


def _output_of(name: str, source: Source, store: str | None) -> Output | None:
    try:
        with loaded(source, store) as skills:
            return skills[name].loaded().output
    except (click.UsageError, DefinitionError, KeyError):
        click.echo(f"The skill {name} does not load here, so the value is not checked against its type.", err=True)
        return None
