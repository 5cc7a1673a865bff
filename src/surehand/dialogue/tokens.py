"""A text as words and Chinese characters, and which of them say nothing of any subject."""

import re
from typing import Literal, NamedTuple

from surehand.phrases.numbers import NARROW

Language = Literal["zh", "en"]

HAN = "\u3400-\u9fff"
EVERY = r"不限|不分|所有|全部|全体|整体|总体|\b(?:all|any|every)\b"
"""The words that ask for no filter."""
_TOKEN = re.compile(rf"[{HAN}]|\d+|[^\W\d_{HAN}]+(?:'[a-z]+)?|\S")


def _word_list(chinese: str, english: str) -> re.Pattern[str]:
    """Finds any of these words, each of which is a small pattern."""
    return re.compile(rf"{'|'.join(chinese.split())}|(?<![a-z\d'])(?:{'|'.join(english.split())})(?![a-z\d'])")


# Words that any request may have. They are no part of a name.
_FILLER = _word_list(
    rf"""([会能好是要行对用])不\1 (?<=([{HAN}]))不\2 有没有 请问 麻烦 帮忙 帮我 给我 替我 告诉我 我们 咱们
    [我想]?想要 我想 我要 需要 想 知道 了解 可以 能否 查询 查看 [查看问说报]一?下 查一?查 看一?看 问问 说说 瞅瞅
    (?:早上|[上中下]午|晚上)好 一下 一个 怎么样 怎样 咋样 如何 什么 怎么 多少 [这那][边里儿个] 这些 外面 当地 本地
    那么 还是 还有 然后 另外 顺便 对了 左右 大概 谢谢 你好 您好 非常 情况 状况 只看 只要 就行 就好 好了 到时候 记得
    出发 一共 总共 到底 究竟 具体 目前 当前 显示 刚才 拜托 劳驾 我问 赶紧 打算
    [的了吗呢吧啊呀嘛哦嗯我你您请在是查看把再就也还要个啥啦呗咋它] (?<![{HAN}])那(?!曲)""",
    r"""an? the of to in on for and or is are be am was were i i'm i'd i'll me my you your it it's its this that
    there here with can could would will please pls plz kindly do does did at by from as we us our what what'?s how
    how'?s some any about need want wanna like help tell give get show check know let let's look looking going
    gonna have has been just only also too then so instead hi hey hello thanks ok okay again outside around right
    currently up(?!\sto|\suntil) good\s(?:morning|afternoon|evening)""",
)
# Words that change no answer, though a name may hold one, as 成都 and "New York" do.
_HARMLESS = _word_list(
    """现在 今天 最近 近期 实时 最新 此刻 马上 立[即刻] 出[门去差] 旅[游行] 那天 数据 数字 信息 结果 表现 详情 所有
    全部 整体 总体 全国 公司 合计 总计 一[份封些] [做出]成 [嗨哈喂哎呃诶噢喔哇嘞] [和跟与及] 统计 汇总 分析 筛选
    过滤 其中 看法 汇报 报告(?=一下) 告知 [获提调]取 [调列给找]出 展示 提供 核对 确认 搞清楚 清楚 关注 好奇 辛苦
    感谢 多谢 不好意思 抱歉 打扰 方便 简单 快速 尽快 大[致约体] 差不多 基本 主要 实际 其实 确实 已经 正在 继续 接着
    接下来 重新 同样 一样 单独 专门 关于 有关 对于 方面 这块 范围 期间 时候 地方 样子 是否 觉得 感觉 看起来 问题
    [很挺太蛮] [会能有好都总共下给帮让来去说问用按做拉这那样些份封点儿得着过市里钱]""",
    r"""now today lately recent recently latest moment present current total overall altogether all whole entire
    much many very really quick quickly exactly actually maybe sorry well oh um uh hmm yo btw thank thx good great
    cool nice fine bad if whether should shall might had having being doing done go goes went got looks looked see
    view display find pull out down over during across via through into use using make made take bring run set
    start try say wonder wondering curious mind love sounds seems feels getting still u ur ya we're we've i've
    that's what'll how'd these those them same one numbers? figures? data info information details? results?
    (?<=weather\s)report update overview summary situation user money company(?:'s)? away turn new come came comes
    coming filter filtered narrow limit limited restrict focus switch question asking hoping hope able possible possibly
    probably perhaps rough roughly approximately precisely simply basically generally general specifically specific
    brief briefly little bit kind sort lot thing things stuff dear buddy mate assistant bot cheers appreciate
    appreciated excuse pardon anyway alright yeah yes sure wait provide share grab retrieve lookup query checking
    review recap rundown snapshot picture idea sense stats statistics amount value level levels regarding
    concerning within toward towards inside ended manage managed achieve achieved reach reached hit stand stands
    fare fared far yet already there's where's we'd you'd flying travell?ing heading visiting""",
)


class Token(NamedTuple):
    """`word` is folded, and the offsets are into the text as it was given."""

    word: str
    start: int
    end: int


def fold(text: str) -> str:
    """In lower case and half width. Each character keeps its place."""
    return "".join(each.lower()[0] for each in text.translate(NARROW).replace("’", "'"))


def tokens_of(text: str) -> list[Token]:
    return [Token(found[0], *found.span()) for found in _TOKEN.finditer(fold(text))]


def words_of(text: str) -> tuple[str, ...]:
    return tuple(_TOKEN.findall(fold(text)))


def fillers(text: str, tokens: list[Token]) -> list[bool]:
    """For each token, whether it is punctuation or a word that any request may have."""
    listed = covered(tokens, _FILLER, fold(text))
    return [is_listed or not token.word[0].isalnum() for token, is_listed in zip(tokens, listed, strict=True)]


def harmless(text: str, tokens: list[Token]) -> list[bool]:
    """For each token, whether it can be passed over where it is no part of a value."""
    return covered(tokens, _HARMLESS, fold(text))


def covered(tokens: list[Token], pattern: re.Pattern[str], folded: str) -> list[bool]:
    """For each token, whether it lies in a match of the pattern."""
    places = {at for found in pattern.finditer(folded) for at in range(*found.span())}
    return [token.start in places for token in tokens]


def has_han(text: str) -> bool:
    return re.search(f"[{HAN}]", text) is not None


def language_of(text: str, otherwise: Language) -> Language:
    """A name, a number or an "ok" does not change the language."""
    if has_han(text):
        return "zh"
    words = re.findall("[a-z']{2,}", fold(text))
    return "en" if len(words) > 1 and any(map(_FILLER.fullmatch, words)) else otherwise


def any_of(phrases: list[str]) -> re.Pattern[str]:
    """Finds the longest of these in folded text, as whole words, however they are spaced or hyphenated."""

    def spelt(phrase: str) -> str:
        parts = re.split(r"(?<=\w)[\s_-]+(?=\w)", phrase)
        before = "(?<![a-z'])" if phrase[0].isalpha() else r"(?<![\d.])"
        after = r"(?!\d)" if phrase[-1].isdigit() else "(?:[e']?s)?(?![a-z'])" if len(phrase) > 2 else "(?![a-z'])"
        edges = (before if phrase[0].isascii() else "", after if phrase[-1].isascii() else "")
        return r"[\s_-]*".join(map(re.escape, parts)).join(edges)

    folded = sorted({fold(phrase).strip() for phrase in phrases} - {""}, key=lambda each: (-len(each), each))
    return re.compile("|".join(map(spelt, folded)) or "(?!)")
