"""`surehand lint`."""

import gc
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from surehand.checks.lint import Choices, Finding, lint, tokens_of
from surehand.cli.loading import default_sources, loaded, stdout_aside
from surehand.cli.options import Source, json_option, source_option
from surehand.cli.output import cell, print_json
from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.folders.source import Sources
from surehand.gateway.source import Gateway
from surehand.skillset import SkillSet
from surehand.store import Store
from surehand.text import clip, dumps

_MOST_NOTES = 5  # Of one rule, in the terminal.
_MOST_REQUESTS = 3
_IN_MESSAGE = {ord(char): f"%{ord(char):02X}" for char in "%\r\n"}
_IN_PROPERTY = _IN_MESSAGE | {ord(char): f"%{ord(char):02X}" for char in ":,"}


@click.command("lint")
@source_option
@click.option("--select", multiple=True, metavar="RULES", help="Only these rules, such as SH1,SH203. Repeatable.")
@click.option("--ignore", multiple=True, metavar="RULES", help="Not these rules. Repeatable.")
@click.option("--format", "form", type=click.Choice(["text", "json", "github"]), default="text", help="Default: text.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def command(
    source: Source, select: tuple[str, ...], ignore: tuple[str, ...], form: str, strict: bool, as_json: bool
) -> None:
    """Find faults in the skills, and skills that take each other's requests. The exit status is 1 on an error."""
    try:
        project, asked = Choices.of_project(), Choices(select, ignore)
    except DefinitionError as error:
        raise click.UsageError(str(error)) from None
    ignored = {*project.ignore} - {*asked.select} | {*asked.ignore}
    findings, costs = _inspect(source, replace(project, select=asked.select or project.select, ignore=ignored))
    form = "json" if as_json else form
    root = Path(os.environ.get("GITHUB_WORKSPACE", ".") if form == "github" else ".").absolute()
    findings = [replace(each, file=each.file and _relative(each.file, root)) for each in findings]
    counts = Counter(each.rule.severity for each in findings)
    if form == "json":
        print_json({"findings": [each.to_dict() for each in findings], "tokens": costs})
    else:
        (_annotate if form == "github" else _print)(findings)
        tally = ", ".join(_counted(counts[kind], kind) for kind in ("error", "warning", "note") if counts[kind])
        cost = f"{_counted(len(costs), 'tool')}, about {sum(costs.values()):,} tokens a request"
        click.echo(f"{tally or 'No findings'}. {cost}.")
    sys.exit(1 if counts["error"] or (strict and counts["warning"]) else 0)


@contextmanager
def _unlogged() -> Iterator[None]:
    """What loading logs is among the findings."""
    logger = logging.getLogger("surehand")
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(before)


@contextmanager
def _without_collections() -> Iterator[None]:
    """Loading makes many lasting objects and little garbage, so the collector would only slow it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@_unlogged()
@_without_collections()
def _inspect(source: Source, choices: Choices) -> tuple[list[Finding], dict[str, int]]:
    try:
        with loaded(source) as skills:
            tokens = tokens_of(skills)
            return lint(skills, choices, tokens=tokens), tokens
    except DefinitionError as error:
        empty = SkillSet()
        # When nothing loads, the error has the problems only as text.
        with stdout_aside():
            empty.problems = [error] if isinstance(error, FileProblem) else _problems(source or default_sources())
        if not (findings := lint(empty, choices)):
            raise
        return findings, {}


def _problems(names: Sequence[str]) -> list[FileProblem]:
    sources = Sources(names, False)
    with sources.connected(partial(Gateway, store=Store(), on_change=lambda: None)):
        return sources.collect(SkillSet).problems


def _relative(file: str, root: Path) -> str:
    return Path(file).relative_to(root).as_posix() if Path(file).is_relative_to(root) else file


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _lines(finding: Finding) -> list[str]:
    """What is wrong, then the details."""
    about = f"{finding.skill}: " if finding.skill and not finding.rival else ""
    requests = [f"Both take: {dumps(clip(request, 120))}" for request in finding.requests[:_MOST_REQUESTS]]
    return [cell(line) for line in (about + finding.message, *requests, f"Fix: {finding.rule.fix}")]


def _print(findings: list[Finding]) -> None:
    notes = Counter[str]()
    for finding in findings:
        notes[finding.code] += finding.rule.severity == "note"
        if notes[finding.code] <= _MOST_NOTES:
            place = f"{cell(finding.file)}:{finding.line}: " if finding.file else ""
            click.echo(f"{place}{finding.code} {finding.rule.severity}: " + "\n    ".join(_lines(finding)))
    for code, count in notes.items():
        if count > _MOST_NOTES:
            click.echo(f"{code}: {count - _MOST_NOTES:,} more. --json lists them all.")


def _annotate(findings: list[Finding]) -> None:
    """As GitHub's workflow commands."""
    for finding in findings:
        given = {"file": finding.file, "line": finding.line, "title": f"{finding.code} {finding.rule.name}"}
        properties = ",".join(f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in given.items() if value)
        message = "\n".join(_lines(finding)).translate(_IN_MESSAGE)
        click.echo(f"::{finding.rule.severity.replace('note', 'notice')} {properties}::{message}")
