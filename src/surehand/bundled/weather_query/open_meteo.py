"""Open-Meteo, which needs no key."""

from datetime import date
from typing import Any

from pydantic import HttpUrl
from pydantic_settings import BaseSettings

from surehand.bundled._services import Client, json_of

from .places import HAN, Place, fold
from .report import Current, Day

CURRENT = ("weather_code", "temperature_2m", "apparent_temperature", "relative_humidity_2m", "wind_speed_10m")
DAILY = ("weather_code", "temperature_2m_min", "temperature_2m_max", "precipitation_probability_max")
CONDITIONS = {
    0: ("晴", "Clear"),
    1: ("少云", "Mainly clear"),
    2: ("多云", "Partly cloudy"),
    3: ("阴", "Overcast"),
    **dict.fromkeys((45, 48), ("雾", "Fog")),
    **dict.fromkeys((51, 53, 55), ("毛毛雨", "Drizzle")),
    **dict.fromkeys((56, 57), ("冻毛毛雨", "Freezing drizzle")),
    61: ("小雨", "Light rain"),
    63: ("中雨", "Moderate rain"),
    65: ("大雨", "Heavy rain"),
    **dict.fromkeys((66, 67), ("冻雨", "Freezing rain")),
    71: ("小雪", "Light snow"),
    73: ("中雪", "Moderate snow"),
    75: ("大雪", "Heavy snow"),
    77: ("米雪", "Snow grains"),
    **dict.fromkeys((80, 81), ("阵雨", "Showers")),
    82: ("强阵雨", "Violent showers"),
    **dict.fromkeys((85, 86), ("阵雪", "Snow showers")),
    95: ("雷阵雨", "Thunderstorm"),
    **dict.fromkeys((96, 99), ("雷阵雨伴有冰雹", "Thunderstorm with hail")),
}


class OpenMeteoSettings(BaseSettings, env_prefix="OPEN_METEO_", env_ignore_empty=True):
    base_url: HttpUrl = HttpUrl("https://api.open-meteo.com")
    geocoding_url: HttpUrl = HttpUrl("https://geocoding-api.open-meteo.com")


class OpenMeteo:
    name = "Open-Meteo"
    attribution = "Weather data by Open-Meteo.com (CC BY 4.0)"
    most_days = 16

    def __init__(self, client: Client, settings: OpenMeteoSettings, language: str) -> None:
        self.client = client
        self.settings = settings
        self.language = language

    async def look_up(self, name: str, country_code: str | None) -> list[Place]:
        # Two characters must match exactly, and a city may be listed either way: 北京 alone finds only villages.
        spellings = dict.fromkeys((f"{fold(name)}市", name, fold(name))) if HAN.match(name) else [name]
        query = {"count": 100, "language": self.language} | ({"countryCode": country_code} if country_code else {})
        url = self.settings.geocoding_url
        replies = [await self._get(url, "search", query | {"name": each}) for each in spellings]
        return [place_of(row) for reply in replies for row in reply.get("results", ())]

    def stands_out(self, first: Place, others: list[Place]) -> bool:
        rival = others[0].weight
        if first.is_capital:
            return True
        if first.is_major:  # A rival that is a large city itself takes more to rule out.
            return first.weight > rival * (10 if rival >= 300_000 else 3)
        return first.weight > rival * 10 and len(others) < 4

    async def weather(self, place: Place, days: int) -> tuple[Current, list[Day]]:
        where = {"latitude": place.latitude, "longitude": place.longitude, "timezone": place.timezone or "auto"}
        what = {"current": ",".join(CURRENT), "daily": ",".join(DAILY), "forecast_days": days}
        reply = await self._get(self.settings.base_url, "forecast", where | what)
        code, *now = (reply["current"][name] for name in CURRENT)
        rows = zip(*(reply["daily"][name] for name in ("time", *DAILY)), strict=True)
        forecast = [Day(date.fromisoformat(day), self._condition(code), *rest) for day, code, *rest in rows]
        return Current(self._condition(code), *now), forecast

    def _condition(self, code: int | None) -> str | None:
        return CONDITIONS[code][self.language == "en"] if code in CONDITIONS else None

    async def _get(self, base: HttpUrl, path: str, query: dict[str, Any]) -> Any:
        response = await self.client.get(f"{str(base).rstrip('/')}/v1/{path}", params=query)
        return json_of(response, self.name, "OPEN_METEO_BASE_URL and OPEN_METEO_GEOCODING_URL")


def place_of(row: dict[str, Any]) -> Place:
    people, kind = row.get("population") or 0, row.get("feature_code")
    return Place(
        name=row["name"],
        district=row.get("admin2", ""),
        region=row.get("admin1", ""),
        country=row.get("country", ""),
        country_code=row.get("country_code", ""),
        latitude=row["latitude"],
        longitude=row["longitude"],
        timezone=row.get("timezone", ""),
        weight=people,
        is_major=people >= 500_000 or kind in ("PPLC", "PPLA"),  # The seat of a country or of a province.
        is_capital=kind == "PPLC",
    )
