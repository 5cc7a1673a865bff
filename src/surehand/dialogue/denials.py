"""The words that say a value is what is not wanted. To pass over them would answer the opposite question."""

import re
from collections.abc import Sequence

from surehand.dialogue.tokens import HAN

_EXCEPT = (
    r"除了|除去|除开|除掉|排除|剔除|扣除|刨除|刨去|刨掉|去掉|去除|抛开|撇开|不包[含括]|不含|不算上?|不计入?|不考虑|不统计"
    r"|\b(?:except(?:ing)?|exclud(?:e|es|ing)|excl\.?|exclusive of|without|w/o|other than|(?:apart|aside) from|besides"
    r"|(?:not|n't) (?:includ|count)(?:e|ing)?|(?:leave|leaving) out|ignor(?:e|ing)|omit(?:ting)?|barring|save for"
    r"|(?:all|any|every)\w*(?: \w+)? but|but not)(?![a-z])"
)
_NOT = (
    r"(?<!是)不是|(?<!要)不要|不用|不需要|不想要?|不看|不在|不属于|无需|(?<![南北东西中除莫无是])非"
    r"|(?<![删清解消移拆免切废开\d一二三四五六七八九十百千万])除"
    r"|\b(?:not|non|never|neither|nor|rather than|instead of|(?:is|are|was|were)n't|don't(?: \w+){0,2})(?![a-z])"
)
_BARE = r"(?<![要分特区类级性识告])[不别免无]|(?<!有)没有?|\bno(?![a-z])"  # Also the start of many a name.
_SMALL = r"[加带含用要]?[ :-]?(?:(?:the|an?|any|for|in|on|from|of|via) )*"
_FEW_WORDS = rf"(?:[{HAN}]{{0,4}}|(?: [a-z]+){{0,3}} )"
_BEFORE = {
    "choice": re.compile(rf"(?:(?:{_EXCEPT}){_FEW_WORDS}|(?:{_EXCEPT}|{_NOT}|{_BARE}|\b(?:outside|minus)){_SMALL})$"),
    "text": re.compile(rf"(?:{_EXCEPT}|{_NOT}){_SMALL}$"),
    "": re.compile(rf"(?:{_EXCEPT}|{_NOT}|{_BARE}){_SMALL}$"),
}
_APART = (
    r"[以之除]外|(?:不算|不计|不要|不看|排除|去掉|除开)(?:在内|了|掉)?(?!\w)"
    r"|(?<![a-z])(?:excluded|aside|not included)\b"
)
_AFTER = re.compile(rf"[ ,]?(?:{_APART})(?! from)")
_SOON_AFTER = re.compile(rf"(?:[{HAN}]{{0,4}}?|(?: [a-z]+){{0,2}}?){_AFTER.pattern}")
_WITHIN = re.compile(rf"^(?:{_EXCEPT})|(?:{_APART})$")
_EXCEPTING = re.compile(f"{_EXCEPT}|{_APART}")
_JOIN = re.compile(r" ?(?:[、/和与及跟或]|以及|或者|,? ?(?:and|n?or) )(?:the )?")
_REACH = 60

Span = tuple[int, int]


def denial(folded: str, kind: str, span: Span, others: Sequence[Span] = ()) -> Span | None:
    """The offsets of the words that deny the value at `span`. They reach past none of the other values."""
    floor = max((end for _, end in others if end <= span[0]), default=0)
    ceiling = min((start for start, _ in others if start >= span[1]), default=len(folded))
    before = _BEFORE.get(kind, _BEFORE[""]).search(folded, max(floor, span[0] - _REACH), span[0])
    after = (_SOON_AFTER if kind in ("choice", "text") else _AFTER).match(folded, span[1])
    after = after if after and after.end() <= ceiling else None
    return ((before.start() if before else span[0]), (after.end() if after else span[1])) if before or after else None


def is_denying(name: str) -> bool:
    """Whether the denial has been taken for a part of the name, as in 不含电脑."""
    return _WITHIN.search(name) is not None


def is_exception(words: str) -> bool:
    """Whether a denial takes a part out of a whole. "This month, not last month" does not."""
    return _EXCEPTING.search(words) is not None


def is_join(words: str) -> bool:
    """Whether the values on either side are one list, and so share a denial."""
    return _JOIN.fullmatch(words) is not None
