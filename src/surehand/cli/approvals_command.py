"""`surehand approvals`."""

from dataclasses import asdict

import click

from surehand.cli.loading import opened
from surehand.cli.options import ListingGroup, Source, json_option, source_option, store_option
from surehand.cli.output import print_json, print_table
from surehand.text import dumps


@click.group("approvals", cls=ListingGroup)
def command() -> None:
    """Allow or decline the calls that wait for a person."""


@command.command("list")
@source_option
@store_option
@json_option
def list_(source: Source, store: str | None, as_json: bool) -> None:
    """List the calls that wait."""
    with opened(source, store) as kept:
        waiting = kept.approvals.pending() if kept.exists else []
    if as_json:
        print_json([asdict(request) for request in waiting])
    else:
        rows = [(r.id, r.user, r.skill, dumps(r.arguments), r.expires) for r in waiting]
        print_table(("Id", "User", "Skill", "Arguments", "Expires"), rows, "Nothing waits for approval.")


@command.command()
@click.argument("id")
@source_option
@store_option
def approve(id: str, source: Source, store: str | None) -> None:
    """Let a call run once, when it is sent again."""
    _decide(id, source, store, approved=True)
    click.echo("Approved. A job goes on by itself; any other call runs when it is sent again.")


@command.command()
@click.argument("id")
@source_option
@store_option
def deny(id: str, source: Source, store: str | None) -> None:
    """Decline a call."""
    _decide(id, source, store, approved=False)
    click.echo("Declined.")


def _decide(id: str, source: Source, store: str | None, approved: bool) -> None:
    with opened(source, store) as kept:
        if not (kept.exists and kept.approvals.decide(id, approved=approved)):
            raise click.ClickException(f"There is no approval {id!r}. It may have expired, or been used.")
