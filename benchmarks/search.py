"""Time a search with no model beside bm25s, and print the figures as Markdown. Exit status 1 if a target is missed."""

import random
import sys
from collections.abc import Callable
from statistics import median
from time import process_time

import bm25s
import Stemmer

from surehand import Router, Skill, SkillSet

SYLLABLES = [first + vowel + last for first in "bcdfghlmnprstvw" for vowel in "aeiou" for last in ("", "n", "r", "t")]
FILLERS = ["the", "a", "of", "to", "for", "in", "my", "is", "what", "can", "you"]
FEW, MANY = 1_000, 10_000


def catalogue(count: int, examples: int) -> tuple[list[Skill], list[tuple[str, str]]]:
    """Skills and requests in made-up words, whose frequencies fall off as a language's do."""
    choose = random.Random(0)
    words = ["".join(choose.choices(SYLLABLES, k=choose.randint(1, 3))) for _ in range(20_000)]
    common = choose.choices(words, [1 / rank for rank in range(10, 20_010)], k=200_000)

    def sentence(topic: list[str], length: int) -> str:
        return " ".join(choose.choice(choose.choice([topic, common, FILLERS])) for _ in range(length))

    skills, requests = [], []
    for number in range(count):
        topic = choose.sample(words, 4)
        fields = {choose.choice(common): {"type": "string", "description": sentence(topic, 10)} for _ in range(3)}
        skill = Skill.from_schema(
            name=f"{topic[0]}_{topic[1]}_{number}",
            description=sentence(topic, 18),
            parameters={"properties": fields},
            handler=lambda **_: None,
            examples=[sentence(topic, 9) for _ in range(examples)],
        )
        skills.append(skill)
        requests.append((sentence(topic, 14), skill.name))
    return skills, requests[:500]


def peer(skills: list[Skill]) -> Callable[[str], list[str]]:
    stemmer, index = Stemmer.Stemmer("english"), bm25s.BM25()
    tokenizer = bm25s.tokenization.Tokenizer(stemmer=stemmer)
    texts = [
        " ".join([s.name.replace("_", " "), s.description, *s.examples])
        + "".join(f" {name} {field['description']}" for name, field in s.parameters["properties"].items())
        for s in skills
    ]
    index.index(tokenizer.tokenize(texts, return_as="tuple", show_progress=False), show_progress=False)

    def search(query: str) -> list[str]:
        tokens = tokenizer.tokenize([query], update_vocab=False, show_progress=False)
        return [skills[at].name for at in index.retrieve(tokens, k=5, show_progress=False).documents[0]]

    return search


def measure(count: int, examples: int) -> tuple[float, float]:
    skills, requests = catalogue(count, examples)
    listed, start = SkillSet(skills), process_time()
    router = Router(listed)
    building = process_time() - start
    searches = [lambda query: [match.name for match in router.search(query)], peer(skills)]
    seconds: list[list[float]] = [[], []]
    found = [0, 0]
    for query, name in requests:
        for at, search in enumerate(searches):
            start = process_time()
            names = search(query)
            seconds[at].append(process_time() - start)
            found[at] += name in names
    assert min(found) > len(requests) / 2, found
    ours, theirs = map(median, seconds)
    print(f"| {count:,} | {examples} | {building:.1f} | {ours * 1e6:.0f} | {theirs * 1e6:.0f} | {ours / theirs:.1f}× |")
    return ours, theirs


def main() -> int:
    print("| Skills | Examples each | Index, s | Query, µs | bm25s, µs | Ratio |\n" + "| ---: " * 6 + "|")
    met = True
    for examples in (0, 5):
        (few, theirs), (many, _) = measure(FEW, examples), measure(MANY, examples)
        met &= few <= 5 * theirs and many <= 10 * few
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
