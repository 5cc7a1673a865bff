"""`surehand worker`."""

import pkgutil
import signal
import threading

import click

from surehand.cli.loading import loaded, warn_of_unprovided
from surehand.cli.options import Source, source_option, store_option
from surehand.errors import SkillError
from surehand.jobs.run import Roles
from surehand.jobs.worker import Worker

_SECONDS = {"type": click.FloatRange(0, min_open=True), "metavar": "SECONDS", "default": 3600, "show_default": True}


@click.command("worker")
@click.option("--concurrency", type=click.IntRange(1), default=16, show_default=True, help="Jobs at once.")
@click.option("--grace", help="How late a job with a time may still start.", **_SECONDS)  # type: ignore[arg-type]
@click.option("--timeout", help="For a skill that sets none of its own.", **_SECONDS)  # type: ignore[arg-type]
@click.option("--drain", help="How long to wait for running jobs, once told to stop.", **_SECONDS)  # type: ignore[arg-type]
@click.option("--roles", metavar="MODULE:FUNCTION", help="Gives a user's roles when their job is due.")
@source_option
@store_option
def command(
    concurrency: int, grace: float, timeout: float, drain: float, roles: str | None, source: Source, store: str | None
) -> None:
    """Run jobs. At SIGTERM or Ctrl-C it finishes those that are running; at a second, it interrupts them."""
    stopping = threading.Event()

    def stop(*_: object) -> None:
        if stopping.is_set():
            worker.interrupt()
        stopping.set()

    with loaded(source, store) as skills:
        warn_of_unprovided(skills)
        worker = Worker(skills, concurrency=concurrency, grace=grace, timeout=timeout, drain=drain, roles=_find(roles))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, stop)
        try:
            with worker:
                click.echo(f"Worker {worker.id} is running jobs.", err=True)
                while not stopping.wait(1):
                    pass
                click.echo("Finishing the jobs that are running.", err=True)
        except SkillError as error:
            raise click.ClickException(error.message) from None


def _find(name: str | None) -> Roles | None:
    try:
        found: Roles | None = pkgutil.resolve_name(name) if name else None
    except (ImportError, AttributeError, ValueError) as error:
        raise click.BadParameter(str(error), param_hint="--roles") from None
    if name and not callable(found):
        raise click.BadParameter(f"{name} is not a function.", param_hint="--roles")
    return found
