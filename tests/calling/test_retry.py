import asyncio
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from support import from_schema

from surehand import Context, DefinitionError, Retry, SkillError, SkillSet, skill

BUSY = SkillError("Busy.", "unavailable")


@pytest.fixture
def pauses(monkeypatch):
    """The waits between tries, which are noted and not waited."""
    noted = []

    async def sleep(seconds):
        noted.append(seconds)

    monkeypatch.setattr("surehand.calling.stages.retry.asyncio", SimpleNamespace(sleep=sleep))
    return noted


async def tries(errors, **options):
    """Call a skill that raises each of these and then succeeds. Gives the outcome and how often it ran."""
    runs = []

    async def handler():
        runs.append(None)
        if len(runs) <= len(errors):
            raise errors[len(runs) - 1]

    result = await from_schema({}, handler=handler, **options).call("probe")
    return "ok" if result.ok else result.error.code, len(runs)


@pytest.mark.parametrize(
    ("retry", "errors", "expected"),
    [
        (None, [BUSY], ("unavailable", 1)),
        (3, [BUSY] * 2, ("ok", 3)),
        (3, [BUSY] * 3, ("unavailable", 3)),
        (3, [SkillError("No.")], ("failed", 1)),
        (3, [ConnectionError()], ("internal", 1)),
        (Retry(ConnectionError), [ConnectionResetError()], ("ok", 2)),
        (Retry(ConnectionError), [BUSY], ("unavailable", 1)),
        (Retry([ConnectionError, "not_found"]), [SkillError("Not yet.", "not_found"), KeyError()], ("internal", 2)),
    ],
)
async def test_only_the_named_conditions_are_retried(pauses, retry, errors, expected):
    assert await tries(errors, retry=retry) == expected


@pytest.mark.parametrize(
    ("effect", "error", "expected"),
    [
        ("write", BUSY, ("ok", 2)),
        ("write", ConnectionError(), ("outcome_unknown", 1)),
        ("write", SkillError("No reply.", "outcome_unknown"), ("outcome_unknown", 1)),
        ("idempotent", ConnectionError(), ("ok", 2)),
    ],
)
async def test_a_write_is_retried_only_if_it_did_nothing(pauses, effect, error, expected):
    assert await tries([error], effect=effect, retry=Retry(Exception)) == expected


async def test_a_nested_write_is_not_repeated(pauses):
    sent = []

    @skill
    async def send() -> None:
        """Send."""
        sent.append(1)

    @skill(effect="idempotent", retry=3)
    async def outer(context: Context) -> None:
        """Send, then fail."""
        await context.call("send")
        raise BUSY

    assert (await SkillSet([send, outer]).call("outer")).error.code == "outcome_unknown"
    assert sent == [1]


async def test_waits_double_up_to_a_limit_with_jitter(pauses):
    await tries([BUSY] * 6, retry=Retry(attempts=7, wait=1, max_wait=6))
    assert all(most / 2 <= pause <= most for pause, most in zip(pauses, [1, 2, 4, 6, 6, 6], strict=True))
    assert len(set(pauses[3:])) == 3


async def test_retry_after_outranks_the_longest_wait(pauses):
    assert await tries([SkillError("Later.", retry_after=20)], retry=Retry(max_wait=1)) == ("ok", 2)
    assert pauses == [20]


@pytest.mark.parametrize(
    ("header", "wrapped", "least", "most"),
    [
        (lambda: "120", False, 120, 120),
        (lambda: "120", True, 120, 120),
        (lambda: formatdate(time.time() + 120, usegmt=True), False, 90, 120),
        (lambda: time.asctime(time.gmtime(time.time() + 120)), False, 90, 120),
        (lambda: "soon", False, 0.1, 0.2),
    ],
    ids=["seconds", "as a cause", "date", "date with no zone", "nonsense"],
)
async def test_the_retry_after_header_is_honoured(pauses, header, wrapped, least, most):
    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(429)
            self.send_header("Retry-After", header())
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(HTTPError) as caught:
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{server.server_port}", timeout=30)
    with caught.value as error:
        if wrapped:
            error = SkillError("Busy.", "unavailable")
            error.__cause__ = caught.value
        assert await tries([error], retry=Retry([HTTPError, "unavailable"]), timeout=600) == ("ok", 2)
    assert least <= pauses[0] <= most


async def test_a_wait_past_the_deadline_is_not_begun():
    def handler():
        raise SkillError("Later.", "rate_limited", retry_after=60)

    error = (await from_schema({}, handler=handler, retry=3).call("probe")).error
    assert (error.code, error.retry_after) == ("rate_limited", 60)


@pytest.mark.parametrize(("effect", "code"), [("read", "timeout"), ("write", "outcome_unknown")])
async def test_all_tries_share_one_deadline(effect, code):
    runs = []

    async def handler():
        runs.append(1)
        await asyncio.Event().wait()

    result = await from_schema({}, handler=handler, effect=effect, retry=Retry(wait=0), timeout=0.05).call("probe")
    assert (result.error.code, runs) == (code, [1])


def test_each_try_gets_the_arguments_as_sent():
    seen = []

    @skill(effect="read", retry=Retry(wait=0))
    def drain(items: list[int]) -> None:
        """Use up the list."""
        seen.append(items.pop())
        raise BUSY

    SkillSet([drain]).call_sync("drain", {"items": [1, 2]})
    assert seen == [2, 2, 2]


@pytest.mark.parametrize(
    "options", [{"on": "outcome_unknown"}, {"on": "typo"}, {"on": 3}, {"attempts": 0}, {"attempts": "3"}, {"wait": -1}]
)
def test_a_wrong_policy_is_refused(options):
    with pytest.raises(DefinitionError, match="Retry"):
        Retry(**options)
