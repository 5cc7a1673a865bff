"""A CRF that finds slots, trained on the values that a skill's examples mark."""

import random
import re
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import pycrfsuite

from surehand.core.examples import Piece
from surehand.dialogue.amounts import NUMBER
from surehand.dialogue.moments import times_in
from surehand.dialogue.tokens import HAN, fillers, fold, has_han, tokens_of, words_of
from surehand.dialogue.turn import Slot

_SAMPLES = 150
_MOST_EXAMPLES = 300
_TRAINING = {"c1": 0.02, "c2": 0.1, "max_iterations": 40}
_SURE = 0.3
_DISGUISED = 0.3


Words = tuple[str, ...]


class Tagger:
    """Thirty examples cannot show the values that will come. So each is also tried with the values of the others, and
    what is known of a word never counts the example that it stands in."""

    def __init__(self, examples: Sequence[list[Piece]], sees_case: bool) -> None:
        self._sees_case = sees_case
        chance = random.Random(0)
        examples = chance.sample(examples, min(len(examples), _MOST_EXAMPLES))
        values: dict[str, list[str]] = defaultdict(list)
        self._values: dict[Words, Counter[str]] = defaultdict(Counter)
        self._uses: dict[Words, Counter[str]] = defaultdict(Counter)
        for piece in (piece for example in examples for piece in example if piece.text):
            if piece.slot:
                values[piece.slot].append(piece.text)
                self._values[words_of(piece.text)][piece.slot] += 1
            for gram in _grams(words_of(piece.text)):
                self._uses[gram][piece.slot or ""] += 1
        usable = [example for example in examples if all(each.slot in values for each in example if each.slot)]
        # Examples that keep to the same few values would teach that no other value is one.
        is_narrow = sum(uses.total() == 1 for uses in self._values.values()) < len(self._values) / 2

        def value_of(slot: str) -> str:
            value = chance.choice(values[slot])
            return _disguised(value, chance) if is_narrow and chance.random() < _DISGUISED else value

        trainer = pycrfsuite.Trainer(verbose=False, params=_TRAINING)
        for turn in range(max(_SAMPLES, len(usable)) if usable else 0):
            sample = [
                Piece(value_of(each.slot), each.slot) if each.slot and (turn >= len(usable) or not each.text) else each
                for each in usable[turn % len(usable)]
            ]
            text = "".join(piece.text for piece in sample)
            trainer.append(self._features(text, sample), _labels(sample))
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(path := str(Path(folder, "model")))
            self._model = Path(path).read_bytes()  # The tagger reads from this and does not copy it.
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open_inmemory(self._model)
        self._lock = threading.Lock()

    def slots(self, text: str) -> list[Slot]:
        """Those that it is fairly sure of."""
        tokens, features = tokens_of(text), self._features(text)
        with self._lock:
            labels = self._tagger.tag(features)
            odds = [self._tagger.marginal(label, at) for at, label in enumerate(labels)]
        runs: list[list[int]] = []
        for at, label in enumerate(labels):
            if label[0] == "I" and at and labels[at - 1][1:] == label[1:]:
                runs[-1].append(at)
            elif label != "O":
                runs.append([at])
        spans = [
            (run[0], tokens[run[0]].start, tokens[run[-1]].end) for run in runs if min(odds[i] for i in run) > _SURE
        ]
        return [Slot(labels[at][1:], text[start:end], start, end) for at, start, end in spans]

    def _features(self, text: str, own: Sequence[Piece] = ()) -> list[list[str]]:
        tokens = tokens_of(text)
        words, size = tuple(token.word for token in tokens), len(tokens)
        uses = Counter((gram, each.slot or "") for each in own for gram in _grams(words_of(each.text)))
        values = Counter((words_of(each.text), each.slot) for each in own)
        marks: list[list[str]] = [
            [f"shape={_shape(text[token.start : token.end] if self._sees_case else token.word)}"] for token in tokens
        ]
        for at, is_filler in enumerate(fillers(text, tokens)):
            marks[at] += ["filler"] * is_filler
            for name, gram in (
                ("use", words[at : at + 1]),
                ("use<", words[max(at - 1, 0) : at + 1]),
                ("use>", words[at : at + 2]),
            ):
                seen = [slot for slot, count in self._uses.get(gram, {}).items() if count > uses[gram, slot]]
                marks[at] += [f"{name}={slot}" for slot in seen] or [f"{name}?"]
            for end in range(at + 1, min(at + 16, size) + 1):
                for slot, count in self._values.get(words[at:end], {}).items():
                    if count > values[words[at:end], slot]:
                        for inner in range(at, end):
                            marks[inner].append(f"value{'BI'[inner > at]}={slot}")
        typed = [(start, end, kind) for start, end, kind, weak in times_in(text, tokens) if not weak]
        for start, end, kind in (*typed, *((*found.span(), "number") for found in NUMBER.finditer(fold(text)))):
            for at, token in enumerate(tokens):
                marks[at] += [kind + "BI"[token.start > start]] * (start <= token.start < end)
        padded = ("^", "^", "^", *words, "$", "$", "$")
        rows = []
        for at, word in enumerate(words):
            near = padded[at : at + 7]
            row = ["bias", *marks[at], *(f"w{step}={near[step]}" for step in range(1, 6))]
            row += [f"p{step}={near[step]} {near[step + 1]}" for step in range(1, 5)]
            row += [f"<{mark}" for mark in marks[at - 1]] if at else []
            row += [f">{mark}" for mark in marks[at + 1]] if at + 1 < size else []
            if not has_han(word):
                row += [f"head={word[:3]}", f"tail={word[-3:]}", f"end={word[-2:]}"]
            row += [f"left={each}" for each in words[max(at - 5, 0) : at]]
            row += [f"right={each}" for each in words[at + 1 : at + 5]]
            rows.append(row)
        return rows


def _disguised(value: str, chance: random.Random) -> str:
    """A value of the same shape, in words that nobody has seen."""

    def other(found: re.Match[str]) -> str:
        first, last = ("\u3400", "\u4db5") if has_han(found[0]) else ("A", "Z") if found[0].isupper() else ("a", "z")
        return chr(chance.randint(ord(first), ord(last)))

    return re.sub(f"[A-Za-z{HAN}]", other, value)


def _grams(words: Words) -> Iterator[Words]:
    return (words[at : at + size] for size in (1, 2) for at in range(len(words) - size + 1))


def _shape(word: str) -> str:
    if word.isdigit():
        return "9" * min(len(word), 4)
    return re.sub(
        r"(.)\1+",
        r"\1",
        "".join("X" if c.isupper() else "x" if c.islower() else "字" if c.isalpha() else c for c in word),
    )


def _labels(sample: list[Piece]) -> list[str]:
    owners = [at for at, piece in enumerate(sample) for _ in piece.text]
    places = [owners[token.start] for token in tokens_of("".join(piece.text for piece in sample))]
    return [
        f"{'I' if at and places[at - 1] == place else 'B'}{slot}" if (slot := sample[place].slot) else "O"
        for at, place in enumerate(places)
    ]
