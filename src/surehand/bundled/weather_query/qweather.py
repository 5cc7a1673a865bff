"""QWeather (和风天气), on its v1 paths. Its terms forbid keeping the places, and repeating a request that failed."""

import time
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import SecretStr
from pydantic_settings import BaseSettings

from surehand.bundled._services import Client, json_of
from surehand.bundled._setup import needs_extra, not_set_up

from .places import Place, fold
from .report import Current, Day

with needs_extra():
    import httpx2
    import jwt


class QWeatherSettings(BaseSettings, env_prefix="QWEATHER_", env_ignore_empty=True):
    api_host: str | None = None
    api_key: SecretStr | None = None
    project_id: str | None = None
    credential_id: str | None = None
    private_key: SecretStr | None = None

    @property
    def is_chosen(self) -> bool:
        """Half a setup counts, so that it is reported and not passed over."""
        return any(self.model_dump().values())

    def base_url(self) -> str:
        if not self.api_host:
            raise not_set_up("QWEATHER_API_HOST is not set (QWeather's console shows the account's own host)")
        return (self.api_host if "://" in self.api_host else f"https://{self.api_host}").rstrip("/")

    def credential(self) -> dict[str, str]:
        """The service takes exactly one. A JWT comes first, since it has no daily cap."""
        if not self.private_key:
            if not self.api_key:
                raise not_set_up("QWEATHER_API_KEY, or QWEATHER_PRIVATE_KEY for a JWT, must be set")
            return {"X-QW-Api-Key": self.api_key.get_secret_value()}
        if missing := [name for name in ("project_id", "credential_id") if not getattr(self, name)]:
            raise not_set_up(f"a JWT also needs {' and '.join(f'QWEATHER_{name.upper()}' for name in missing)}")
        issued = int(time.time()) - 30  # Our clock may be ahead of theirs.
        claims = {"sub": self.project_id, "iat": issued, "exp": issued + 900}
        pem = self.private_key.get_secret_value().replace("\\n", "\n")
        try:
            token = jwt.encode(claims, pem, "EdDSA", {"kid": self.credential_id, "typ": None})
        except (ValueError, TypeError, AttributeError, jwt.PyJWTError):
            raise not_set_up("QWEATHER_PRIVATE_KEY is not an Ed25519 private key in PEM form") from None
        return {"Authorization": f"Bearer {token}"}


class QWeather:
    name = "QWeather"
    attribution = "和风天气 QWeather (https://developer.qweather.com/attribution.html)"
    most_days = 10

    def __init__(self, client: Client, settings: QWeatherSettings, language: str) -> None:
        self.client = client
        self.base_url = settings.base_url()
        self.headers = settings.credential()
        self.language = language

    async def look_up(self, name: str, country_code: str | None) -> list[Place]:
        within = {"range": country_code.lower()} if country_code else {}
        response = await self._get("/geo/v2/city/lookup", location=name, number=20, **within)
        if response.status_code == 400 and "location" in response.text.lower():
            return []
        return [place_of(row) for row in self._json(response)["location"]]

    def stands_out(self, first: Place, others: list[Place]) -> bool:
        return first.is_major and first.weight - others[0].weight >= 10

    async def weather(self, place: Place, days: int) -> tuple[Current, list[Day]]:
        where = f"{place.latitude:.2f}/{place.longitude:.2f}"
        now = self._json(await self._get(f"/weather/v1/current/{where}"))
        daily = self._json(await self._get(f"/weather/v1/daily/{where}", days=days))
        current = Current(
            now["condition"]["text"],
            now["temperature"]["value"],
            now["feelsLike"]["value"],
            round(now["humidity"] * 100),
            now["wind"]["speed"]["value"] * 3.6,
        )
        return current, [day_of(row, ZoneInfo(place.timezone)) for row in daily["days"]]

    async def _get(self, path: str, **query: Any) -> httpx2.Response:
        return await self.client.get(self.base_url + path, params=query | {"lang": self.language}, headers=self.headers)

    def _json(self, response: httpx2.Response) -> Any:
        check = "QWEATHER_API_KEY or the JWT's settings" if response.status_code == 401 else "QWEATHER_API_HOST"
        return json_of(
            response, self.name, f"{check} and the account's credit" if response.status_code == 403 else check
        )


def place_of(row: dict[str, str]) -> Place:
    rank = int(row.get("rank", 100))  # The lower, the more important.
    return Place(
        name=row["name"],
        district=row["adm2"],
        region=row["adm1"],
        country=row["country"],
        country_code="",
        latitude=float(row["lat"]),
        longitude=float(row["lon"]),
        timezone=row["tz"],
        weight=-rank,
        is_major=rank <= 25 and fold(row["name"]) == fold(row["adm2"]),  # A capital's districts rank high too.
    )


def day_of(row: dict[str, Any], zone: ZoneInfo) -> Day:
    chance = max(row[half]["precipitation"]["probability"] for half in ("daytime", "nighttime"))
    return Day(
        datetime.fromisoformat(row["forecastStartTime"]).astimezone(zone).date(),  # It is given in UTC.
        row["daytime"]["condition"]["text"],
        row["temperatureMin"]["value"],
        row["temperatureMax"]["value"],
        round(chance * 100),
    )
