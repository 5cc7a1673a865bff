"""A skill's parameters, as things that a person can be asked for."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from surehand.arguments.masking import mask
from surehand.arguments.moments import time_format
from surehand.arguments.repair import Mender, Place
from surehand.arguments.spelling import key_words
from surehand.core.context import Context
from surehand.core.limits import Limits
from surehand.dialogue.tokens import HAN, Language, any_of, has_han
from surehand.phrases.unclear import Unclear
from surehand.schema.shape import Shape
from surehand.text import dumps

MOMENTS = ("date", "date-time", "time", "date-range")
_DEEPEST = 3
# Most parameters are named in English. With these, a Chinese question needs no help from the author.
_CHINESE = {
    name: words.split("/")
    for names, words in re.findall(
        r"(\S+)=(\S+)",
        """city=城市 location,place=地点 address=地址 region,area=地区/区域 date,day=日期/时间
        time,at,when=时间 period,range=时间范围 duration=时长 note,text,content,message,body=内容
        title=标题 subject,topic=主题 name=名称/名字 amount=金额 price=价格 count,quantity,number=数量
        people,guests=人数 origin=出发地 destination=目的地 recipient,payee=接收人 email=邮箱 phone=电话
        password=密码 query,keyword=关键词 channel=渠道 size=规格 source=来源 target=目标 language=语言
        unit=单位 currency=币种 room=房间 minutes=分钟数 days=天数 items=物品 reason=原因 length=时长 order_id=订单号
        id=编号 from_city,departure=出发地 to_city,arrival=目的地 check_in=入住日期 check_out=退房日期
        start,start_time=开始时间 end,end_time=结束时间 start_date=开始日期 end_date=结束日期""",
    )
    for name in names.split(",")
}
# "Please tell me the to" is no question, and what it stands for depends on its type.
_ENDS: dict[str, dict[str | None, str]] = {
    "from": {"time": "start/开始时间", "email": "sender/发件人", "value": "source/来源", None: "origin/出发地"},
    "to": {
        "time": "end/结束时间",
        "email": "recipient/收件人",
        "value": "target/目标",
        None: "destination or recipient/目的地或接收人/destination/recipient/目的地/接收人/收件人",
    },
}
_PROSE = re.compile(
    r"\b(note|text|content|message|msg|body|title|subject|topic|query|question|keywords?|task|todo|reason|comment"
    r"|description|summary|memo|song|phrase|sentence|expression|what|event|label)\b"
    r"|内容|备注|标题|主题|事项|问题|原因|正文|消息|歌"
)
_NAMED_TIMES = dict.fromkeys(("date", "day", "日期"), "date") | dict.fromkeys(("time", "时间"), "time")
_NAMED_TIMES |= {"datetime": "date-time", "when": "date-time", "period": "date-range"}
_UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}


class Field:
    """One parameter. A member of a nested object is named as `address.city`.

    Attributes:
        item: The shape of one value: the field's own, or that of its list's items.
        kind: A time's format, or "choice", "number", "boolean" or "text".
    """

    def __init__(self, name: str, shape: Shape, *, required: bool, sensitive: bool) -> None:
        self.name = name
        self.shape = shape
        self.required = required
        self.sensitive = sensitive
        inner = _without_null(shape)
        self.many = inner.kinds - {"null"} == {"array"}
        self.item = _without_null(inner.item(0)) if self.many else inner
        self._shapes = (shape, inner, self.item)
        self.kind = _kind(self.item)
        self._words = key_words(name.rpartition(".")[2])

    def get(self, keyword: str, default: Any = None) -> Any:
        return next((found for shape in self._shapes if (found := shape.get(keyword)) is not None), default)

    @cached_property
    def is_prose(self) -> bool:
        """Whether its value can be any words, as a note's can, and is not a name."""
        is_text = self.kind == "text" and not self.many and not self.time_kind
        return is_text and bool(_PROSE.search(" ".join(self.labels).lower()))

    @cached_property
    def is_city(self) -> bool:
        return self.kind == "text" and not {"city", "城市"}.isdisjoint(self.labels)

    @cached_property
    def is_person(self) -> bool:
        return self.kind == "text" and not {"recipient", "payee", "contact", "who", "person"}.isdisjoint(self._words)

    @cached_property
    def time_kind(self) -> str | None:
        """The kind of time that it takes. A plain text called `date` or `time` takes one in the user's own words."""
        if self.kind != "text" or self.get("format") or self.get("pattern"):
            return self.kind if self.kind in MOMENTS else None
        return _NAMED_TIMES.get(self._words[-1]) if self._words else None

    @cached_property
    def unit(self) -> int | None:
        """In seconds, for a number that is named as a length of time."""
        return _UNITS.get(self._words[-1]) if self.kind == "number" and self._words else None

    @cached_property
    def labels(self) -> list[str]:
        """What people may call it, the author's own words first."""
        # A title such as "DateRange" is the name of a type, and the description beside it is that type's too.
        is_type = re.fullmatch("(?:[A-Z][a-z]+)+", heading := str(self.shape.get("title", ""))) is not None
        is_type = is_type and key_words(heading) != self._words and bool(self.item.properties or self.item.choices)
        notes = self.shape.schema if is_type else self.shape
        told = re.split(r"[,.;:(，。；：（]", str(notes.get("description", "")))[0]
        short = [part for part in halves(told) if len(part) <= (10 if has_han(part) else 24)]
        named = " ".join(self._words)
        title = [each for each in halves(heading) if each.lower() != named and not is_type]
        timed = self.kind in MOMENTS and named in ("at", "when", "on")
        own = ["date" if self.kind == "date" else "time"] if timed else [named or self.name]
        if named in _ENDS:
            sort = "time" if self.kind in MOMENTS else self.get("format") if self.kind == "text" else "value"
            own = [*_ENDS[named].get(sort, _ENDS[named][None]).split("/"), named]
        usual = _CHINESE.get("_".join(self._words)) or _CHINESE.get(named.rpartition(" ")[2], [])
        return [*title, *own, *short, *self.get("x-names", ()), *usual]

    @cached_property
    def mention(self) -> re.Pattern[str]:
        return any_of(self.labels)

    def label(self, language: Language) -> str:
        return next((each for each in self.labels if has_han(each) == (language == "zh")), self.labels[0])

    @cached_property
    def spellings(self) -> list[tuple[str, Any]]:
        """Each word for a choice, with that choice."""
        aliases = self.get("x-aliases", {})
        choices = [True, False] if self.kind == "boolean" else self.item.choices or ()
        named = [(each if isinstance(each, str) else dumps(each), each) for each in choices if each is not None]
        return [(word, choice) for name, choice in named for word in (name, *aliases.get(name, ()))]

    def read(self, said: Any, context: Context) -> Any:
        """One value, by the rules that repair a model's arguments. Raises `Unclear`."""
        mender = Mender(context, Limits(), only_nulls=False)
        value = mender.mend(self.item, said, Place().under(self.shape).under(self._shapes[1]))
        if not self.item.fits(value):
            raise Unclear(next(iter(mender.doubts.values()), ""))
        return value


def halves(text: str) -> list[str]:
    """The Chinese and the English of a text that says the same in both."""
    english = f"(?=[A-Za-z][^{HAN}]*$)"
    pattern = rf"(?<=[{HAN}。])[ /|]+{english}|(?<=。){english}|^([^{HAN}]+ [^{HAN}]+)[ /|]+(?=[{HAN}])"
    return [part.strip(" /|") for part in re.split(pattern, text.strip()) if part and part.strip(" /|")]


def fields_of(root: Shape) -> dict[str, Field]:
    """The required ones first, in the order that they are asked for."""
    return {field.name: field for field in _members(root, root, (), True)}


def nested(values: dict[str, Any], root: Shape) -> dict[str, Any]:
    """Values by field name, as a call's arguments."""
    arguments: dict[str, Any] = {}
    for name, value in values.items():
        *parents, last = [name] if name in root.properties else name.split(".")
        place = arguments
        for parent in parents:
            place = place.setdefault(parent, {})
        place[last] = value
    return arguments


def _members(root: Shape, shape: Shape, path: tuple[str, ...], needed: bool) -> Iterator[Field]:
    for name in dict.fromkeys([*shape.required, *shape.properties]):
        if (member := shape.member(name)) is None:
            continue
        here, required, inner = (*path, name), needed and name in shape.required, _without_null(member)
        if inner.properties and not time_format(inner) and len(here) < _DEEPEST:
            yield from _members(root, inner, here, required)
        else:
            probe: Any = ["x"] if inner.kinds == {"array"} else "x"
            for step in reversed(here):
                probe = {step: probe}
            yield Field(".".join(here), member, required=required, sensitive=mask(root, probe, []) != probe)


def _without_null(shape: Shape) -> Shape:
    others = [branch for branch in shape.branches if branch.kinds != {"null"}]
    return others[0] if len(others) == 1 else shape


def _kind(shape: Shape) -> str:
    kinds = shape.kinds - {"null"}
    if timed := next(filter(None, map(time_format, (shape, *shape.branches))), None):
        return timed
    if kinds == {"boolean"}:
        return "boolean"
    if kinds <= {"integer", "number"}:
        return "number"
    return "text" if shape.choices is None else "choice"
