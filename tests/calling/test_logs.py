"""One record a call: through logging, as a span, and in the store."""

import asyncio
import json
import logging
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import from_type, python, write

from surehand import Context, SkillError, SkillSet, Store, skill
from surehand.store.records import Filter, Summary


@skill(effect="read", version="2")
async def double(number: int) -> int:
    """Double a number."""
    if number < 0:
        raise SkillError("Not below zero.", "not_found")
    return number * 2


@skill
async def order(context: Context, wait: float = 0) -> int:
    """Order."""
    await asyncio.sleep(wait)
    return (await context.call("double", {"number": 1})).value


@pytest.fixture
def records(caplog):
    caplog.set_level(logging.INFO, "surehand.calls")
    return lambda: [each.call for each in caplog.records if each.name == "surehand.calls"]


def test_the_record_of_a_call(records, caplog):
    result = SkillSet([double]).call_sync("double", '{"number": "21"}', context=Context(user="ann", session_id="s"))
    (record,) = json.loads(json.dumps(records()))
    assert 0 < record.pop("duration_ms") < 60_000
    assert [(each["field"], each["before"], each["after"]) for each in record.pop("repairs")] == [("number", "21", 21)]
    assert record == dict.fromkeys(("parent_id", "tool_call_id", "key", "error", "replay_of", "job_id")) | {
        "call_id": result.call_id,
        "trace_id": result.call_id,
        "timestamp": result.timestamp.isoformat(),
        "user": "ann",
        "session_id": "s",
        "skill": "double",
        "version": "2",
        "arguments": {"number": 21},
        "outcome": "ok",
    }
    assert caplog.records[0].levelno == logging.INFO and not Path(".surehand").exists()


def test_failures_are_recorded_and_a_made_up_name_forges_no_line(records, caplog):
    skills = SkillSet([double])
    for name, arguments in [("double", {"number": -1}), ("double", '{"number": "x"}'), ("a\nERROR b", {})]:
        skills.call_sync(name, arguments)
    assert [(each["outcome"], each["arguments"]) for each in records()] == [
        ("not_found", {"number": -1}),
        ("invalid_arguments", '{"number": "x"}'),
        ("unknown_skill", None),
    ]
    assert records()[0]["error"] == "Not below zero." and len(caplog.text.splitlines()) == 3


async def test_nested_replayed_and_cancelled_calls(records):
    async with SkillSet([order, double]) as skills:
        first = await skills.call("order", key="k")
        await skills.call("order", key="k")
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(skills.call("order", {"wait": 30}), 0.05)
    inner, outer, replay, cancelled = records()
    assert inner["parent_id"] == inner["trace_id"] == outer["call_id"] == replay["replay_of"] == first.call_id
    assert (replay["key"], cancelled["outcome"]) == ("k", "outcome_unknown")


def test_a_record_is_bounded(records):
    assert from_type(list[str]).call_sync("probe", {"value": json.dumps(["x" * 100] * 500)}).repairs
    assert len(json.dumps(records())) < 8000


SPANS = """
import json, os
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from surehand import Context, SkillSet, skill

os.environ["SHOP_TOKEN"] = "tok-81vLm4Tx"

@skill(effect="read")
def inner(note: str) -> str:
    "Fail."
    raise OSError(os.environ["SHOP_TOKEN"])

@skill
def outer(context: Context) -> bool:
    "Nest."
    return context.call_sync("inner", {"note": "private words"}).ok

skills = SkillSet([inner, outer])
skills.call_sync("outer")  # Not configured yet.
provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
call = {"id": "call_7", "type": "function", "function": {"name": "outer", "arguments": "{}"}}
with trace.get_tracer("host").start_as_current_span("request"):
    skills.answer_sync({"role": "assistant", "tool_calls": [call]}, "openai")
    skills.call_sync("made_up")
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""


def test_spans_through_the_opentelemetry_sdk():
    done = python("-c", SPANS)
    inner, outer, unknown, request = spans = json.loads(done.stdout)
    assert [span["name"] for span in spans] == ["execute_tool inner", "execute_tool outer", "execute_tool", "request"]
    assert (inner["parent_id"], outer["parent_id"]) == (outer["context"]["span_id"], request["context"]["span_id"])
    assert (outer["kind"], outer["status"]["status_code"]) == ("SpanKind.INTERNAL", "UNSET")
    assert {name: value for name, value in outer["attributes"].items() if not name.startswith("surehand.")} == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "outer",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": "call_7",
        "gen_ai.tool.description": "Nest.",
    }
    assert (inner["attributes"]["error.type"], inner["status"]["status_code"]) == ("internal", "ERROR")
    assert unknown["attributes"]["error.type"] == "unknown_skill"
    assert "OSError: [redacted]" in done.stderr
    assert "81vLm4Tx" not in done.stdout + done.stderr and "private words" not in done.stdout


def test_stored_records_are_filtered_and_followed(store_url):
    began = datetime.now(UTC)
    with SkillSet([order, double], store_url, record=True) as skills:
        nested = skills.call_sync("order", context=Context(user="ann"))
        skills.call_sync("double", {"number": -1}, context=Context(user="李\0"))
        skills.call_sync("nul\0\ud800")
        kept, ends = skills.store.records, time.monotonic() + 20
        while len(found := kept.find(Filter())) < 4 and time.monotonic() < ends:  # Nobody has to flush.
            time.sleep(0.05)

        def outcomes(*, limit=50, after=None, **wanted):
            return [each["outcome"] for each in kept.find(Filter(**wanted), limit=limit, after=after).values()]

        assert outcomes(since=began) == ["ok", "ok", "not_found", "unknown_skill"]
        assert outcomes(user="ann") == outcomes(id=nested.call_id) == outcomes(outcome="ok") == ["ok", "ok"]
        assert outcomes(user="李\0") == outcomes(skill="double", outcome="error") == ["not_found"]
        assert outcomes(limit=1) == outcomes(after=list(found)[2]) == ["unknown_skill"]
        assert outcomes(since=began + timedelta(hours=1)) == []


def test_the_summary_and_pruning(store_url, records):
    SkillSet([double]).call_sync("double", {"number": "1"})
    (model,) = records()
    with closing(Store(store_url)) as store:
        store.recorder.add(model | {"skill": "old", "timestamp": (datetime.now(UTC) - timedelta(days=31)).isoformat()})
    with closing(Store(store_url)) as store:
        store.recorder.add(model | {"skill": "rare", "duration_ms": 7.5})
        for number in range(100, 0, -1):
            outcome, repairs = "ok" if number > 10 else "timeout", model["repairs"] * 2 if number <= 25 else []
            store.recorder.add(model | {"duration_ms": number, "outcome": outcome, "repairs": repairs})
        store.recorder.flush()
        expected = [Summary("double", 100, 10, 25, 50, 95), Summary("rare", 1, 0, 1, 7.5, 7.5)]
        assert store.records.summarise(Filter()) == expected


def test_records_are_written_when_a_process_ends_without_closing(store_url):
    program = f"from surehand import SkillSet; SkillSet([], {store_url!r}, record=True).call_sync('last')"
    assert python("-c", program).stderr == ""
    with closing(Store(store_url)) as store:
        assert [each["skill"] for each in store.records.find(Filter()).values()] == ["last"]


def test_a_store_that_cannot_be_written_fails_no_call(caplog):
    Path("broken.db").write_text("not a database " * 100)
    with SkillSet([double], "sqlite:///broken.db", record=True) as skills:
        assert skills.call_sync("double", {"number": 2}).value == 4
    assert "1 call records were not kept" in caplog.text


RAISING = """
import asyncio, json

def read(text):
    return json.loads(text)

async def fail():
    raise KeyError("private words")

async def run(how):
    if how == "library":
        read("private words")
    if how == "group":
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())
    return object()
"""


@pytest.mark.parametrize("key", [None, "k"])
@pytest.mark.parametrize(
    ("main", "how", "kind", "line"),
    [
        (RAISING, "library", "JSONDecodeError", 4),
        (RAISING, "group", "KeyError", 7),
        (RAISING, "value", None, None),
        ("def run(how):\n    raise OSError('private words')", "", "OSError", 2),
        ("\nx = 1\nimport absent_library", "", "ModuleNotFoundError", 2),
    ],
    ids=["library", "group", "value", "thread", "import"],
)
def test_a_record_has_the_type_and_place_of_an_exception_and_not_its_text(main, how, kind, line, key, records):
    manifest = "name: a\ndescription: Fail.\nparameters: {properties: {how: {type: string}}, required: [how]}"
    with SkillSet.load(write({"a/skill.yaml": manifest, "a/main.py": main})) as skills:
        result = skills.call_sync("a", {"how": how}, key=key)
    (record,) = records()
    file = line and str(Path("skills/a/main.py").resolve())
    assert record["exception"] == {"type": kind or record["exception"]["type"], "file": file, "line": line}
    assert "private words" not in json.dumps(record) and "main.py" not in result.text


def test_an_error_for_the_model_is_no_exception_in_the_record(records):
    SkillSet([double]).call_sync("double", {"number": -1})
    assert "exception" not in records()[0]
