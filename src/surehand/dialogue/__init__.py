"""Conversations with no model.

`form` reads one request for one skill, `conversation` decides what a message means after the ones before it, and
`dialogue` keeps the state and makes the calls.
"""

from surehand.core.extras import needs_extra

with needs_extra("dialogue", "A dialogue with no model"):
    from surehand.dialogue.dialogue import Dialogue
    from surehand.dialogue.turn import Reading, Slot, Turn

__all__ = ["Dialogue", "Reading", "Slot", "Turn"]
