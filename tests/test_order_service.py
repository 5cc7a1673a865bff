"""examples/orders, on PostgreSQL and behind an identity provider."""

import base64
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from doors.serving import bearer, serving, until
from identity import IdentityProvider
from sqlalchemy import text
from support import ROOT, python, surehand


@pytest.fixture(scope="module")
def shop(postgres, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, IdentityProvider("orders") as provider:
        url = postgres.new_database()  # The store's tables stand beside the application's.
        patch.syspath_prepend(ROOT / "examples")
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("SUREHAND_STORE", url)
        patch.setenv("ORDERS_DATABASE", url.replace("postgresql:", "postgresql+psycopg:"))
        patch.setenv("ORDERS_ISSUER", provider.issuer)
        from orders import database, main, payments

        def sql(statement):
            with database.get_engine().begin() as connection:
                found = connection.execute(text(statement))
                return found.all() if found.returns_rows else None

        def person(name, tenant, *roles):
            return bearer(provider.token(name, tenant=tenant, roles=roles))

        with serving(main.build()) as client:
            yield SimpleNamespace(client=client, sql=sql, person=person, paid=payments.Payments.sent)
        database.get_engine().dispose()
        for name in [name for name in sys.modules if name.partition(".")[0] == "orders"]:
            del sys.modules[name]


def call(shop, who, name, key=None, **arguments):
    headers = who | ({"Idempotency-Key": key} if key else {})
    return shop.client.post(f"/tools/skills/{name}", json=arguments, headers=headers).json()


def approved(shop, who, order_id):
    waiting = call(shop, who, "refund_order", order_id=order_id)["error"]["approval_id"]
    boss = shop.person("zhao", "acme", "approver", "finance")
    shop.client.post(f"/tools/approvals/{waiting}/approve", headers=boss).raise_for_status()
    return waiting


@contextmanager
def failing_commits(shop, table):
    shop.sql("create or replace function no() returns trigger as 'begin raise exception $$no$$; end' language plpgsql")
    when = "deferrable initially deferred for each row"
    shop.sql(f"create constraint trigger refuse after insert on {table} {when} execute function no()")
    yield
    shop.sql(f"drop trigger refuse on {table}")


def test_the_same_functions_are_routes_and_skills(shop):
    li = shop.person("li", "acme", "clerk")
    assert call(shop, li, "get_order", order_id="七")["value"] == shop.client.get("/orders/7", headers=li).json()
    schemas = {each["name"]: each["parameters"] for each in shop.client.get("/tools/skills", headers=li).json()}
    assert list(schemas["refund_order"]["properties"]) == ["order_id"]
    assert shop.client.post("/orders/7/refund", headers=li).status_code == 403
    assert shop.client.post("/tools/skills/list_orders").status_code == 401


def test_two_tenants_share_nothing_even_under_one_name(shop):
    acme, globex = shop.person("li", "acme", "clerk"), shop.person("li", "globex", "clerk")
    error = call(shop, globex, "get_order", order_id=7)["error"]
    assert (error["code"], error["message"]) == ("not_found", "There is no order 7.")
    order = {"customer": "赵六", "item": "tea", "cents": 5}
    ids = [call(shop, who, "place_order", "k1", **order)["value"]["id"] for who in (acme, globex, acme)]
    assert ids[0] == ids[2] != ids[1]
    assert shop.sql("select tenant from orders where customer = '赵六' order by id") == [("acme",), ("globex",)]


def test_a_refund_is_approved_by_somebody_else_and_paid_with_the_callers_token(shop):
    li = shop.person("li", "acme", "clerk", "approver", "finance")
    waiting = call(shop, li, "refund_order", order_id=11)["error"]["approval_id"]

    def answer(who, word="approve"):
        return shop.client.post(f"/tools/approvals/{waiting}/{word}", headers=who).status_code

    assert answer(li) == answer(shop.person("wang", "acme", "approver")) == 403
    assert answer(shop.person("zhao", "globex", "approver", "finance")) == 404
    assert answer(shop.person("zhao", "acme", "approver", "finance")) == 200
    assert answer(shop.person("sun", "acme", "approver", "finance"), "deny") == 409
    twin = call(shop, shop.person("li", "globex", "clerk"), "refund_order", order_id=11)
    assert twin["error"]["approval_id"] != waiting

    done = call(shop, li, "refund_order", "r11", order_id=11)
    assert done["value"]["status"] == "refunded"
    assert call(shop, li, "refund_order", "r11", order_id=11)["replayed"]
    token = li["Authorization"].split()[1]
    assert [each for each in shop.paid if each[1] == 11] == [(token, 11, done["value"]["cents"])]
    assert shop.sql("select by from refunds where order_id = 11") == [("li",)]

    def record():
        found = shop.sql(f"select record from surehand_records where call_id = '{done['call_id']}'")
        return found and json.loads(found[0][0])

    assert {"id": waiting, "state": "approved", "by": "zhao"}.items() <= until(record)["approval"].items()
    for (table,) in shop.sql("select tablename from pg_tables where tablename like 'surehand%'"):
        assert token[-30:] not in str(shop.sql(f"select * from {table}"))

    approved(shop, li, 11)
    error = call(shop, li, "refund_order", order_id=11)["error"]
    assert (error["code"], error["nothing_ran"]) == ("conflict", True)


def test_a_failed_commit_is_no_success_and_the_money_is_not_sent_again(shop):
    li = shop.person("li", "acme", "clerk")
    approved(shop, li, 12)
    with failing_commits(shop, "refunds"):
        assert call(shop, li, "refund_order", "r12", order_id=12)["error"]["code"] == "outcome_unknown"
    assert call(shop, li, "refund_order", "r12", order_id=12)["error"]["code"] == "outcome_unknown"
    assert shop.sql("select status from orders where id = 12") == [("paid",)]
    assert [each[1] for each in shop.paid].count(12) == 1


def test_calls_at_once_have_a_transaction_each(shop):
    li = shop.person("li", "acme", "clerk")

    def place(number):  # PostgreSQL refuses text with a NUL in it.
        return call(shop, li, "place_order", customer="crowd", item=f"{number}" + "\0" * (number % 2), cents=1)["ok"]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(place, range(16))) == [True, False] * 8
    assert {int(item) for (item,) in shop.sql("select item from orders where customer = 'crowd'")} == {*range(0, 16, 2)}
    assert shop.sql("select pid from pg_stat_activity where query like '%orders%' and state like 'idle in%'") == []


async def test_an_mcp_client_sees_the_chart_and_reads_the_whole_listing(shop):
    import httpx2
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    url = str(shop.client.base_url.join("/tools/mcp"))
    async with (
        httpx2.AsyncClient(headers=shop.person("li", "acme"), trust_env=False, verify=False) as http,
        Client(streamable_http_client(url, http_client=http)) as session,
    ):
        _, image = (await session.call_tool("sales_chart", {})).content
        assert base64.b64decode(image.data).startswith(b"\x89PNG")
        pages = [json.loads((await session.call_tool("list_orders", {})).content[0].text)]
        while "more" in pages[-1]:
            pages.append(json.loads((await session.call_tool("read_result", pages[-1]["more"])).content[0].text))
    listed = [(row["id"],) for page in pages for row in page["value"]]
    assert len(pages) > 2 and listed == shop.sql("select id from orders where tenant = 'acme' order by id")
    assert call(shop, shop.person("li", "globex"), "read_result", **pages[0]["more"])["error"]["code"] == "not_found"


def test_the_command_calls_it_on_sqlite():
    env = {name: value for name, value in os.environ.items() if not name.startswith("ORDERS_")}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "examples"), env.get("PYTHONPATH")]))
    assert python("-m", "orders.database", env=env).returncode == 0
    who = ["--user", "li", "--tenant", "globex"]
    done = surehand("call", "-s", "orders.tools", "get_order", '{"order_id": 501}', *who, env=env)
    assert done.returncode == 0 and "501" in done.stdout, done.stderr
