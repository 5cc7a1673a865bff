"""What the frameworks' tests share, beyond the contract of every door."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from doors.contract import CLERK, Contract
from support import from_fields

from surehand import Approval, SkillSet, skill

MORNING = replace(CLERK, timezone="UTC", now=datetime(2027, 1, 4, 9, tzinfo=UTC))
LATER = replace(MORNING, now=MORNING.now + timedelta(minutes=10))
LOOSE = "```json\n{'count': '2', size: 'small',}\n```"
AWKWARD = ["self", "config", "kwargs", "args", "callbacks", "run_manager", "runtime", "ctx", "raw", "from", "user-id"]


def diary(expires=3600):
    """A set whose skill `book` needs approval for more than one seat, and the hours and minutes that it has booked."""
    booked = []

    @skill(approval=Approval(when=lambda arguments, context: arguments["seats"] > 1, expires=expires))
    def book(at: datetime, seats: int = 2) -> str:
        """Book a table."""
        booked.append(f"{at:%H:%M}")
        return "booked"

    return SkillSet([book]), booked


def code(text):
    return json.loads(text)["error"]["code"]


class FrameworkContract(Contract):
    async def test_the_model_reads_the_text_of_the_result(self):
        for arguments in ({"count": 1, "size": "small", "note": "茶"}, {"count": 1}):
            await self.read("order", arguments)
            assert self.text == (await self.skills.call("order", arguments)).text

    async def test_no_parameter_name_is_taken(self):
        self.skills = from_fields({name: {"type": "string"} for name in AWKWARD})
        for arguments in ({name: name.upper() for name in AWKWARD}, {"raw": "{}"}):
            assert (await self.read("probe", arguments))["value"] == arguments
