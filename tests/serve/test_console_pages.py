import asyncio
import json
import re
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Literal

import pytest
from doors.serving import bearer, serving
from playwright.sync_api import expect
from providers import provider  # noqa: F401
from pydantic import BaseModel
from serve.browsing import chromium, tab
from starlette.applications import Starlette
from starlette.routing import Mount
from support import write

from surehand import Context, DateRange, Sensitive, Skill, SkillError, SkillSet, Workflow, skill
from surehand.serve import create_app

HOSTILE = "<img src=x onerror=alert(1)>\"'</pre><script>alert(2)</script>&amp;{0}"
NAME = "<img src=x onerror=alert(1)>/#?&%"
BOSS = Context(user="sun", roles=["approver", "operator"], timezone="Asia/Shanghai")
LI = Context(user="li")


class Line(BaseModel):
    item: str
    count: int = 1
    extra: "Line | None" = None


class Shop:
    def __init__(self):
        self.done = done = []

        @skill
        def order(lines: list[Line], at: datetime, days: DateRange, speed: Literal["slow", "fast"], gift: bool = True):
            """Order goods."""
            done.append(([line.model_dump(exclude_none=True) for line in lines], at.hour, days.days, speed, gift))
            return len(done)

        @skill(effect="read", examples=["{city}天气怎么样"], reply="{city}：{value}")
        def weather(city: str) -> str:
            """Give the weather."""
            return "晴"

        @skill(approval=True)
        def pay(amount: int) -> int:
            """Pay."""
            done.append(amount)
            return amount

        @skill(timeout=0.05)
        async def ship(box: int) -> str:
            """Ship a box."""
            await asyncio.sleep(60)

        self.skills = SkillSet([order, weather, pay, ship], record=True)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@contextmanager
def console(browser, skills, caller=BOSS, **options):
    """A signed-in page, with a `client` that acts for li. The app is mounted, since a prefix is the harder case."""
    tokens = [skills.store.tokens.create(each)[1] for each in (caller, LI)]
    app = Starlette(routes=[Mount("/tools", create_app(skills))])
    with serving(app, headers=bearer(tokens[1])) as client:
        client.base_url = home = f"{client.base_url}/tools/"
        with tab(browser, f"{home}#token={tokens[0]}", **options) as page:
            page.locator("nav").wait_for()
            page.client, page.open = client, lambda place: page.goto(f"{home}#/{place}")
            yield page
    skills.store.close()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def run_write(page):
    press(page, "Run")
    with page.expect_response(lambda response: response.request.method == "POST") as reply:
        press(page, "Run it")
    return reply.value


def test_signing_in_and_out_by_keyboard(browser):
    skills = Shop().skills
    with console(browser, skills, LI) as page:
        assert "token" not in page.url and page.evaluate("localStorage.length") == 0
        token = page.evaluate("Object.values(sessionStorage)[0]")
        press(page, "Sign out")
        for typed, shown in [("wrong", page.get_by_role("alert")), (f" {token} ", page.locator("nav"))]:
            expect(page.get_by_label("Token")).to_be_focused()
            page.keyboard.insert_text(typed)
            page.keyboard.press("Enter")
            expect(shown).to_be_visible()
        expect(page.get_by_text("Lint findings")).to_have_count(0)
        traces = page.get_by_role("link", name="Traces", exact=True)
        page.locator("nav a").first.focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        expect(traces).to_have_css("outline-style", "solid")
        page.keyboard.press("Enter")
        expect(page.get_by_text("No calls on record")).to_be_visible()
        for each in skills.store.tokens.all():
            skills.store.tokens.revoke(each.id)
        press(page, "Refresh")
        expect(page.get_by_role("alert")).to_contain_text("no longer holds")


def test_the_catalogue(browser):
    skills = Shop().skills
    steps = {
        "look": {"skill": "weather", "arguments": {"city": "杭州"}},
        "send": {"skill": "ship", "needs": "look", "arguments": {"box": 1}},
        "bill": {"skill": "pay", "needs": "send", "when": "steps.look", "arguments": {"amount": 1}},
    }
    skills.add(Workflow(steps).skill(skills, name="deliver", description="Deliver."))
    with console(browser, skills) as page:
        nodes = page.locator(".graph .node")
        expect(nodes).to_contain_text(["look", "send", "when steps.look"])
        lefts = [node.bounding_box()["x"] for node in nodes.all()]
        assert lefts == sorted(set(lefts))
        expect(page.locator("article .findings")).to_contain_text("vague-description")
        page.get_by_role("searchbox").fill("北京天气")
        expect(page.locator(".skills .name")).to_have_text(["weather"])
        page.locator(".skills a").click()
        press(page, "Anthropic")
        page.get_by_label("Strict mode").check()
        expect(page.locator("article pre")).to_contain_text(
            re.compile(r'(?=.*"strict": true).*input_schema', re.DOTALL)
        )
        assert json.loads(page.locator("article pre").inner_text()) == skills.tools("anthropic", strict=True)[1:2]


def test_the_catalogue_follows_reloads_and_shows_files_that_do_not_load(browser):
    source = 'from surehand import skill\n@skill\ndef {}():\n    """Do it."""'
    skills = SkillSet.load(write({"a.py": source.format("first")}))
    with console(browser, skills) as page:
        write({"b.py": source.format("second"), "broken/skill.yaml": "name: ["})
        assert skills.reload()
        expect(page.locator(".skills .name")).to_have_text(["first", "second"])
        expect(page.get_by_text(re.compile("not-loaded.*skill.yaml"))).to_be_visible()


def test_a_form_fills_nested_arguments_and_a_write_acts_once(browser):
    shop = Shop()
    with console(browser, shop.skills) as page:
        page.open("playground?skill=order")
        for item in ("gone", "tea"):
            press(page, "Add lines")
            page.keyboard.insert_text(item)
        page.get_by_label("Remove lines").first.click()
        page.get_by_label("count").fill("两")
        press(page, "Add extra")
        page.keyboard.insert_text("cup")
        page.get_by_label("at date and time").fill("明天上午9点")
        page.get_by_label("days span").fill("last week")
        page.get_by_label("speed").select_option("fast")
        page.get_by_label("gift").select_option("false")
        press(page, "Run")
        page.keyboard.press("Enter")  # The focus is on the way out.
        expect(page.locator("dialog")).to_have_count(0)
        assert shop.done == []

        first = run_write(page)
        assert shop.done == [([{"item": "tea", "count": 2, "extra": {"item": "cup", "count": 1}}], 9, 7, "fast", False)]
        expect(page.get_by_role("row", name="count")).to_contain_text('"两"2')
        assert page.locator(".model-text").text_content() == first.json()["text"]
        assert run_write(page).json()["replayed"]
        expect(page.get_by_text("Replayed")).to_be_visible()
        press(page, "New key")
        assert run_write(page).json()["value"] == 2
        press(page, "Raw text")
        raw = page.get_by_role("textbox", name="Raw text")
        raw.fill(f"```json\n{raw.input_value().replace('fast', 'slow')}\n```")
        assert run_write(page).json()["value"] == 3
        expect(page.get_by_role("cell", name="code_fence")).to_be_visible()


def test_attention(browser):
    shop, amount = Shop(), 2**53 + 1  # JavaScript would round it.
    with console(browser, shop.skills) as page:
        client = page.client
        assert client.post("skills/ship", json={"box": 1}, headers={"Idempotency-Key": "k"}).status_code == 500
        job = client.post("jobs?skill=weather&at=in 2 hours", json={"city": "杭州"}).json()["value"]
        page.open("playground?skill=pay")
        page.get_by_label("amount").fill(str(amount))
        run_write(page)
        page.get_by_role("link", name="Go to Attention").click()
        expect(page.get_by_role("region", name="Approvals")).to_contain_text(f'{{"amount":{amount}}}')
        expect(page.locator("nav .count")).to_have_text("2")
        press(page, "Approve")
        expect(page.get_by_text("No call waits for approval")).to_be_visible()

        press(page, "It happened")
        page.get_by_label("Value, as JSON").fill("shipped")
        press(page.locator("dialog"), "It happened")
        expect(page.get_by_text("No write is in doubt")).to_be_visible()
        assert (
            client.post("skills/ship", json={"box": 1}, headers={"Idempotency-Key": "k"}).json()["value"] == "shipped"
        )

        press(page, "Cancel the job")
        press(page.locator("dialog"), "Cancel the job")
        expect(page.get_by_text("No job is running or scheduled")).to_be_visible()
        assert client.get(f"jobs/{job['id']}").json()["state"] == "cancelled"

        page.get_by_role("link", name="Playground").click()
        assert run_write(page).ok and shop.done == [amount]


def test_an_agents_turns_stand_beside_its_calls(browser, provider, monkeypatch):  # noqa: F811
    monkeypatch.setenv("SUREHAND_MODEL", "stand-in")
    monkeypatch.setenv("SUREHAND_BASE_URL", provider.url)

    @skill
    def pay(amount: int) -> int:
        """Pay."""
        return amount

    with console(browser, SkillSet([pay], record=True)) as page:
        for _ in range(30):
            page.client.post("skills/pay", json={"amount": "many"})
        page.open("playground")
        page.get_by_label("Say something").fill(HOSTILE)
        page.keyboard.press("Enter")
        expect(page.locator(".answer .prose")).to_have_text("Paid.")
        page.get_by_role("link", name="See the trace").click()
        rows = page.locator(".traces summary > :first-child")
        expect(rows).to_contain_text([f"{HOSTILE}Called pay", "Repaired", "AnsweredPaid."])
        turn, call = rows.nth(0).bounding_box(), rows.nth(1).bounding_box()
        assert turn["x"] + turn["width"] < call["x"]

        page.open("traces")
        expect(page.locator(".chart strong")).to_contain_text(["31", "30", "ms"])
        expect(page.locator(".traces > li")).to_have_count(25)
        press(page, "Show older")
        expect(page.locator(".traces > li")).to_have_count(31)
        page.get_by_label("Outcome").select_option("ok")
        expect(page.locator(".traces > li")).to_have_count(1)
        page.get_by_label("User").fill("li")
        page.keyboard.press("Enter")
        page.reload()
        expect(page.get_by_text("No calls on record")).to_be_visible()


def test_hostile_text_stays_text(browser):
    def echo(**given):
        if given.get("fail"):
            raise SkillError(HOSTILE)
        return {HOSTILE: given}

    fields = {NAME: {"type": "string", "description": HOSTILE}, "fail": {"enum": [HOSTILE]}}
    options = {"description": HOSTILE, "handler": echo, "parameters": {"properties": fields}, "tags": [HOSTILE]}
    hostile = Skill.from_schema(name=NAME, effect="read", **options)
    skills = SkillSet([hostile, Skill.from_schema(name="ask", approval=True, **options)], record=True)
    skills.add(Workflow({NAME: {"skill": NAME}}).skill(skills, name="flow", description=HOSTILE))
    with console(browser, skills, Context(user=HOSTILE, roles=BOSS.roles)) as page:

        def holds(selector, text=HOSTILE):
            expect(page.locator(selector).first).to_contain_text(text)
            expect(page.locator("body script, main img")).to_have_count(0)

        holds(".who")
        holds("article .prose")
        holds("article pre", "onerror")
        page.open("catalogue?skill=flow")
        holds(".graph title", NAME)
        page.locator(".graph a").click()
        holds("article h2", NAME)
        page.get_by_role("link", name="Try it").click()
        page.get_by_label(NAME).fill(HOSTILE)
        press(page, "Run")
        holds(".model-text", json.dumps(HOSTILE))
        page.get_by_label("fail choice").select_option(index=1)
        press(page, "Run")
        holds(".notice")
        page.locator("a.id").click()
        holds(".more .notice")
        holds(".more pre", json.dumps(HOSTILE))
        page.client.post("skills/ask", json={NAME: f"\u202e{HOSTILE}"})
        page.open("attention")
        holds(".items pre", json.dumps(f"\u202e{HOSTILE}"))  # What would turn the text around is spelt out.


def test_in_chinese_and_dark_on_a_phone(browser):
    @skill(effect="read")
    def unlock(pin: Annotated[str, Sensitive]) -> bool:
        """Unlock."""

    skills = Shop().skills
    skills.add(unlock)
    phone = {"locale": "zh-CN", "color_scheme": "dark", "viewport": {"width": 360, "height": 740}}
    with console(browser, skills, LI, **phone) as page:
        page.client.post("skills/pay", json={"amount": 1})
        page.open("playground?skill=unlock")
        expect(page.get_by_label("pin")).to_have_attribute("type", "password")
        page.get_by_label("输入消息").fill("北京天气怎么样")
        page.keyboard.press("Enter")
        expect(page.locator(".answer .prose")).to_have_text("北京：晴")
        shown = {"调试台": "模型读到的内容", "技能目录": "严格模式", "调用追踪": "pay", "待处理": "需要 approver 角色"}
        for name, text in shown.items():
            page.locator("nav").get_by_text(name).click()
            expect(page.locator("main").get_by_text(text).last).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 21)")
        press(page, "切换浅色或深色")
        press(page, "English")
        expect(page.get_by_text("Needs the role approver")).to_be_visible()
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 247)")

        page.route("**/approvals?", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
        page.reload()
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
        page.unroute_all()
        press(page, "Try again")
        expect(page.get_by_text("Needs the role approver")).to_be_visible()
