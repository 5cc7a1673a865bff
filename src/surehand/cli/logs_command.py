"""`surehand logs`."""

import time
from collections.abc import Iterator
from dataclasses import asdict, astuple
from datetime import datetime
from typing import Any

import click

from surehand.cli.loading import opened
from surehand.cli.options import Source, json_option, source_option, store_option
from surehand.cli.output import caller_name, cell, print_json, print_table
from surehand.core.context import Context
from surehand.errors import ERROR_CODES
from surehand.phrases import times
from surehand.phrases.unclear import Unclear
from surehand.store import Store
from surehand.store.records import Filter
from surehand.text import clip, dumps

# On PostgreSQL a row can be committed after one with a higher number, so following looks back this far.
_OVERLAP = 2000


def _since(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    now = Context().local_now()
    try:
        return now - times.read_duration(text)
    except Unclear:
        pass
    try:
        return datetime.combine(times.read_date(text, now, "past"), datetime.min.time(), now.tzinfo)
    except Unclear:
        pass
    try:
        return times.read_datetime(text, now, "past")
    except Unclear as doubt:
        raise click.BadParameter(f"{text!r} {doubt}. Write a length such as 2h, a day or a time.") from None


@click.command("logs")
@click.option("--skill", help="Only this skill's calls.")
@click.option("--tenant", help="Only this tenant's calls.")
@click.option("--user", help="Only this user's calls.")
@click.option(
    "--outcome",
    type=click.Choice(("ok", "error", "cancelled", *ERROR_CODES)),
    metavar="CODE",
    help="ok, error, or a code.",
)
@click.option("--id", help="One call and those nested in it, or an agent's trace, in full.")
@click.option("--since", metavar="TIME", callback=_since, help="Such as 2h, yesterday or 今天9:00.")
@click.option("-n", "--limit", type=click.IntRange(1), default=50, show_default=True, help="The last so many.")
@click.option("-f", "--follow", is_flag=True, help="Go on printing calls as they end. With --json, one a line.")
@click.option("--summary", is_flag=True, help="Calls, errors, repairs, p50 and p95 for each skill.")
@source_option
@store_option
@json_option
def command(
    limit: int, follow: bool, summary: bool, source: Source, store: str | None, as_json: bool, **conditions: Any
) -> None:
    """Show the records of calls."""
    if follow and summary:
        raise click.UsageError("A summary cannot be followed.")
    wanted = Filter(**conditions)
    with opened(source, store) as kept:
        if kept.exists:
            kept.records.add_interrupted()
        if summary:
            _summarise(kept, wanted, as_json)
        elif follow:
            for record in _followed(kept, wanted, limit):
                click.echo(dumps(record) if as_json else _line(record, whole=False))
        else:
            records = list(kept.records.find(wanted, limit=limit).values()) if kept.exists else []
            if as_json:
                print_json(records)
            elif records:
                click.echo("\n".join(_line(record, whole=bool(wanted.id)) for record in records))
            else:
                click.echo("No call is on record.", err=True)


def _summarise(store: Store, wanted: Filter, as_json: bool) -> None:
    summaries = store.records.summarise(wanted) if store.exists else []
    if as_json:
        print_json([asdict(each) for each in summaries])
    else:
        headers = ("Skill", "Calls", "Errors", "Repaired", "p50 ms", "p95 ms")
        print_table(headers, map(astuple, summaries), "No call is on record.")


def _followed(store: Store, wanted: Filter, limit: int) -> Iterator[dict[str, Any]]:
    last = store.records.find(wanted, limit=limit)
    floor, seen = min(last, default=1) - 1, set(last)
    yield from last.values()
    while True:
        time.sleep(0.3)
        found = store.records.find(wanted, limit=2 * _OVERLAP, after=floor)
        yield from (record for number, record in found.items() if number not in seen)
        floor, seen = max(floor, max(found, default=0) - _OVERLAP), set(found)


def _line(record: dict[str, Any], whole: bool) -> str:
    if turn := record.get("turn"):
        return _turn(record, turn, whole)
    outcome = record["outcome"] + (" (replayed)" if record["replay_of"] else "")
    outcome += f" (only submitted, as job {record['job_id']})" if record.get("job_id") else ""
    when, arguments = datetime.fromisoformat(record["timestamp"]), dumps(record["arguments"])
    parts = [when, record["call_id"], _caller(record), record["skill"], outcome, f"{record['duration_ms']:.1f} ms"]
    line = "  ".join(filter(None, map(cell, [*parts, arguments if whole else clip(arguments, 100)])))
    notes = [f"repaired {dumps(repair)}" for repair in record["repairs"] if whole]
    approval = record.get("approval")
    if approval and approval["state"] != "pending":  # It may have been decided since.
        notes.append(_decision(approval["state"], approval))
    if settled := record.get("settled"):
        notes.append(
            _decision("found to have happened" if settled["happened"] else "found not to have happened", settled)
        )
    if record["error"]:
        notes.append(record["error"] if whole else clip(record["error"], 200))
    if raised := record.get("exception"):
        notes.append(raised["type"] + (f" at {raised['file']}:{raised['line']}" if raised["file"] else ""))
    return "\n    ".join([line, *map(cell, notes)])


def _caller(record: dict[str, Any]) -> str | None:
    return caller_name(record.get("tenant"), record["user"])


def _decision(what: str, decision: dict[str, Any]) -> str:
    who = f" by {decision['by']}" if decision["by"] else ""
    when = f" at {cell(datetime.fromisoformat(decision['at']))}" if decision["at"] else ""
    return what + who + when


def _turn(record: dict[str, Any], turn: dict[str, Any], whole: bool) -> str:
    when, took = datetime.fromisoformat(record["timestamp"]), f"{record['duration_ms']:.0f} ms"
    parts = [when, record["trace_id"], _caller(record), f"the model {turn['did']}", took]
    texts = {"user": turn["request"], "model": turn["said"], "error": record["error"]}
    notes = [f"{label}: {text if whole else clip(text, 200)}" for label, text in texts.items() if text]
    return "\n    ".join(["  ".join(filter(None, map(cell, parts))), *map(cell, notes)])
