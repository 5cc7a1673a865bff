"""`surehand secrets`."""

import os
import sys

import click

from surehand.cli.loading import opened
from surehand.cli.options import ListingGroup, Source, json_option, source_option, store_option
from surehand.cli.output import print_json, print_table


@click.group("secrets", cls=ListingGroup)
def command() -> None:
    """Keep settings in the encrypted vault."""


@command.command("set")
@click.argument("name")
@source_option
@store_option
def set_(name: str, source: Source, store: str | None) -> None:
    """Add or replace the secret for the environment variable NAME.

    The value is asked for, or read from standard input, so that it stays out of the shell's history.
    """
    if sys.stdin.isatty():
        value = click.prompt("Value", hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").rstrip("\r\n")
    with opened(source, store) as kept:
        try:
            kept.vault.set(name, value)
        except ValueError as error:
            raise click.UsageError(
                "The value must be UTF-8." if isinstance(error, UnicodeError) else str(error)
            ) from None
    click.echo(f"{name} is set." + (" The environment has it too, and that wins." if name in os.environ else ""))


@command.command("list")
@source_option
@store_option
@json_option
def list_(source: Source, store: str | None, as_json: bool) -> None:
    """List the names. No command prints a value."""
    with opened(source, store) as kept:
        names = kept.vault.names() if kept.exists else {}
    if as_json:
        print_json([{"name": name, "changed": changed} for name, changed in names.items()])
    else:
        print_table(("Name", "Changed"), names.items(), "The vault is empty.")


@command.command()
@click.argument("name")
@source_option
@store_option
def remove(name: str, source: Source, store: str | None) -> None:
    """Delete a secret."""
    with opened(source, store) as kept:
        if not (kept.exists and kept.vault.remove(name)):
            raise click.ClickException(f"The vault has no secret {name!r}.")
    click.echo(f"{name} is removed.")


@command.command()
@source_option
@store_option
def rotate(source: Source, store: str | None) -> None:
    """Encrypt the vault with a new master key. Running processes carry on."""
    with opened(source, store) as kept:
        click.echo(f"Secrets now under the new master key: {kept.vault.rotate()}.")
