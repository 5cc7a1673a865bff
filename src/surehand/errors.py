"""The two exceptions that authors meet, and the codes of a failed call."""

from typing import Any, Literal, get_args

ErrorCode = Literal[
    "unknown_skill",
    "invalid_arguments",
    "too_large",
    "forbidden",
    "approval_required",
    "conflict",
    "in_progress",
    "rate_limited",
    "timeout",
    "outcome_unknown",
    "not_found",
    "unavailable",
    "failed",
    "internal",
]
ERROR_CODES: tuple[ErrorCode, ...] = get_args(ErrorCode)

# The same call, sent again later, may succeed.
RETRYABLE: frozenset[ErrorCode] = frozenset({"in_progress", "rate_limited", "timeout", "unavailable"})

UNSETTLED = frozenset({"outcome_unknown", "in_progress", "conflict", "approval_required"})
"""These say nothing of whether the call would succeed."""


class DefinitionError(Exception):
    """A mistake by a skill's author, raised when the skill is defined or loaded."""


class SkillError(Exception):
    """Raised by a handler to tell the model something.

    It also says that the skill did not act. If it may have, pass `code="outcome_unknown"`.

    Args:
        message: What the model reads.
        code: The kind of failure.
        retryable: Whether the same call may succeed later. By default this follows from `code`.
        retry_after: Seconds to wait before trying again, where the service said so.
        field: The argument that is at fault. A dialogue asks for it again.
    """

    def __init__(
        self,
        message: str,
        code: ErrorCode = "failed",
        *,
        retryable: bool | None = None,
        retry_after: float | None = None,
        field: str | None = None,
    ) -> None:
        if code not in ERROR_CODES:
            raise ValueError(f"{code!r} is not an error code. Use one of: {', '.join(ERROR_CODES)}.")
        super().__init__(message)
        if retryable is None:
            retryable = code in RETRYABLE or retry_after is not None
        self.message = str(message)
        self.code = code
        self.retryable = retryable and code != "outcome_unknown"
        self.retry_after = retry_after
        self.field = field
        self.failure: Any = None  # The `Failure` that it passes on, such as a nested call's from `unwrap`.
