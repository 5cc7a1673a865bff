"""What people say to steer a conversation, whatever its subject: yes, no, never mind, the second, not that but this."""

import re
from typing import NamedTuple

from surehand.dialogue.tokens import HAN, fold
from surehand.phrases.numbers import read_number
from surehand.phrases.unclear import Unclear

_MARKS = " \t\r\n,.!?;:~。、…，！？；：～"
_THANKS = r"thanks(?: a lot)?|thank you(?: very much)?|thx|谢谢[你您]?|多谢|感谢|谢[啦了]|辛苦了"
_GREETING = (
    r"(?:hi|hello|hey)(?: there| all| everyone)?|good (?:morning|afternoon|evening)|help|what can you do"
    r"|[你您]好|早上好|在吗|你[能会]做什么"
)
_POLITE = rf"{_THANKS}|please|oh|well|then|actually|sorry|麻烦你?了?|请|那就?|还是|[吧啊呀了啦哦的]"
_YES = (
    r"yes|yeah|yep|yup|y|ok|okay|sure|confirm(?:ed)?|correct|right|exactly|absolutely|definitely|of course|all ?right"
    r"|go ahead|go for it|do it|do that|do|proceed|(?:sounds|looks) (?:good|right|great|fine)|fine|perfect|great"
    r"|that'?s (?:right|correct|fine|it|good)|that is (?:right|correct)|(?:send|book|set) it|i confirm|no problem"
    r"|确认|确定|没错|没问题|可以|同意|就这样|就这么办|执行|继续|发送?|发出去|创建|生成|当然|正确|无误|[好是对行嗯要]"
)
_NO = r"no|nope|nah|n|no way|wrong|that'?s wrong|not really|不是|不对|不行|不好|不可以|不同意|不确认|错了|[不否]"
_CANCEL = (
    r"cancel(?: (?:it|that|this))?|never ?mind|forget (?:about )?(?:it|that)|stop|abort|quit|exit|scratch that|not now"
    r"|(?:don'?t|do not)(?: (?:do|send|book|set) (?:it|that)| bother)?|i(?:'ve)? changed my mind|no need"
    r"|(?:drop|skip|leave) it"
    r"|取消掉?|算了|不用|不需要|不必|不要|先不要?|不想[^,]{1,2}了|[不别][^,对是行错好]了|别|停止?|退出|放弃|当我没说|没事了"
    r"|都不[是要对]|neither(?: of (?:them|those))?|none of (?:them|those)"
)
_CHATTER = (
    rf"{_GREETING}|good night|bye|goodbye|lol|ha(?:ha)+|hm+|u[hm]+|wow|cool|nice one|wait|hold on"
    r"|hang on|(?:one|just a|wait a) (?:moment|second|sec|minute)|let me (?:think|see|check)|i (?:don'?t|do not) know"
    r"|(?:i'?m )?not sure|no idea|maybe|whatever|who are you|how are you|what|why|tell me a joke"
    r"|再见|哈+|呵+|嘿+|呃+|等一?下|等等|稍等一?下?|让?我想一?[想下]|我?也?不知道|不清楚|不确定|随便|你是谁|什么意思"
    r"|为什么|辛苦|不错|收到|知道|明白|(?:给我)?讲个笑话"
)


_LONGEST, _LONGEST_WORD = 80, 24
_GIVING_UP = re.compile(
    rf"(?:(?:actually|no|oh)[, ]+|那|还是)?"
    rf"(?:(?:{_CANCEL})[了吧]*[{_MARKS}]*[,.;!。][ ]*|算了吧? ?)(?=\w)"
)
_PLEASANTRIES = re.compile(
    rf"(?:(?:{_THANKS}|hi|hello|hey|ok|okay|great|perfect|cool|nice|awesome|got it|by the way|btw"
    r"|(?:one more|another|one last|last|quick) (?:thing|question|one)"
    r"|[你您]好|好的|对了|不错|明白了|知道了|收到|再问一个|还有一?个问题) ?[,.!:;。] *"
    r"|don't forget to |别忘[了记])+(?=[\w(])"
)
_OPENING = re.compile(
    r"(?:(?:no|nope|oh|oops|sorry|wait|actually|yes|yeah|ok|okay|but|hmm|um)(?![a-z'])[ ,.!]*"
    r"|(?:不对|不是|不|等等|等一下|哦|啊|嗯|好的?|对|是的|可以|抱歉|不好意思)[ ,.!。]+"
    r"|不对|我?[说搞弄写]?错了[ ,.!。]*|但是|不过)+"
)
_TURNING = re.compile(r"no|sorry|oops|wait|actually|but|不|错|等|但")
_SWAPS = [
    re.compile(pattern)
    for pattern in (
        r"不是(?P<old>.+?)[, ]*而?是(?P<new>.+)",
        r"不要(?P<old>.+?)[, ]*(?:要|[改换]成)(?P<new>.+)",
        r"不是(?P<old>.+?)[, ]+(?P<new>.+)",
        r"(?:我说的)?是?(?P<new>.+?)[, ]*而?不是(?P<old>.+)",
        r"(?:请|帮我|麻烦|那|还是|能不能|可以)*把?(?P<old>.{0,20}?)(?:[改换][成为到]|改(?=.{2})|换(?=.{2})|应该是)(?P<new>.+)",
        r"(?:我说的是|我是说|我的意思是|还是)(?P<new>.+)",
        r"(?:it's |i said )?not (?P<old>.+?)(?:,? but|,? i meant?|, it's|,) (?P<new>.+)",
        r"(?:i meant? |i said |make it |use )?(?P<new>.+?),? (?:not|instead of|rather than) (?P<old>.+)",
        r"(?:(?:can|could) you |please |let's )*(?:change|switch|move|update)(?: (?P<old>.+?))?? to (?P<new>.+)",
        r"(?:(?:can|could) you |please |let's )*(?:make (?:it|that)|i meant?|i said|try) (?P<new>.+)",
        r"(?P<old>.+?) should (?:be|say) (?P<new>.+)",
        r"(?P<new>.+) instead",
    )
]
_ADDING = re.compile(
    r"(?:再加上?|再来|还有|还要|加上|另外加|(?:and )?also(?: add)? |(?:and )?add |plus |include )(?P<new>.+)"
    r"|(?:and )?(?P<also>.+?)(?: too| as well|也[算加]上)"
)
_GOING_ON = re.compile(
    r"(?:(?:and |so )?(?:what|how) about |and (?:(?:what|how)'s )?|same for |now (?:for )?|(?:narrow|filter|limit) "
    r"|其中|那么?(?!曲)|再[查看](?:一?下|[查看])?)(?P<new>.+)|(?P<also>.+)呢"
)

_LEAD = re.compile(
    r"(?:(?:i'?m|i am|we'?re|we are|i live|it'?s|it is|that'?s|that would be|my name is|i'?d like|i want|i'?ll have"
    r"|let'?s (?:say|do|go with)|just|please|um|uh|oh|in|at|for|to|from|an?|the)[ ,]+"
    rf"|(?:我们?(?:现在)?住?在|我[想要]?[去到查看]|我[叫是要]|就是?|那就?|帮我|查一下|查查|看看|嗯,?"
    rf"|[在是去到从查给的])(?=[{HAN}]{{2}}|[ a-z\d]))*"
)
_TAIL = re.compile(
    r"(?:[ ,]+(?:please|thanks|thank you|then|instead|too|as well|(?:right )?now|again|like|though|this time)"
    r"|,?谢谢|现在|怎么?样|如何|就行|就好|好了|那边|出发|[吧呢啊呀哦的])+$"
)
_SENTENCE = re.compile(
    r"[我你他她吗啥谁哪,?]|什么|怎么|为何|多少|几点|哈哈|[真很挺][^州阳]|好[累饿困烦冷热无]|了$|不[错好想要是行用]|^别"
    r"|^(?:老?家里?|学校|单位|附近|周围|[室户国][内外]|未来|[南北]方|(?:at )?home|work|near|nearby|town|local)$"
    r"|(?<![\w'])(?:i|i'm|me|my|you|your|we|he|she|they|it|it's|is|are|was|am|do|does|did|not|don't|can|what|what's"
    r"|who|why|how|when|where|that|that's|this|so|very|really|here|there)(?![\w'])"
)
_PLACE = re.compile(
    r"(?:(?:the|number|option|no\.?|#|i mean|我?[选要]择?|就|是) ?)*第?"
    r"(?P<place>.+?)(?:st|nd|rd|th)?(?: one| option|[个项种号]|\))?"
)
_REMARK = re.compile(
    r"(?:i|we) (?:had|went|was|were|am)\b|i'm\b|how are you|see you|我们?(?:[今明昨后]天)?[在去有]|.*[要得](?:去|出差)"
)
_INQUIRY = re.compile(
    r"^(?:please )?(?:what(?! about)|when|which|who|do i|did|any|check|show|list|read|don't|do not)\b"
    r"|^(?:帮我|请)?(?:查|看|不[要用]|别)|^[^,:说]*(?:有什么|有哪些|有没有|(?:几点|什么时候)\W*$)"
)
# In Chinese, what follows one of these words is a note or a title, and says nothing of the request itself.
_BEFORE_ANY_NOTE = r"^(?:(?![,:说问让叫]|提醒|告诉|通知|添加|能|可以).)*"
_WHETHER_DONE = re.compile(
    r"^(?:has|(?:did|have|was|were) (?:you|i|we|it|the|my)|(?:is|are) there|how (?:do i|can i|to))\b"
    rf"|{_BEFORE_ANY_NOTE}(?:是否已|[了过][^,:说问]{{0,20}}(?:吗|没有?)\W*$|有[^,:说问]{{0,20}}没有?\W*$)"
)
UNDOING = r"\b(?:delet|remov|cancel|undo|unsend|reschedul|postpon)|删了?|[移清]除|去掉|取消|撤[回销]|推迟|[改挪]期"
_UNDOING_FIRST = rf"^(?:please |(?:can|could) you |i (?:want|need) to |请|帮我|我[想要])*(?:从\w{{1,6}})?(?:{UNDOING})"
_UNDOING_LAST = rf"{_BEFORE_ANY_NOTE}(?=[{HAN}])(?:{UNDOING}|[改挪](?=到))(?:到.*|(?:[除吧]|掉了?|一下)*)\W*$"
_POINTING_BACK = re.compile(r"\b(?:it|that|this|these|those|them|same)\b|[这那][个些份]|它|刚才|上面|同样")
_THERE = re.compile(r"(?<!\bis )(?<!\bare )\bthere\b(?! be| is)|那[边里儿]|当地")
_RANKS = {"fir": 1, "former": 1, "前者": 1, "seco": 2, "latter": 2, "后者": 2, "thi": 3, "four": 4, "fif": 5}


class Change(NamedTuple):
    """A message without its steering words.

    Attributes:
        new: What is said of the values.
        old: The value or the parameter that it takes the place of, if that is named.
        kind: "swap" for a correction, "add" for more of a list, "next" for "and ...?", else empty.
    """

    new: str
    old: str = ""
    kind: str = ""


def _core(text: str) -> str:
    return " ".join(fold(text).strip(_MARKS).split())


def _is_made_of(text: str, wanted: str, *others: str) -> bool:
    """Whether the whole message is such words, with one of `wanted` among them. One pattern would backtrack badly."""
    if len(text := _core(text)) > _LONGEST:
        return False
    kinds = [(re.compile(f"(?:{words})[{_MARKS}]*"), words is wanted) for words in (wanted, *others, _POLITE)]
    reached = {0: False}
    for start in (at for at in range(len(text)) if at in reached):
        for end in range(start + 1, min(start + _LONGEST_WORD, len(text)) + 1):
            for pattern, is_wanted in kinds:
                if pattern.fullmatch(text, start, end) and not re.fullmatch("[a-z']{2}", text[end - 1 : end + 1]):
                    reached[end] = reached.get(end, False) or reached[start] or is_wanted
    return reached.get(len(text), False)


def is_yes(text: str) -> bool:
    """Nothing but agreement. "Yes?" and "yes, but" are not."""
    return "?" not in fold(text) and _is_made_of(text, _YES)


def is_no(text: str) -> bool:
    """A refusal, or "never mind"."""
    return _is_made_of(text, _NO, "ok|okay|嗯") or _is_made_of(text, _CANCEL, _NO, "ok|okay|just|[好嗯我]")


def is_thanks(text: str) -> bool:
    return _is_made_of(text, _THANKS, _YES, _CHATTER)


def is_greeting(text: str) -> bool:
    return _is_made_of(text, _GREETING)


def is_chatter(text: str) -> bool:
    return not any(map(str.isalnum, text)) or _is_made_of(text, f"{_CHATTER}|{_POLITE}|{_YES}|{_NO}")


def is_remark(text: str) -> bool:
    """Whether it is about the speaker or the listener. All the words of "how are you today" are harmless."""
    return _REMARK.match(fold(text)) is not None


def is_inquiry(text: str) -> bool:
    """Whether it asks to be told or shown something, or that something not be done."""
    return _INQUIRY.search(fold(text)) is not None


def asks_whether_done(text: str) -> bool:
    """Whether it asks about an action, as "did you email Bob" and 报告生成了吗 do, and not for one."""
    return _WHETHER_DONE.search(fold(text)) is not None


def asks_to_undo(text: str) -> bool:
    """Whether its main verb takes something back: "delete the event", 把周会从日历里删掉."""
    return re.search(f"{_UNDOING_FIRST}|{_UNDOING_LAST}", fold(text)) is not None


def points_back(text: str) -> bool:
    """Whether it speaks of the last request, as "export it" does."""
    return _POINTING_BACK.search(fold(text)) is not None


def is_there(text: str) -> bool:
    """Whether it speaks of the last request's place."""
    return _THERE.search(fold(text)) is not None


def after_giving_up(text: str) -> str | None:
    """What follows "never mind, ..."."""
    found = _GIVING_UP.match(fold(text))
    return text[found.end() :] if found else None


def after_pleasantries(text: str) -> str:
    """The request in "thanks! one more thing, what's 7*8"."""
    return text[found.end() :] if (found := _PLEASANTRIES.match(fold(text))) else text


def change_in(text: str) -> Change:
    is_short_question = re.fullmatch(r"[^\s?]+(?: [^\s?]+)?\?", fold(text)) is not None and text.isascii()  # "Kyoto?"
    text = text.strip(_MARKS)
    opening = _OPENING.match(fold(text))
    text = text[opening.end() :] if opening else text
    for kind, pattern in (*(("swap", swap) for swap in _SWAPS), ("add", _ADDING), ("next", _GOING_ON)):
        if found := pattern.fullmatch(fold(text)):
            parts = {name: text[slice(*found.span(name))] for name, part in found.groupdict().items() if part}
            return Change(parts.get("new") or parts["also"], parts.get("old", ""), kind)
    if opening and _TURNING.search(opening[0]):
        return Change(text, kind="swap")
    return Change(text, kind="next" if is_short_question else "")


def bare(text: str, *, keeps_article: bool = False) -> str:
    """The name in "I'm in Leeds" or 就杭州吧."""
    text = text.strip(_MARKS)
    lead = _LEAD.match(fold(text) + " ")
    start = lead.end() if lead else 0
    if keeps_article and fold(text[:start]) == "the ":  # "The Hague"
        start = 0
    tail = _TAIL.search(fold(text), start)
    return text[start : tail.start() if tail else None].strip(_MARKS + '"“”「」《》')


def is_name(text: str) -> bool:
    """Whether it can be a name, and is no remark."""
    size = len(re.findall(f"[{HAN}]", text)) / 3 + len(re.findall(r"[^\s\u3400-\u9fff]+", text))
    return 0 < size <= 6 and not is_chatter(text) and not _SENTENCE.search(re.sub(", (?=[a-z]{2})", " ", fold(text)))


def are_names(text: str) -> bool:
    """Whether it lists several names. 呼和浩特 is one."""
    return re.search(r"\w\w(?:[和跟与及或、]|还是|还有| (?:and|or|vs\.?|versus) )\w\w", fold(text)) is not None


def place_in(text: str, count: int) -> int | None:
    """Which of so many listed things is picked by its number, counting from 0."""
    found = _PLACE.fullmatch(_TAIL.sub("", _core(text)))
    word = found["place"] if found else ""
    try:
        place = count if word in ("la", "最后一", "最后") else _RANKS.get(word) or read_number(word)
    except Unclear:
        return None
    return int(place) - 1 if place in range(1, count + 1) else None
