"""A CRF that finds slots, trained on the values that a skill's examples mark."""

import random
import re
import tempfile
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import cycle, groupby, islice, pairwise, product
from pathlib import Path

import pycrfsuite

from surehand.core.examples import Piece
from surehand.dialogue.amounts import NUMBER
from surehand.dialogue.moments import times_in
from surehand.dialogue.tokens import HAN, fillers, fold, has_han, tokens_of, words_of
from surehand.dialogue.turn import Slot

_LEAST_SAMPLES = 150
_MOST_EXAMPLES = 300
_TRAINING = {"c1": 0.02, "c2": 0.1, "max_iterations": 40}
_LEAST_PROBABILITY = 0.3
_SHARE_DISGUISED = 0.3
_LONGEST_VALUE = 16

Words = tuple[str, ...]


class Tagger:
    """Labels each token: "Bcity" begins a city, "Icity" is inside one, and "O" is outside every slot.

    Thirty examples cannot show the values that will come. So each is also tried with the values of the others, and
    what is known of a word never counts the example that it stands in.
    """

    def __init__(self, examples: Sequence[list[Piece]], sees_case: bool) -> None:
        self._sees_case = sees_case
        chance = random.Random(0)
        examples = chance.sample(examples, min(len(examples), _MOST_EXAMPLES))
        self._known = _Lexicon([piece for example in examples for piece in example])
        trainer = pycrfsuite.Trainer(verbose=False, params=_TRAINING)
        for sample in self._samples(examples, chance):
            trainer.append(self._features("".join(piece.text for piece in sample), sample), _labels(sample))
        with tempfile.TemporaryDirectory() as folder:
            trainer.train(f"{folder}/model")
            self._model = Path(folder, "model").read_bytes()  # The tagger reads from this and does not copy it.
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open_inmemory(self._model)
        self._lock = threading.Lock()

    def slots(self, text: str) -> list[Slot]:
        """Those that it is fairly sure of."""
        tokens, features = tokens_of(text), self._features(text)
        with self._lock:
            labels = self._tagger.tag(features)
            probabilities = [self._tagger.marginal(label, at) for at, label in enumerate(labels)]
        slots = []
        starts = [at for at, label in enumerate(labels) if at == 0 or label != f"I{labels[at - 1][1:]}"]
        for first, stop in pairwise([*starts, len(labels)]):
            if labels[first] != "O" and min(probabilities[first:stop]) > _LEAST_PROBABILITY:
                start, end = tokens[first].start, tokens[stop - 1].end
                slots.append(Slot(labels[first][1:], text[start:end], start, end))
        return slots

    def _samples(self, examples: list[list[Piece]], chance: random.Random) -> Iterator[list[Piece]]:
        """Each example as it is, and then again and again with values from the others."""
        texts, values = self._known.texts, self._known.values
        usable = [example for example in examples if all(slot in texts for _, slot in example if slot)]
        # Examples that keep to the same few values would teach that no other value is one.
        is_narrow = sum(slots.total() == 1 for slots in values.values()) < len(values) / 2
        for number, example in enumerate(islice(cycle(usable), max(_LEAST_SAMPLES, len(usable)))):
            sample = []
            for text, slot in example:
                if slot and (number >= len(usable) or not text):
                    text = chance.choice(texts[slot])
                    text = _disguised(text, chance) if is_narrow and chance.random() < _SHARE_DISGUISED else text
                sample.append(Piece(text, slot))
            yield sample

    def _features(self, text: str, own: Sequence[Piece] = ()) -> list[list[str]]:
        """For each token: its traits, its neighbours' traits, and the words around it."""
        words = words_of(text)
        traits = [[], *self._traits(text, _Lexicon(own)), []]
        padded = ("^", "^", *words, "$", "$")
        rows = []
        for at, word in enumerate(words):
            before, here, after = traits[at : at + 3]
            window = padded[at : at + 5]
            row = ["bias", *here, *(f"w{place}={each}" for place, each in enumerate(window))]
            row += [f"p{place}={one} {other}" for place, (one, other) in enumerate(pairwise(window))]
            row += [f"<{trait}" for trait in before] + [f">{trait}" for trait in after]
            if not has_han(word):
                row += [f"head={word[:3]}", f"tail={word[-3:]}", f"end={word[-2:]}"]
            row += [f"left={each}" for each in words[max(at - 5, 0) : at]]
            row += [f"right={each}" for each in words[at + 1 : at + 5]]
            rows.append(row)
        return rows

    def _traits(self, text: str, own: "_Lexicon") -> list[list[str]]:
        """For each token: its shape, the slots that other examples use it in, and the value or time that it is in."""
        tokens, words = tokens_of(text), words_of(text)
        traits = [[f"shape={_shape(text[start:end] if self._sees_case else word)}"] for word, start, end in tokens]
        for at, is_filler in enumerate(fillers(text, tokens)):
            if is_filler:
                traits[at].append("filler")
            grams = {"use": words[at : at + 1], "use<": words[max(at - 1, 0) : at + 1], "use>": words[at : at + 2]}
            for name, gram in grams.items():
                slots = _elsewhere(gram, self._known.grams, own.grams)
                traits[at] += [f"{name}={slot}" for slot in slots] or [f"{name}?"]
            for end in range(at + 1, min(at + _LONGEST_VALUE, len(words)) + 1):
                for slot in _elsewhere(words[at:end], self._known.values, own.values):
                    for inner in range(at, end):
                        traits[inner].append(f"value{'B' if inner == at else 'I'}={slot}")
        typed = [(start, end, kind) for start, end, kind, weak in times_in(text, tokens) if not weak]
        typed += [(*found.span(), "number") for found in NUMBER.finditer(fold(text))]
        for (start, end, kind), (at, token) in product(typed, enumerate(tokens)):
            if start <= token.start < end:
                traits[at].append(kind + ("B" if token.start == start else "I"))
        return traits


class _Lexicon:
    """Each slot's `texts`, and how often each slot has a whole value (`values`) or a word or pair (`grams`)."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self.texts: dict[str, list[str]] = defaultdict(list)
        self.values: dict[Words, Counter[str]] = defaultdict(Counter)
        self.grams: dict[Words, Counter[str]] = defaultdict(Counter)
        for text, slot in pieces:
            words = words_of(text)
            if slot and text:
                self.texts[slot].append(text)
                self.values[words][slot] += 1
            for gram in (*zip(words), *pairwise(words)):
                self.grams[gram][slot or ""] += 1


def _elsewhere(words: Words, everywhere: dict[Words, Counter[str]], own: dict[Words, Counter[str]]) -> list[str]:
    """The slots that have these words in some example other than the one in hand."""
    return list(everywhere[words] - own[words]) if words in everywhere else []


def _disguised(value: str, chance: random.Random) -> str:
    """A value of the same shape, in words that nobody has seen."""

    def other(found: re.Match[str]) -> str:
        first, last = ("\u3400", "\u4db5") if has_han(found[0]) else ("A", "Z") if found[0].isupper() else ("a", "z")
        return chr(chance.randint(ord(first), ord(last)))

    return re.sub(f"[A-Za-z{HAN}]", other, value)


def _shape(word: str) -> str:
    """Its kinds of character, as "Xx" for Leeds, 字 for 北 and "9999" for 2027."""
    if word.isdigit():
        return "9" * min(len(word), 4)
    kinds = ("X" if c.isupper() else "x" if c.islower() else "字" if c.isalpha() else c for c in word)
    return "".join(kind for kind, _ in groupby(kinds))


def _labels(sample: list[Piece]) -> list[str]:
    piece_at = [number for number, piece in enumerate(sample) for _ in piece.text]  # For each character.
    numbers = [piece_at[token.start] for token in tokens_of("".join(piece.text for piece in sample))]
    labels = []
    for before, number in pairwise([-1, *numbers]):
        slot = sample[number].slot
        labels.append(f"{'I' if before == number else 'B'}{slot}" if slot else "O")
    return labels
