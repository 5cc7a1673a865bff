"""What a call gives back."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from time import time
from typing import Any

from surehand.core.budget import fit
from surehand.core.media import Media
from surehand.errors import ErrorCode, SkillError
from surehand.text import dumps


@dataclass(frozen=True, slots=True)
class Issue:
    """What is wrong with one field of the arguments."""

    field: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a call failed.

    Attributes:
        retryable: Whether the same call may succeed later, and cannot repeat an effect.
        nothing_ran: Whether the request is known to have changed nothing, on this try or an earlier one.
    """

    code: ErrorCode
    message: str
    retryable: bool = False
    issues: tuple[Issue, ...] = ()
    retry_after: float | None = None
    approval_id: str | None = None
    nothing_ran: bool = False

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Failure":
        """The reverse of `dataclasses.asdict`."""
        issues: Any = tuple(Issue(**issue) for issue in data.get("issues", ()))
        return cls(**data | {"issues": issues})


@dataclass(frozen=True, slots=True)
class Repair:
    """One change made to the arguments. `field` is empty for a change to the text as a whole."""

    field: str
    kind: str
    before: Any = None
    after: Any = None


@dataclass(frozen=True, slots=True)
class Continued:
    """One page of a long value, with the arguments of `read_result` for the next and a note that says so."""

    page: Any
    more: dict[str, str]
    note: str


class Result:
    """The outcome of one call.

    Attributes:
        ok: Whether the skill ran and succeeded.
        value: The handler's own object.
        error: Why the call failed, when it did.
        repairs: The changes made to the arguments.
        skill: The name of the skill that was called.
        call_id: Names this call in the log.
        message: The skill's sentence for the model to quote, if it has one.
        media: The images, sounds and files in the value, in order. In `text` a short note stands for each.
        replayed: Whether this is an earlier call's outcome, by key or from the cache, and nothing ran.
    """

    replayed = False
    whole_json: str | None = None  # The value before redaction, if that changed it. Only a workflow's steps get it.
    replayed_json: str | None = None  # The JSON of a value that was rebuilt from the store.
    said: str | None = None  # The message as the skill gave it, before any middleware.
    media: tuple[Media, ...] = ()

    def __init__(self, call_id: str, value: Any = None, value_json: str = "null", error: Failure | None = None) -> None:
        self.ok = error is None
        self.value = value
        self.error = error
        self.call_id = call_id
        self.value_json = value_json
        self.created = time()
        self.skill = ""
        self.repairs: tuple[Repair, ...] = ()
        self.message: str | None = None
        self.summary_json: str | None = None
        self.continued: Continued | None = None
        self.budget = 16_000

    @property
    def timestamp(self) -> datetime:
        """When the call ended."""
        return datetime.fromtimestamp(self.created, UTC)

    @property
    def text(self) -> str:
        """What the model reads: a JSON object within the output budget."""
        is_plain = self.error is None and not (self.continued or self.summary_json or self.message or self.repairs)
        text = f'{{"ok":true,"value":{self.value_json}}}' if is_plain else self.whole_text
        return text if len(text) <= self.budget else fit(text, self.budget)

    @property
    def whole_text(self) -> str:
        """`text` before it is cut to the budget."""
        if (error := self.error) is not None:
            told: dict[str, Any] = {"code": error.code, "message": error.message, "retryable": error.retryable}
            if error.nothing_ran:
                told["nothing_ran"] = True
            if error.retry_after is not None:
                told["retry_after"] = error.retry_after
            text = f'{{"ok":false,"error":{dumps(told)}'
        elif self.continued is not None:
            name, rest = "value" if self.summary_json is None else "summary", self.continued
            text = dumps({"ok": True, name: rest.page, "shortened": True, "more": rest.more, "note": rest.note})[:-1]
        elif self.summary_json is not None:
            text = f'{{"ok":true,"summary":{self.summary_json}'
        else:
            text = f'{{"ok":true,"value":{self.value_json}'
        if self.message:
            text += f',"message":{dumps(self.message)}'
        if self.repairs and (read_as := {r.field: r.after for r in self.repairs if r.kind == "time"}):
            text += f',"read_as":{dumps(read_as)}'
        return text + "}"

    def unwrap(self) -> Any:
        """The value. A failure is raised as a `SkillError`, which passes it on if this call was nested."""
        if (failure := self.error) is None:
            return self.value
        error = SkillError(failure.message, failure.code, retryable=failure.retryable, retry_after=failure.retry_after)
        error.failure = failure
        raise error

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as plain data. Its `value` is whole, whatever the output budget."""
        error = self.error and asdict(self.error) | {"issues": [asdict(issue) for issue in self.error.issues]}
        form = {
            "ok": self.ok,
            "value": json.loads(self.value_json),
            "error": error,
            "repairs": [asdict(repair) for repair in self.repairs],
            "call_id": self.call_id,
            "text": self.text,
            "message": self.message,
            "replayed": self.replayed,
            "timestamp": self.timestamp.isoformat(),
        }
        return form | {"media": [media.to_dict() for media in self.media]} if self.media else form

    def data(self, *, redacted: bool = True) -> Any:
        """The value as plain JSON data, but with each `Media` in place of its note."""
        from surehand.core.values import with_media

        text = self.value_json if redacted else self.whole_json or self.value_json
        return with_media(json.loads(text), {media.id: media for media in self.media})

    def to_json(self) -> str:
        """The JSON form, as text."""
        return dumps(self.to_dict())

    def __repr__(self) -> str:
        return f"<Result {self.call_id} {fit(self.text, 500)}>"


def failed_midway(message: str, effect: str, code: ErrorCode = "failed") -> SkillError:
    """The error for a handler that cannot tell how far its work got.

    A write is then in doubt. Any other skill fails with `code` and may be called again, but an idempotent one may have
    changed something, so its failure does not say that nothing ran.
    """
    error = SkillError(message, "outcome_unknown" if effect == "write" else code)
    if effect == "idempotent":
        error.failure = Failure(error.code, message, error.retryable, nothing_ran=False)
    return error
