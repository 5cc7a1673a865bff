"""Options that the subcommands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from surehand.core.context import Context

Source = tuple[str, ...]

source_option = click.option(
    "-s",
    "--source",
    multiple=True,
    metavar="SOURCE",
    help="A .py file, a folder, a module, plugin:NAME or a gateway file. Repeatable. "
    "Default: [tool.surehand], else ./skills.",
)
store_option = click.option(
    "--store",
    metavar="URL",
    help="A SQLite or PostgreSQL URL. Default: the source's own store, else SUREHAND_STORE, else .surehand/.",
)
embed_option = click.option(
    "--embed", metavar="MODEL", envvar="SUREHAND_EMBED", help="An embedding model's hub name or folder, for search."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
role_option = click.option("--role", "roles", multiple=True, help="A role of the caller. Can be repeated.")


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """`--model` and `--base-url`."""
    url = click.option("--base-url", metavar="URL", help="An OpenAI-compatible server. Default: SUREHAND_BASE_URL.")
    name = click.option("--model", help="Such as deepseek:deepseek-flash. Default: SUREHAND_MODEL, or [tool.surehand].")
    return name(url(command))


def caller_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """`--user`, `--tenant`, `--role` and `--timezone`, which reach the command as `context`."""

    @click.option("--user", help="Who the call is made for.")
    @click.option("--tenant", help="The caller's organisation.")
    @role_option
    @click.option("--timezone", metavar="ZONE", help="The caller's zone, such as Asia/Shanghai.")
    @wraps(command)
    def with_context(
        user: str | None, tenant: str | None, roles: tuple[str, ...], timezone: str | None, **others: Any
    ) -> Any:
        try:
            context = Context(user=user, roles=roles, timezone=timezone, tenant=tenant)
        except ValueError as error:
            raise click.BadParameter(str(error), param_hint="--timezone") from None
        return command(context=context, **others)

    return with_context


def login_name() -> str | None:
    """Who runs this command, if the system knows. A container's user may have no name."""
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return None


class ListingGroup(click.Group):
    """A group that lists when no subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_bare = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if is_bare else args)
