"""The shape of a result. Money is `Decimal`, which JSON carries as text."""

from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from surehand import DateRange

Step = Literal["day", "week", "month"]


class Point(BaseModel):
    """The sales of a day, or of the days from this one to the next point."""

    date: date
    total: Decimal
    orders: int


class Comparison(BaseModel):
    """An earlier period, and the change since."""

    period: DateRange
    total: Decimal
    orders: int
    change_percent: float | None = Field(description="Null if the earlier total is not above zero.")
    complete: bool = Field(description="False if the database's first order is later than this period's first day.")


class Figures(BaseModel):
    """The sales of one period."""

    sample: bool = Field(description="True if the data is made up, because no database is configured.")
    period: DateRange = Field(description="The days that were counted. None is later than today.")
    includes_today: bool = Field(description="If so, the last day is not over.")
    timezone: str
    filters: dict[str, str]
    currency: str
    total: Decimal
    orders: int
    previous_period: Comparison
    year_before: Comparison
    best_day: Point | None
    summary: dict[str, str] = Field(description="The figures in words, under zh and en.")


class Trend(Figures):
    """The sales of one period, and their course."""

    step: Step = Field(description="The first and the last week or month may be partial.")
    series: list[Point]
