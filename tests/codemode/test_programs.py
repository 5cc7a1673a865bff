"""What a program can do, what the model is told, and where the limits are."""

import ast
import asyncio
import json
import socket
from datetime import datetime
from typing import Annotated

import pytest
from codemode.shop import Order, Shop
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel
from support import echo, python, write

from surehand import CodeMode, Context, Inject, Jobs, Media, Sensitive, Skill, SkillSet, skill
from surehand.adapters.openapi import openapi_skills
from surehand.codemode.checking import may_have_type_errors
from surehand.codemode.functions import functions_of
from surehand.codemode.source import Source
from surehand.store.records import Filter


def description(tools, context=None):
    return tools.tools("anthropic", context=context)[0]["description"]


async def run(skills, code, context=None):
    return await CodeMode(skills).tools().call("run_code", {"code": code}, context=context)


async def test_only_the_last_expression_comes_back():
    result = await Shop().run("[o['id'] for o in await orders() if o['state'] == 'late' and o['total'] < 700]")
    assert result.text == '{"ok":true,"value":[600,1200]}'


@pytest.mark.parametrize(
    ("code", "value"),
    [
        ("len(await orders(' Late', '一千'))", 1),
        ("len(await orders({'limit': 3}))", 3),
        ("f = balance\nawait f()", 100),
        ("import asyncio\nasync def main():\n    return await balance()\nasyncio.run(main())", 100),
        ("import asyncio, time\ntime.sleep(0)\nawait asyncio.gather(asyncio.sleep(0.001), balance())", [None, 100]),
        ("```python\n  x = 1\n  x\n```", 1),
        ("\ufeffx = 1\r\nx", 1),
        ("orders = await orders(limit=1)\nawait charge(len(orders))", 1),
        ("print('a', 1)", "a 1"),
        ("from datetime import date\n{'day': date(2027, 1, 2), 'set': {1}}", {"day": "2027-01-02", "set": [1]}),
        ("from dataclasses import dataclass\n@dataclass\nclass A:\n    x: int\n[A(1)]", [{"x": 1}]),
        ("try:\n    await charge('many')\nexcept SkillError as e:\n    r = str(e)[:17]\nr", "invalid_arguments"),
        ("```Python\nawait balance()```", 100),
        ("first, rest = balance(), [balance() for _ in 'a']\n[await first, *await asyncio.gather(*rest)]", [100, 100]),
        ("one = balance()\nawait (None or one), await (balance() if one else balance())", [100, 100]),
        ("n = balance()\nn = await n\nn + 1", 101),
        # The sandbox lacks these as they are written.
        ("json.dumps(math.floor(1.5))", "1"),
        ("销量 = {'茶': 1, '酒': 2}; [max(销量, key=销量.get), sorted('Ba', key=str.lower)]", ["酒", ["a", "B"]]),
        (
            "r = await asyncio.gather(charge(-1), charge('x'), charge(1), return_exceptions=True)\n"
            "[isinstance(each, SkillError) for each in r]",
            [True, True, False],
        ),
        (
            "await asyncio.gather(charge(1), charge(-1), return_exceptions=True)",
            [1, {"error": "invalid_arguments: charge: The amount is below zero."}],
        ),
        ("d = {'a': 1}\n[d.keys(), d.items(), range(2)]", [["a"], [["a", 1]], [0, 1]]),
        ("['range(0, 2)', '<map object>']", ["range(0, 2)", "<map object>"]),
        # The type checker objects to these, although they work.
        ("d = {'a': 1}\nawait note(max(d, key=lambda k: d[k]))\nlist(map(str, [1]))", ["1"]),
        ("o = (await orders())[0]\no['tax'] = 2\nawait charge(o['tax'])", 1),
    ],
)
async def test_ways_of_writing(code, value):
    result = await Shop().run(code)
    assert result.ok and result.value == value, result


async def test_what_was_printed_comes_with_the_value():
    result = await Shop().run("print('seen')\n1")
    assert (result.value, result.message) == (1, "It printed:\nseen")


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("if True", "SyntaxError"),
        ("await chrage(1)", 'Did you mean "charge"'),
        ("charge(2)", "needs await"),
        ("balance()[0]", "needs await"),
        ("await charge('many')", "amount"),
        ("await charge()", "amount"),
        ("await charge(1, 2)", "takes 1 positional"),
        ("await charge(amount=await balance(), colour=1)", "colour"),
        ("(await orders())[0]['totl']", "totl"),
        ("(await orders())[0].total", "total"),
        ("import requests", "requests"),
        ("await asyncio.gather(balance(), *[(await orders())[0]['totl']])", "totl"),
        ("async def main(): await charge(2)", "never called"),
        ("if balance(): await charge(2)", "balance() needs await"),
        ("await charge(2 if not balance() else 3)", "needs await"),
        ("balance() and await charge(2)", "needs await"),
        ("[await charge(n) for n in (1, 2) if balance()]", "needs await"),
        ("if all(balance() for _ in 'ab'): await charge(2)", "needs await"),
        ("left = balance()\nif left: await charge(2)\n[left]", "needs await"),
        ("if (left := balance()): await charge(2)", "needs await"),
        ("if is_rich(): await charge(2)\nasync def is_rich(): return await balance() > 9\n1", "is_rich() needs await"),
        ("await note(text=f'余额 {balance()}')", "needs await"),
        ("print(balance())", "needs await"),
        ("asyncio.gather(charge(2))", "asyncio.gather() needs await"),
        ("del x", "del"),
    ],
)
async def test_a_mistake_is_reported_with_its_line_before_anything_runs(line, told):
    shop = Shop()
    error = (await shop.run(f"x = await charge(1)\n{line}")).error
    assert error.message.startswith("Line 2: ") and told in error.message
    assert error.nothing_ran and not shop.done and not shop.reads


async def test_an_error_at_run_time_has_its_line_and_the_writes_before_it():
    error = (await Shop().run("await note('你好')\ndef f(d):\n    return d['k']\nprint('so far')\nf({})")).error
    assert error.message.startswith("Line 3: KeyError") and "so far" in error.message
    assert "stay done: \"note(text='你好')\"" in error.message and not error.nothing_ran


async def test_a_call_that_is_never_awaited_is_not_made():
    shop = Shop()
    assert "not made" in (await shop.run("x = charge(1)\n1")).message
    assert "await" in (await shop.run("x = charge(1)\n[x]")).error.message
    assert "await" in (await shop.run("x = balance()\nawait note(x)")).error.message
    assert not shop.done


@pytest.mark.parametrize("text", ["map(str, [1])", "iter('a')", "lambda: 1", "f'余额 {[balance()][0]}'", "len"])
async def test_an_object_is_not_sent_as_its_repr(text):
    shop = Shop()
    error = (await shop.run(f"await note({text})")).error
    assert "An argument holds" in error.message and not shop.done


async def test_a_result_that_looks_like_a_repr_stays_text():
    @skill(effect="read")
    def log() -> list[str]:
        """Give the log."""
        return ["<map object>", 'dict_keys(["键"])', "Got <coroutine object main>"]

    assert (await run(SkillSet([log]), "await log()")).value == log()


async def test_a_program_with_no_value_says_so_and_lists_its_writes():
    shop = Shop()
    assert "does not end with an expression" in (await shop.run("result = await balance()")).message
    assert '"charge(amount=1)", "charge(amount=2)"' in (await shop.run("for n in (1, 2): await charge(n)")).message


async def test_a_failed_call_comes_with_its_line_and_what_was_printed():
    error = (await Shop().run("print('so far')\nawait asyncio.gather(charge(-1), return_exceptions=False)")).error
    assert error.message.startswith("Line 2: charge: ") and "so far" in error.message


async def test_a_set_can_offer_both_plain_calls_and_code():
    shop = Shop()
    shop.skills.merge(shop.tools)
    assert "def run_code" not in description(shop.tools) and "def search_skills" not in description(shop.tools)
    assert (await shop.skills.call("run_code", {"code": "await charge(1)"})).value == 1


async def test_a_resource_can_be_overridden_through_the_tools():
    @skill(effect="read")
    def money(shop: Inject[Shop]) -> int:
        """Give the money."""
        return shop.money

    tools, fake = CodeMode(SkillSet([money], provide={Shop: Shop()})).tools(), Shop()
    fake.money = 7
    with tools.override(Shop, fake):
        assert (await tools.call("run_code", {"code": "await money()"})).value == 7


async def test_an_api_has_the_result_types_that_its_document_declares():
    fields = {"id": {"type": "integer", "readOnly": True}, "pin": {"type": "string", "writeOnly": True}}
    body = {"application/json": {"schema": {"$ref": "#/components/schemas/Card"}}}
    create = {"operationId": "create", "requestBody": {"content": body}, "responses": {"201": {"content": body}}}
    document = {"openapi": "3.0.3", "paths": {"/cards": {"post": create}}}
    document["components"] = {"schemas": {"Card": {"type": "object", "properties": fields, "required": ["id"]}}}
    listed = description(CodeMode(SkillSet(openapi_skills(document, base_url="http://127.0.0.1"))).tools())
    assert "class Card(TypedDict):\n    id: int\nasync def create(pin: str = ...) -> Card:" in listed


async def test_an_mcp_tool_has_the_result_type_that_it_declares():
    server = MCPServer("shop")

    @server.tool()
    def late() -> list[Order]:
        """List the late orders."""
        return [Order(id=7, total=1, state="late")]

    async with SkillSet([server]) as skills:
        listed = description(CodeMode(skills).tools())
        assert "class Order(TypedDict):" in listed and "    result: list[Order]" in listed
        assert (await run(skills, "(await late())['result'][0]['id']")).value == 7


async def test_reads_run_together_and_writes_in_order():
    barrier = asyncio.Barrier(3)

    @skill(effect="read", timeout=10)
    async def meet() -> None:
        """Wait for two others."""
        await barrier.wait()

    shop = Shop(more=[meet])
    code = "import asyncio\nawait asyncio.gather(meet(), meet(), meet(), balance(), charge(1), charge(2), balance())"
    assert (await shop.run(code)).value[3:] == [100, 1, 2, 97]


async def test_a_failure_in_a_gather_stops_the_writes_behind_it_and_says_so():
    shop = Shop()
    gather = "await asyncio.gather(charge(1), charge(-1), charge(2))"
    result = await shop.run(f"import asyncio\ntry:\n    {gather}\nexcept SkillError:\n    pass")
    assert shop.done == [("charge", 1)] and "charge(amount=2)" in result.message


@pytest.mark.parametrize(
    ("limits", "code", "error", "told"),
    [
        ({"compute": 0.2}, "while True: pass", "timeout", "0.2 seconds"),
        ({"timeout": 2}, "import asyncio\nawait asyncio.sleep(60)", "timeout", "2 seconds"),
        ({"memory": 20_000_000}, "x = 'a' * 30_000_000", "too_large", "20,000,000 bytes"),
        ({"memory": 20_000_000}, "while True: await note('a' * 900_000)", "too_large", "send and get"),
        ({"calls": 5}, "while True: await balance()", "too_large", "5 calls"),
        ({"output": 1000}, "'a' * 1001", "too_large", "1,000 characters"),
        ({"output": 1000}, "x = [1]\nfor _ in range(60): x = [x, x]\nx", "too_large", "1,000 characters"),
        ({"output": 1000}, "x = [1]\nfor _ in range(60): x = [x, x]\nawait note(x)", "too_large", "Line 4"),
        ({"output": 1000, "compute": 1}, "while True: print('a' * 100)", "too_large", "1,000"),
    ],
)
async def test_passing_a_limit_lists_the_writes_that_were_done(limits, code, error, told):
    shop = Shop(**limits)
    await shop.run("await note('The store is open now.')")
    indented = code.replace("\n", "\n    ")
    program = f"await charge(1)\ntry:\n    {indented}\nexcept BaseException:\n    pass" if "True" in code else None
    failure = (await shop.run(program or f"await charge(1)\n{code}")).error
    assert (failure.code, failure.retryable) == (error, False)
    assert told in failure.message and 'stay done: "charge(amount=1)"' in failure.message
    assert (await shop.run("await balance()")).value == 99


async def test_a_program_has_no_files_network_or_environment(tmp_path, monkeypatch):
    file = tmp_path / "private.py"
    file.write_text("WORD = 'rhubarb'")
    monkeypatch.setenv("CODE_MODE_WORD", "rhubarb")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for code in [
            f"open({str(file)!r}).read()",
            f"from pathlib import Path\nPath({str(file)!r}).write_text('')",
            "import private\nprivate.WORD",
            "import os\nos.environ['CODE_MODE_WORD']",
            "import os\nos.getenv('CODE_MODE_WORD')",
            f"import socket\nsocket.create_connection({server.getsockname()})",
        ]:
            result = await Shop().run(code)
            assert not result.ok and "rhubarb" not in result.text
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "rhubarb" in file.read_text()


async def test_a_manifest_skill_has_its_result_type():
    sales = SkillSet.load("surehand.bundled").select(lambda each: each.name == "sales_trend_query")
    assert "-> Trend:" in description(CodeMode(sales).tools())


def test_a_fork_after_a_program_has_workers_of_its_own_and_spares_its_parents():
    script = """
        import os, sys
        from surehand import CodeMode, SkillSet

        def run():
            for code in ("class A:\\n    pass\\nprint(1)\\n[A()]", "1 / 0"):
                print(CodeMode(SkillSet()).tools().call_sync("run_code", {"code": code}).text, flush=True)

        for generation in range(2):
            run()
            if os.fork():
                assert os.wait()[1] == 0
                break
        run()
    """
    ended = python(write({"main.py": script}, ".") + "/main.py")
    lines = ended.stdout.splitlines()
    assert (ended.returncode, lines) == (0, lines[:2] * 5), ended.stderr
    assert "ZeroDivisionError" in lines[1]


@pytest.mark.parametrize(
    ("code", "is_checked"),
    [
        ("[await charge(n) for n in range(3)][-1]", False),
        ("await charge(len(await orders()))", False),
        ("await charge((await orders())[0]['ids'])", True),
        ("await charge((await orders())[0].id)", True),
        ("import numpy\nawait charge(1)", True),
        ("later = charge\nlater(1)", True),
    ],
)
def test_types_are_checked_only_where_that_can_find_a_mistake(code, is_checked):
    source, functions = Source(code), functions_of(Shop().skills)
    assert (
        may_have_type_errors(source, {name: functions[name] for name in functions if name in source.names})
        == is_checked
    )


async def test_the_clock_is_the_callers():
    result = await Shop().run(
        "from datetime import datetime\nstr(datetime.now())", now=datetime(2027, 3, 1, 9), timezone="Asia/Shanghai"
    )
    assert result.value == "2027-03-01 09:00:00"


async def test_a_secret_enters_the_program_redacted(monkeypatch):
    secret = "sk-live-0123456789abcdef"
    monkeypatch.setenv("SHOP_API_KEY", secret)

    @skill(effect="read")
    def settings() -> dict:
        """Give the settings."""
        return {"line": f"Use {secret}."}

    shop = Shop(more=[settings])
    code = "line = (await settings())['line']\nawait refund(1)\nline[::-1]"
    shop.approve(await shop.run(code))
    assert (await shop.run(code)).value[::-1] == "Use [redacted]."


async def test_a_sensitive_argument_in_the_code_stays_out_of_the_store(tmp_path):
    @skill
    def unlock(pin: Annotated[str, Sensitive()]) -> bool:
        """Unlock."""
        return True

    shop = Shop()
    skills = SkillSet([unlock, shop.charge], record=True)
    for code in ["p = '73914682'\nawait unlock(p)\n1 / 0", "await unlok('73914682')", "await charge(5)"]:
        await run(skills, code)
    assert "in line 1" in (await run(skills, "await unlock('73914682')")).message
    skills.close()
    shown = [each["arguments"]["code"] for each in skills.store.records.find(Filter(skill="run_code")).values()]
    assert "await charge(5)" in shown and "await unlock('[masked]')" in shown
    skills.close()
    assert not any(b"73914682" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


async def test_media_that_the_result_names_come_with_it():
    charts = [Media(b"\x89PNG\r\n\x1a\n" + bytes([number]), "image/png") for number in range(2)]

    @skill(effect="read")
    def draw(number: int) -> dict:
        """Draw a chart."""
        return {"chart": charts[number]}

    assert (await run(SkillSet([draw]), "await draw(0)\n(await draw(1))['chart']")).media == (charts[1],)


async def test_a_long_result_is_paged():
    shop = Shop()
    first = json.loads((await shop.run("await orders()")).text)
    second = await shop.tools.call("read_result", first["more"], context=Context("li"))
    assert second.value[0]["id"] == first["value"][-1]["id"] + 1


async def test_calls_take_the_call_path_in_one_trace():
    heard = []

    async def listen(call, proceed):
        heard.append((call.name, call.context.user))
        return await proceed(call)

    shop = Shop()
    charge = shop.charge.with_options(guard=lambda arguments, context: arguments["amount"] < 9, rate="1/minute")
    skills = SkillSet([charge], middleware=[listen], record=True)
    code = "r = []\nfor n in (9, 1, 2):\n"
    code += " try:\n  r.append(await charge(n))\n except SkillError as e:\n  r.append(str(e))\nr"
    result = await run(skills, code, Context("li"))
    assert [str(each).partition(":")[0] for each in result.value] == ["forbidden", "1", "rate_limited"]
    assert heard == [("charge", "li")] * 3
    skills.close()
    records = skills.store.records.find(Filter()).values()
    assert len(records) == 4 and {record["trace_id"] for record in records} == {result.call_id}


async def test_a_program_reaches_only_what_its_caller_is_offered():
    shop = Shop()
    every = SkillSet(
        [
            shop.balance.with_options(tags=["desk"]),
            shop.charge.with_options(tags=["desk"], roles=["clerk"]),
            shop.ship.with_options(tags=["desk"], hidden=True),
            shop.note,
        ]
    )
    tools, clerk = CodeMode(every.filter("desk")).tools(), Context(roles=["clerk"])
    assert "def charge" in description(tools, clerk)
    for offered in (tools, SkillSet([tools, shop.note])):
        for name in ("charge", "ship", "note"):
            assert (
                f"def {name}" not in description(offered) + (await offered.call("search_skills", {"query": name})).value
            )
            for code in (f"await {name}(1)", f"await eval('{name}')(1)", f"if False: {name} = 0\nawait {name}(1)"):
                assert not (await offered.call("run_code", {"code": code})).ok
    assert not shop.done
    assert (await tools.call("run_code", {"code": "await charge(1)"}, context=clerk)).ok


def test_the_model_sees_typed_functions():
    listed = description(Shop().tools).partition("\n\n")[2]
    ast.parse(listed)
    assert listed.startswith(
        "class Order(TypedDict):\n    id: int\n    total: float  # In yuan.\n    state: Literal['paid', 'late']\n"
        "async def orders(state: Literal['paid', 'late'] | None = None, limit: int = 2000) -> list[Order]:\n"
    )
    assert 'async def charge(amount: int) -> int:  # writes\n    """Charge the account."""' in listed


class Tree(BaseModel):
    children: list["Tree"]
    labels: dict[str, int | str] | None = None


async def test_a_type_may_contain_itself():
    @skill
    def graft(tree: Tree) -> Tree:
        """Graft."""
        return tree

    assert "children: list[Tree]" in description(CodeMode(SkillSet([graft])).tools())
    assert (await run(SkillSet([graft]), "(await graft({'children': []}))['children']")).value == []


async def test_names_that_are_not_python_are_mapped():
    parameters = {"properties": {"from": {"type": "integer"}, "page-size": {"type": "integer"}}}
    names = ["a.b", "a_b", "账户.查询", "3d", "import", "sum"]
    options = {"description": "Echo.", "parameters": parameters, "effect": "read"}

    def tell(context: Context, **sent):
        return [context.running.skill.name, sent]

    skills = SkillSet(Skill.from_schema(name=name, handler=tell, **options) for name in names)
    tree = ast.parse(description(CodeMode(skills).tools()).partition("\n\n")[2])
    assert [node.name for node in tree.body] == ["a_b_", "a_b", "账户_查询", "_3d", "import_", "sum_"]
    for node, name in zip(tree.body, names, strict=True):
        result = await run(skills, f"await {node.name}(from_=sum([1]), page_size=2)")
        assert result.value == [name, {"from": 1, "page-size": 2}]


async def test_a_large_set_is_searched():
    filler = [Skill.from_schema(name=f"f{n}", description="Echo.", parameters={}, handler=echo) for n in range(40)]
    shop = Shop(more=filler)
    assert "async def" not in description(shop.tools) and "search_skills" in description(shop.tools)
    found = (await shop.tools.call("search_skills", {"query": "list the orders"})).value
    assert "class Order(TypedDict)" in found and "async def orders(" in found


async def test_the_tools_follow_a_reload():
    source = 'from surehand import skill\n@skill(effect="read")\ndef {}() -> int:\n    "Count."\n    return 1\n'
    tools = CodeMode(SkillSet.load(write({"a.py": source.format("old")}))).tools()
    assert "def old" in description(tools)
    write({"a.py": source.format("newer")})
    assert tools.reload() and "def old" not in description(tools)
    assert (await tools.call("run_code", {"code": "await newer()"})).value == 1


async def test_a_background_skill_gives_its_job_once():
    shop = Shop(more=[Shop().note.with_options(name="later", background=True)])
    await shop.run("await later('x')\n1 / 0")
    result = await shop.run("job = await later('x')\n(await job_status(job['id']))['state']")
    assert result.ok and "job later(text='x')" in result.message, result
    assert len(await Jobs(shop.skills).list()) == 1
    shop.tools.close()
