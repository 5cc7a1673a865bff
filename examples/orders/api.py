"""The application's own routes. Only the `Inject[...]` in three type aliases is there for surehand."""

import json
import os
import urllib.request
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Annotated, Literal

import jwt
from fastapi import APIRouter, Depends, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from orders.database import Order, Refund, get_db
from orders.payments import Payments
from surehand import Inject

AUDIENCE = "orders"

router = APIRouter()
Bearer = Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]


@dataclass
class User:
    name: str
    tenant: str
    roles: list[str]


@cache
def signing_keys(issuer: str) -> jwt.PyJWKClient:
    with urllib.request.urlopen(f"{issuer}/.well-known/openid-configuration", timeout=5) as response:
        return jwt.PyJWKClient(json.load(response)["jwks_uri"])


def current_user(bearer: Bearer) -> User:
    issuer, token = os.environ["ORDERS_ISSUER"], bearer.credentials
    try:
        key = signing_keys(issuer).get_signing_key_from_jwt(token)
        claims = jwt.decode(token, key, ["RS256"], audience=AUDIENCE, issuer=issuer, options={"require": ["tenant"]})
    except jwt.PyJWTError:
        raise HTTPException(401, "Sign in again.") from None
    return User(claims["sub"], claims["tenant"], claims.get("roles", []))


def get_payments(bearer: Bearer) -> Payments:
    return Payments(bearer.credentials)


def finance_only(user: Annotated[User, Depends(current_user)]) -> None:
    if "finance" not in user.roles:
        raise HTTPException(403, "Only finance may refund.")


# FastAPI reads the Depends, and surehand the Inject.
Db = Annotated[Inject[Session], Depends(get_db, scope="function")]
Me = Annotated[Inject[User], Depends(current_user)]
MyPayments = Annotated[Inject[Payments], Depends(get_payments)]


class OrderOut(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: int
    customer: str
    item: str
    cents: int
    day: date
    status: str


@router.get("/orders")
def list_orders(
    db: Db, me: Me, customer: str | None = None, status: Literal["paid", "refunded"] | None = None
) -> list[OrderOut]:
    """List the orders, oldest id first.

    Args:
        customer: Only this customer's.
        status: Only those in this state.
    """
    wanted = {"tenant": me.tenant, "customer": customer, "status": status}
    query = select(Order).filter_by(**{name: value for name, value in wanted.items() if value is not None})
    return db.scalars(query.order_by(Order.id)).all()


@router.get("/orders/{order_id}")
def get_order(db: Db, me: Me, order_id: int) -> OrderOut:
    """Look up one order.

    Args:
        order_id: The order's number.
    """
    return find(db, me, order_id)


@router.post("/orders")
def place_order(db: Db, me: Me, customer: str, item: str, cents: Annotated[int, Field(gt=0, lt=10**9)]) -> OrderOut:
    """Record a paid order.

    Args:
        customer: Who bought.
        item: What they bought.
        cents: What they paid, in cents.
    """
    order = Order(tenant=me.tenant, customer=customer, item=item, cents=cents, day=date.today())
    db.add(order)
    db.flush()
    return order


@router.post("/orders/{order_id}/refund", dependencies=[Depends(finance_only)])
def refund_order(db: Db, me: Me, payments: MyPayments, order_id: int) -> OrderOut:
    """Cancel a whole order, and send the customer's money back.

    Args:
        order_id: The order's number.
    """
    order = find(db, me, order_id, lock=True)
    if order.status == "refunded":
        raise HTTPException(409, f"Order {order_id} was refunded already.")
    receipt = payments.pay_back(order.id, order.cents)
    order.status = "refunded"
    db.add(Refund(order_id=order.id, cents=order.cents, by=me.name, receipt=receipt))
    return order


def find(db: Session, me: User, order_id: int, lock: bool = False) -> Order:
    order = db.get(Order, order_id, with_for_update=lock) if 0 < order_id < 2**31 else None
    if order is None or order.tenant != me.tenant:
        raise HTTPException(404, f"There is no order {order_id}.")
    return order
