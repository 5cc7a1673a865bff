"""`surehand jobs`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from surehand.cli.loading import loaded, opened
from surehand.cli.options import ListingGroup, Source, caller_options, json_option, source_option, store_option
from surehand.cli.output import caller_name, print_json, print_table, printable
from surehand.core.context import Context
from surehand.core.job import JOB_STATES, Job, JobState
from surehand.core.result import Result
from surehand.jobs.client import Jobs
from surehand.skillset import SkillSet
from surehand.text import dumps


@click.group("jobs", cls=ListingGroup)
def command() -> None:
    """Submit, follow and cancel the calls that `surehand worker` runs."""


@command.command()
@click.argument("name")
@click.argument("arguments", metavar="[JSON]", default="{}")
@click.option("--at", metavar="TIME", help='When to run: ISO 8601, or a phrase such as "tomorrow 9am". Default: now.')
@click.option("--cron", metavar="FIELDS", help='Run on a schedule in the caller\'s zone, such as "0 9 * * mon-fri".')
@click.option("--key", help="An idempotency key: a repeat gets the same job.")
@source_option
@store_option
@json_option
@caller_options
def submit(
    name: str,
    arguments: str,
    at: str | None,
    cron: str | None,
    key: str | None,
    source: Source,
    store: str | None,
    context: Context,
    as_json: bool,
) -> None:
    """Check a call and queue it. With - for JSON, the arguments are read from standard input."""
    with loaded(source, store) as skills:
        given = sys.stdin.buffer.read(skills.limits.argument_bytes + 1) if arguments == "-" else arguments
        result = Jobs(skills).submit_sync(name, given, at=at, cron=cron, key=key, context=context)
    _print_result(result, as_json)


@command.command("list")
@click.option("--state", type=click.Choice(JOB_STATES))
@click.option("--skill", metavar="NAME")
@click.option("--user", help="Only this user's jobs. For a user of a tenant, give --tenant too.")
@click.option("--tenant", help="Only this tenant's jobs.")
@click.option("--schedule", metavar="ID", help="Only the firings of this schedule.")
@click.option("--before", metavar="ID", help="Only jobs older than this one.")
@click.option("-n", "--limit", type=click.IntRange(1, 1000), default=50, show_default=True)
@source_option
@store_option
@json_option
def list_(
    state: JobState | None,
    skill: str | None,
    user: str | None,
    tenant: str | None,
    schedule: str | None,
    before: str | None,
    limit: int,
    source: Source,
    store: str | None,
    as_json: bool,
) -> None:
    """List jobs, newest first."""
    context = None if user is None else Context(user, tenant=tenant)
    with _jobs(source, store) as jobs:
        found = jobs.list_sync(
            context=context,
            tenant=tenant,
            state=state,
            skill=skill,
            schedule_id=schedule,
            before=before,
            limit=limit + (limit < 1000),
        )
    if as_json:
        print_json([job.to_dict() for job in found[:limit]])
    else:
        rows = [(j.id, j.state, j.due, caller_name(j.tenant, j.user), j.skill, _note(j)) for j in found[:limit]]
        none = "No job matches." if state or skill or schedule or before or tenant else "There are no jobs."
        print_table(("Id", "State", "Due", "User", "Skill", "Note"), rows, none)
    if len(found) > limit or len(found) == 1000:
        click.echo(f"For older jobs, add --before {found[limit - 1].id}.", err=True)


@command.command()
@click.argument("id")
@source_option
@store_option
@json_option
def show(id: str, source: Source, store: str | None, as_json: bool) -> None:
    """Show a job's state, progress and result."""
    with _jobs(source, store) as jobs:
        if (job := jobs.get_sync(id)) is None:
            raise click.ClickException(f"There is no job {id!r}.")
    _print_job(job, as_json)


@command.command()
@click.argument("id")
@source_option
@store_option
@json_option
def cancel(id: str, source: Source, store: str | None, as_json: bool) -> None:
    """End a job that waits, or ask a running read or workflow to stop."""
    with _jobs(source, store) as jobs:
        result = jobs.cancel_sync(id)
    _print_result(result, as_json)


@contextmanager
def _jobs(source: Source, store: str | None) -> Iterator[Jobs]:
    with opened(source, store) as kept:
        yield Jobs(SkillSet((), kept))


def _note(job: Job) -> str | None:
    if job.error:
        return job.error.message
    if job.approval_id:
        return f"Waits for approval {job.approval_id}."
    return job.cron or (dumps(job.brief()["progress"]) if job.progress else None)


def _print_job(job: Job, as_json: bool) -> None:
    if as_json:
        print_json(job.to_dict())
        return
    for name, part in job.brief().items():
        click.echo(printable(f"{name}: {part if isinstance(part, str) else dumps(part)}"))


def _print_result(result: Result, as_json: bool) -> None:
    if result.error is None:
        _print_job(result.value, as_json)
        if result.message:
            click.echo(result.message, err=True)
        return
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo(printable(f"{result.error.code}: {result.error.message}"), err=True)
    sys.exit(1)
