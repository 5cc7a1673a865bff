"""Finds names: runs of words that nothing else explains, standing where the examples have a slot."""

import re
from collections.abc import Iterator

from surehand.dialogue.fields import Field
from surehand.dialogue.message import NAMING, Message
from surehand.dialogue.moves import is_name
from surehand.dialogue.templates import shared
from surehand.dialogue.tokens import has_han

_PLACING = ("in", "for", "at", "of", "near", "在")
_EVERY = re.compile("不限|所有|全部|全体|整体|总体|各个?|all|every")
_JOINS = (",", "、", "和", "跟", "与", "and", "&")
_INSIDE = ("-", ".", "_", "/", "@", "·", "'", "of", "the", "&")


def take_names(message: Message, fields: list[Field], is_brief: bool) -> None:
    chunks = list(_chunks(message, fields)) if fields else []
    is_only = len(fields) == 1 and fields[0].required and not is_brief
    scored = [(_suits(message, chunk, field, is_only), chunk, field) for chunk in chunks for field in fields]
    for score, chunk, field in sorted(scored, key=lambda each: -each[0]):
        start, end = message.tokens[chunk[0]].start, message.tokens[chunk[-1]].end
        if not score or not message.is_open(field) or not message.is_free(start, end):
            continue
        level = [(c, f) for s, c, f in scored if s == score and message.is_open(f) and not message.taken[c[0]]]
        if sum(c == chunk or f is field for c, f in level) == 1:
            said = re.sub("['’]s$", "", message.text[start:end])
            message.take(field, start, start + len(said), said)


def _chunks(message: Message, fields: list[Field]) -> Iterator[range]:
    """The runs of words that can each be one name."""
    size = len(message.tokens)
    inside = [
        message.is_stray(at)
        or (at > 0 and _is_capital(message, at) and not message.taken[at] and at not in message.timed)
        for at in range(size)
    ]
    for field in fields:
        for found in field.mention.finditer(message.folded):
            for at in message.within(*found.span()):
                inside[at] = inside[at] and (
                    _is_capital(message, at) or (has_han(found[0]) and not _is_named(message, found))
                )
        for found in message.templates.known[field.name].finditer(message.folded):
            for at in message.within(*found.span()):
                inside[at] = not message.taken[at]
    anchors = {words[0] for field in fields for words in message.templates.before[field.name] if words}
    glue = {*_INSIDE, *(_JOINS if any(field.many for field in fields) else ("and",))} - anchors
    at = 0
    while at < size:
        end = at + inside[at]
        while at < end < size:
            step = next((n for n in range(3) if end + n < size and inside[end + n]), None)
            if step is None or not glue.issuperset(message.stems[end : end + step]):
                break
            is_lower = (
                message.stems[end + step].isalpha()
                and message.stems[end + step].isascii()
                and not _is_capital(message, end + step)
            )
            if (
                at
                and is_lower
                and _is_capital(message, end - 1)
                and message.tokens[end].start > message.tokens[end - 1].end
                and not step
            ):
                break
            end += step + 1
        if end > at:
            yield range(at, end)
        at = max(end, at + 1)


def _suits(message: Message, chunk: range, field: Field, is_only: bool) -> float:
    """How well the words around a name suit this field. Nought means that nothing speaks for it."""
    start, end = message.tokens[chunk[0]].start, message.tokens[chunk[-1]].end
    if not field.required and _EVERY.fullmatch(message.folded, start, end):  # That asks for no filter.
        return 0
    before, after = message.templates.before[field.name], message.templates.after[field.name]
    left, right = message.seen(range(chunk[0] - 1, -1, -1)), message.seen(range(chunk[-1] + 1, len(message.tokens)))
    score: float = len(max(shared(left, before), shared(left[left[:1] == ["the"] :], before), key=len)) * 1.5
    score += len(shared(right, after)[:2]) * (0.4 if right[:1] == ["的"] else 1)
    score += 2 * bool(message.templates.known[field.name].fullmatch(message.folded, start, end))
    score += 4 * any(
        NAMING.fullmatch(message.folded, each.end(), start) is not None
        and (_is_named(message, each) or _is_capital(message, chunk[0]) or message.stems[chunk[0]].isdigit())
        for each in field.mention.finditer(message.folded[:start])
    )
    if score or not is_name(message.text[start:end]):
        return score if field.many or field.sensitive or score > 2 or is_name(message.text[start:end]) else 0
    if left and left[0] in _PLACING and any(words and words[0] in _PLACING for words in before):
        return 0.8
    following = next(
        (at for at in range(chunk[-1] + 1, len(message.tokens)) if message.own[at] or message.is_stray(at)), None
    )
    leads = following is not None and message.own[following] and not any(message.own[: chunk[0]])
    if has_han(message.text[start:end]):
        return 0.5 * (leads and len(chunk) > 1 and any(after))
    return 0.5 * (is_only and _is_capital(message, chunk[0]) and (chunk[0] > 0 or following == chunk[-1] + 1))


def _is_capital(message: Message, at: int) -> bool:
    word = message.text[message.tokens[at].start : message.tokens[at].end]
    return (
        word[0].isupper()
        and word.partition("'")[0] != "I"
        and not message.text.isupper()
        and not (message.text.istitle() and message.text.isascii())
    )


def _is_named(message: Message, label: re.Match[str]) -> bool:
    link = NAMING.match(message.folded, label.end())
    return bool(link and link[0].strip())
