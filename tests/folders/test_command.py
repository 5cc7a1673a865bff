import asyncio
import json
import os
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest
from support import write

from surehand import Context, SkillSet

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX system")
WITH_A_CHILD = """
import subprocess, sys, time
child = "import time\\nfor _ in range(2000): open('beats', 'a').write('.'); time.sleep(0.01)"
subprocess.Popen([sys.executable, "-c", child])
time.sleep(20)
"""


def load(program="", command=("python", "main.py"), **keys):
    manifest = {"name": "probe", "description": "Probe.", "parameters": {"type": "object"}, "command": command} | keys
    imports = "import json, os, sys\n"
    return SkillSet.load(write({"probe/skill.yaml": json.dumps(manifest), "probe/main.py": imports + dedent(program)}))


def test_arguments_arrive_as_json_whatever_their_names():
    arguments = {"context": "上海", "self": "$(id)", "arguments": "a" * 300_000, "a-b": "'"}
    fields = {name: {"type": "string"} for name in arguments} | {"count": {"type": "integer", "default": 2}}
    skills = load(
        "print(json.dumps([json.load(sys.stdin), sys.argv[1:], os.getcwd(), sys.executable], ensure_ascii=False))",
        ["python", "main.py", "$HOME; *"],
        parameters={"type": "object", "properties": fields},
    )
    folder = str(Path("skills/probe").resolve())
    assert skills.call_sync("probe", arguments).value == [
        arguments | {"count": 2},
        ["$HOME; *"],
        folder,
        sys.executable,
    ]


@pytest.mark.parametrize(
    ("printed", "value"),
    [(b"\xef\xbb\xbf[1]\r\n", [1]), ("晴\r\n热\r\n".encode(), "晴\n热"), (b"", None), (b"1e999", "1e999")],
)
def test_output_is_json_or_text(printed, value):
    result = load(f"sys.stdout.buffer.write({printed!r})").call_sync("probe", {"unread": "a" * 300_000})
    assert (result.ok, result.value) == (True, value)


def test_the_environment_is_clean_and_named_variables_are_redacted(monkeypatch):
    monkeypatch.setenv("UNASKED", "from-the-host")
    monkeypatch.setenv("FIRST", "value-of-first")
    skills = load("print(json.dumps(dict(os.environ)))", env=["FIRST", "SECOND", "THIRD"])
    missing = skills.call_sync("probe").error
    assert missing.code == "unavailable" and "SECOND is not set; THIRD is not set" in missing.message

    Path(".env").write_text("SECOND=value-of-second\nOTHER=1\n")
    skills.store.vault.set("THIRD", "value-of-third")
    time.sleep(0.06)
    result = skills.call_sync("probe", context=Context("李", timezone="Asia/Shanghai", tenant="甲"), key="k1")
    expected = {name: f"value-of-{name.lower()}" for name in ("FIRST", "SECOND", "THIRD")}
    expected |= {"SUREHAND_USER": "李", "SUREHAND_KEY": "k1", "SUREHAND_TIMEZONE": "Asia/Shanghai"}
    expected |= {"SUREHAND_TENANT": "甲"}
    assert result.value.items() >= (expected | {"SUREHAND_CALL_ID": result.call_id}).items()
    assert result.value.keys().isdisjoint({"UNASKED", "OTHER"})
    assert "value-of" not in result.text


@pytest.mark.parametrize(("told", "code"), [({}, "failed"), ({"code": "not_found"}, "not_found")])
def test_a_program_tells_the_model(told, code):
    error = (
        load(f"print(json.dumps({{'error': {told | {'message': 'No such city.'}}}})); sys.exit(1)")
        .call_sync("probe")
        .error
    )
    assert (error.code, error.message) == (code, "No such city.")


@pytest.mark.parametrize(
    ("program", "effect", "code", "logged"),
    [
        ("sys.exit('the cause')", "read", "internal", "the cause"),
        ("sys.stderr.write('noise\\n' * 10**6); sys.exit('the cause')", "write", "outcome_unknown", "the cause"),
        ("while True: print('a' * 10**5)", "write", "outcome_unknown", "more than 8 MiB"),
        ("sys.stdout.buffer.write('上海'.encode('gbk'))", "read", "internal", "not UTF-8"),
        ("""print('{"error": {"message": "m", "code": "odd"}}'); sys.exit(1)""", "read", "internal", "error code"),
    ],
)
def test_other_failures_go_to_the_log(program, effect, code, logged, caplog):
    result = load(program, effect=effect).call_sync("probe")
    assert result.error.code == code
    assert logged in caplog.text and logged not in result.text
    assert len(caplog.text) < 100_000


@posix
@pytest.mark.parametrize(
    ("program", "cause"),
    [("no-such-program", "not on PATH"), ("main.py", "./main.py"), ("./main.py", "Permission"), ("./crlf", "CRLF")],
)
def test_a_program_that_cannot_start_did_not_act(program, cause):
    skills = load(command=[program])
    Path(write({"probe/crlf": b"#!/bin/sh\r\necho 1\r\n"}), "probe/crlf").chmod(0o755)
    error = skills.call_sync("probe").error
    assert error.code == "unavailable" and cause in error.message


@pytest.mark.parametrize("how", ["deadline", "cancellation"])
async def test_children_are_killed_too(how):
    beats = Path("skills/probe/beats")
    call = asyncio.create_task(load(WITH_A_CHILD, timeout=1.5 if how == "deadline" else 20).call("probe"))
    if how == "deadline":
        assert (await call).error.code == "outcome_unknown"
    else:
        while not beats.exists() and not call.done():
            await asyncio.sleep(0.01)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
    await asyncio.sleep(0.05)
    before = beats.read_text()
    await asyncio.sleep(0.2)
    assert beats.read_text() == before
