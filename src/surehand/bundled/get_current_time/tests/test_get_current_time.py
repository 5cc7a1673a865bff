from datetime import UTC, datetime
from pathlib import Path

import pytest

from surehand import Context, SkillSet

SKILLS = SkillSet.load(Path(__file__).parent.parent)
CALLER = Context(timezone="Asia/Shanghai", now=datetime(2027, 7, 4, 18, 30, tzinfo=UTC))


def ask(**arguments):
    return SKILLS.call_sync("get_current_time", arguments, context=CALLER)


def test_the_default_is_the_callers_zone():
    assert ask().value == {
        "datetime": "2027-07-05T02:30:00+08:00",
        "date": "2027-07-05",
        "time": "02:30:00",
        "weekday": "Monday",
        "weekday_zh": "星期一",
        "timezone": "Asia/Shanghai",
    }


@pytest.mark.parametrize(
    ("names", "ending"),
    [
        (["America/New_York", "america/new york", "New York", "纽约时间", "UTC-4"], "14:30:00-04:00"),
        (["北京时间", "Asia/Beijing", "GMT+8", "+08:00", "ＵＴＣ＋８"], "02:30:00+08:00"),
        (["utc", "Etc/UTC"], "18:30:00+00:00"),
        (["São Paulo"], "15:30:00-03:00"),
        (["UTC+5:30", "India"], "00:00:00+05:30"),
    ],
)
def test_a_zone_as_people_name_it(names, ending):
    for name in names:
        assert ask(timezone=name).value["datetime"].endswith(ending), name


@pytest.mark.parametrize(
    ("name", "suggested"),
    [
        ("Europe/Londn", "Europe/London"),
        ("CST", "America/Chicago"),
        ("EST", "New_York"),
        ("火星", "IANA"),
        ("UTC+25", ""),
    ],
)
def test_an_unknown_zone_is_refused_with_suggestions(name, suggested):
    error = ask(timezone=name).error
    assert error.code == "invalid_arguments" and suggested in error.message
