"""A stand-in for the client of a payment service, which acts with the signed-in user's own token."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass
class Payments:
    access_token: str

    sent: ClassVar[list[tuple[str, int, int]]] = []
    """What a real service would have received: the token, the order and the cents."""

    def pay_back(self, order_id: int, cents: int) -> str:
        """Return money to the customer, and give the receipt's number."""
        self.sent.append((self.access_token, order_id, cents))
        return f"R-{order_id}"
