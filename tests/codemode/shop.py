"""Skills for programs to call, which note what they did."""

import asyncio
from textwrap import dedent
from typing import Literal

from pydantic import BaseModel, Field

from surehand import CodeMode, Context, SkillError, SkillSet, skill


class Order(BaseModel):
    id: int
    total: float = Field(description="In yuan.")
    state: Literal["paid", "late"]


class Shop:
    def __init__(self, store=None, more=(), **limits):
        self.done = []
        self.money = 100
        self.reads = 0
        self.is_down = False
        own = [self.orders, self.balance, self.charge, self.note, self.ship, self.refund, self.stall]
        self.skills = SkillSet([*own, *more], store)
        self.tools = CodeMode(self.skills, **limits).tools()

    async def run(self, code, key=None, **caller):
        context = Context(**{"user": "li"} | caller)
        return await self.tools.call("run_code", {"code": dedent(code).strip()}, context=context, key=key)

    def approve(self, result, approved=True):
        assert result.error.code == "approval_required", result
        assert self.skills.store.approvals.decide(result.error.approval_id, approved=approved)

    @skill(effect="read")
    async def orders(self, state: Literal["paid", "late"] | None = None, limit: int = 2000) -> list[Order]:
        """List the orders."""
        self.reads += 1
        every = [Order(id=id, total=id / 2, state="late" if id % 600 == 0 else "paid") for id in range(1, limit + 1)]
        return [order for order in every if state in (None, order.state)]

    @skill(effect="read")
    async def balance(self) -> int:
        """Give the balance."""
        self.reads += 1
        return self.money

    @skill
    async def charge(self, amount: int) -> int:
        """Charge the account."""
        if amount < 0:
            raise SkillError("The amount is below zero.", "invalid_arguments")
        self.money -= amount
        self.done.append(("charge", amount))
        return len(self.done)

    @skill
    async def note(self, text: str) -> None:
        """Write a note."""
        self.done.append(("note", text))

    @skill
    async def ship(self, order: int) -> str:
        """Ship an order."""
        if self.is_down:
            raise SkillError("The carrier is down.", "unavailable")
        self.done.append(("ship", order))
        return "shipped"

    @skill(approval=True)
    async def refund(self, order: int, amount: float = 1) -> str:
        """Refund an order."""
        self.done.append(("refund", order))
        return "refunded"

    @skill(timeout=0.05)
    async def stall(self) -> None:
        """Write, and never hear back."""
        self.done.append(("stall",))
        await asyncio.sleep(60)
