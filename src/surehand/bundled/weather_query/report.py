"""What both services' replies are read into. Values are in °C, km/h and percent."""

from dataclasses import dataclass
from datetime import date
from typing import Protocol

from .places import Geocoder, Place


@dataclass(frozen=True)
class Current:
    condition: str | None
    temperature: float | None
    feels_like: float | None
    humidity: float | None
    wind_speed: float | None


@dataclass(frozen=True)
class Day:
    date: date
    condition: str | None
    low: float | None
    high: float | None
    precipitation_chance: float | None


class Service(Geocoder, Protocol):
    name: str
    attribution: str
    most_days: int

    async def weather(self, place: Place, days: int) -> tuple[Current, list[Day]]:
        """The weather now, and the days from the place's own today."""
