"""Code mode against plain calls: the characters that a model reads and writes, and the time that a program adds.

python benchmarks/code_mode.py [characters | time]

The models are scripts. Each task is done both ways on fresh data, and the two answers must be equal.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from textwrap import dedent

sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))

from orders.database import Base, get_engine, seed
from orders.payments import Payments
from orders.tools import skills as order_skills

import surehand.bundled
from surehand import CodeMode, Context, SkillSet, skill

REGIONS = ["华东", "华南", "华北", "西部"]
CHANNELS = ["线上", "线下", "代理商"]
CLERK = Context(
    "li", ["clerk"], "Asia/Shanghai", datetime(2027, 1, 15), tenant="acme", provide={Payments: Payments("token")}
)
FINANCE = Context("wang", ["finance"], tenant="acme")


class Model:
    """Makes calls as a model would, and counts characters.

    Attributes:
        once: The tool definitions, the calls and their results, each counted once.
        resent: The same, where each request carries the definitions and the conversation so far.
    """

    def __init__(self, tools: SkillSet) -> None:
        self.tools = tools
        self.once = self.resent = len(compact(tools.tools("openai", context=CLERK)))

    async def turn(self, *calls: tuple[str, dict]) -> list[dict]:
        """One reply, with any number of calls. Returns what the model reads of each."""
        texts = []
        for name, arguments in calls:
            texts.append((await self.tools.call(name, arguments, context=CLERK)).text)
            self.once += len(name) + len(compact(arguments)) + len(texts[-1])
        self.resent += self.once
        read = [json.loads(text) for text in texts]
        assert all(each["ok"] for each in read), read
        return read

    async def orders(self, **arguments: str) -> list[dict]:
        """All pages of a list of orders."""
        [page] = await self.turn(("list_orders", arguments))
        rows = page["value"]
        while "more" in page:
            [page] = await self.turn(("read_result", page["more"]))
            rows += page["value"]
        return rows


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


async def best_customers(model: Model) -> object:
    """The three customers who spent most"""
    spent = Counter[str]()
    for order in await model.orders(status="paid"):
        spent[order["customer"]] += order["cents"]
    return [list(pair) for pair in spent.most_common(3)]


BEST_CUSTOMERS = """
    spent = {}
    for o in await list_orders(status="paid"):
        spent[o["customer"]] = spent.get(o["customer"], 0) + o["cents"]
    sorted(spent.items(), key=lambda pair: -pair[1])[:3]
"""


async def refund_kettles(model: Model) -> object:
    """Refund the three latest kettles among 500 orders"""
    kettles = [order for order in await model.orders(status="paid") if order["item"] == "kettle"]
    latest = sorted(kettles, key=lambda order: order["day"])[-3:]
    refunded = await model.turn(*(("refund_order", {"order_id": order["id"]}) for order in latest))
    return [each["value"]["id"] for each in refunded]


REFUND_KETTLES = """
    kettles = [o for o in await list_orders(status="paid") if o["item"] == "kettle"]
    latest = sorted(kettles, key=lambda o: o["day"])[-3:]
    [(await refund_order(o["id"]))["id"] for o in latest]
"""


async def fastest_growth(model: Model) -> object:
    """The region and channel that grew most last month, of 12"""
    pairs = [{"region": region, "channel": channel} for region in REGIONS for channel in CHANNELS]
    trends = await model.turn(*(("sales_trend_query", {"period": "last month"} | pair) for pair in pairs))
    assert all("value" in trend for trend in trends)
    best = max((trend["value"] for trend in trends), key=lambda trend: trend["previous_period"]["change_percent"])
    return [best["filters"], best["previous_period"]["change_percent"]]


FASTEST_GROWTH = f"""
    import asyncio
    trends = await asyncio.gather(*[
        sales_trend_query(period="last month", region=r, channel=c) for r in {REGIONS} for c in {CHANNELS}
    ])
    best = max(trends, key=lambda t: t["previous_period"]["change_percent"])
    [best["filters"], best["previous_period"]["change_percent"]]
"""


async def best_region(model: Model) -> object:
    """Last year's best region, then its best channel"""
    asked = {"period": "last year"}
    for field, choices in (("region", REGIONS), ("channel", CHANNELS)):
        trends = await model.turn(*(("sales_trend_query", asked | {field: choice}) for choice in choices))
        best = max((trend["value"] for trend in trends), key=lambda trend: Decimal(trend["total"]))
        asked |= best["filters"]
    return [best["filters"], best["total"]]


BEST_REGION = f"""
    async def top(options):
        trends = [await sales_trend_query(period="last year", **o) for o in options]
        return max(trends, key=lambda t: float(t["total"]))
    region = (await top([{{"region": r}} for r in {REGIONS}]))["filters"]["region"]
    best = await top([{{"region": region, "channel": c}} for c in {CHANNELS}])
    [best["filters"], best["total"]]
"""


async def order_again(model: Model) -> object:
    """Look up one order, and place it again"""
    [order] = await model.turn(("get_order", {"order_id": 7}))
    [placed] = await model.turn(("place_order", {name: order["value"][name] for name in ("customer", "item", "cents")}))
    return placed["value"]["id"]


ORDER_AGAIN = """
    o = await get_order(7)
    (await place_order(o["customer"], o["item"], o["cents"]))["id"]
"""

TASKS = [
    (best_customers, BEST_CUSTOMERS),
    (refund_kettles, REFUND_KETTLES),
    (fastest_growth, FASTEST_GROWTH),
    (best_region, BEST_REGION),
    (order_again, ORDER_AGAIN),
]


def fresh_orders() -> None:
    Base.metadata.drop_all(get_engine())
    seed(get_engine())


async def characters() -> None:
    sales = SkillSet.load(surehand.bundled.__name__).select(lambda each: each.name == "sales_trend_query")
    skills = SkillSet([order_skills, sales], approver=lambda request: FINANCE)
    print("| Task | Plain calls | Code | Ratio | Ratio, resent |\n| --- | ---: | ---: | ---: | ---: |")
    totals = Counter[str]()
    for task, code in TASKS:
        plain, coding = Model(skills.with_read_result()), Model(CodeMode(skills).tools())
        definitions = plain.once, coding.once
        fresh_orders()
        expected = await task(plain)
        fresh_orders()
        [answer] = await coding.turn(("run_code", {"code": dedent(code).strip()}))
        assert answer["value"] == expected, (answer, expected)
        print(row(str(task.__doc__), plain.once, coding.once, plain.resent, coding.resent))
        totals.update(plain=plain.once, code=coding.once, plain_resent=plain.resent, code_resent=coding.resent)
    print(row("All five", *totals.values()))
    print("Tool definitions alone: {:,} plain, {:,} with code.\n".format(*definitions))
    await skills.aclose()


def row(title: str, plain: int, code: int, plain_resent: int, code_resent: int) -> str:
    return f"| {title} | {plain:,} | {code:,} | {code / plain:.2f} | {code_resent / plain_resent:.2f} |"


async def look(number: int) -> int:
    """Read a number."""
    return number


async def save(number: int) -> int:
    """Write a number."""
    return number


async def timing(rounds: int = 40) -> None:
    from fastmcp import FastMCP
    from fastmcp.experimental.transforms.code_mode import CodeMode as TheirCodeMode

    skills = SkillSet([skill(look, effect="read"), skill(save)])
    tools = CodeMode(skills).tools()
    server, coded = FastMCP(tools=[look, save]), FastMCP(tools=[look, save], transforms=[TheirCodeMode()])

    async def our_program(name: str, count: int) -> None:
        code = f"[await {name}(number=n) for n in range({count})][-1]"
        assert (await tools.call("run_code", {"code": code})).value == count - 1

    async def their_program(name: str, count: int) -> None:
        code = f"return [await call_tool('{name}', {{'number': n}}) for n in range({count})][-1]"
        assert str(count - 1) in (await coded.call_tool("execute", {"code": code})).content[0].text

    async def our_calls(name: str, count: int) -> None:
        for number in range(count):
            await skills.call(name, {"number": number})

    async def their_calls(name: str, count: int) -> None:
        for number in range(count):
            await server.call_tool(name, {"number": number})

    print("| Program | surehand adds, ms | FastMCP adds, ms | Ratio |\n| --- | ---: | ---: | ---: |")
    for name, count in (("look", 1), ("look", 20), ("save", 1), ("save", 20)):
        taken = {way: [] for way in (our_program, our_calls, their_program, their_calls)}
        for _ in range(rounds):
            for way, samples in taken.items():
                began = time.perf_counter()
                await way(name, count)
                samples.append(1000 * (time.perf_counter() - began))
        median = {way: statistics.median(samples) for way, samples in taken.items()}
        ours, theirs = median[our_program] - median[our_calls], median[their_program] - median[their_calls]
        title = f"{count} {'read' if name == 'look' else 'write'}{'s' * (count > 1)}"
        print(f"| {title} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")
    await skills.aclose()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ |= {
            "SUREHAND_STORE": f"sqlite:///{folder}/store.db",
            "ORDERS_DATABASE": f"sqlite:///{folder}/shop.db",
        }
        os.environ.pop("SALES_DATABASE_URL", None)
        for part, measure in (("characters", characters), ("time", timing)):
            if part in (sys.argv[1:] or [part]):
                asyncio.run(measure())
