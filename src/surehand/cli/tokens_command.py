"""`surehand tokens`."""

from dataclasses import asdict

import click

from surehand.cli.loading import opened
from surehand.cli.options import ListingGroup, Source, json_option, role_option, source_option, store_option
from surehand.cli.output import print_json, print_table
from surehand.core.context import Context


@click.group("tokens", cls=ListingGroup)
def command() -> None:
    """Say who may use the HTTP server."""


@command.command()
@click.argument("user")
@click.option("--tenant", help="The user's organisation. The token sees nothing of any other.")
@role_option
@click.option("--timezone", metavar="ZONE", help="The user's zone, such as Asia/Shanghai.")
@source_option
@store_option
@json_option
def create(
    user: str,
    tenant: str | None,
    roles: tuple[str, ...],
    timezone: str | None,
    source: Source,
    store: str | None,
    as_json: bool,
) -> None:
    """Make a token for USER, and print it. It is never shown again.

    The role approver decides approvals. The role operator sees everybody's work and settles unknown outcomes. Give
    neither to a token that a model can use. The role monitor reads /metrics.
    """
    if any("," in role for role in roles):
        raise click.BadParameter("Give each role a --role of its own.", param_hint="--role")
    with opened(source, store) as kept:
        try:
            id, text = kept.tokens.create(Context(user, roles, timezone, tenant=tenant))
        except ValueError as error:
            raise click.UsageError(str(error)) from None
    if as_json:
        print_json({"id": id, "token": text})
    else:
        click.echo(f"Token {id} is made. It is shown only this once:", err=True)
        click.echo(text)


@command.command("list")
@source_option
@store_option
@json_option
def list_(source: Source, store: str | None, as_json: bool) -> None:
    """List the tokens in the store. SUREHAND_TOKEN is not among them."""
    with opened(source, store) as kept:
        tokens = kept.tokens.all() if kept.exists else []
    if as_json:
        print_json([asdict(token) for token in tokens])
    else:
        rows = [(t.id, t.tenant, t.user, ", ".join(t.roles), t.timezone, t.created) for t in tokens]
        print_table(("Id", "Tenant", "User", "Roles", "Zone", "Created"), rows, "There is no token.")


@command.command()
@click.argument("id")
@source_option
@store_option
def revoke(id: str, source: Source, store: str | None) -> None:
    """Delete a token. Running servers refuse it from the next request on."""
    with opened(source, store) as kept:
        if not (kept.exists and kept.tokens.revoke(id)):
            raise click.ClickException("No token has this id. `surehand tokens list` shows the ids.")
    click.echo("Revoked.")
