"""From a name to one place, or to a question."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from surehand import SkillError

HAN = re.compile("[\u4e00-\u9fff]")
COUNTRY_CODES = {"uk": "gb", "usa": "us"}
MOST_LISTED = 8


@dataclass(frozen=True)
class Place:
    """`weight` is the service's measure of importance, and `is_major` marks a city that is widely known."""

    name: str
    district: str
    region: str
    country: str
    country_code: str
    latitude: float
    longitude: float
    timezone: str
    weight: int
    is_major: bool
    is_capital: bool = False

    @property
    def label(self) -> str:
        """Given as the city, it finds this place again."""
        parts: dict[str, str] = {}
        for part in filter(None, (self.name, self.district, self.region, self.country)):
            parts.setdefault(fold(part), part)
        return ", ".join(parts.values())

    def is_called(self, name: str) -> bool:
        """Whole words count, so that Frankfurt finds Frankfurt am Main and York does not find Yorkton."""
        return fold(name) == fold(self.name) or f" {name.casefold()} " in f" {self.name.casefold()} "

    def lies_in(self, area: str) -> bool:
        said = COUNTRY_CODES.get(fold(area), fold(area))
        own = map(fold, (self.district, self.region, self.country, self.country_code))
        return any(each.startswith(said) if HAN.match(said) else each == said for each in own)

    def is_same(self, other: "Place") -> bool:
        """A geocoder may list a city and the area around it."""
        is_near = abs(self.latitude - other.latitude) + abs(self.longitude - other.longitude) < 0.2
        return is_near or self.label == other.label


class Geocoder(Protocol):
    async def look_up(self, name: str, country_code: str | None) -> list[Place]:
        """The places that the service offers for a name, its best first."""

    def stands_out(self, first: Place, others: list[Place]) -> bool:
        """Whether someone who gives only the name means `first`. The others come by falling weight."""


async def find(geocoder: Geocoder, city: str, country_code: str | None) -> Place:
    near_misses: list[Place] = []
    for name, areas in readings(city):
        offered = await geocoder.look_up(name, country_code)
        inside = [place for place in offered if all(map(place.lies_in, areas))]
        places = distinct([place for place in inside if place.is_called(name) or is_other_name(name, place, offered)])
        if len(places) == 1 or (places and geocoder.stands_out(places[0], places[1:])):
            return places[0]
        if places:
            message = f"有几个地方叫{name}。" if HAN.search(city) else f"Several places are called {name}."
            raise SkillError(message + listed(places), "invalid_arguments", field="city")
        near_misses = near_misses or offered
    if HAN.search(city):
        message = f"{f'在 {country_code} ' if country_code else ''}没有找到叫{city}的地方。"
        message += "有几个名字相近的。" if near_misses else "可以试试它的英文名或拼音。"
    else:
        message = f"No place called {city} was found{f' in {country_code}' if country_code else ''}. "
        message += "These have similar names." if near_misses else "Check its spelling, or try a larger place nearby."
    raise SkillError(message + listed(near_misses), "not_found", field="city")


def readings(city: str) -> Iterator[tuple[str, list[str]]]:
    """A name and its areas, the likeliest first: `Paris, Texas`, `Paris Texas`, `辽宁朝阳`, `北京市朝阳区`."""
    name, *areas = [part.strip() for part in re.split("[,，、]", city) if fold(part)] or [city]
    yield name, areas
    if areas:
        return
    if not HAN.match(name):
        words = name.split()
        for at in range(len(words) - 1, 0, -1)[:2]:
            yield " ".join(words[:at]), [" ".join(words[at:])]
    elif len(parts := re.findall(r"\S{2,}?(?:省|市|自治区)|\S{2,}", name)) > 1:
        yield parts[-1], parts[:-1]
    else:
        yield from ((name[at:], [name[:at]]) for at in (2, 3) if len(name) - at >= 2)


def is_other_name(name: str, place: Place, offered: list[Place]) -> bool:
    """The reply does not say that Bombay is Mumbai. It shows as a major city that comes first under another name."""
    return place is offered[0] and place.is_major and not fold(place.name).startswith(fold(name))


def distinct(places: list[Place]) -> list[Place]:
    kept: list[Place] = []
    for place in sorted(places, key=lambda place: -place.weight):
        if not any(map(place.is_same, kept)):
            kept.append(place)
    return kept


def listed(places: list[Place]) -> str:
    """As numbered lines, which a dialogue offers as choices."""
    return "".join(f"\n{number}. {place.label}" for number, place in enumerate(places[:MOST_LISTED], 1))


def fold(name: str) -> str:
    """Without case, accents, punctuation and an ending such as 市."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))
    return re.sub("(?<=..)(?:特别行政区|自治区|[省市区县])$", "", letters)
