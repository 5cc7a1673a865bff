"""A first set of skills. Try: surehand list -s examples/skills.py"""

from typing import Literal

from surehand import SkillError, skill

STOCK = {"tea": 12, "茶壶": 3}


@skill(effect="read")
def convert(degrees: float, to: Literal["C", "F"]) -> float:
    """Convert a temperature between Celsius and Fahrenheit.

    Args:
        degrees: The temperature, in the other unit.
        to: The unit to convert to.
    """
    return degrees * 1.8 + 32 if to == "F" else (degrees - 32) / 1.8


@skill(say=lambda left: f"Reserved. {left} left in stock.")
def reserve(item: str, count: int = 1) -> int:
    """Reserve goods from the stock, and give the number left.

    Args:
        item: The name of the goods.
        count: How many to reserve.
    """
    if not 0 < count <= STOCK.get(item, 0):
        raise SkillError(f"Cannot reserve {count} of {item}. The stock is {STOCK}.")
    STOCK[item] -= count
    return STOCK[item]
