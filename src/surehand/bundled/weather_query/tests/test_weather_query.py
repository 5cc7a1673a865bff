"""Both services are stand-ins on loopback. The places are made up to have the traps that real geocoders have."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from surehand import Context, Dialogue, SkillSet
from surehand.bundled._stand_in import StandIn, settings_of

CONTEXT = Context(now=datetime(2027, 3, 1, 9), timezone="Asia/Shanghai")
DAYS = [date(2027, 3, 1) + timedelta(days) for days in range(16)]
KEY = Ed25519PrivateKey.generate()
PEM = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
GEONAMES = {  # name, region, country, latitude, population, kind
    "北京": [("北京", "重庆市", "CN", 30.7, None, "PPL"), ("北京", "四川", "CN", 31.5, None, "PPL")],
    "北京市": [("北京市", "北京市", "CN", 39.9, 19_000_000, "PPLC")],
    "杭州": [("杭州", "四川", "CN", 29.0, None, "PPL"), ("杭州", "浙江", "CN", 30.3, 9_000_000, "PPLA")],
    "朝阳": [("朝阳", "辽宁", "CN", 41.6, 410_000, "PPLA2"), ("朝阳", "北京市", "CN", 39.9, 3_400_000, "PPLA3")],
    "shanghai": [("Shanghai", "Shanghai", "CN", 31.2, 24_000_000, "PPLA"), ("Shanghai", "Ohio", "US", 40, 90, "PPL")],
    "xian": [("Xiangyang", "Hubei", "CN", 32.0, 1_300_000, "PPLA2"), ("Xi’an", "Shaanxi", "CN", 34.3, 9e6, "PPLA")],
    "bombay": [("Mumbai", "Maharashtra", "IN", 19.1, 12_000_000, "PPLA"), ("Bombay", "New York", "US", 45, 900, "PPL")],
    "paris": [("Paris", "Île-de-France", "FR", 48.9, 2_100_000, "PPLC"), ("Paris", "Texas", "US", 33.7, 25_000, "PPL")],
    "spring": [("Springfield", "Missouri", "US", 37.2, 170_000, "PPLA2")],
    "springfield": [
        ("Springfield", "Missouri", "US", 37.2, 170_000, "PPLA2"),
        ("Springfield", "Illinois", "US", 39.8, 114_000, "PPLA"),
    ],
}
QWEATHER_PLACES = {  # name, city, province, latitude, rank
    "北京": [("北京", "北京", "北京市", "39.90499", "10"), ("海淀", "北京", "北京市", "39.95607", "15")],
    "西安": [("西安", "西安", "陕西省", "34.34321", "11"), ("西安", "辽源", "吉林省", "42.92041", "35")],
    "朝阳": [("朝阳", "北京", "北京市", "39.92149", "15"), ("朝阳", "朝阳", "辽宁省", "41.57676", "33")],
}


def open_meteo(request):
    if request.path == "/v1/search":
        keys = ("name", "admin1", "country_code", "latitude", "population", "feature_code")
        rows = [dict(zip(keys, row, strict=True)) for row in GEONAMES.get(request.query["name"].lower(), [])]
        rows = [row for row in rows if request.query.get("countryCode") in (None, row["country_code"])]
        rows = [row | {"longitude": 100, "timezone": "Asia/Shanghai"} for row in rows]
        return 200, {"results": rows} if rows else {}
    now = {"weather_code": 0, "temperature_2m": 10, "apparent_temperature": 5}
    now |= {"relative_humidity_2m": 40, "wind_speed_10m": 18}
    days = DAYS[: int(request.query["forecast_days"])]
    each = {"weather_code": 61, "temperature_2m_min": 0, "precipitation_probability_max": 70}
    daily = {name: [value] * len(days) for name, value in each.items()}
    daily |= {"time": list(map(str, days)), "temperature_2m_max": [10 + day.day for day in days]}
    return 200, {"current": now, "daily": daily}


def qweather(request):
    if request.path == "/geo/v2/city/lookup":
        keys, more = (
            ("name", "adm2", "adm1", "lat", "rank"),
            {"lon": "116.40529", "country": "中国", "tz": "Asia/Shanghai"},
        )
        if rows := QWEATHER_PLACES.get(request.query["location"]):
            return 200, {"code": "200", "location": [dict(zip(keys, row, strict=True)) | more for row in rows]}
        return 400, {"error": {"status": 400, "title": "No Such Location"}}
    if request.path.startswith("/weather/v1/current/"):
        now = {"condition": {"text": "晴"}, "temperature": {"value": 10}, "feelsLike": {"value": 5}}
        return 200, now | {"humidity": 0.4, "wind": {"speed": {"value": 5, "unit": "m/s"}}}
    days = [
        {
            "forecastStartTime": f"{day - timedelta(1)}T16:00Z",
            "temperatureMin": {"value": 0},
            "temperatureMax": {"value": 10 + day.day},
            "daytime": {"condition": {"text": "小雨"}, "precipitation": {"probability": 0.2}},
            "nighttime": {"condition": {"text": "中雨"}, "precipitation": {"probability": 0.7}},
        }
        for day in DAYS[: int(request.query["days"])]
    ]
    return (200, {"days": days}) if len(days) <= 10 else (400, {"error": {"title": "Invalid Parameter"}})


@pytest.fixture
async def skills(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in settings_of(("QWEATHER_", "OPEN_METEO_", "SUREHAND_")):
        monkeypatch.delenv(name)
    async with SkillSet.load(Path(__file__).parent.parent) as skills:
        yield skills


@pytest.fixture(autouse=True)
def server(skills, monkeypatch):
    with StandIn(lambda request: (open_meteo if request.path.startswith("/v1/") else qweather)(request)) as server:
        monkeypatch.setenv("OPEN_METEO_BASE_URL", server.url)
        monkeypatch.setenv("OPEN_METEO_GEOCODING_URL", server.url)
        yield server


@pytest.fixture
def with_qweather(server, monkeypatch):
    monkeypatch.setenv("QWEATHER_API_HOST", server.url)
    monkeypatch.setenv("QWEATHER_API_KEY", "qw-test-key")


@pytest.fixture(params=["Open-Meteo", "QWeather"])
def provider(request):
    if request.param == "QWeather":
        request.getfixturevalue("with_qweather")
    return request.param


async def ask(skills, city, context=CONTEXT, **more):
    return await skills.call("weather_query", {"city": city, **more}, context=context)


async def test_both_services_give_one_shape(skills, server, provider):
    value = (await ask(skills, "北京")).unwrap()
    assert value["provider"] == provider and provider in value["attribution"]
    assert value["place"]["region"] == "北京市" and len(value["forecast"]) == 7
    assert value["current"] == {"condition": "晴", "temperature": 10, "feels_like": 5, "humidity": 40, "wind_speed": 18}
    day = {"date": "2027-03-02", "condition": "小雨", "low": 32, "high": 53.6, "precipitation_chance": 70}
    value = (await ask(skills, "北京", date="明天", units="华氏度")).unwrap()
    assert value["forecast"] == [day] and value["current"]["wind_speed"] == 11.2
    assert len({request.client_port for request in server.requests}) == 1


async def test_the_place_that_was_asked_for_is_found(skills, server):
    regions = {"杭州": "浙江", "杭州市": "浙江", "Shanghai": "Shanghai", "xian": "Shaanxi", "Bombay": "Maharashtra"}
    regions |= {"Paris": "Île-de-France", "Paris, USA": "Texas", "Springfield Illinois": "Illinois"}
    regions |= {"辽宁朝阳": "辽宁", "北京市朝阳区": "北京市", "朝阳，辽宁省": "辽宁"}
    for city, region in regions.items():
        place = (await ask(skills, city)).unwrap()["place"]
        assert place["region"] == region and float(server.requests[-1].query["latitude"]) == place["latitude"]
    assert (await ask(skills, "Paris", country_code="us")).value["place"]["region"] == "Texas"


async def test_an_ambiguous_name_gets_choices_that_work(skills, provider):
    for city in ["朝阳", "Springfield"] if provider == "Open-Meteo" else ["朝阳"]:
        error = (await ask(skills, city)).error
        choices = [line.partition(". ")[2] for line in error.message.splitlines()[1:]]
        assert error.code == "invalid_arguments" and len(choices) == 2
        assert [(await ask(skills, choice)).value["place"]["label"] for choice in choices] == choices


async def test_a_place_that_is_only_like_it_is_not_taken(skills):
    for city in ("Spring", "Springfield, Oregon"):
        error = (await ask(skills, city)).error
        assert error.code == "not_found" and "Springfield, Missouri" in error.message


async def test_days_outside_the_forecast(skills, provider):
    assert "only for 2027-03-01 to" in (await ask(skills, "北京", date="2027-04-01")).error.message
    assert not (await ask(skills, "北京", date="2027-02-28")).ok
    still_yesterday = Context(now=datetime(2027, 2, 28, 18), timezone="America/Los_Angeles")
    assert (await ask(skills, "北京", still_yesterday, date="today")).value["forecast"][0]["date"] == "2027-03-01"


async def test_an_outage_is_not_an_unknown_place(skills, server, provider):
    assert (await ask(skills, "没有这个地方")).error.code == "not_found"
    for reply, code in [((500, {}), "unavailable"), ((200, b"<html>"), "unavailable"), ((429, {}), "rate_limited")]:
        server.answer, server.requests = lambda _, reply=reply: reply, []
        error = (await ask(skills, "北京")).error
        assert (error.code, error.retryable, len(server.requests)) == (code, True, 1)


async def test_qweather_with_a_key(skills, server, with_qweather):
    assert (await ask(skills, "西安", country_code="CN")).value["place"]["label"] == "西安, 陕西省, 中国"
    lookup, now, _ = server.requests
    assert lookup.query["range"] == "cn" and now.path == "/weather/v1/current/34.34/116.41"
    assert now.headers["X-QW-Api-Key"] == "qw-test-key" and "Authorization" not in now.headers
    server.answer = lambda _: (401, {"error": {"status": 401}})
    error = (await ask(skills, "西安")).error
    assert "QWEATHER_API_KEY" in error.message and not error.retryable


async def test_qweather_with_a_jwt(skills, server, with_qweather, monkeypatch):
    for name, value in {"PRIVATE_KEY": PEM, "PROJECT_ID": "project", "CREDENTIAL_ID": "credential"}.items():
        monkeypatch.setenv(f"QWEATHER_{name}", value)
    assert (await ask(skills, "北京")).ok
    headers = server.requests[-1].headers
    token = jwt.decode_complete(headers["Authorization"].removeprefix("Bearer "), KEY.public_key(), ["EdDSA"])
    assert token["header"] == {"alg": "EdDSA", "kid": "credential"} and token["payload"]["sub"] == "project"
    assert "X-QW-Api-Key" not in headers


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (["API_KEY"], "API_HOST"),
        (["API_HOST"], "API_KEY"),
        (["API_HOST", "PRIVATE_KEY", "PROJECT_ID"], "CREDENTIAL_ID"),
        (["API_HOST", "PRIVATE_KEY", "PROJECT_ID", "CREDENTIAL_ID"], "PRIVATE_KEY is not"),
    ],
)
async def test_half_a_setup_names_the_rest(skills, server, monkeypatch, given, named):
    for name in given:
        monkeypatch.setenv(f"QWEATHER_{name}", server.url if name == "API_HOST" else "some-value")
    assert f"QWEATHER_{named}" in (await ask(skills, "北京")).error.message and not server.requests


async def test_a_conversation(skills):
    dialogue, context = Dialogue(skills), replace(CONTEXT, session_id="s")
    for message, start, day in [
        ("北京天气", "北京市：现在晴", "03-01"),
        ("明天呢", "北京市", "03-02"),
        ("那杭州呢", "杭州, 浙江", "03-02"),
        ("朝阳呢", "有几个地方叫朝阳", ""),
        ("辽宁的", "朝阳, 辽宁", "03-02"),
        ("用华氏度", "朝阳, 辽宁：现在晴，50°F", "03-02"),
    ]:
        turn = await dialogue.reply(message, context=context)
        assert turn.text.startswith(start) and day in turn.text, message
