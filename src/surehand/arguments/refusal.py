"""Why arguments are not taken."""

from collections.abc import Sequence
from time import monotonic

from surehand.core.result import Failure, Issue
from surehand.errors import ErrorCode

MOST_ISSUES = 10


class Refusal(Exception):
    """Ends the reading of arguments. The call path turns it into a failed result."""

    def __init__(self, message: str, code: ErrorCode = "invalid_arguments", issues: Sequence[Issue] = ()) -> None:
        self.failure = Failure(code, message, code == "timeout", tuple(issues))

    @classmethod
    def of(cls, issues: Sequence[Issue]) -> "Refusal":
        """A refusal whose message lists the issues."""
        shown = issues[:MOST_ISSUES]
        more = " There are more problems." if len(issues) > len(shown) else ""
        return cls(f"{' '.join(map(str, shown))}{more}", issues=shown)


def check_deadline(ends: float) -> None:
    """Stop a repair that is still running at `ends`, a time on the `time.monotonic` clock."""
    if monotonic() > ends:
        raise Refusal(
            "The arguments took too long to repair. Send them as strict JSON that fits the schema.", "timeout"
        )
