"""`surehand eval`."""

import sys
from dataclasses import asdict
from pathlib import Path
from time import perf_counter
from typing import Any

import click

from surehand.chat import model_settings
from surehand.checks.evals import Case, Runner, find_cases, saved
from surehand.checks.evals.baseline import compared, read_baseline
from surehand.checks.evals.logged import add_case
from surehand.checks.evals.recording import Recording
from surehand.checks.evals.rendering import as_html, as_junit
from surehand.checks.evals.report import EvalReport, report_of
from surehand.cli.loading import loaded
from surehand.cli.options import (
    Source,
    embed_option,
    json_option,
    model_options,
    role_option,
    source_option,
    store_option,
)
from surehand.cli.output import cell, print_json, print_table
from surehand.core.context import Context
from surehand.runtime.loops import wait_for

_FILE = click.Path(dir_okay=False, path_type=Path)
_MODEL_TRIALS = 3
_WIDEST = 6


class _Group(click.Group):
    """It runs when no subcommand is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_named else ["run", *args])


@click.group("eval", cls=_Group)
def command() -> None:
    """Check that requests reach the right skill. `surehand eval` is short for `surehand eval run`."""


@command.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True))
@model_options
@click.option("--live", is_flag=True, help="Use the configured model. Default: the router and dialogue.")
@click.option("--trials", type=click.IntRange(1, 100), help="Of each case. Default: 3 with a model, else 1.")
@click.option("-j", "--concurrency", type=click.IntRange(1, 256), default=4, show_default=True, help="Trials at once.")
@click.option("--record", type=_FILE, help="Keep the model's replies in this file.")
@click.option("--replay", type=_FILE, help="Take the model's replies from this file.")
@click.option("--baseline", type=_FILE, help="Fail only on what is worse than in this file.")
@click.option("--save-baseline", type=_FILE, help="Keep this run as a baseline.")
@click.option("--junit", type=_FILE, help="Write the report as JUnit XML.")
@click.option("--html", type=_FILE, help="Write the report as one HTML file.")
@embed_option
@source_option
@json_option
def run(
    paths: tuple[str, ...],
    live: bool,
    trials: int | None,
    concurrency: int,
    record: Path | None,
    replay: Path | None,
    baseline: Path | None,
    save_baseline: Path | None,
    junit: Path | None,
    html: Path | None,
    source: Source,
    as_json: bool,
    **given: Any,
) -> None:
    """Run the cases in each skill's evals/, or those in PATHS. No write is ever run."""
    if replay and (record or live):
        raise click.UsageError("--replay calls no model, so it cannot go with --record or --live.")
    settings = {"embed": given["embed"]}
    if live or record or replay or given["model"] or given["base_url"]:
        settings = model_settings(**given)
        if "model" not in settings and not replay:
            raise click.UsageError("No model is configured. Name one with --model.")
    before = baseline and read_baseline(baseline)
    with loaded(source) as skills:
        if skills.problems:
            raise click.ClickException("Some skills could not be loaded, so an eval would mislead.")
        if not (cases := find_cases(skills, *paths)):
            raise click.ClickException(
                "There are no cases. Put them in evals/, in a skill's folder or beside its file."
            )
        recording = Recording.read(replay, skills, settings.get("model")) if replay else None
        recording = Recording() if record else recording
        trials = trials or (recording and recording.trials) or (_MODEL_TRIALS if "model" in settings else 1)
        report = _report(Runner(skills, recording, **settings), cases, trials, concurrency)
        is_whole = not any(case.error for case in report.cases)
        if record and recording and is_whole:
            recording.save(record, skills, settings["model"])
    if save_baseline and is_whole:
        saved.write(save_baseline, saved.as_json(asdict(report)))
    report = compared(report, before) if before else report
    if as_json:
        print_json(asdict(report))
    else:
        _print(report)
    for file, form in ((junit, as_junit), (html, as_html)):
        if file:
            saved.write(file, form(report))
    if not is_whole and (record or save_baseline):
        click.echo(f"{record or save_baseline} was not written, since some cases could not be run.", err=True)
    sys.exit(0 if report.passed else 1)


@command.command()
@click.argument("id")
@click.option("--request", metavar="TEXT", help="What the user said. An agent's trace has that already.")
@click.option("--expect", metavar="SKILL", help="The right skill, or `nothing`. Default: the one that was called.")
@click.option("--to", type=click.Path(file_okay=False, path_type=Path), help="A folder. Default: the skill's evals/.")
@click.option("--timezone", metavar="ZONE", help="The user's zone. Default: SUREHAND_TIMEZONE, else this machine's.")
@role_option
@source_option
@store_option
def add(
    id: str,
    request: str | None,
    expect: str | None,
    to: Path | None,
    timezone: str | None,
    roles: tuple[str, ...],
    source: Source,
    store: str | None,
) -> None:
    """Turn a call or an agent's trace from `surehand logs` into a case."""
    try:
        context = Context(roles=roles, timezone=timezone)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--timezone") from None
    with loaded(source, store) as skills:
        file = add_case(skills, id, context, request, expect, to)
    click.echo(cell(file))


def _report(runner: Runner, cases: list[Case], trials: int, concurrency: int) -> EvalReport:

    started = perf_counter()
    is_hidden = not sys.stderr.isatty()
    with click.progressbar(length=len(cases) * trials, label="Trials", file=sys.stderr, hidden=is_hidden) as bar:
        outcomes = wait_for(runner.run_all(cases, trials, concurrency, lambda: bar.update(1)))
    return report_of(runner, cases, outcomes, perf_counter() - started)


def _print(report: EvalReport) -> None:
    click.echo(cell(f"Target: {report.target_text}") + "\n")
    for case in report.cases:
        if (label := report.label(case)) != "passed":
            click.echo(f"{cell(case.file)}:{case.line}: {label}: {cell(case.name)}\n    {cell(case.explanation)}\n")
    for headers, rows in (report.matrix(_WIDEST), report.accuracy_table()):
        if rows:
            print_table(headers, rows)
            click.echo()
    click.echo("\n".join(map(cell, [report.summary, *report.baseline_lines()])))
