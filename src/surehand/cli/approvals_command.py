"""`surehand approvals`."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from surehand.cli.loading import opened
from surehand.cli.options import ListingGroup, Source, json_option, login_name, role_option, source_option, store_option
from surehand.cli.output import caller_name, print_json, print_table
from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.text import dumps


@click.group("approvals", cls=ListingGroup)
def command() -> None:
    """Allow or decline the calls that wait for a person."""


@command.command("list")
@click.option("--tenant", help="Only this tenant's calls.")
@source_option
@store_option
@json_option
def list_(tenant: str | None, source: Source, store: str | None, as_json: bool) -> None:
    """List the calls that wait."""
    with opened(source, store) as kept:
        waiting = kept.approvals.pending(tenant=tenant) if kept.exists else []
    if as_json:
        print_json([asdict(request) for request in waiting])
    else:
        rows = [
            (r.id, caller_name(r.tenant, r.user), r.skill, dumps(r.arguments), r.expires, r.reason) for r in waiting
        ]
        print_table(("Id", "User", "Skill", "Arguments", "Expires", "Reason"), rows, "Nothing waits for approval.")


def _decision_options(command: Callable[..., None]) -> Callable[..., None]:
    user = click.option("--user", help="Who decides, for the record. Default: your login name.")
    tenant = click.option("--tenant", help="The organisation of who decides. Only its requests can be answered.")
    change = click.option("--change", is_flag=True, help="Replace an earlier decision, unless the call has run.")
    return click.argument("id")(user(tenant(role_option(change(source_option(store_option(command)))))))


@command.command()
@_decision_options
def approve(**given: Any) -> None:
    """Let a call run once, when it is sent again."""
    _decide(approved=True, **given)
    click.echo("Approved. A job goes on by itself; any other call runs when it is sent again.")


@command.command()
@_decision_options
def deny(**given: Any) -> None:
    """Decline a call."""
    _decide(approved=False, **given)
    click.echo("Declined.")


def _decide(
    id: str,
    user: str | None,
    tenant: str | None,
    roles: tuple[str, ...],
    change: bool,
    source: Source,
    store: str | None,
    approved: bool,
) -> None:
    by = Context(user or login_name(), roles, tenant=tenant)
    with opened(source, store) as kept:
        try:
            if kept.exists and kept.approvals.decide(id, approved=approved, by=by, change=change):
                return
        except SkillError as error:
            raise click.ClickException(f"{error.message} Say who decides with --user and --role.") from None
        request = kept.approvals.get(id) if kept.exists else None
    if request is None or tenant not in (None, request.tenant):
        raise click.ClickException(f"There is no approval {id!r}.")
    raise click.ClickException(request.why_closed())
