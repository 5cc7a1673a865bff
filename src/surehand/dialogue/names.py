"""Finds names: runs of words that nothing else explains, standing where the examples have a slot."""

import re
from collections.abc import Iterator

from surehand.dialogue.fields import Field
from surehand.dialogue.gazetteer import PEOPLE, PLACES
from surehand.dialogue.message import NAMING, Message
from surehand.dialogue.moves import is_name
from surehand.dialogue.templates import shared
from surehand.dialogue.tokens import EVERY, has_han

_PLACING = ("in", "for", "at", "of", "near", "在")
_CODE = re.compile(r"\d{4,}")
_JOINS = (",", "、", "和", "跟", "与", "and", "&")
_INSIDE = ("-", ".", "_", "/", "@", "·", "'", "+", ":", "of", "the", "&")


def take_names(message: Message, fields: list[Field], is_brief: bool) -> None:
    """Each name goes to the field that it suits best. If two suit alike, neither is taken."""
    chunks = list(_chunks(message, fields)) if fields else []
    required = [field for field in fields if field.required and not is_brief]
    scored = [
        (_suits(message, chunk, field, required == [field]), chunk, field) for chunk in chunks for field in fields
    ]
    for score, chunk, field in sorted(scored, key=lambda each: -each[0]):
        start, end = message.tokens[chunk[0]].start, message.tokens[chunk[-1]].end
        if not score or not message.is_open(field) or not message.is_free(start, end):
            continue
        level = [(c, f) for s, c, f in scored if s == score and message.is_open(f) and not message.taken[c[0]]]
        if sum(c == chunk or f is field for c, f in level) == 1:
            said = re.sub("['’][sS]$", "", message.text[start:end])
            message.take(field, start, start + len(said), said)


def _chunks(message: Message, fields: list[Field]) -> Iterator[range]:
    """The runs of words that can each be one name."""
    inside = _name_words(message, fields)
    anchors = {words[0] for field in fields for words in message.templates.before[field.name] if words}
    glue = {*_INSIDE, *(_JOINS if any(field.many for field in fields) else ("and",))} - anchors
    is_person = all(field.is_person for field in fields)
    glue -= {"the", "of", ":"} if is_person else set()
    runs: list[list[int]] = []
    for at in (at for at, is_inside in enumerate(inside) if is_inside):
        gap = message.stems[runs[-1][-1] + 1 : at] if runs else None
        is_region = gap == [","] and message.stems[at].isascii() and not is_person  # "Paris, Texas"
        is_past_code = bool(runs) and has_han(message.stems[at]) and _CODE.fullmatch(message.stems[runs[-1][-1]])
        if gap is not None and len(gap) < 3 and not is_past_code and (glue.issuperset(gap) or is_region):
            runs[-1].append(at)
        else:
            runs.append([at])
    for run in runs:
        start, end = message.tokens[run[0]].start, message.tokens[run[-1]].end
        if is_person and (people := PEOPLE.match(message.folded, start, end)):
            run = message.within(*people.span())
        elif any(field.is_city for field in fields) and (places := PLACES.search(message.folded, start, end)):
            run = message.within(*places.span())
        if not (has_han(message.stems[run[0]]) and all(message.harmless[at] for at in run)):
            yield range(run[0], run[-1] + 1)


def _name_words(message: Message, fields: list[Field]) -> list[bool]:
    """For each word, whether it can be a part of a name. Letter case is no evidence, since many do not use it."""
    inside = [message.is_stray(at) for at in range(len(message.tokens))]
    for spot in message.spots:
        for at in message.within(spot.start, spot.end) if spot.field and spot.field.kind == "choice" else ():
            inside[at] = inside[at] and spot.weak
    for at, word in enumerate(message.stems):
        if inside[at] and message.harmless[at] and word.isascii():  # As in "New York", and "in Nice".
            is_first = word in ("new", "great") and at + 1 < len(inside) and inside[at + 1]
            inside[at] = is_first or (message.stems[at - 1] == "in" and any(field.required for field in fields))
    for field in (*fields, *(each for each in message.fields.values() if each.kind == "choice")):
        for label in field.mention.finditer(message.folded):
            for at in message.within(*label.span()):
                is_last_word = label[0] == "city" and at > 0 and inside[at - 1]  # "Salt Lake City"
                is_inside = is_last_word or (inside[at] and has_han(label[0]))
                inside[at] = is_inside and not _is_named(message, label)
            if _is_named(message, label) and has_han(label[0]):  # All of the clause in 地点在二楼会议室.
                clause = re.compile(r"[是为在:=]([^,;。]*)").match(message.folded, label.end())
                for at in message.within(*clause.span(1)) if clause else ():
                    inside[at] = not message.taken[at]
    for field in fields:
        for found in message.templates.known[field.name].finditer(message.folded):
            for at in message.within(*found.span()):
                inside[at] = not message.taken[at]
    return inside


def _suits(message: Message, chunk: range, field: Field, is_only: bool) -> float:
    """How well a name suits this field. Nought means that nothing speaks for it."""
    words = message.text[message.tokens[chunk[0]].start : message.tokens[chunk[-1]].end]
    if not field.required and re.fullmatch(f"{EVERY}|各个?", words.lower()):
        return 0
    score = _evidence(message, chunk, field)
    if not is_name(words):  # Words that read as a remark need more to speak for them.
        return score if field.many or field.sensitive or (score > 2 and not field.is_city) else 0
    return score or _position(message, chunk, field, is_only)


def _evidence(message: Message, chunk: range, field: Field) -> float:
    """Points for the examples' words on either side, for being a known value, and for following the field's label."""
    start, end = message.tokens[chunk[0]].start, message.tokens[chunk[-1]].end
    before, after = message.templates.before[field.name], message.templates.after[field.name]
    left = message.seen(range(chunk[0] - 1, -1, -1))
    right = message.seen(range(chunk[-1] + 1, len(message.tokens)))
    past_article = left[1:] if left[:1] == ["the"] else left
    on_left = max(len(shared(left, before)), len(shared(past_article, before)))
    on_right = min(len(shared(right, after)), 2)
    score = 0.0
    # A filter that every example follows with words, as in "the {line} product line", needs them here too.
    if field.required or field.is_city or () in after or on_right:
        score = 1.5 * on_left + (0.4 if right[:1] == ["的"] else 1) * on_right
    if message.templates.known[field.name].fullmatch(message.folded, start, end):
        score += 2
    if field.is_city and PLACES.fullmatch(message.text, start, end) and any(message.own):
        score += 2
    if any(NAMING.fullmatch(message.folded, label.end(), start) for label in field.mention.finditer(message.folded)):
        score += 4
    return score


def _position(message: Message, chunk: range, field: Field, is_only: bool) -> float:
    """A little for standing where such names do: after "in", or beside the skill's own words."""
    left = message.seen(range(chunk[0] - 1, -1, -1))
    follows_place = field.required and any(
        each and each[0] in _PLACING for each in message.templates.before[field.name]
    )
    if left and left[0] in _PLACING and (field.is_city or follows_place):
        return 0.8
    if not has_han("".join(message.stems[chunk[0] : chunk[-1] + 1])):
        return 0.5 if is_only and any(message.own[max(chunk[0] - 1, 0) : chunk[-1] + 2]) else 0
    if len(chunk) < 2 or not field.required:
        return 0
    later = [at for at in range(chunk[-1] + 1, len(message.tokens)) if message.own[at] or message.is_stray(at)]
    leads = later and message.own[later[0]] and not any(message.own[: chunk[0]])
    return 0.5 if (leads and any(message.templates.after[field.name])) or (is_only and any(message.own)) else 0


def _is_named(message: Message, label: re.Match[str]) -> bool:
    link = NAMING.match(message.folded, label.end())
    return bool(link and link[0].strip())
