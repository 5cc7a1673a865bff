"""A model's replies, kept so that CI can play them back with no key.

Only tool calls and token counts are kept: no request, address, header, result or word of an answer.
"""

import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from surehand.arguments.fingerprint import digest
from surehand.arguments.masking import MASKED
from surehand.checks.evals.saved import as_json, catalogue_of, describe, differences, read_saved, write
from surehand.folders.evals import Case
from surehand.folders.problems import FileProblem
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.text import dumps

AGAIN = "Record it again with --record."
_SPAN = re.compile(r"«said (\d+):(\d+)»")


@dataclass
class RecordedReply:
    """One reply of the model.

    Attributes:
        prompt: A hash of the instructions and tools that it was given.
        calls: Each tool's name, with its arguments as text.
    """

    prompt: str
    calls: list[tuple[str, str]]
    input_tokens: int = 0
    output_tokens: int = 0
    is_cut_off: bool = False


@dataclass
class Recording:
    """Made empty, it is filled by a run. Read from a file, it stands in for the model."""

    surehand: Literal["recording"] = "recording"
    model: str | None = None
    trials: int = 0
    skills: dict[str, dict[str, str]] = field(default_factory=dict)
    replies: dict[str, list[RecordedReply]] = field(default_factory=dict)

    @classmethod
    def read(cls, file: Path, skills: SkillSet, model: str | None = None) -> "Recording":
        """Raises `FileProblem` if it was made for other skills, or with another model than `model`."""
        found = read_saved(file, cls, "--record")
        if found.model is None:
            raise FileProblem(file, 1, "This is not a file that --record wrote.")
        causes = [describe(*each) for each in differences(found.skills, _hashes(skills))][:10]
        if model and model != found.model:
            causes.append(f"It is of the model {found.model}, not {model}.")
        if causes:
            raise FileProblem(file, 1, " ".join(["The recording is stale.", *causes, AGAIN]))
        return found

    def save(self, file: Path, skills: SkillSet, model: str) -> None:
        data = asdict(Recording("recording", model, self.trials, _hashes(skills), dict(sorted(self.replies.items()))))
        write(file, as_json(data))

    def put(self, case: Case, trial: int, replies: list[RecordedReply], hidden: list[str]) -> None:
        """A sensitive argument is kept as its place in the case's own words, or else not at all."""
        words, texts = _words(case), sorted({dumps(text)[1:-1] for text in hidden if text}, key=len, reverse=True)

        def place(found: re.Match[str]) -> str:
            start = words.find(found[0])
            return MASKED if start < 0 else f"«said {start}:{start + len(found[0])}»"

        def hide(text: str) -> str:
            return redact(re.sub("|".join(map(re.escape, texts)), place, text) if texts else text)

        self.trials = max(self.trials, trial + 1)
        self.replies[_key(case, trial)] = [
            replace(reply, calls=[(redact(name), hide(text)) for name, text in reply.calls]) for reply in replies
        ]

    def get(self, case: Case, trial: int) -> list[RecordedReply]:
        """There are none for a case that is new, or whose words, clock or caller have changed."""
        words = _words(case)

        def show(text: str) -> str:
            return _SPAN.sub(lambda found: words[int(found[1]) : int(found[2])], text)

        return [
            replace(reply, calls=[(name, show(text)) for name, text in reply.calls])
            for reply in self.replies.get(_key(case, trial), ())
        ]


def _words(case: Case) -> str:
    return dumps(case.turns)


def _key(case: Case, trial: int) -> str:
    context = case.context
    return f"{digest(case.turns, context.local_now(), context.zone, context.owner, context.roles)[:16]}-{trial + 1}"


def _hashes(skills: SkillSet) -> dict[str, dict[str, str]]:
    return {
        name: {"description": entry["description"], "schema": digest(entry["schema"])[:16]}
        for name, entry in catalogue_of(skills).items()
    }
