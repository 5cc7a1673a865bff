"""`surehand pin`."""

import json
import sys
from difflib import unified_diff

import click

from surehand.cli.loading import gateway_files, opened
from surehand.cli.options import Source, source_option, store_option
from surehand.cli.output import printable
from surehand.core.extras import needs_extra
from surehand.gateway.pins import Pin, pin_of
from surehand.gateway.source import Gateway
from surehand.text import did_you_mean

_EVERYTHING: dict[str, object] = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}


@click.command("pin")
@click.argument("servers", nargs=-1)
@source_option
@store_option
@click.option("--yes", is_flag=True, help="Accept every change without asking.")
def command(servers: tuple[str, ...], source: Source, store: str | None, yes: bool) -> None:
    """Pin the tools of a gateway file's SERVERS (default: all) in surehand.lock.

    From then on, a tool that is new or has changed is withheld. Run it again to see the changes and accept them.
    """
    with needs_extra("mcp", "Pinning an MCP server"):
        from mcp.types import ClientCapabilities

        from surehand.remote.mcp.client import serving_client

    # Some servers list a tool only to a client that can answer its questions.
    with opened(source, store) as kept, serving_client(lambda: ClientCapabilities.model_validate(_EVERYTHING)):
        gateways = [Gateway(path, kept, lambda: None) for path in gateway_files(source)]
        try:
            for gateway in gateways:
                gateway.read(files=True)
            is_done = _pin_all(gateways, servers, yes)
        finally:
            for closing in [server.close() for gateway in gateways for server in gateway.upstreams]:
                closing.result()
    sys.exit(0 if is_done else 1)


def _pin_all(gateways: list[Gateway], wanted: tuple[str, ...], yes: bool) -> bool:
    names = [name for gateway in gateways for name in gateway.servers]
    if (unknown := [name for name in wanted if name not in names]) or not names:
        causes = "".join(f"\n{problem}" for gateway in gateways for problem in gateway.problems)
        which = f" {unknown[0]!r}.{did_you_mean(unknown[0], names)}" if unknown else "."
        raise click.ClickException(f"There is no MCP server{which}{causes}")
    outcomes = [_pin(each, name, yes) for each in gateways for name in each.servers if name in (wanted or names)]
    return all(outcomes)


def _pin(gateway: Gateway, name: str, yes: bool) -> bool:
    server, before = gateway.servers[name], gateway.pins.read().get(name)
    if server.offer is None:
        click.echo(printable(f"{name} is not running. {server.failure or 'It is still starting.'}"), err=True)
        return False
    now = pin_of(server.offer.tools, server.offer.instructions)
    if before == now:
        click.echo(f"{name} has not changed.")
        return True
    if before is not None:
        for line in unified_diff(_lines(before), _lines(now), f"{name}, as pinned", f"{name}, now", n=8, lineterm=""):
            click.echo(printable(line))
        if not yes and not click.confirm(f"Accept these changes to {name}?"):
            return False
    gateway.pins.accept(name, now)
    click.echo(f"{name} is pinned in {gateway.pins.lock}. Tools: {len(now['tools'])}.")
    return True


def _lines(pin: Pin) -> list[str]:
    return json.dumps(pin, ensure_ascii=False, indent=2, sort_keys=True).split("\n")
