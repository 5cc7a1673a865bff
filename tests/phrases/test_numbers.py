from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surehand.phrases.numbers import read_number
from surehand.phrases.unclear import Unclear

READ = """
1,234,567.5=1234567.5 | －１２=-12 | +7=7 | .5=0.5 | 2e3=2000 | 007=7 | 1_000=1000 | 十二=12 | 两百=200 | 一百零八=108
二百五=250 | 一万二=12000 | 一万零二=10002 | 一亿二=120000000 | 三亿五千万=350000000 | 1万2=12000 | 1万2000=12000
2.5万=25000 | 1,200万=12000000 | 两点五万=25000 | 负零点零五=-0.05 | 贰仟叁佰=2300 | 兩萬=20000 | 二〇二七=2027
八分之三=0.375 | 二又四分之一=2.25 | 六 万 三 千=63000 | 两万亿=2000000000000 | 零=0 | seven=7 | Forty-Two=42
a hundred and six=106 | nineteen hundred=1900 | 2.5 million=2500000 | negative one point two five=-1.25
"""
REFUSED = """
| . | - | 1,5 | 1,23,456 | 0,123 | 1.234,5 | 1 2 | 1.2.3 | 3-5 | 1/2
15% | 百分之五 | 5 km | 10k | $5 | 3个 | 五元 | 10² | ①
两三 | 三四五 | 七八十 | 十二三 | 三五百 | 十多 | 几十 | 一百左右 | 约五
万一 | 千万 | 十十 | 一百百 | 三万四万 | 一亿五千 | 3万25
三点 | 三点十五 | 两万三点五 | 零分之一 | 负负三
one two | twenty ten | thousand | about five | two thousand million thousand
one hundred and | NaN | inf | 0x10 | 1e9999 | ٣
"""


def cells(text):
    return [cell.strip() for line in text.strip("\n").splitlines() for cell in line.split("|")]


@pytest.mark.parametrize("cell", cells(READ))
def test_read(cell):
    text, value = cell.split("=")
    assert read_number(text) == Fraction(value)


@pytest.mark.parametrize("text", cells(REFUSED))
def test_refused(text):
    with pytest.raises(Unclear):
        read_number(text)


def spell(number):
    for mark, size in (("亿", 10**8), ("万", 10**4), ("千", 1000), ("百", 100), ("十", 10)):
        if number >= size:
            count, rest = divmod(number, size)
            return spell(count) + mark + ("零" if 0 < rest < size // 10 else "") + (spell(rest) if rest else "")
    return "零一二三四五六七八九"[number]


@given(st.lists(st.sampled_from("0001259"), min_size=1, max_size=15).map("".join).map(int))
def test_every_written_numeral_reads_back(number):
    assert read_number(spell(number)) == read_number(f"{number:,}") == number
