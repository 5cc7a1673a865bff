"""The application's functions as skills.

Try, in examples/:
    python -m orders.database
    surehand call -s orders.tools get_order '{"order_id": 7}' --user li --tenant acme
"""

from collections import Counter

from fastapi import HTTPException
from PIL import Image, ImageDraw
from sqlalchemy.orm import Session

from orders import api
from orders.api import Db, Me, User
from orders.database import get_db
from surehand import Approval, Context, PerCall, SkillError, SkillSet, skill

CODES = {403: "forbidden", 404: "not_found", 409: "conflict"}


def user_of(context: Context) -> User:
    if context.user is None or context.tenant is None:
        raise SkillError("Sign in as a user of a tenant.", "forbidden")
    return User(context.user, context.tenant, list(context.roles))


def told(error: Exception) -> SkillError | None:
    """The exceptions that the application raises before it changes anything."""
    if isinstance(error, HTTPException) and error.status_code in CODES:
        return SkillError(error.detail, CODES[error.status_code])
    return None


@skill(effect="read")
def sales_chart(db: Db, me: Me) -> dict:
    """Give the sales of each month in cents, with a bar chart."""
    sales = Counter()
    for order in api.list_orders(db, me, status="paid"):
        sales[f"{order.day:%Y-%m}"] += order.cents
    chart = Image.new("RGB", (60 * len(sales) + 10, 240), "white")
    draw = ImageDraw.Draw(chart)
    for place, (month, cents) in enumerate(sorted(sales.items())):
        left, height = 10 + 60 * place, 200 * cents // max(sales.values())
        draw.rectangle((left, 215 - height, left + 50, 215), "steelblue")
        draw.text((left + 4, 220), month, "black")
    return {"months": dict(sorted(sales.items())), "chart": chart}


skills = SkillSet(
    [
        skill(api.list_orders, effect="read"),
        skill(api.get_order, effect="read"),
        skill(api.place_order, roles="clerk"),
        skill(api.refund_order, roles="clerk", approval=Approval(roles="finance", self_approval=False)),
        sales_chart,
    ],
    provide={Session: PerCall(get_db), User: PerCall(user_of)},
    errors=told,
    record=True,
)
