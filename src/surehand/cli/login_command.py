"""`surehand login`."""

import asyncio

import click

from surehand.cli.loading import gateway_files, opened
from surehand.cli.options import Source, source_option, store_option
from surehand.core.context import Context
from surehand.core.extras import needs_extra
from surehand.gateway.file import GatewayFile, ServerEntry
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.text import did_you_mean


@click.command("login")
@click.argument("server")
@source_option
@store_option
@click.option("--user", help="Whose sign-in it is. Default: shared by every caller who has none of their own.")
@click.option("--tenant", help="That user's tenant.")
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
@click.option("--forget", is_flag=True, help="Sign out: delete the tokens.")
def command(
    server: str, source: Source, store: str | None, user: str | None, tenant: str | None, no_browser: bool, forget: bool
) -> None:
    """Sign in to a gateway file's remote SERVER with OAuth. The tokens are kept in the vault."""
    with needs_extra("mcp", "Signing in to an MCP server"):
        from mcp.client.oauth import OAuthError

        from surehand.remote.mcp.oauth import Accounts

    async def print_address(address: str) -> None:
        click.echo(f"Open this address in a browser on this machine: {address}", err=True)

    with opened(source, store) as kept:
        entry = _entry(server, source, kept)
        accounts, context = Accounts(entry.url, entry.headers, kept), Context(user=user, tenant=tenant)
        try:
            if not forget:
                asyncio.run(accounts.sign_in(context, print_address if no_browser else None))
            elif not asyncio.run(accounts.sign_out(context)):
                raise click.ClickException(f"There is no such sign-in to {server}.")
        except OAuthError as error:
            raise click.ClickException(redact(f"{server}: {error}")) from None
    click.echo(f"Signed out of {server}." if forget else f"Signed in to {server}.")


def _entry(name: str, source: Source, store: Store) -> ServerEntry:
    files = [GatewayFile(path, store) for path in gateway_files(source)]
    remote = {entry.name: entry for file in files for entry in file.servers if entry.url}
    if name in remote:
        return remote[name]
    for file in files:
        for problem in file.problems:
            if problem.cause.startswith(f"{name}: "):
                raise problem
    raise click.UsageError(f"The gateway file has no server {name!r} with a url.{did_you_mean(name, remote)}")
