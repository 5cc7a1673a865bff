"""What a skill's examples show of its wording: its own words, and those that stand beside each slot."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise

from surehand.core.examples import Piece, pieces
from surehand.core.skill import Skill
from surehand.dialogue.denials import denial
from surehand.dialogue.fields import Field
from surehand.dialogue.moments import OF_TIME
from surehand.dialogue.tokens import Token, any_of, fillers, fold, has_han, tokens_of, words_of
from surehand.routing.terms import words_of as stems_of

Words = tuple[str, ...]
_SAME = dict.fromkeys("去往至", "到") | {"into": "to", "an": "a"}
PERSONAL = re.compile(
    r"\bmy\b(?! (?:company|business|shop|store))|\b(?:did|have) i\b"
    r"|我(?:自己|个人)?的(?!公司|店)|^我(?=[上这本今昨去卖])"
)
_REACH = 4
_ENOUGH_TO_TRAIN = 8


def stem(word: str) -> str:
    """The form in which two words are compared."""
    word = _SAME.get(word, word.removesuffix("'s"))
    return "".join(stems_of(word)).lstrip("_") if word.isascii() and word.isalpha() else word


class Templates:
    """The examples of one skill.

    Attributes:
        marked: The values that the examples give for each field.
        before, after: For each field, the words beside it in each example, the nearest first.
        excluding: The fields that an example denies, as in "all but {region}". They take what is not wanted.
        wordings: The words of each example, without its slots.
        stands_alone: Whether an example has no slot, and so a request needs no value.
        is_personal: Whether an example says "my", and so the skill knows who is asking.
        is_collective: Whether one says "our" and none says "my", and so it answers for everyone together.
        taught: The text fields that the examples mark often enough for a tagger to learn them.
    """

    def __init__(self, skill: Skill, fields: dict[str, Field]) -> None:
        self.examples = [pieces(example) for example in skill.examples]
        self.marked: dict[str, list[str]] = defaultdict(list)
        self.before: dict[str, set[Words]] = defaultdict(set)
        self.after: dict[str, set[Words]] = defaultdict(set)
        self.wordings: list[Words] = []
        self.excluding = {name for example in self.examples for name in _denied(example, fields)}
        for example in self.examples:
            self._learn(example, fields)
        for example in self.examples:
            if variant := _with_choices_marked(example, fields):
                self._learn(variant, fields)
        plain = [piece.text for example in self.examples for piece in example if not piece.slot]
        self.known = {name: any_of(self.marked[name]) for name in fields}
        texts = {name for name, field in fields.items() if field.kind == "text"}
        marking = [example for example in self.examples if any(text and slot in texts for text, slot in example)]
        self.taught = {name for name in texts if self.marked[name] and len(marking) >= _ENOUGH_TO_TRAIN}
        self.stands_alone = any(not any(slot for _, slot in example) for example in self.examples)
        self.is_personal = any(PERSONAL.search(fold(text)) for text in plain)
        self.is_collective = not self.is_personal and any(re.search(r"\bour\b|我们的", fold(text)) for text in plain)
        self._own: set[Words] = set()
        for text in plain:
            self._own.update(_terms(text, alone=True))
        for text in (re.sub("[_.-]", " ", skill.name), skill.description.partition("\n")[0], *skill.use_when):
            self._own.update(_terms(OF_TIME.sub(",", fold(text)), alone=False))
        # A description may name what the skill is not for, as in "for a report, use ...".
        used = {term for text in (*plain, *skill.use_when) for term in _terms(text, alone=True)}
        self._avoided = {term for text in skill.avoid_when for term in _terms(text, alone=False)} - used
        self._own -= self._avoided
        self._characters = {word for term in self._own for word in term}

    def _learn(self, example: list[Piece], fields: dict[str, Field]) -> None:
        words = _stems(" ".join(text for text, slot in example if not slot))
        self.wordings.append(tuple(word for word in words if word[0].isalnum()))
        typed = {name for name, field in fields.items() if field.kind != "text"}
        for at, (text, slot) in enumerate(example):
            if slot not in fields:
                continue
            if text:
                self.marked[slot].append(text)
            # A text is found once the typed values are out of the way, so its neighbours are those beyond them.
            unseen = set() if slot in typed else typed
            self.before[slot].add(_beside(reversed(example[:at]), unseen, -1))
            self.after[slot].add(_beside(example[at + 1 :], unseen, 1))

    def own(self, stems: Sequence[str]) -> list[bool]:
        """For each word, whether it is the skill's. A Chinese character needs its neighbour, unless it stood alone."""
        return _among(stems, self._own)

    def avoided(self, stems: Sequence[str]) -> list[bool]:
        """For each word, whether it is one of those in `avoid_when` alone."""
        return _among(stems, self._avoided)

    def says_without(self, field: Field) -> bool:
        """Whether an example has the field's label and no value for it, as "send an email" has."""
        without = (example for example in self.examples if all(slot != field.name for _, slot in example))
        return any(field.mention.search(fold(text)) for example in without for text, slot in example if not slot)

    def touches(self, word: str) -> bool:
        return word in self._characters


def _among(stems: Sequence[str], terms: set[Words]) -> list[bool]:
    pairs = [False, *(pair in terms for pair in pairwise(stems)), False]
    return [(word,) in terms or pairs[at] or pairs[at + 1] for at, word in enumerate(stems)]


def shared(seen: Sequence[str], contexts: Iterable[Words]) -> Words:
    """The longest run of the words seen, from the nearest on, that some example has in that place."""
    best: Words = ()
    for context in contexts:
        size = next((at for at, word in enumerate(context) if at >= len(seen) or seen[at] != word), len(context))
        best = max(best, context[:size], key=len)
    return best


def _with_choices_marked(example: list[Piece], fields: dict[str, Field]) -> list[Piece] | None:
    """In "count the words in {text}", "words" may be a choice. A request's own is then read as that value."""
    marked = example
    for name, field in fields.items():
        if field.kind != "choice" or any(piece.slot == name for piece in example):
            continue
        spelt = any_of([word for word, _ in field.spellings if len(word) > 1])
        for at, (text, slot) in enumerate(marked):
            if not slot and (found := spelt.search(fold(text))):
                start, end = found.span()
                parts = Piece(text[:start], None), Piece(text[start:end], name), Piece(text[end:], None)
                marked = [*marked[:at], *parts, *marked[at + 1 :]]
                break
    return None if marked is example else marked


def _denied(example: list[Piece], fields: dict[str, Field]) -> Iterable[str]:
    texts = ["", *("" if slot else fold(text) for text, slot in example), ""]
    for at, (_, slot) in enumerate(example):
        if slot and slot in fields and fields[slot].kind != "boolean":
            words, place = f"{texts[at]}_{texts[at + 2]}", len(texts[at])
            if denial(words, fields[slot].kind, (place, place + 1)):
                yield slot


def _stems(text: str) -> Words:
    return tuple(map(stem, words_of(text)))


def _beside(others: Iterable[Piece], unseen: set[str], step: int) -> Words:
    words: list[str] = []
    for piece in others:
        if piece.slot and piece.slot not in unseen:
            break
        words += () if piece.slot else _stems(piece.text)[::step]
    return tuple(word for word in words if word not in "?.!。")[:_REACH]


def _terms(text: str, *, alone: bool) -> Iterable[Words]:
    tokens = tokens_of(text)

    def kind(pair: tuple[Token, bool]) -> str:
        return "" if pair[1] else "han" if has_han(pair[0].word) else "word"

    for name, group in groupby(zip(tokens, fillers(text, tokens), strict=True), kind):
        stems = [stem(token.word) for token, _ in group]
        if name == "word" or (name and alone and len(stems) == 1):
            yield from ((each,) for each in stems)
        elif name:
            yield from pairwise(stems)
