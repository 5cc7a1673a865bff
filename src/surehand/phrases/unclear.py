"""The refusal of a phrase."""


class Unclear(ValueError):
    """A phrase has no reading, or several. The message is a clause that follows the quoted phrase."""
