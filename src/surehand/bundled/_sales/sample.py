"""Made-up orders, for when no database is configured."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date
from pathlib import Path
from random import Random

from surehand import DateRange
from surehand.bundled._sales.orders import day_edges

_REGIONS = ["华东"] * 4 + ["华南"] * 3 + ["华北"] * 2 + ["西部"]
_CHANNELS = ["线上"] * 5 + ["线下"] * 3 + ["代理商"] * 2
_PRICES = [("手机", 3200), ("电脑", 5600), ("家电", 2100), ("配件", 160)]


def write_sample(file: Path, year: int) -> None:
    """All of that year and of the two before it, so that even "last year" has a year to be compared with."""
    days = day_edges(DateRange(date(year - 2, 1, 1), date(year, 12, 31)))[:-1]
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("create table sales_orders (ordered_at, region, channel, product_line, amount)")
        connection.executemany("insert into sales_orders values (?, ?, ?, ?, ?)", (o for d in days for o in _orders(d)))
        connection.execute("create index by_time on sales_orders (ordered_at)")


def _orders(day: date) -> Iterator[tuple[str, str, str, str, str]]:
    """They follow from the day alone, and `random()` is the one method that Python keeps the same across versions."""
    draw = Random(day.toordinal()).random
    season = 1 + 0.15 * math.cos(2 * math.pi * (day.month - 11) / 12)
    weekend = 1.25 if day.weekday() >= 5 else 1
    festival = 2.5 if (day.month, day.day) in ((6, 18), (11, 11)) else 1
    growth = min(max(1 + 0.1 * (day.year - 2025), 0.5), 3)
    for _ in range(int(30 * season * weekend * festival * growth * (0.85 + 0.3 * draw()))):
        minute, (line, price) = int(draw() * 24 * 60), _PRICES[int(draw() * len(_PRICES))]
        region, channel = _REGIONS[int(draw() * len(_REGIONS))], _CHANNELS[int(draw() * len(_CHANNELS))]
        yield (
            f"{day} {minute // 60:02}:{minute % 60:02}:00",
            region,
            channel,
            line,
            f"{price * (0.6 + 0.8 * draw()):.2f}",
        )
