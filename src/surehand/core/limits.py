"""The bounds on a call."""

from dataclasses import dataclass

from surehand.core.budget import SMALLEST_BUDGET

LONGEST_KEY = 255
DEEPEST = 128  # Pydantic and the schema validator stop a little beyond this.


@dataclass(frozen=True, slots=True, kw_only=True)
class Limits:
    """What a `SkillSet` allows each call.

    Args:
        argument_bytes: The size of the arguments, as UTF-8 JSON.
        depth: How deeply the arguments may nest.
        timeout: Seconds for a skill that sets no timeout of its own. `math.inf` means no limit.
        text: Characters of `Result.text`.
        nesting: How deeply skills may call one another.
        doubt: Seconds for which a write with an unknown outcome holds back the same user's identical writes.
    """

    argument_bytes: int = 4 * 1024 * 1024
    depth: int = 64
    timeout: float = 30.0
    text: int = 16_000
    nesting: int = 16
    doubt: float = 900.0

    def __post_init__(self) -> None:
        if not min(self.argument_bytes, self.depth, self.timeout, self.nesting, self.doubt) > 0:
            raise ValueError("Every limit must be above zero.")
        if self.depth > DEEPEST:
            raise ValueError(f"The depth can be at most {DEEPEST}.")
        if self.text < SMALLEST_BUDGET:
            raise ValueError(f"The text needs at least {SMALLEST_BUDGET} characters.")
