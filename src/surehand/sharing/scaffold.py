"""Make the folder of a new skill. In its files, `$name` is its name, and `$module` that name as Python spells it."""

import re
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from surehand.core.names import wire_name
from surehand.sharing.adding import check_target, described_in
from surehand.sharing.archive import checksum
from surehand.sharing.paths import SharingError, folded, why_left_out, why_unsafe

MANIFEST = """\
name: "$name"
version: 0.1.0
description: Count the words or the characters of a text ($name).
effect: read  # It changes nothing. Else idempotent (safe to repeat) or write.
use_when:
  - The user wants $name to say how long a text is.
avoid_when:
  - The user wants the text changed or summarised.
examples:  # Requests that it serves. {text} stands for a value.
  - "Use $name to count the {unit} in {text}"
  - "Ask $name how long {text} is"
  - "用$name数一下{text}有多少字"
  - "让$name看看{text}有多长"
parameters:
  type: object
  properties:
    text:
      type: string
      description: The text to measure, as the user gave it.
      maxLength: 10000
    unit:
      type: string
      description: What to count. Each Chinese character is a word, and spaces are no characters.
      enum: [words, characters]
      default: words
  required: [text]
  additionalProperties: false
"""

MAIN = '''\
"""The code of $name. Its arguments have been checked against skill.yaml."""

import re

from surehand import SkillError

WORD = re.compile(r"[\\u3400-\\u9fff]|(?:[^\\W\\u3400-\\u9fff]|\\b['-]\\b)+")


def run(text: str, unit: str = "words") -> dict[str, int | str]:
    if not text.strip():
        # The model reads this, so say what it can do about it.
        raise SkillError("The text is empty. Ask the user for it.", "invalid_arguments")
    found = WORD.findall(text) if unit == "words" else "".join(text.split())
    return {"count": len(found), "unit": unit}
'''

TEST = '''\
"""Run with pytest. These calls are checked and repaired as a model's are."""

from pathlib import Path

from surehand import SkillSet

skills = SkillSet.load(Path(__file__).parent.parent)


def call(**arguments):
    return skills.call_sync("$name", arguments)


def test_counts_words():
    assert call(text="many hands make light work").value["count"] == 5
    assert call(text="熟能生巧").value == {"count": 4, "unit": "words"}


def test_counts_characters():
    assert call(text="a b c", unit="characters").value["count"] == 3


def test_refuses_an_empty_text():
    assert call(text=" ").error.code == "invalid_arguments"
'''

EXAMPLE = '''\
"""Call $name from Python."""

from pathlib import Path

from surehand import SkillSet

skills = SkillSet.load(Path(__file__).parent.parent)
result = skills.call_sync("$name", {"text": "many hands make light work"})
print(result.value if result.ok else result.error)
'''

EVALS = """\
# What a user says, and what must come of it. A case that names no skill expects this folder's.
cases:
  - request: "Use $name to count the words in many hands make light work"
    expect:
      arguments: {text: many hands make light work}
      result: {count: 5}
  - request: "用$name数一下熟能生巧有多少字"
    expect:
      arguments: {text: 熟能生巧}
      result: {count: 4}
  - conversation: ["Use $name to count some words", "practice makes perfect"]
    expect:
      arguments: {text: practice makes perfect}
  - request: Good morning!
    expect: nothing
"""

FILES = {
    "skill.yaml": MANIFEST,
    "main.py": MAIN,
    "tests/test_$module.py": TEST,
    "examples/basic.py": EXAMPLE,
    "evals/basic.yaml": EVALS,
}


_NAME = re.compile(r"[^\W_][\w.-]{0,59}")
_LIKE_A_FILE = (".py", ".md", ".yaml", ".yml", ".json", ".txt")  # Loading would try to read the folder.


def why_not_a_name(name: str) -> str | None:
    """Why a skill's folder cannot be called so."""
    if not _NAME.fullmatch(name):
        return "not a letter or digit followed by up to 59 letters, digits, dots, hyphens or underscores"
    return "named like a file" if name.lower().endswith(_LIKE_A_FILE) else why_unsafe(name) or why_left_out(name)


def scaffold(name: str, source: Path) -> list[Path]:
    """Write a skill that works into `source/name`, and return its files."""
    if cause := why_not_a_name(name):
        raise SharingError(f"{name!r} is {cause}.")
    check_target(source)
    if other := described_in(source).get(wire_name(name)):
        raise SharingError(f"The skill {name!r} exists already, in {source / other}.")
    source.mkdir(parents=True, exist_ok=True)
    for entry in source.iterdir():
        if folded(entry.name) in (folded(name), folded(f"{name}.py")):
            raise SharingError(f"{entry} exists already. Choose another name.")
    words = {"name": name, "module": _module(name)}
    files = {Template(path).substitute(words): Template(text).substitute(words) for path, text in FILES.items()}
    # A set that watches the source never sees half a folder.
    with TemporaryDirectory(prefix=".new-", dir=source) as stage:
        for path, text in files.items():
            file = Path(stage, name, path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, "utf-8")
        Path(stage, name).rename(source / name)
    return [source / name / path for path in files]


def _module(name: str) -> str:
    """pytest cannot collect two test files of one name, so `a.b`, `a-b` and `a_b` must stay apart."""
    plain = re.sub(r"\W", "_", name)
    return name if plain == name else f"{plain}_{checksum(name.encode())[:4]}"
