"""Finds a value that can be any words, such as a note, by the examples' words around it."""

import re
from itertools import groupby, takewhile

from surehand.dialogue.fields import Field
from surehand.dialogue.message import NAMING, Message, Value
from surehand.dialogue.templates import Words, shared
from surehand.dialogue.tokens import has_han
from surehand.dialogue.turn import Slot

_NEAR = 10  # Further on, the same words are more likely a part of the value.
_LINKS = ("to", "about", "that", "for", "say", "call", "name", ":", ",", "说")
_OPENS = re.compile("(?:the|a|my)$|[看查给把要]")
_POLITE = re.compile(
    r"(?:[\s,.!?。]|please|thanks|thank you|谢谢|好吗|可以吗|帮我|麻烦|吧|(?<![a-z])(?:for|by|around|about)(?= *$))+$"
)
_GREETINGS = {"hi", "hello", "thank", "ok", "好", "谢"}
_LABELLING = re.compile(':|[是为]| (?=["“])')
_OPENERS = (["一", "下"], ["有", "个"])
TELLING = (
    r"(?:告诉|通知|问问?|让)[他她](?![们的])(?:一下|一声)?说?|[跟和][他她]说|就说"
    r"|\b(?:let(?:ting)? (?:him|her|them) know|tell(?:ing)? (?:him|her|them))(?: that)?\b"
)
_INTRODUCTION = re.compile(rf"{TELLING}|\b(?P<naming>called|titled|named)\b")
_HAS_BEGUN = re.compile(r"说|内容|(?<!\d):|\b(?:saying|says?|that|about|body)\b|\b(?:to|the) $|[\"“]")
_QUOTED = re.compile('["“「《].+?["”」》]')
_QUOTES = "\"'“”‘’「」《》"


def take_prose(message: Message, field: Field, start: int | None) -> None:
    if start is None:
        return
    start = _past_introduction(message, field, start)
    stop = _right_anchor(message, field, start)[0]
    stop = next((at for at in range(start, stop) if (f := message.taken[at]) and f.kind == "text"), stop)
    stop = next((at for at in range(start + 1, stop) if _opens_clause(message, field, at)), stop)
    free = [at for at in range(start, stop) if not message.taken[at]]
    while free and (message.stems[free[0]] in (",", ":", "的") or message.stems[free[0] : free[0] + 2] in _OPENERS):
        free = free[2 if message.stems[free[0]] in ("一", "有") else 1 :]
    free = free and _without_request(message, free)
    if not free or _names_nothing(message, field, free):
        return
    begin = message.tokens[free[0]].start
    words = message.folded[begin : message.tokens[free[-1]].end]
    quoted = _QUOTED.match(words)
    beyond = message.within(begin + quoted.end(), begin + len(words)) if quoted else []
    if quoted and (_QUOTED.search(words, quoted.end()) or not any(map(message.is_stray, beyond))):
        words = quoted[0]
    end = begin + len(_POLITE.sub("", words) or words)
    message.release(begin, end)
    runs = [
        list(run) for is_taken, run in groupby(message.within(begin, end), lambda at: message.taken[at]) if not is_taken
    ]
    parts = [message.text[message.tokens[run[0]].start : message.tokens[run[-1]].end] for run in runs]
    if said := ("" if has_han("".join(parts)) else " ").join(parts):
        end = message.tokens[runs[-1][-1]].end
        message.values.append(Value(Slot(field.name, said, begin, end), unquoted(said)))
        for at in (at for run in runs for at in run):
            message.taken[at] = field


def _past_introduction(message: Message, field: Field, start: int) -> int:
    """Where the value itself begins, if "let him know", 告诉他 or "a meeting called" leads up to it."""
    if start >= len(message.tokens):
        return start
    found = _INTRODUCTION.search(message.folded)
    if found is None or _HAS_BEGUN.search(message.folded, 0, found.start()):
        return start
    if found["naming"] and not {"title", "name"} & set(field.labels):  # Not in "email Bob I called you".
        return start
    end = len(message.within(0, found.end()))
    if end < start or any(map(message.is_stray, message.within(message.tokens[start].start, found.start()))):
        return start
    message.pass_over(*found.span())
    return end


def _without_request(message: Message, places: list[int]) -> list[int]:
    """Leaves out a last clause that only begins the request, as in "dentist on Friday, add it to my calendar"."""
    commas = [at for at in places if message.stems[at] == ","]
    has_asked = any(message.own[at] and not (message.harmless[at] or message.filler[at]) for at in range(places[0]))
    if not commas or has_asked:
        return places
    if any(message.is_stray(at) for at in places if at > commas[-1]):
        return places
    return [at for at in places if at < commas[-1]]


def _names_nothing(message: Message, field: Field, places: list[int]) -> bool:
    """Whether these words are only more of the request: "play music" names no song."""
    words = [message.stems[at] for at in places]
    is_labelled = places[0] > 0 and message.stems[places[0] - 1] in ("是", "为", ":")
    if is_labelled or message.templates.known[field.name].fullmatch("".join(words)) or set(words) & _GREETINGS:
        return False
    is_common = all(message.filler[at] or message.own[at] for at in places)
    return is_common and (len(places) < 2 or any(message.own[at] for at in places))


def _opens_clause(message: Message, field: Field, at: int) -> bool:
    """Whether a comma stands here, before words that are about another field: ", top 3 results" or ，地点在二楼."""
    if message.stems[at] not in (",", ";"):
        return False
    clause = list(takewhile(lambda each: message.stems[each] not in (",", ";"), range(at + 1, len(message.tokens))))
    if any(message.taken[each] for each in clause) and not any(map(message.is_stray, clause)):
        return True
    others = "|".join(each.mention.pattern for each in message.fields.values() if each is not field) or "(?!)"
    return re.match(rf" ?(?:the )?(?:{others})(?: is |[是为在:])", message.folded[message.tokens[at].end :]) is not None


def after_anchor(message: Message, field: Field) -> int | None:
    """Where the value begins: after its label, or after the words that the examples have before it."""
    labels = list(field.mention.finditer(message.folded))
    for label in labels:
        is_in_text = re.search("说|saying", message.folded[: label.start()])
        link = _LABELLING.match(message.folded, label.end())
        if link and not is_in_text:
            return len(message.within(0, link.end()))
    start = _after_wording(message, message.templates.before[field.name])
    if start is not None:
        return start
    for label in labels:
        link = NAMING.match(message.folded, label.end())
        if link and link[0].strip():
            return len(message.within(0, link.end()))
    return None


def _after_wording(message: Message, before: set[Words]) -> int | None:
    """The first place that follows the most of what one example has before the slot."""
    best, best_rank = None, (False, 0)
    for at in range(len(message.tokens)):
        seen = message.seen(range(at - 1, -1, -1))
        is_still_asking = not any(message.taken[:at]) and (best is None or all(message.own[best : at - 1]))
        # A comma can stand for an example's colon, as in 加个日程，面试.
        if seen[:1] == [","] and is_still_asking and (":", *seen[1:4]) in before:
            return at
        words = shared(seen, before)
        is_whole = words in before and (any(message.own[:at]) or all(message.filler[:at]))
        is_fragment = len(words) == 1 and has_han(words[0]) and not any(message.own[:at])  # The 家 of 专家, in 家电.
        is_telling = is_whole or (any(map(message.templates.touches, words)) and not is_fragment)
        rank = (is_whole, len(words))
        if words and is_telling and rank > best_rank and (best is None or at - best <= _NEAR):
            best, best_rank = at, rank
    return best


def after_link(message: Message, field: Field) -> int | None:
    """Where the words begin that nothing else explains, if they follow the request itself."""
    untaken = (at for at in range(len(message.tokens)) if not message.taken[at])
    strays = [at for at in untaken if message.is_stray(at) or at in message.timed]
    for at in strays:
        start = at
        while (
            start
            and (message.filler[start - 1] or message.stems[start - 1] == "给")
            and not message.taken[start - 1]
            and _OPENS.match(message.stems[start - 1])
        ):
            start -= 1
        is_linked = start and (message.stems[start - 1] in _LINKS or message.taken[start - 1] or has_han(message.text))
        if is_linked and any(message.own[:start]):
            return start
    is_led = bool(strays) and any(map(message.templates.touches, _right_anchor(message, field, strays[0])[1]))
    return strays[0] if is_led else None


def _right_anchor(message: Message, field: Field, start: int) -> tuple[int, tuple[str, ...]]:
    size, after = len(message.tokens), message.templates.after[field.name]
    anchors = [(at, shared(message.seen(range(at, size)), after)) for at in range(start + 1, size)]
    if () in after:  # It can also run to the end, so one small word does not stop it.
        anchors = [(at, words) for at, words in anchors if words in after or len(words) > 1]
    for at, words in anchors:
        if words in after and len(words) > 2:  # All that an example has there.
            return at, words
    at, words = max(reversed(anchors), key=lambda each: len(each[1]), default=(size, ()))
    return (at, words) if words else (size, ())


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] in _QUOTES and text[-1] in _QUOTES else text
