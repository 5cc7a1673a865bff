"""Words that say little about a skill."""

import re
from functools import lru_cache
from itertools import filterfalse

from surehand.routing.terms import FILLERS, words_of


def stems(words: str) -> frozenset[str]:
    """The words of a text, as the router knows them."""
    return frozenset(words_of(words))


_EMPTY = FILLERS | stems(
    """tool function skill helper utility plugin api method handler handle process manage perform run execute use useful
    data information info stuff thing something anything everything various general generic misc operation task action
    request input output result return user given specified related work job simple basic description here goes other
    all kind etc needed"""
)
_EMPTY_CHINESE = re.compile(
    "工具|函数|技能|功能|接口|方法|插件|助手|处理|管理|执行|进行|运行|使用|用于|用来|数据|信息|内容|东西|事情|各种|各类|一些"
    "|通用|相关|操作|任务|请求|输入|输出|结果|返回|用户|指定|描述|说明|获取|可以|有用|实用|其他|所有|[这该此和与及等些做]"
)
_SYNONYMS = stems(
    """fetch retrieve find search query look lookup check show view list calculate calc compute detail report summary
    overview statistics stats figures locate obtain determine provide gets gives read v new"""
)
_PHRASES = re.compile("(?i:looks?[ _]up)|查询|查看|查找|搜索|检索|显示|列出|计算|统计|详情|情况|报表|报告|汇总|概况|查")


def specific_words(text: str) -> frozenset[str]:
    """Those that could not stand in the description of any skill."""
    return stems(text if text.isascii() else _EMPTY_CHINESE.sub(" ", text)) - _EMPTY


@lru_cache(maxsize=16_384)
def telling_words(text: str) -> frozenset[str]:
    """Those that can tell two skills apart, which one more way to say "look up" cannot."""
    text = _PHRASES.sub(" ", text)
    if " " in text and not text[1:].islower():
        text = f"{text} {text.lower()}"  # NUnit is also one word.
    return frozenset(filterfalse(str.isdigit, specific_words(text) - _SYNONYMS))
