from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

from hypothesis import given, settings
from hypothesis import strategies as st

from surehand.phrases.times import read_date, read_datetime, read_duration, read_range, read_time
from surehand.phrases.unclear import Unclear

NOW = datetime(2025, 5, 14, 10, 20, tzinfo=ZoneInfo("Europe/Berlin"))
WORDS = (
    "0 1 2 12 24 31 60 2025 9999 0000 99999999999 1.5 - / : . , ' + t z p w q am pm th of the to from in at ago next "
    "last this end first half week days month year hours may friday weekend tomorrow night noon utc since twenty "
    "年 月 日 号 周 点 分 半 个 天 后 前 上 下 第 最后 最近 到 至今 底 的 三 十 两 零 万 今晚 下午 差 刻 季度 小时"
)
quick = settings(derandomize=True, database=None, deadline=None, max_examples=200)
soup = st.builds(str.join, st.sampled_from(["", " "]), st.lists(st.sampled_from(WORDS.split()), max_size=7))
directions = st.sampled_from([None, "future", "past"])
days = st.dates(date(1900, 1, 1), date(2199, 12, 31))
offsets = st.integers(-12 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))


@quick
@given(soup | st.text(max_size=30), directions)
def test_only_unclear_is_raised(text, prefer):
    for read in (read_date, read_datetime, read_range):
        with suppress(Unclear):
            read(text, NOW, prefer)
    with suppress(Unclear):
        read_time(text, NOW)
    with suppress(Unclear):
        read_duration(text)


@quick
@given(days)
def test_every_spelling_of_a_date_reads_back(day):
    for form in ("%Y-%m-%d", "%Y%m%d", "%G-W%V-%u", "%Y-%j", "%A, %B %d, %Y", "%d %b %Y"):
        assert read_date(day.strftime(form), NOW) == day
    assert read_date(f"{day.year}年{day.month}月{day.day}日", NOW) == day


@quick
@given(days, st.times(), offsets)
def test_every_iso_spelling_of_an_instant_reads_back(day, time, zone):
    instant = datetime.combine(day, time, zone)
    for text in (instant.isoformat(), instant.isoformat(" "), instant.strftime("%Y%m%dT%H%M%S.%f%z")):
        assert read_datetime(text, NOW).isoformat() == instant.isoformat()
    assert read_time(time.isoformat(), NOW) == time


@quick
@given(days, days, st.sampled_from(["/", " to ", " - ", "~", "..", "到", "至", "-"]))
def test_two_dates_make_a_range(one, other, joint):
    start, end = sorted([one, other])
    assert read_range(f"{start}{joint}{end}", NOW) == (start, end)


@quick
@given(st.timedeltas(timedelta(days=-999), timedelta(days=999)))
def test_a_printed_duration_reads_back(length):
    assert read_duration(str(length)) == length


@quick
@given(days, days)
def test_a_direction_is_kept(today, day):
    now, text = datetime.combine(today, NOW.timetz()), f"{day.month}月{day.day}日"
    assert read_date(text, now, "past") <= today <= read_date(text, now, "future")
