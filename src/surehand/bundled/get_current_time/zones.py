"""Time zones by the names that people use."""

import re
import unicodedata
from datetime import timedelta, timezone, tzinfo
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from surehand import SkillError

# Places that the IANA database does not name, or not in Chinese.
_PLACES = {
    "Asia/Shanghai": "北京 上海 广州 深圳 杭州 成都 重庆 中国 Beijing Asia/Beijing Guangzhou Shenzhen China",
    "Asia/Hong_Kong": "香港",
    "Asia/Macau": "澳门",
    "Asia/Taipei": "台北",
    "Asia/Tokyo": "东京 大阪 日本 Osaka",
    "Asia/Seoul": "首尔 韩国",
    "Asia/Singapore": "新加坡",
    "Asia/Bangkok": "曼谷 泰国",
    "Asia/Kolkata": "新德里 孟买 印度 Delhi New_Delhi Mumbai India",
    "Asia/Dubai": "迪拜",
    "Europe/London": "伦敦 英国 UK",
    "Europe/Paris": "巴黎 法国 France",
    "Europe/Berlin": "柏林 德国 Germany",
    "Europe/Rome": "罗马 意大利 Italy",
    "Europe/Moscow": "莫斯科",
    "Africa/Cairo": "开罗",
    "America/New_York": "纽约 波士顿 美东 Boston",
    "America/Chicago": "芝加哥",
    "America/Los_Angeles": "洛杉矶 旧金山 西雅图 美西 San_Francisco Seattle",
    "America/Toronto": "多伦多",
    "America/Vancouver": "温哥华",
    "America/Sao_Paulo": "圣保罗",
    "Australia/Sydney": "悉尼",
    "Australia/Melbourne": "墨尔本",
}
# Each means several zones, or is said all year of a zone that keeps it only in one season.
_ABBREVIATIONS = {
    "cst": "Asia/Shanghai, America/Chicago",
    "ist": "Asia/Kolkata, Europe/Dublin, Asia/Jerusalem",
    "bst": "Europe/London, Asia/Dhaka",
    "mst": "America/Denver, America/Phoenix",
    **dict.fromkeys(("est", "edt"), "America/New_York"),
    **dict.fromkeys(("pst", "pdt"), "America/Los_Angeles"),
}
_REGIONS = ("Africa/", "America/", "Antarctica/", "Asia/", "Atlantic/", "Australia/", "Europe/", "Indian/", "Pacific/")
_NO_CITIES = ("north", "south", "west", "center", "victoria", "cordoba", "sanjuan")  # Or better known elsewhere.
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?")


def find_zone(name: str) -> tzinfo:
    """Raises `SkillError` with the nearest names. There is no zone to fall back on."""
    key = _key(name)
    if offset := _OFFSET.fullmatch(key):
        span = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(span if offset[1] == "+" else -span)
    zones = _zones()
    if key in zones and key not in _ABBREVIATIONS:
        return ZoneInfo(zones[key])
    near = _ABBREVIATIONS.get(key) or ", ".join(dict.fromkeys(zones[each] for each in get_close_matches(key, zones)))
    advice = f"Did you mean {near}?" if near else "Use an IANA name, such as Asia/Shanghai or America/New_York."
    raise SkillError(f"{name!r} does not name a time zone. {advice}", "invalid_arguments", field="timezone")


def _key(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name).casefold().replace("−", "-")
    return re.sub(r"[\s_\u0300-\u036f]|(时间|时区|time)$", "", plain)


@cache
def _zones() -> dict[str, str]:
    names = sorted(available_timezones() - {"localtime", "Factory"})
    cities = {_key(name.rpartition("/")[2]): name for name in names if name.startswith(_REGIONS)}
    return (
        {_key(name): name for name in names}
        | {city: name for city, name in cities.items() if city not in _NO_CITIES}
        | {_key(place): name for name, places in _PLACES.items() for place in places.split()}
    )
