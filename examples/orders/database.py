"""The tables, and a transaction for each request."""

import os
from collections.abc import Iterator
from datetime import date, timedelta
from functools import cache
from typing import Annotated

from fastapi import Depends
from sqlalchemy import Engine, ForeignKey, create_engine, insert, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    tenant: Mapped[str] = mapped_column(index=True)
    customer: Mapped[str]
    item: Mapped[str]
    cents: Mapped[int]
    day: Mapped[date]
    status: Mapped[str] = mapped_column(default="paid")


class Refund(Base):
    __tablename__ = "refunds"

    order_id: Mapped[int] = mapped_column(ForeignKey("orders.id"), primary_key=True)
    cents: Mapped[int]
    by: Mapped[str]
    receipt: Mapped[str]


@cache
def get_engine() -> Engine:
    return create_engine(os.environ.get("ORDERS_DATABASE", "sqlite:///orders.db"))


def get_db(engine: Annotated[Engine, Depends(get_engine)]) -> Iterator[Session]:
    with Session(engine) as session, session.begin():
        yield session


def seed(engine: Engine) -> None:
    """Make the tables. If they are empty, add made-up orders: 1 to 500 are acme's, and 501 to 540 are globex's."""
    Base.metadata.create_all(engine)
    customers = ["张三", "李四", "Ada", "Grace", "王五", "Linus", "Edsger"]
    prices = {"tea": 1200, "茶壶": 8900, "cup": 2500, "kettle": 15900, "龙井": 6400}
    rows = []
    for number in range(540):
        item = list(prices)[number % len(prices)]
        rows.append(
            {
                "tenant": "acme" if number < 500 else "globex",
                "customer": customers[number % len(customers)],
                "item": item,
                "cents": prices[item] * (1 + number % 3),
                "day": date(2026, 1, 1) + timedelta(days=number * 7 % 365),
            }
        )
    with engine.begin() as connection:
        if connection.scalar(select(Order.id).limit(1)) is None:
            connection.execute(insert(Order), rows)


if __name__ == "__main__":
    seed(get_engine())
