"""Words that are to be passed on, as a mail's are. A time among them is theirs, and is not when to send them."""

import re
from collections.abc import Iterator

from surehand.core.examples import Piece
from surehand.dialogue.fields import MOMENTS, Field
from surehand.dialogue.message import Found
from surehand.dialogue.moments import times_in
from surehand.dialogue.tokens import fillers, fold, tokens_of

_SAYING = (
    r"(?<![小听据来传解])说(?!明(?![天早晚年日]))"
    r"|\b(?:saying|(?:that|which) (?:says|reads)|and say|to say)\b(?: that\b)?"
    r"|(?<!\bof )(?<!\bto )(?<!\bon )(?<!\bfor )(?<!\babout )\bthat\b"
)
_TELLING = re.compile(r"告诉|告知|通知|转告|\btell ")
_MOST_TRIED = 3
_GAP = re.compile("[ ,:]*")


class Quotes:
    """Where one skill's message can begin to quote. `field` is the one that takes the words, if there is one."""

    def __init__(self, fields: list[Field], examples: list[list[Piece]]) -> None:
        prose = [field for field in fields if field.is_prose and field.required]
        self.field = prose[0] if len(prose) == 1 else None
        timed = {field.name for field in fields if field.kind in MOMENTS}
        label = rf"|(?:{prose[0].mention.pattern})(?: is |[是为:])" if prose else ""
        colon = "" if timed else r"|(?<!\d):(?!//)"  # In 提醒我：明天开会 the time is still the reminder's.
        self._opening = re.compile(_SAYING + label + colon)
        others = "|".join(field.mention.pattern for field in fields if field is not self.field) or "(?!)"
        self._closing = re.compile(rf"[,;] ?(?:the |发送)?(?:{others})(?: is |[是为:])|,? with (?:the )?(?:{others}) ")
        # An example such as "say {text} at {time}" shows that the skill's own time can follow.
        self._before_times = [
            fold("".join(each.text if not each.slot else " " for each in example[:at]))
            for example in examples
            for at, piece in enumerate(example)
            if piece.slot in timed
        ]

    def spans(self, text: str, found: Found) -> Iterator[tuple[int, int, int]]:
        """For each possible quote with a time in it: where the request's own words end, and its start and end."""
        folded = fold(text)
        names = {slot.start: slot.end for slot, _ in found.values if self.field and slot.name != self.field.name}
        openings = [(each[0], *each.span()) for each in self._opening.finditer(folded)]
        for each in (each for each in _TELLING.finditer(folded) if each.end() in names):
            # A name can seem to run on into the time, as in 张三明天.
            at = min([names[each.end()], *(time.start for time in _times(text) if time.start > each.end())])
            openings.append((each[0], at, at))
        for word, head, start in openings[:_MOST_TRIED]:
            gap, closing = _GAP.match(folded, start), self._closing.search(folded, start)
            start, end = gap.end() if gap else start, closing.start() if closing else len(text)
            if not any(word in before for before in self._before_times) and _is_timed(text[start:end]):
                yield head, start, end


def _times(words: str) -> list[range]:
    found = times_in(words, tokens_of(words))
    return [range(start, end) for start, end, kind, weak in found if kind == "moment" and not weak]


def _is_timed(words: str) -> bool:
    """Whether they hold a time, and say more than that."""
    tokens, times = tokens_of(words), _times(words)
    telling = (token for token, is_filler in zip(tokens, fillers(words, tokens), strict=True) if not is_filler)
    return bool(times) and any(all(token.start not in time for time in times) for token in telling)
