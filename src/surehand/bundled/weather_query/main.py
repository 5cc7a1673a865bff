"""The weather of a city, in one shape from either service."""

import datetime
from dataclasses import asdict
from typing import Any

from surehand import Context, Inject, SkillError
from surehand.bundled._services import Client, outages

from .open_meteo import OpenMeteo, OpenMeteoSettings
from .places import COUNTRY_CODES, HAN, find
from .qweather import QWeather, QWeatherSettings
from .report import Current, Day, Service

USUAL_DAYS = 7
UNITS = {"metric": {"temperature": "°C", "wind_speed": "km/h"}, "imperial": {"temperature": "°F", "wind_speed": "mph"}}
PLACE = ("label", "name", "region", "country", "latitude", "longitude", "timezone")


async def run(
    city: str,
    units: str,
    client: Inject[Client],
    qweather: Inject[QWeatherSettings],
    open_meteo: Inject[OpenMeteoSettings],
    context: Context,
    date: datetime.date | None = None,
    country_code: str | None = None,
) -> dict[str, Any]:
    language = "zh" if HAN.search(city) else "en"
    service: Service = (
        QWeather(client, qweather, language) if qweather.is_chosen else OpenMeteo(client, open_meteo, language)
    )
    country = COUNTRY_CODES.get(country_code.lower(), country_code).upper() if country_code else None
    with outages(service.name):
        place = await find(service, city, country)
        current, days = await service.weather(place, service.most_days if date else USUAL_DAYS)
        days = [day_on(date, days, context.local_now().date())] if date else days
        return {
            "place": {name: getattr(place, name) for name in PLACE},
            "current": converted(current, units),
            "forecast": [converted(day, units) | {"date": day.date.isoformat()} for day in days],
            "units": UNITS[units],
            "provider": service.name,
            "attribution": service.attribution,
        }


def day_on(date: datetime.date, days: list[Day], today: datetime.date) -> Day:
    if date == today:  # The caller's today may be over in a city further east.
        date = max(date, days[0].date)
    for day in days:
        if day.date == date:
            return day
    raise SkillError(
        f"There is no forecast for {date}, only for {days[0].date} to {days[-1].date}.",
        "invalid_arguments",
        field="date",
    )


def converted(weather: Current | Day, units: str) -> dict[str, Any]:
    values = asdict(weather)
    for name in values.keys() & {"temperature", "feels_like", "low", "high", "wind_speed"}:
        if (value := values[name]) is not None:
            if units == "imperial":
                value = value / 1.609344 if name == "wind_speed" else value * 1.8 + 32
            values[name] = round(value, 1)
    return values
