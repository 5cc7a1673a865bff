import ssl
import subprocess
import sys
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx2
import pytest
import trustme
from icalendar import Calendar
from servers import free_port, running

from surehand import Context, SkillSet

LOGIN = ("ann", "correct-horse-71")
NOW = datetime(2027, 3, 1, 2, tzinfo=UTC)


@pytest.fixture
def create():
    with SkillSet.load(Path(__file__).parent.parent) as skills:

        def create(zone="Asia/Shanghai", key=None, **changes):
            arguments = {"title": "评审", "start": "明天下午3点"} | changes
            return skills.call_sync(
                "create_calendar_event", arguments, context=Context(timezone=zone, now=NOW), key=key
            )

        yield create


@pytest.fixture(scope="module")
def radicale(tmp_path_factory):
    folder, port, authority = tmp_path_factory.mktemp("radicale"), free_port(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    (folder / "users").write_text(":".join(LOGIN))
    (folder / "config").write_text(
        f"[server]\nhosts=127.0.0.1:{port}\nssl=True\ncertificate={folder}/server.pem\nkey={folder}/server.pem\n"
        f"[auth]\ntype=htpasswd\nhtpasswd_filename={folder}/users\nhtpasswd_encryption=plain\ndelay=0\n"
        f"[storage]\nfilesystem_folder={folder}/data\n"
    )
    url = f"https://127.0.0.1:{port}/ann/work/"
    with (
        running([sys.executable, "-m", "radicale", "--config", folder / "config"], port, stderr=subprocess.DEVNULL),
        httpx2.Client(base_url=url, auth=LOGIN, verify=ssl.create_default_context(cafile=folder / "ca.pem")) as client,
    ):
        client.request("MKCALENDAR", url).raise_for_status()
        yield client, {"URL": url, "USERNAME": LOGIN[0], "PASSWORD": LOGIN[1], "CA_FILE": str(folder / "ca.pem")}


@pytest.fixture
def server(radicale, monkeypatch):
    for name, value in radicale[1].items():
        monkeypatch.setenv(f"CALDAV_{name}", value)
    return radicale[0]


def saved(result):
    (event,) = Calendar.from_ical(Path(result.unwrap()["saved_to"]).read_bytes()).walk("VEVENT")
    return event


def test_with_no_server_the_event_is_a_file_and_text_stays_text(create):
    notes = "a; b, c\nEND:VEVENT\nBEGIN:VEVENT\nSUMMARY:" + "长" * 200
    result = create(description=notes, location="三楼\rATTENDEE:x")
    event = saved(result)
    assert (event["summary"], event["description"], event["location"]) == ("评审", notes, "三楼\nATTENDEE:x")
    assert (event.start, event.duration) == (datetime(2027, 3, 2, 7, tzinfo=UTC), timedelta(hours=1))
    assert (result.value["calendar"], result.value["start"]) == ("file", "2027-03-02T15:00:00+08:00")


def test_times_are_right_across_zones_and_a_change_of_clocks(create):
    night = create("America/New_York", start="2027-03-14 01:30", duration="90 minutes")
    assert night.value["end"] == "2027-03-14T04:00:00-04:00" and saved(night).duration == timedelta(minutes=90)
    flight = create(start="2027-03-05 13:00", end="2027-03-05 09:00 America/Los_Angeles")
    assert saved(flight).duration == timedelta(hours=12)


def test_an_event_with_no_clear_length_is_refused(create):
    for change in [{"end": "明天下午2点"}, {"duration": "PT0S"}, {"end": "明天下午4点", "duration": "2小时"}]:
        assert create(**change).error.code == "invalid_arguments"
    assert create(start="9999-12-31T23:30:00Z").error.code == "invalid_arguments" and not Path("calendar").exists()


def test_a_caldav_server_gets_the_event_once(create, server):
    first, again = (create(key="k").unwrap() for _ in range(2))
    (event,) = Calendar.from_ical(server.get("").content).walk("VEVENT")
    assert first == again and (event["uid"], event["summary"]) == (first["uid"], "评审")
    assert event.start == datetime(2027, 3, 2, 7, tzinfo=UTC) and not Path("calendar").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [("PASSWORD", "wrong-horse-17"), ("PASSWORD", ""), ("URL", ""), ("URL", "{}../nothing/"), ("CA_FILE", "")],
)
def test_a_wrong_setting_is_named(create, server, monkeypatch, name, value):
    monkeypatch.setenv(f"CALDAV_{name}", value.format(server.base_url))
    error = create().error
    assert f"CALDAV_{name}" in error.message and not error.retryable and not Path("calendar").exists()


def test_an_outage(create, monkeypatch):
    monkeypatch.setenv("CALDAV_URL", f"http://127.0.0.1:{free_port()}/")
    error = create().error
    assert (error.code, error.retryable) == ("unavailable", True) and not Path("calendar").exists()


@pytest.mark.parametrize(("status", "code"), [(None, "outcome_unknown"), (504, "outcome_unknown"), (507, "failed")])
def test_only_a_clear_refusal_says_that_nothing_was_created(create, monkeypatch, status, code):
    conditions = []

    class Failing(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            conditions.append(self.headers["If-None-Match"])
            if status:
                self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Failing) as failing:
        threading.Thread(target=failing.handle_request, daemon=True).start()
        monkeypatch.setenv("CALDAV_URL", f"http://127.0.0.1:{failing.server_port}/")
        assert create().error.code == code and conditions == ["*"]
