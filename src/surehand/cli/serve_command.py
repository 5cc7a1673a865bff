"""`surehand serve`."""

from __future__ import annotations

import json
import math
import os
import platform
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from surehand.cli.loading import loaded, warn_of_unprovided
from surehand.cli.options import Source, source_option, store_option
from surehand.skillset import SkillSet

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from surehand.serve.http.callers import Login
    from surehand.serve.http.openid import OpenID

_HANDED_DOWN = "_SUREHAND_SERVE"
_SHORTEST_TOKEN = 16
_KEEP_ALIVE = 75  # Beyond the 60 seconds of common load balancers, which must be the ones to close.
_M_ARENA_MAX = -8
_held = ExitStack()  # What lasts as long as this process serves.


@dataclass(frozen=True, slots=True)
class Options:
    """What each process needs to make the app."""

    source: Source
    store: str | None
    no_token: bool = False
    hosts: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    max_requests: int = 1000
    reload: bool = False
    no_jobs: bool = False
    workers: int = 1
    issuer: str | None = None
    audience: str = ""
    user_claim: str = "sub"
    tenant_claim: str | None = None
    roles_claim: str = "roles"
    scopes: tuple[str, ...] = ()


@click.command("serve")
@source_option
@store_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="How many processes serve.")
@click.option("--reload", is_flag=True, help="Load the skills again when their files change.")
@click.option("--no-jobs", is_flag=True, help="Take jobs, but leave running them to `surehand worker`.")
@click.option("--no-token", is_flag=True, help="Ask for no token. Only on loopback.")
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="A name to answer to. Repeatable.")
@click.option(
    "--allow-origin", "origins", multiple=True, metavar="URL", help="A site whose pages may call. Repeatable."
)
@click.option(
    "--max-requests",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="How many requests a process may have under way.",
)
@click.option("--issuer", metavar="URL", help="An OpenID provider whose JWTs are accepted.")
@click.option("--audience", default="", metavar="NAME", help="What their `aud` must hold.")
@click.option("--user-claim", default="sub", show_default=True, metavar="CLAIM", help="The claim with the user.")
@click.option("--tenant-claim", metavar="CLAIM", help="The claim with the tenant. A JWT without it is refused.")
@click.option("--roles-claim", default="roles", show_default=True, metavar="CLAIM", help="The claim with the roles.")
@click.option(
    "--scope", "scopes", multiple=True, metavar="NAME", help="A scope for MCP clients to ask for. Repeatable."
)
def command(host: str, port: int, workers: int, **given: Any) -> None:
    """Serve the skills over HTTP, over MCP at /mcp, and in a console at /.

    Requests need a bearer token: SUREHAND_TOKEN, the one shown at first start, one from `surehand tokens`, or with
    --issuer a JWT.
    """
    try:
        from surehand.serve.http.callers import given_token
        from surehand.serve.http.sites import is_loopback
    except ModuleNotFoundError as error:
        raise click.ClickException(str(error)) from None
    import uvicorn

    options = Options(workers=workers, **given)
    if options.no_token and (options.hosts or not is_loopback(host)):
        raise click.UsageError("Tokens can be turned off only on loopback, and with no --allow-host.")
    if options.issuer and options.no_token:
        raise click.UsageError("With --no-token, nobody would be asked for the issuer's tokens. Give only one.")
    if not options.issuer and (options.audience or options.tenant_claim or options.scopes):
        raise click.UsageError("--audience, --tenant-claim and --scope need an --issuer.")
    if 0 < len(given_token()) < _SHORTEST_TOKEN and (options.hosts or not is_loopback(host)):
        raise click.UsageError(f"Beyond loopback, SUREHAND_TOKEN needs at least {_SHORTEST_TOKEN} characters.")
    with serving(options) as skills:
        if workers > 1 and not skills.store.database.url.database:
            raise click.UsageError("Several workers cannot share a store in memory. Name a file, or PostgreSQL.")
        app = app_of(skills, options)
        if not (options.no_token or options.issuer or given_token()):
            _show_first_token(skills)
        if workers > 1:
            os.environ[_HANDED_DOWN] = json.dumps(asdict(options))
            if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:  # Where the processes add up their counters.
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = _held.enter_context(TemporaryDirectory(prefix="surehand-"))
        uvicorn.run(
            f"{__name__}:worker_app" if workers > 1 else app,
            factory=workers > 1,
            host=host,
            port=port,
            workers=workers,
            **server_settings(skills),
        )


@contextmanager
def serving(options: Options) -> Iterator[SkillSet]:
    """Make this process fit to serve, and load the skills."""
    # Uvicorn drains, and then sends the signal again. This makes that an ordinary exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    _share_one_heap()
    with _held:
        skills = _held.enter_context(loaded(options.source, options.store))
        warn_of_unprovided(skills)
        yield skills


def server_settings(skills: SkillSet) -> dict[str, Any]:
    """Uvicorn's settings."""
    return {
        "lifespan": "on",
        "ws": "none",
        "access_log": False,  # Each call has its record.
        "timeout_keep_alive": _KEEP_ALIVE,
        "timeout_graceful_shutdown": _drain_seconds(skills),
    }


def worker_app() -> Starlette:
    """The app of one of several processes. Uvicorn finds this function by its name."""
    _share_one_heap()
    options = Options(**json.loads(os.environ.pop(_HANDED_DOWN)))
    return app_of(_held.enter_context(loaded(options.source, options.store)), options)


def app_of(skills: SkillSet, options: Options, login: Login | None = None) -> Starlette:
    """The app that the options describe."""
    from surehand.serve.http.app import create_app
    from surehand.serve.http.callers import on_loopback

    if options.reload:
        _held.enter_context(skills.watch())
    try:
        return create_app(
            skills,
            login=on_loopback if options.no_token else login,
            openid=_openid(options),
            hosts=options.hosts,
            origins=options.origins,
            max_requests=options.max_requests,
            worker=not options.no_jobs and find_spec("dbos") is not None,
            # Sessions are in one process's memory. With PostgreSQL, the next request may reach another machine.
            mcp_sessions=options.workers == 1 and skills.store.database.url.get_backend_name() == "sqlite",
        )
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def _openid(options: Options) -> OpenID | None:
    if not options.issuer:
        return None
    from surehand.serve.http.openid import OpenID

    return OpenID(
        options.issuer,
        options.audience,
        user_claim=options.user_claim,
        tenant_claim=options.tenant_claim,
        roles_claim=options.roles_claim,
        scopes=options.scopes,
    )


def _share_one_heap() -> None:
    """Glibc gives each thread a heap, and as work moves among threads each grows to its own peak and stays there."""
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        import ctypes

        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _show_first_token(skills: SkillSet) -> None:
    from surehand.serve.http.callers import OWNER

    if token := skills.store.tokens.create_first(OWNER):
        click.echo(f"Your token, for programs and agents. It is shown only this once:\n\n    {token}\n", err=True)
        advice = "surehand tokens create NAME --role approver --role operator"
        click.echo(f"It cannot approve calls. To make a token for a person who can: {advice}\n", err=True)


def _drain_seconds(skills: SkillSet) -> int | None:
    """Long enough for any call to end by itself."""
    longest = max((skill.timeout or skills.limits.timeout for skill in skills), default=0)
    return None if longest == math.inf else math.ceil(longest) + 5
