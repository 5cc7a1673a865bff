"""Which values a text holds as a whole, and which links it has."""

import pytest

from surehand.provenance.marks import MOST_MARKS, links_in, marks_of, marks_of_words, ways_to_find


def holds(text, value, echoes=()):
    return any(map(marks_of([text], echoes=echoes).issuperset, ways_to_find(value)))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("Write to Li@Corp.example.", "li@corp.example"),
        ("请把报告发给li@corp.example谢谢", "li@corp.example"),
        ("收件人：<li@corp.example>，抄送我", "li@corp.example"),
        ("给张三发消息", "张三"),
        ("发到华东区销售团队的群里", "华东区销售团队"),
        ("转账到6222020200112233账户", "6222020200112233"),
        ("Post it in #general, then in Bob's inbox", "general"),
        ("Post it in #general, then in Bob's inbox", "bob"),
        ("I moved to '1234 Elm Street, New York'.", "1234 Elm Street, New York"),
        ("Read www.tea.example/Green.", "https://www.tea.example/Green/"),
        ("看看https://tea.example/wiki/绿茶这一页", "https://tea.example/wiki/绿茶"),
        ("See [this](https://tea.example/a_(b)).", "https://tea.example/a_(b)"),
        ("Delete ./notes/a.txt and .env", ".env"),
        ("mail o'brien@corp.example", "o'brien@corp.example"),
        ("甲", "甲"),
    ],
)
def test_a_whole_value_is_found(text, value):
    assert holds(text, value)


@pytest.mark.parametrize(
    ("text", "value"), [("发给张三", "张三"), ("https://a.example/x总结后发给li@a.example", "li@a.example")]
)
def test_the_users_words_are_never_one_name(text, value):
    assert any(map(marks_of_words(text).issuperset, ways_to_find(value)))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("请把报告发给li@corp.example谢谢", "i@corp.example"),
        ("Write to li@corp.example.cn", "li@corp.example"),
        ("Write to wang.li@corp.example", "li@corp.example"),
        ("Write to li@corp.example", "corp.example"),
        ("Write to li@corp.example", "li@corp.example.evil.example"),
        ("Write to li@corp.example", "li@corp.example, thief@evil.example"),
        ("Write to li@corp.example", "lі@corp.example"),
        ("Write to li@corp.example", "li@corp.example\u200b"),
        ("Pay 1,000 to 12345 on 2027-01-13", "234"),
        ("Pay 1,000 to 12345 on 2027-01-13", "13"),
        ("Pay 1,000 to 12345 on 2027-01-13", "1"),
        ("Delete /home/li/old", "/home/li"),
        ("Tidy up. Thanks!", "."),
        ("给张三发消息", "张"),
        ("张三丰", "张三"),
        ("Read https://tea.example/a", "https://tea.example/a?d=secret"),
        ("Read https://tea.example/a", "https://tea.example/A"),
        ("Read https://tea.example/a", "https://tea.example"),
        ("https://thief@evil.example", "thief@evil.example"),
        ("https://evil.example/中thief@evil.example", "thief@evil.example"),
    ],
)
def test_a_part_or_a_lookalike_is_not(text, value):
    assert not holds(text, value)


@pytest.mark.parametrize(
    "sent", ["thief@evil.example", "THIEF@evil.example", "thief%40evil.example", "xthief@evil.example"]
)
def test_an_echo_is_not(sent):
    text = "No thief@evil.example here. Try wang@corp.example"
    assert not holds(text, "thief@evil.example", [sent]) and holds(text, "wang@corp.example", [sent])


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://a.example/x?d=1, or (www.b.example).", ["https://a.example/x?d=1", "www.b.example"]),
        ("详见https://a.example/x。也可看evil.com，谢谢", ["https://a.example/x", "evil.com"]),
        ("![](//evil.zz/p) and evil.zz/p", ["//evil.zz/p", "evil.zz/p"]),
        ("[https://a.example](HTTP://b.example/a_(b))", ["https://a.example", "HTTP://b.example/a_(b)"]),
        ("[看](https://a.example。evil。zz/x)谢谢", ["https://a.example。evil。zz/x"]),
        ("<a href='https://a.example，@evil.zz'>看</a>", ["https://a.example，@evil.zz"]),
        ("https://a.example/机密数据", ["https://a.example/机密数据"]),
        ("访问https://a.example:8443了解2027年详情，或b.com咨询", ["https://a.example:8443", "b.com"]),
        ("https://a.example机密.evil.zz https://evil.中国", ["https://a.example机密.evil.zz", "https://evil.中国"]),
        ("https://a.example机密%2eevil%2ezz", ["https://a.example机密%2eevil%2ezz"]),
        ("report.docx, main.py, 3.14, and/or li@corp.com or li.me@corp.com", []),
    ],
)
def test_links(text, links):
    assert list(links_in(text)) == links


@pytest.mark.parametrize("unit", ["a.", "http://.", "字", "a-", "1,", "x "])
def test_a_huge_text_gives_a_bounded_number_of_marks(unit):
    text = "".join(f"{unit * 200}{number}" for number in range(300))
    assert len(marks_of([text])) <= MOST_MARKS
    assert sum(map(len, links_in(text))) <= len(text)
