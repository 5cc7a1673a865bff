from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from surehand.phrases.times import read_date, read_datetime, read_duration, read_range, read_time
from surehand.phrases.unclear import Unclear

NOW = datetime(2025, 5, 14, 10, 20, tzinfo=ZoneInfo("Asia/Shanghai"))  # A Wednesday.
BERLIN = ZoneInfo("Europe/Berlin")


def table(text):
    """Rows of `phrase | phrase => outcome`. An outcome that starts with ! is part of a refusal."""
    rows = [line.strip().split(" => ") for line in text.strip().splitlines()]
    return pytest.mark.parametrize(("phrase", "outcome"), [(p, want) for ps, want in rows for p in ps.split(" | ")])


def check(read, outcome, show=str):
    if outcome.startswith("!"):
        with pytest.raises(Unclear) as caught:
            read()
        assert outcome[1:] in str(caught.value)
        assert not str(caught.value).endswith(".")
    else:
        assert show(read()) == outcome


def wall(instant):
    return instant.isoformat(" ").removesuffix("+08:00").removesuffix(":00")


def ends(span):
    return f"{span[0]} {span[1]}"


@table("""
    2025-6-3 | 2025/06/03 | 2025.6.3 | 20250603 | ２０２５－０６－０３ | 2025-W23-2 | 2025-154 => 2025-06-03
    2025年6月3号 | 二〇二五年六月三日 | 25年6月3日 | 今年6月3日周二 | 下个月3号 | 下個月三號 => 2025-06-03
    June 3, 2025 | 3rd of June 2025 | 03-Jun-2025 | Tue, Jun 3 '25 | the third of next month => 2025-06-03
    June third twenty twenty-five | first Tuesday of next month | Tuesday, June 3 => 2025-06-03
    2025-06-03T00:00:00Z | 2025-06-03 00:00 | 6/3/2025 Tuesday => 2025-06-03
    17/6/2025 | 6/17/2025 | 6/17/25 | June,17,2025 | 6/17 Tuesday | 下个月十七 | day 168 of 2025 => 2025-06-17
    last Friday this month | second to last day of May 2025 | today + 16 days | in 16 more days => 2025-05-30
    下周的今天 | 下周今天 | this day next week | +1w => 2025-05-21
    二〇二五年八月十五 | 今年八月十五号 => 2025-08-15
    去年十二月二 => 2024-12-02
    tomorrow's date => 2025-05-15
    大后天 | in three days | 三天后 | 这周六 | this Saturday | 2 days after tomorrow | coming Sat => 2025-05-17
    day before yesterday | 前天 | 本周一 | 昨天的前一天 | this past Monday => 2025-05-12
    下周二 | next Tuesday | Tuesday next week | 下禮拜二 | 一周后的周二 => 2025-05-20
    下下周一 | Monday two weeks from now | two Mondays from now => 2025-05-26
    月底 | 本月底 | end of this month | last day of the month | 这个月最后一天 => 2025-05-31
    去年今天 | a year ago today | 一年前的今天 => 2024-05-14
    明天(5月15日) | tomorrow, Thursday => 2025-05-15
    6/3/2025 => !is ambiguous: it could be 2025-03-06 or 2025-06-03
    August 9 | 8月9日 => !2024-08-09 or 2025-08-09
    Friday | 周五 => !2025-05-09 or 2025-05-16
    next Saturday | 下一个周六 => !2025-05-17 or 2025-05-24
    last Monday => !2025-05-05 or 2025-05-12
    this Monday => !2025-05-12 or 2025-05-19
    end of next week => !2025-05-23 or 2025-05-25
    55年6月3日 => !its year could be 1955 or 2055
    2025-02-29 | 今年2月30日 => !does not exist: February 2025 has 28 days
    Monday, June 3, 2025 | 2025年6月3日星期一 => !2025-06-03 is a Tuesday, not a Monday
    Monday, June 3 => !it could be 2024-06-03, or have a slip in it, as 2025-06-03 is a Tuesday
    tomorrow, May 20 => !contradicts itself
    2025-06-03 08:00 | tomorrow evening | 今晚 | in 2 hours => !names a time of day
    June 2025 | 下周 => !not one day
    下月初 | around June 3 | 大概明天 | 过几天 => !is approximate
    三四天后 => !no exact number
    1748908800 => !Unix
    6/3/25 => !it could be 2025-03-06 or 2025-06-03
    03-Jun-25 => !it could be 2003-06-25 or 2025-06-03
    10.5.2 => !four-digit year
    the next day | the following Friday | same day next week | 次日 => !another period
    今年八月十五 | 七月七 => !lunar
    Christmas 2025 | 明年春节 => !holiday
    in 5 business days => !working days
    0000-01-01 | in 99999999999 days => !out of range
    by Friday | 5日前 | 2000年前 | 过两天 | the first day | 7 | tomorrow yesterday | 03062025 => !is not a date
""")
def test_dates(phrase, outcome):
    check(lambda: read_date(phrase, NOW), outcome)


@table("""
    August 9 | 8月9日 => 2025-08-09 2024-08-09
    May 14 | 14号 => 2025-05-14 2025-05-14
    Feb 29 => 2028-02-29 2024-02-29
    the 31st => 2025-05-31 2025-03-31
    Monday | 星期一 | this Monday => 2025-05-19 2025-05-12
""")
def test_a_direction_settles_what_is_left_out(phrase, outcome):
    assert ends([read_date(phrase, NOW, "future"), read_date(phrase, NOW, "past")]) == outcome


def test_a_direction_does_not_settle_the_rest():
    check(lambda: read_date("Wednesday", NOW, "future"), "!2025-05-14 or 2025-05-21")
    check(lambda: read_date("3/6", NOW, "future"), "!2025-06-03 or 2026-03-06")
    check(lambda: read_date("next Saturday", NOW, "future"), "!is ambiguous")
    check(lambda: read_datetime("May 14 8am", NOW, "future"), "!is ambiguous")
    check(lambda: read_datetime("Wednesday 8am", NOW, "future"), "2025-05-21 08:00", wall)


@table("""
    明早七点半 | tomorrow 7:30am | half past seven tomorrow morning | 明天 07:30 | 2025-5-15 7:30 => 2025-05-15 07:30
    20250515T0730 | 20250515073000 | Thu May 15 07:30:00 2025 | in 1 day at 7.30 a.m. => 2025-05-15 07:30
    下午三点一刻 | 15:15 | quarter past 3 pm | 今天15点15分 | three fifteen pm => 2025-05-14 15:15
    下午差五分四点 | 下午四点差五分 | 5 minutes to 4 pm => 2025-05-14 15:55
    下周三上午十点 | next week Wednesday at 10 in the morning | 下周三10:00 => 2025-05-21 10:00
    next Monday at noon | 下周一中午12点 | 下周一12点 => 2025-05-19 12:00
    今晚十二点 | midnight | tonight at midnight | 今天24点 | 明天0点 | tomorrow 12am => 2025-05-15 00:00
    今晚1点 | 明天凌晨1点 | tonight at 1 => 2025-05-15 01:00
    一个半小时后 | in an hour and a half | 90 min from now | in 1h30m => 2025-05-14 11:50
    明天这个时候 | this time tomorrow | 明天此时 => 2025-05-15 10:20
    下周这个时候 | this time next week => 2025-05-21 10:20
    tomorrow evening 7.30 | seven thirty tomorrow night | tomorrow 1930 hrs | 明天晚上7.30 => 2025-05-15 19:30
    May 15, 2025 - 11am | 2025-05-15_11:00 | an hour before noon tomorrow => 2025-05-15 11:00
    now-15m | 15 minutes back => 2025-05-14 10:05
    same time tomorrow => !another period
    Thu, 15 May 2025 07:30:00 -0400 | 2025-05-15T07:30-04:00 => 2025-05-15 07:30:00-04
    May 15 2025 07:30 America/New_York | 2025-05-15T07:30:00-04:00[America/New_York] => 2025-05-15 07:30:00-04
    2025-05-15 07:30 GMT+8 | 北京时间明天早上7点半 => 2025-05-15 07:30
    tomorrow 4:00 | 明天4点 | tomorrow at four => !2025-05-15T04:00:00+08:00 or 2025-05-15T16:00:00+08:00
    8am | 凌晨1点 | tomorrow at midnight | 明天晚上1点 | 明天上午12点 => !is ambiguous
    tomorrow 9am America/Los_Angeles => !2025-05-14T09:00:00-07:00 or 2025-05-15T09:00:00-07:00
    2025-05-15 | in 2 days => !names a day but no time of day
    tomorrow afternoon | 明晚 => !no hour
    tomorrow 9am CST => !abbreviation
    tomorrow 9am Asia/Atlantis => !not known
    2025-05-15T07:30:00+02:00[Asia/Tokyo] | 明天上午15点 | tomorrow 15:00 am => !contradicts itself
    tomorrow 25:00 | tomorrow 10:61 => !does not exist
    明天下午3点左右 | 明天下午三点多 => !is approximate
    2025-05-15 09:00-10:00 | tomorrow 3-4pm | tomorrow 10 to 11 am => !is not a date and time
""")
def test_instants(phrase, outcome):
    check(lambda: read_datetime(phrase, NOW), outcome, wall)


def test_a_time_that_has_gone_by_follows_the_direction():
    assert wall(read_datetime("8am", NOW, "future")) == "2025-05-15 08:00"
    assert wall(read_datetime("8am", NOW, "past")) == "2025-05-14 08:00"
    assert wall(read_datetime("23:30", NOW, "past")) == "2025-05-13 23:30"
    assert wall(read_datetime("23:30", NOW.replace(hour=0), "past")) == "2025-05-13 23:30"
    assert wall(read_datetime("10:20", NOW, "past")) == "2025-05-14 10:20"
    assert wall(read_datetime("midnight", NOW, "past")) == "2025-05-14 00:00"
    assert wall(read_datetime("昨晚11点半", NOW, "past")) == "2025-05-13 23:30"
    assert wall(read_datetime("1 at night", NOW, "past")) == "2025-05-14 01:00"


def test_changes_of_clocks():
    eve = datetime(2025, 3, 29, 12, tzinfo=BERLIN)
    assert read_datetime("in 24 hours", eve).isoformat() == "2025-03-30T13:00:00+02:00"
    assert read_datetime("in 1 day at noon", eve).isoformat() == "2025-03-30T12:00:00+02:00"
    check(lambda: read_datetime("in 1 day and 2 hours", eve), "!is ambiguous")
    check(lambda: read_datetime("tomorrow 02:30", eve), "!does not exist")
    check(lambda: read_datetime("2025-10-26 02:30", eve), "!02:30:00+02:00 or 2025-10-26T02:30:00+01:00")
    second_pass = datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=BERLIN)
    assert read_datetime("now", second_pass).astimezone(UTC) == second_pass.astimezone(UTC)


@table("""
    07:05 | 7:05 am | 早上七点零五分 | 7:05:00 => 07:05:00
    晚上8点 | 8 p.m. | 20点 | 8 in the evening => 20:00:00
    midnight | 晚上12点 => 00:00:00
    14:30Z => 14:30:00+00:00
    7:05 | 七点零五 => !07:05:00 or 19:05:00
    tomorrow 8pm => !names a day
    24:00 => !end of a day
    14:30 Europe/Paris => !give the offset
""")
def test_times_of_day(phrase, outcome):
    check(lambda: read_time(phrase, NOW), outcome)


@table("""
    一个半小时 | 一小时三十分钟 | 1.5h | 1h30m | 01:30:00 | pt90m | one and a half hours | 一点五小时 => 1:30:00
    一刻钟 | quarter of an hour | 900 secs => 0:15:00
    两周一天 | P2W1D | 2 weeks, 1 day => 15 days, 0:00:00
    a second | one second | 1000ms => 0:00:01
    -PT1H | -1 day, 23:00:00 => -1 day, 23:00:00
    2 months | P1Y | 半年 => !no fixed length
    45 => !has no unit
    2:15 => !PT2H15M or PT2M15S
    6M => !minutes or months
    十几分钟 | about an hour => !is approximate
    99999999999999 days => !out of range
    5-10 minutes | 5m 10m | 1½ hours | 半天 | twenty thirty minutes | PT => !is not a duration
""")
def test_durations(phrase, outcome):
    check(lambda: read_duration(phrase), outcome)


@table("""
    近7天 | last 7 days | past week | 最近一周 => 2025-05-08 2025-05-14
    过去三个月 | over the last three months => 2025-02-15 2025-05-14
    未来三天 | next 3 days | within 3 days | 从今天起三天 | today to Friday => 2025-05-14 2025-05-16
    本季度 | this quarter | 2025Q2 | Q2-2025 | 今年第二季度 | 2025年4-6月 | Apr-Jun 2025 => 2025-04-01 2025-06-30
    2025-04-01/2025-06-30 | 2025-04-01/P3M | 2025-04-01到2025-06-30 | 20250401-20250630 => 2025-04-01 2025-06-30
    2025-04-01 00:00:00 ~ 2025-06-30 23:59:59 | between April and the end of June 2025 => 2025-04-01 2025-06-30
    上半年 | H1 2025 | first half of this year | 今年前六个月 => 2025-01-01 2025-06-30
    last 2 quarters | Oct 2024 to March => 2024-10-01 2025-03-31
    这周末 | this weekend | the weekend of May 17, 2025 => 2025-05-17 2025-05-18
    下周一到周五 | 下周一至五 | next week from Monday to Friday | May 19-23, 2025 => 2025-05-19 2025-05-23
    19-23 May 2025 | 2025年5月19日至23日 | Mon May 19 to Fri May 23 => 2025-05-19 2025-05-23
    2025-W21 | week of May 21 2025 | week 21 of 2025 => 2025-05-19 2025-05-25
    ytd | year to date | 年初至今 | 今年以来 | since January | 2025年1月1日至今 => 2025-01-01 2025-05-14
    Dec 20, 2024 to Jan 5 | Dec 20 to Jan 5, 2025 => 2024-12-20 2025-01-05
    yesterday | 昨天 => 2025-05-13 2025-05-13
    明天和后天 | 明后两天 | 2025.5.15-5.16 | from tomorrow for 2 days => 2025-05-15 2025-05-16
    the 2 days before May 17 2025 => 2025-05-15 2025-05-16
    今后两天 | 今明两天 | today and tomorrow => 2025-05-14 2025-05-15
    昨天和明天 | Q1 and Q3 2025 => !do not adjoin
    past calendar month | in the last full month | last_month => 2025-04-01 2025-04-30
    last 3 full months => 2025-02-01 2025-04-30
    last 7 days excluding today | 7 days ending yesterday => 2025-05-07 2025-05-13
    rest of May | 今天到月底 => 2025-05-14 2025-05-31
    6/1/2025-6/15/2025 | 1/6/2025 - 15/6/2025 | next month from 1 to 15 => 2025-06-01 2025-06-15
    -7d => !one day or all the days
    the 1980s | 1980-1989 => 1980-01-01 1989-12-31
    March | Q3 | 三天内 | the last month | next weekend | first week of June 2025 | 3/4/2025 - 5/4/2025 => !is ambiguous
    2025-06-10 to June 5 | 2025年6月10日到5日 | 2025-06-10/2025-06-01 => !ends before it starts
    2025-W53 => !does not exist
    last 0 days => !covers no days
    last 24 hours => !whole number of days
    2024 to the start of 2025 => !may or may not
    月底 | 2 weeks ago => !rather than a period
    去年同期 | the following week => !another period
    FY2025 => !fiscal
    until Friday | 10年 | 上世纪 | last year to date | last month last year | last 3 calendar months => !is not a range
""")
def test_ranges(phrase, outcome):
    check(lambda: read_range(phrase, NOW), outcome, ends)


def test_a_range_follows_the_direction_as_a_whole():
    assert ends(read_range("Dec 20 to Jan 5", NOW, "future")) == "2025-12-20 2026-01-05"
    assert ends(read_range("Dec 20 to Jan 5", NOW, "past")) == "2024-12-20 2025-01-05"
    assert ends(read_range("May", NOW, "past")) == "2025-05-01 2025-05-31"


def test_a_short_month_ends_a_window_but_names_no_day():
    now = datetime(2025, 1, 31, tzinfo=UTC)
    assert ends(read_range("next 1 month", now)) == "2025-01-31 2025-02-28"
    assert ends(read_range("past month", now + timedelta(days=59))) == "2025-03-01 2025-03-31"
    check(lambda: read_date("in a month", now), "!February 2025 has 28 days")


def test_long_and_empty_text():
    check(lambda: read_date("today" + " " * 200, NOW), "!is too long")
    check(lambda: read_date("", NOW), "!is not a date")
