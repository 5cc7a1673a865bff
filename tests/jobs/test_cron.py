import random
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from zoneinfo import ZoneInfo

import pytest

from surehand.arguments.refusal import Refusal
from surehand.jobs.times import firing, read_cron

FRIDAY = datetime(2027, 1, 1, tzinfo=UTC)


def firings(cron, start, number):
    found = [firing(cron, start)]
    while len(found) < number:
        found.append(firing(cron, found[-1]))
    return found


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("5-5 9-9 * * *", ["01-01 09:05", "01-02 09:05"]),
        ("0 9 * * mon-mon", ["01-04 09:00", "01-11 09:00"]),
        ("0 9 * * 7-7", ["01-03 09:00", "01-10 09:00"]),
        ("0 9 * * SAT-SUN", ["01-02 09:00", "01-03 09:00", "01-09 09:00"]),
        ("0 9 1 mar-mar *", ["03-01 09:00", "03-01 09:00"]),
        ("*/45 9 * * *", ["01-01 09:00", "01-01 09:45", "01-02 09:00"]),
        ("0 9 5 * mon", ["01-04 09:00", "01-05 09:00", "01-11 09:00"]),  # Either day will do.
        ("0 9 */2 * mon", ["01-11 09:00", "01-25 09:00"]),  # After a star, both must hold.
        ("0 9 1-31 * mon", ["01-01 09:00", "01-02 09:00"]),
        ("0 9 30 2 mon", ["02-01 09:00", "02-08 09:00"]),
    ],
)
def test_a_line_means_what_it_means_to_crontab(cron, expected):
    found = firings(read_cron(cron, FRIDAY), FRIDAY, len(expected))
    assert [f"{each:%m-%d %H:%M}" for each in found] == expected


@pytest.mark.parametrize(
    "cron",
    [
        *("", "* * * *", "0 0 9 * * *", "60 * * * *", "0 24 * * *", "0 9 0 * *", "0 9 * 13 *", "0 9 * * 8"),
        *("0 22-2 * * *", "0 9 * * fri-mon", "*/0 * * * *", "5/15 * * * *", "1,,2 * * * *", "-1 * * * *"),
        *("0 9 L * *", "0 9 * * 1#2", "0 9 ? * mon", "0 9 15W * *", "r * * * *", "h * * * *", "0 9 * mon *"),
        *("0 9 31 4 *", "０ 9 * * *"),
    ],
)
def test_any_other_line_is_refused(cron):
    with pytest.raises(Refusal) as refused:
        read_cron(cron, FRIDAY)
    assert refused.value.failure.issues[0].field == "cron"


def test_days_agree_with_a_walk_through_the_calendar():
    chance = random.Random(1)

    def field(low, high):
        first, last = sorted(chance.choices(range(low, min(high, 28) + 1), k=2))
        step = chance.randint(1, 4)
        forms = {
            "*": range(low, high + 1),
            f"*/{step}": range(low, high + 1, step),
            f"{first},{last}": [first, last],
            f"{first}-{last}/{step}": range(first, last + 1, step),
        }
        return chance.choice(list(forms.items()))

    def walk(days, months, weekdays, join):
        for number in count():
            day = FRIDAY + timedelta(days=number, hours=9)
            is_weekday = day.isoweekday() in weekdays or day.isoweekday() % 7 in weekdays
            if day.month in months and join([day.day in days, is_weekday]):
                yield day

    for _ in range(200):
        texts, values = zip(field(1, 31), field(1, 12), field(0, 7), strict=True)
        cron = read_cron("0 9 " + " ".join(texts), FRIDAY)
        expected = list(islice(walk(*values, all if "*" in texts[0] + texts[2] else any), 4))
        assert firings(cron, FRIDAY, 4) == expected, cron
        assert firing(cron, expected[-1], back=True) == expected[-2], cron


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("15,45 2 * * *", ["14 03:15", "14 03:45", "15 02:15"]),
        ("15,45 2,3 * * *", ["14 03:15", "14 03:45", "15 02:15"]),
    ],
)
def test_each_time_that_the_clocks_skip_fires_an_hour_later(cron, expected):
    midnight = datetime(2027, 3, 14, tzinfo=ZoneInfo("America/New_York"))
    assert [f"{each:%d %H:%M}" for each in firings(cron, midnight, 3)] == expected
