"""No word that changes a value is dropped: a sign, a fraction, a unit, a repeat or a denial."""

import pytest
from dialogue.catalogue import COUNT, RANGE, SKILLS, TEXT, choice, context, make

from surehand import Dialogue, SkillSet

NUMBER = {"type": "number"}
PLACES = choice(north="华北", east="华东", africa="南非")
MORE = [
    make("heat", "温度换算", {"degrees": NUMBER}, {}, "把{degrees}度换成华氏度|turn {degrees} degrees into fahrenheit"),
    make(
        "freight",
        "运费 Freight cost",
        {},
        {"weight": NUMBER, "distance": NUMBER},
        "{weight}公斤{distance}公里的运费|freight for {weight} kg over {distance} km",
    ),
    make("tip", "Leave a tip", {"amount": NUMBER}, {}, "tip {amount}"),
    make("history", "Show the history", {"days": COUNT}, {}, "history of {days} days"),
    make("stock", "库存 Stock", {}, {"skipped": PLACES}, "除了{skipped}的库存|stock except {skipped}"),
    make(
        "visits",
        "访问量 Visits",
        {"period": RANGE},
        {"region": PLACES, "channel": choice(online="线上", retail="门店"), "page": TEXT | {"title": "页面"}},
        "{period}{region}{channel}的访问量|{period}{page}页面的访问量"
        "|visits {period}|visits to the {page} page {period}",
    ),
]


@pytest.fixture(scope="module")
def dialogue():
    with SkillSet([*SKILLS, *MORE], store="sqlite://") as skills:
        yield Dialogue(skills)


@pytest.fixture
def say(dialogue):
    yield lambda text: dialogue.reply_sync(text, context=context())
    dialogue.forget(context())


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("把-5度换成华氏度", -5),
        ("把－5度换成华氏度", -5),
        ("把零下三十七度五换成华氏度", -37.5),
        ("把37度5换成华氏度", 37.5),
        ("把36度半换成华氏度", 36.5),
        ("turn −5 degrees into fahrenheit", -5),
        ("turn .5 degrees into fahrenheit", 0.5),
        ("turn 5 degrees below zero into fahrenheit", -5),
        ("turn five and a half degrees into fahrenheit", 5.5),
        ("给张三转三块五", 3.5),
        ("给张三转3块5毛", 3.5),
        ("pay Tom 2 million", 2_000_000),
        ("pay Tom $20", 20),
        ("tip 5 euros", 5),
        ("两公斤半的运费", 2.5),
        ("history of 2 weeks", 14),
        ("来两杯半糖拿铁", 2),
    ],
)
def test_a_number_is_read_whole(say, text, number):
    assert [value for value in say(text).slots.values() if not isinstance(value, str)] == [number]


@pytest.mark.parametrize(
    ("text", "field"),
    [
        *((f"把{said}换成华氏度", "degrees") for said in ("三十度多", "5到10度", "5度到10度")),
        *(
            (f"turn {said} into fahrenheit", "degrees")
            for said in ("- 5 degrees", "5 1/2 degrees", "5 to 10 degrees", "5 degrees below freezing")
        ),
        *((f"给张三转{said}", "amount") for said in ("5毛", "5分", "3块5毛2", "-50块", "500欧元", "一万半")),
        *((f"tip {said}", "amount") for said in ("50 cents", "5 grand", "2m", "half a million", "5 dollars 50")),
        ("pay Tom €20", "amount"),
        ("500克20公里的运费", "weight"),
        ("freight for 3 kg over 20 miles", "distance"),
        ("history of 2 months", "days"),
        *(
            (f"{said}提醒我吃药", "at")
            for said in ("每天上午9点", "工作日早上8点", "每月1号上午9点", "每隔两天上午9点", "中秋节上午9点")
        ),
        *(
            (f"remind me to stretch {said}", "at")
            for said in ("at 9am every day", "daily at 9am", "on Mondays at 9am", "tomorrow at 9am, every week")
        ),
        *(
            (f"上个月{said}的访问量", "channel")
            for said in (
                *("非线上", "不含线上", "不包括线上", "不算线上", "除线上外", "排除线上"),
                *("线上以外", "线上渠道之外", "除了华东和线上", "线上和华东以外"),
            )
        ),
        ("上个月的访问量，线上除外", "channel"),
        *(
            (f"visits last month {said}", "channel")
            for said in (
                *("excluding online", "other than online", "apart from online", "not including online"),
                *("for all channels but online", "except for those made online", "with online excluded"),
            )
        ),
        ("non-online visits last month", "channel"),
        ("visits last year excluding December", "period"),
        ("上个月除了登录页面的访问量", "page"),
        ("上个月登录页面以外的访问量", "page"),
    ],
)
def test_what_a_value_cannot_say_is_asked_about(say, text, field):
    turn = say(text)
    assert turn.state == "asking"
    assert field not in turn.slots


@pytest.mark.parametrize(
    ("text", "slots"),
    [
        ("非常想知道上个月线上的访问量", {"channel": "online"}),
        ("上个月南非线上的访问量", {"region": "africa", "channel": "online"}),
        ("上个月华东不含线上的访问量", {"region": "east"}),
        ("非洲天气怎么样", {"city": "非洲"}),
        ("除了华东的库存", {"skipped": "east"}),
        ("stock except north", {"skipped": "north"}),
        ("find a hotel in Rome, breakfast excluded", {"breakfast": False}),
        ("明天上午9点提醒我写每周总结", {"note": "写每周总结", "at": "2027-03-11T09:00:00+08:00"}),
        ("remind me to buy that book at 5pm", {"note": "buy that book", "at": "2027-03-10T17:00:00+08:00"}),
        ("remind me to write the daily report at 5pm", {"at": "2027-03-10T17:00:00+08:00"}),
    ],
)
def test_words_that_only_look_like_those(say, text, slots):
    assert say(text).slots.items() >= slots.items()


def test_a_follow_up_can_deny_a_value(say):
    say("visits last month")
    assert say("excluding online").choices == ("online", "retail")
    assert say("retail").result.value["channel"] == "retail"
