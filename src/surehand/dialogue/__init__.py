"""Conversations with no model.

One rule holds throughout: each word is a value, one of the skill's own or harmless, or else the user is asked.

`dialogue` keeps the state and makes the calls. `conversation` decides what a message means after those before it: a new
request (`intents`), or an answer or a correction (`followups`, `moves`). `request` says what to ask next.

`form` reads one message for one skill. `spots` finds its typed values, then `typed`, `tagger`, `prose` and `names`
share its words among the `fields`, by what `templates` has learnt from the examples. `message` reports what is left.
"""

from surehand.core.extras import needs_extra

with needs_extra("dialogue", "A dialogue with no model"):
    from surehand.dialogue.dialogue import Dialogue
    from surehand.dialogue.turn import Reading, Slot, Turn

__all__ = ["Dialogue", "Reading", "Slot", "Turn"]
