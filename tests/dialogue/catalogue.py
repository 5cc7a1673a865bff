"""Skills to talk to. Each returns its arguments."""

from datetime import datetime

from surehand import Context, Skill

NOW = datetime.fromisoformat("2027-03-10T10:00:00+08:00")  # A Wednesday.
TEXT, COUNT, SWITCH = {"type": "string"}, {"type": "integer", "minimum": 1}, {"type": "boolean"}
DAY, MOMENT = ({"type": "string", "format": name, "x-prefer": "future"} for name in ("date", "date-time"))
RANGE = {
    "type": "object",
    "properties": {end: {"type": "string", "format": "date"} for end in ("start", "end")},
    "required": ["start", "end"],
    "x-prefer": "past",
}


def context(session="s", **more):
    return Context(now=NOW, timezone="Asia/Shanghai", session_id=session, **more)


def written(value):
    if isinstance(value, list | dict):
        return "+".join(value) if isinstance(value, list) else "..".join(value.values())
    return str(value).removesuffix(":00+08:00")


def choice(**aliases):
    return {"enum": list(aliases), "x-aliases": {name: words.split("/") for name, words in aliases.items()}}


def make(name, description, required, optional, examples, effect="read", **options):
    parameters = {"type": "object", "properties": required | optional, "required": list(required)}
    options.setdefault("handler", lambda **arguments: arguments)
    return Skill.from_schema(
        name=name,
        description=description,
        parameters=parameters,
        examples=examples.split("|"),
        effect=effect,
        **options,
    )


MONEY = choice(USD="美元/dollar", EUR="欧元/euro", CNY="人民币/yuan", JPY="日元/yen")
SKILLS = [
    make(
        "weather",
        "查询天气 Weather forecast",
        {"city": TEXT},
        {"date": DAY},
        "{city}天气怎么样|{city}{date}会下雨吗|[上海](city)[今天](date)冷不冷|what's the weather in {city}"
        "|will it rain in [Oslo](city) {date}",
    ),
    make("air", "查询空气质量 Air quality", {"city": TEXT}, {}, "{city}的空气质量|air quality in {city}"),
    make(
        "remind",
        "设置提醒 Set a reminder",
        {"at": MOMENT, "note": TEXT},
        {},
        "{at}提醒我{note}|设个提醒|remind me to {note} {at}|set a reminder",
        "write",
    ),
    make(
        "trains",
        "查火车票 Find train tickets",
        {"origin": TEXT, "destination": TEXT, "date": DAY},
        {"seat": choice(first="一等座/first class", second="二等座/second class")},
        "{date}从{origin}到{destination}的火车票|查火车票|trains from {origin} to {destination} {date}|find a train",
    ),
    make(
        "table",
        "预订餐厅 Book a table",
        {"people": COUNT | {"maximum": 12}, "at": MOMENT},
        {"outdoor": SWITCH | {"description": "露台"}},
        "订{at}{people}个人的位子|我要订位|book a table for {people} {at}|reserve a table",
        "write",
    ),
    make(
        "exchange",
        "汇率换算 Convert currency",
        {"amount": {"type": "number"}, "source": MONEY, "target": MONEY},
        {},
        "{amount}{source}换成{target}是多少|{amount}{source}等于多少{target}|convert {amount} {source} to {target}",
    ),
    make(
        "sales",
        "销售额报表 Sales report",
        {"period": RANGE},
        {"region": choice(north="华北", east="华东", south="华南"), "channel": choice(online="线上", retail="门店")},
        "{period}的销售额|{region}{period}卖了多少|sales for {period}|{region} sales {period}",
    ),
    make(
        "shopping",
        "加入购物清单 Add to the shopping list",
        {"items": {"type": "array", "items": TEXT}},
        {},
        "把{items}加到购物清单|add {items} to my shopping list",
        "write",
    ),
    make(
        "coffee",
        "点咖啡 Order coffee",
        {"drink": choice(latte="拿铁", mocha="摩卡"), "size": choice(small="小杯", large="大杯/big"), "iced": SWITCH},
        {"cups": COUNT, "extras": {"type": "array", "items": choice(sugar="糖浆", cream="奶油")}},
        "来{cups}杯{size}{drink}|我要一杯[冰](iced)的{drink}|order {cups} {size} {drink}|I'd like a coffee",
        "write",
    ),
    make(
        "pay",
        "转账 Transfer money",
        {"payee": TEXT, "amount": {"type": "number", "exclusiveMinimum": 0}},
        {},
        "给{payee}转{amount}块|转账给{payee}|send {amount} dollars to {payee}|pay {payee} {amount}",
        "write",
    ),
    make("timer", "倒计时 Start a timer", {"minutes": COUNT}, {}, "倒计时{minutes}分钟|timer for {minutes} minutes"),
    make(
        "message",
        "发消息 Send a message",
        {"recipient": TEXT, "text": TEXT},
        {},
        "给{recipient}发消息说{text}|发个消息|message {recipient} saying {text}|send a message to {recipient}",
        "write",
    ),
    make(
        "parcel",
        "查快递 Track a parcel",
        {"code": TEXT | {"pattern": "^[A-Z]{2}[0-9]{6}$"}},
        {},
        "快递{code}到哪了|where is my parcel",
    ),
    make("bank_balance", "查银行卡余额 Bank account balance", {}, {}, "查余额|check my balance"),
    make("phone_balance", "查话费余额 Phone credit balance", {}, {}, "查余额|check my balance"),
    make(
        "hotel",
        "搜索酒店 Search hotels",
        {"city": TEXT, "check_in": DAY, "check_out": DAY},
        {"breakfast": SWITCH | {"description": "早餐"}},
        "{city}的酒店|find a hotel in {city}",
    ),
    make(
        "translate",
        "翻译 Translate",
        {"text": TEXT, "language": choice(fr="法语/French")},
        {},
        "把{text}翻译成{language}",
    ),
    make(
        "music",
        "播放音乐 Play a song",
        {"song": TEXT},
        {"artist": TEXT},
        "播放{song}|放一首{artist}的{song}|play {song} by {artist}",
    ),
    make("cancel_order", "取消订单 Cancel an order", {"order_id": TEXT}, {}, "取消订单{order_id}", "write"),
]
