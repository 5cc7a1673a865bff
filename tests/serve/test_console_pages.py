import asyncio
import json
import re
import threading
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import pytest
from doors.serving import bearer, serving, until
from playwright.sync_api import expect
from providers import provider  # noqa: F401
from pydantic import BaseModel
from serve.browsing import chromium, tab
from starlette.applications import Starlette
from starlette.routing import Mount
from support import write

from surehand import Approval, Context, DateRange, Media, Sensitive, Skill, SkillError, SkillSet, Workflow, skill
from surehand.serve import create_app
from surehand.serve.http.callers import Developer

HOSTILE = "<img src=x onerror=alert(1)>\"'</pre><script>alert(2)</script>&amp;{0}"
NAME = "<img src=x onerror=alert(1)>/#?&%"
BOSS = Context(user="sun", roles=["approver", "operator"], timezone="Asia/Shanghai")
LI = Context(user="li")
PIXEL = b"GIF89a\1\0\1\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"
# Timed in the page, since a busy machine would stretch the gap between two of the driver's clicks.
DOUBLE_CLICK = """async (gap) => {
    const { x, y } = document.querySelector(".items .primary").getBoundingClientRect();
    const click = () => document.elementFromPoint(x + 9, y + 9).click();
    click();
    await new Promise((resolve) => setTimeout(() => resolve(click()), gap));
}"""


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
def console(browser, skills, caller=BOSS, worker=False, **options):
    """A signed-in page, with a `client` that acts for li. The app is mounted, since a prefix is the harder case."""
    tokens = [skills.store.tokens.create(each)[1] for each in (caller, LI)]
    tools = create_app(skills, worker=worker)
    app = Starlette(routes=[Mount("/tools", tools)], lifespan=tools.router.lifespan_context if worker else None)
    with serving(app, headers=bearer(tokens[1])) as client:
        client.base_url = home = f"{client.base_url}/tools/"
        with tab(browser, f"{home}#token={tokens[0]}", **options) as page:
            page.locator("nav").wait_for()
            page.boss = bearer(tokens[0])
            page.client, page.open = client, lambda place: page.goto(f"{home}#/{place}")
            yield page
    skills.store.close()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def run_write(page):
    press(page, "Run")
    with page.expect_response(lambda response: response.request.method == "POST") as reply:
        press(page, "Run it")
    expect(page.get_by_text("What the model reads")).to_be_visible()
    return reply.value


def test_signing_in_and_out_by_keyboard(browser):
    skills = Shop().skills
    with console(browser, skills, LI) as page:
        assert "token" not in page.url and page.evaluate("localStorage.length") == 0
        token = page.evaluate("sessionStorage.getItem('surehand /tools/ token')")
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


def test_the_address_from_dev_signs_in_once(browser):
    skills, announced = Shop().skills, []
    developer = Developer(skills, announced.append)
    with serving(create_app(skills, login=developer)) as client:
        address = f"{client.base_url}/#code={developer.code}"
        with tab(browser, address) as page:
            expect(page.locator(".who")).to_have_text("developer")
            assert "code" not in page.url
        with tab(browser, address) as page:
            expect(page.get_by_role("alert")).to_contain_text("works only once")
            page.goto(f"{client.base_url}/#code={announced[0]}")
            expect(page.locator(".who")).to_have_text("developer")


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


def poll(page):
    """Have the page ask the server now, as it does every three seconds."""
    page.evaluate("dispatchEvent(new Event('focus'))")


def test_every_page_says_which_files_do_not_load(browser):
    source = 'from surehand import skill\n@skill(effect="read")\ndef {}():\n    """Do it."""'
    skills = SkillSet.load(write({"a.py": source.format("first")}))
    with console(browser, skills) as page:
        write({"b.py": source.format("second"), "broken/skill.yaml": "name: ["})
        assert skills.reload()
        poll(page)
        expect(page.locator(".skills .name")).to_have_text(["first", "second", "read_result"])
        expect(page.locator(".broken")).to_contain_text("skill.yaml:2: This is not YAML")

        page.open("playground?skill=frist")
        expect(page.get_by_text("There is no skill called frist")).to_be_visible()
        expect(page.get_by_role("button", name="Run")).to_have_count(0)
        page.get_by_label("Skill", exact=True).select_option("first")
        write({"a.py": "def ("})
        skills.reload()
        press(page, "Run")
        expect(page.locator(".badge.warn")).to_have_text("OK, maybe with old code")
        for place in ("playground", "traces", "attention", "catalogue"):
            page.open(place)
            expect(page.locator(".broken")).to_contain_text("a.py:1: SyntaxError")
        assert page.client.get("me").json().items() >= {"broken_files": 2, "problems": []}.items()

        write({"a.py": "", "b.py": ""})
        skills.reload()
        poll(page)
        expect(page.locator("main")).to_contain_text("No skill is loaded")
        expect(page.locator(".broken")).not_to_contain_text("a.py")


def test_the_playground_keeps_form_key_and_outcome(browser):
    source = """
        import time
        from pathlib import Path
        from surehand import skill

        @skill
        def pay(amounts: list[int], note: str) -> str:
            "Pay."
            with Path("paid").open("a") as file:
                file.write("x")
            while not Path("go").exists():
                time.sleep(0.01)
            return note
    """
    skills = SkillSet.load(write({"a.py": source}), record=True)
    with console(browser, skills) as page:
        page.open("playground?skill=pay")
        press(page, "Add amounts")
        page.keyboard.insert_text(str(2**53 + 1))
        page.get_by_label("note").fill("房租")
        key = page.locator(".key code").inner_text()
        press(page, "Run")
        expect(page.locator("dialog pre")).to_contain_text(re.compile(f"{2**53 + 1}.*房租", re.DOTALL))
        page.open("traces")
        expect(page.locator("dialog")).to_have_count(0)
        page.go_back()
        press(page, "Run")
        press(page, "Run it")
        until(Path("paid").exists)
        page.reload()
        expect(page.get_by_text("It may have run")).to_be_visible()
        Path("go").touch()
        expect(page.get_by_text("Replayed")).to_be_visible()

        write({"a.py": source.replace("Pay.", "Pay the rent.")})
        assert skills.reload()
        for again in (partial(poll, page), page.reload):
            again()
            expect(page.locator(".brief")).to_have_text("Pay the rent.")
            expect(page.locator(".model-text")).to_contain_text("房租")
            expect(page.get_by_label("note")).to_have_value("房租")
        assert run_write(page).json()["replayed"] and page.locator(".key code").inner_text() == key
    assert Path("paid").read_text() == "x"


def test_a_password_is_neither_shown_nor_stored(browser):
    @skill
    def unlock(door: str, pin: Annotated[str, Sensitive]) -> bool:
        """Unlock."""
        return pin == "8642-9753"

    with console(browser, SkillSet([unlock])) as page:
        page.open("playground")
        page.get_by_label("door").fill("front")
        page.get_by_label("pin").fill("8642-9753")
        expect(page.get_by_label("pin")).to_have_attribute("type", "password")
        press(page, "Run")
        expect(page.locator("dialog pre")).to_contain_text(re.compile("front.*••••", re.DOTALL))
        press(page, "Run it")
        expect(page.locator(".model-text")).to_contain_text('"value":true')
        key = page.locator(".key code").inner_text()
        page.reload()
        expect(page.get_by_text("The call has ended")).to_be_visible()
        kept = page.evaluate("JSON.stringify(sessionStorage)")
        assert key in kept and "8642" not in kept


def test_a_double_click_decides_one_request(browser):
    with console(browser, Shop().skills) as page:
        for amount in (1, 2, 3):
            page.client.post("skills/pay", json={"amount": amount})
        page.open("attention")
        for amount, gap in [(1, 180), (2, 400)]:
            expect(page.get_by_role("button", name="Approve").first).to_be_enabled()
            page.evaluate(DOUBLE_CLICK, gap)
            expect(page.locator(".news")).to_contain_text(f'You approved pay {{"amount":{amount}}} for li')
            assert len(page.client.get("approvals").json()) == 3 - amount


def test_media_are_shown_and_only_safe_ones_opened(browser):
    page_source = b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"

    @skill(effect="read")
    def draw() -> list:
        """Draw."""
        return [Media(PIXEL, "image/gif", "dot.gif"), Media(page_source, "image/svg+xml", "a.svg")]

    with console(browser, SkillSet([draw])) as page:
        page.open("playground")
        press(page, "Run")
        expect(page.locator(".media img")).to_have_js_property("naturalWidth", 1)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").last.click()
        assert (download.value.suggested_filename, download.value.path().read_bytes()) == ("a.svg", page_source)


def test_steps_stand_under_their_parents_and_code_beside_its_calls(browser):
    @skill(effect="read")
    async def leaf(name: str) -> str:
        """End a branch."""
        return name

    @skill(effect="read")
    async def branch(name: str, context: Context) -> None:
        """Call twice, in turns with the other branch."""
        for number in "12":
            await asyncio.sleep(0)
            await context.call("leaf", {"name": name + number})

    @skill(effect="read", roles="clerk")
    async def run_code(code: str, context: Context) -> None:
        """Stand for a program."""
        await asyncio.gather(*(context.call("branch", {"name": name}) for name in "ab"))

    skills, code = SkillSet([leaf, branch, run_code], record=True), "for name in 'ab':\n    await branch(name=name)"
    skills.call_sync("run_code", {"code": code}, context=Context("li", "clerk"))
    skills.store.recorder.flush()
    with console(browser, skills) as page:
        page.open("traces")
        page.get_by_label("Skill", exact=True).select_option("run_code")  # The operator is no clerk.
        names = [re.compile(f'"{name}"') for name in ("code", "a", "a1", "a2", "b", "b1", "b2")]
        expect(page.locator(".call code")).to_have_text(names)
        depths = page.locator(".traces .call").evaluate_all(
            "(all) => all.map((e) => e.style.getPropertyValue('--depth'))"
        )
        assert "".join(depths) == "0122122"
        program, calls = page.locator(".program > pre"), page.locator(".program > div")
        assert program.inner_text() == code
        assert program.bounding_box()["y"] == calls.bounding_box()["y"]


def test_a_form_fills_nested_arguments_and_a_write_acts_once(browser):
    shop = Shop()
    with console(browser, shop.skills) as page:
        page.open("playground?skill=order")
        for item in ("gone", "tea"):
            press(page, "Add lines")
            page.keyboard.insert_text(item)
        page.get_by_label("Remove lines").first.click()
        page.get_by_label("count").fill("many")
        assert run_write(page).status == 422
        expect(page.get_by_label("count")).to_have_accessible_description(re.compile("many"))
        expect(page.locator("[aria-invalid]")).to_have_count(4)  # The three that are missing, too.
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

        first = run_write(page).json()
        assert shop.done == [([{"item": "tea", "count": 2, "extra": {"item": "cup", "count": 1}}], 9, 7, "fast", False)]
        expect(page.locator("[aria-invalid]")).to_have_count(0)
        page.reload()
        expect(page.get_by_role("row", name="count")).to_contain_text('"两"2')
        assert page.locator(".model-text").text_content() == first["text"]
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
        press(page.locator("dialog"), "It happened")
        expect(page.locator("dialog").get_by_role("alert")).to_contain_text("Give the value")
        page.get_by_label("Value, as JSON").fill("1042")
        press(page.locator("dialog"), "It happened")
        expect(page.get_by_text("No write is in doubt")).to_be_visible()
        assert client.post("skills/ship", json={"box": 1}, headers={"Idempotency-Key": "k"}).json()["value"] == "1042"

        press(page, "Cancel the job")
        press(page.locator("dialog"), "Cancel the job")
        expect(page.get_by_text("No job is running or scheduled")).to_be_visible()
        assert client.get(f"jobs/{job['id']}").json()["state"] == "cancelled"
        history = page.get_by_role("region", name="Job history")
        expect(history).to_contain_text(re.compile(rf"Cancelled.*{job['id']}.*ended.*20\d\d"))

        page.get_by_role("link", name="Playground").click()
        assert run_write(page).ok and shop.done == [amount]
        page.open("traces")
        expect(page.locator(".traces > li").first).to_contain_text("Approved by sun")
        expect(page.locator(".call", has_text="ship").last).to_contain_text("SettledOK")
        expect(page.locator(".call", has_text="weather")).to_contain_text("Submitted as a job")
        expect(page.locator(".chart strong").nth(1)).to_have_text("0")  # Waiting for approval is no error.


def test_the_first_decision_stands_and_some_are_not_ones_to_make(browser):
    @skill(approval=Approval(roles="finance"))
    def refund() -> None:
        """Refund."""

    @skill(approval=Approval(self_approval=False))
    def raise_pay() -> None:
        """Raise the caller's pay."""

    shop = Shop()
    skills = SkillSet([shop.skills, refund, raise_pay])
    asked = skills.call_sync("pay", {"amount": 5}, context=LI).error.approval_id
    for name in ("refund", "raise_pay"):
        skills.call_sync(name, context=BOSS)
    with console(browser, skills) as page:
        page.open("attention")
        expect(page.locator(".items .actions")).to_contain_text(["Approve", "role finance", "Somebody else must"])
        skills.store.approvals.decide(asked, approved=False, by=Context("zhao"))
        press(page, "Approve")
        expect(page.locator(".news .bad")).to_contain_text('pay {"amount":5} for li stands: Denied by zhao')
    assert skills.call_sync("pay", {"amount": 5}, context=LI).error.code == "forbidden"


def test_settling_checks_the_type_and_waits_for_a_write_that_runs(browser):
    go = threading.Event()

    @skill(timeout=0.05)
    def pack() -> Line:
        """Pack."""
        go.wait(60)
        return Line(item="tea")

    @skill(workflow=True)
    async def deliver(context: Context) -> str:
        """Deliver."""
        return (await context.call("pack")).unwrap().item

    with console(browser, SkillSet([pack, deliver], record=True)) as page, ExitStack() as stack:
        stack.callback(go.set)
        call_id = page.client.post("skills/deliver", headers={"Idempotency-Key": "k"}).json()["call_id"]
        page.open("attention")
        expect(page.get_by_text("It may yet take effect")).to_be_visible()
        expect(page.get_by_role("button", name="It did not happen")).to_have_count(0)
        press(page, "It happened")
        for typed, shown in [('{"count": 1}', page.get_by_role("alert")), ('{"item": "cup"}', page.locator(".news"))]:
            page.get_by_label("Value, as JSON").fill(typed)
            press(page.locator("dialog"), "It happened")
            expect(shown).to_contain_text(re.compile('"item" is a required|You settled pack'))
        page.open(f"traces?id={call_id}")
        expect(page.locator(".traces .call .line")).to_contain_text(["now settled", "SettledOK"])
        assert page.client.post("skills/deliver", headers={"Idempotency-Key": "k"}).json()["value"] == "cup"


def test_a_job_is_followed_to_its_end(browser):
    go = threading.Event()

    @skill(effect="read")
    def draw() -> list:
        """Draw, when told to."""
        go.wait(60)
        return ["drawn", Media(PIXEL, "image/gif")]

    with console(browser, SkillSet([draw]), worker=True) as page, ExitStack() as stack:
        stack.callback(go.set)
        path = page.client.post("jobs?skill=draw").headers["Location"].removeprefix("/tools/")
        page.open("attention")
        live, history = (page.get_by_role("region", name=name) for name in ("Jobs", "Job history"))
        expect(live.locator("li")).to_contain_text("Running")
        go.set()
        until(lambda: page.client.get(path).json()["ended"])
        poll(page)
        expect(history).to_contain_text(re.compile("Done.*drawn"))
        expect(live.locator("li")).to_have_count(0)
        press(history, "Show images and files")
        expect(history.locator("img")).to_have_js_property("naturalWidth", 1)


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
    def remind(appointment_time: datetime) -> None:
        """Remind."""

    skills = Shop().skills
    skills.add(remind)
    phone = {"locale": "zh-CN", "color_scheme": "dark", "viewport": {"width": 360, "height": 740}}
    with console(browser, skills, LI, **phone) as page:
        page.client.post("skills/pay", json={"amount": 1})
        page.open("playground?skill=remind")
        page.get_by_label("appointment_time").fill("明天上午9点")
        press(page, "运行")
        expect(page.locator("td")).to_have_count(4)
        assert all(cell.bounding_box()["width"] > 280 for cell in page.locator("td").all())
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


def test_on_a_phone_a_notice_hides_no_button(browser):
    with console(browser, Shop().skills, viewport={"width": 360, "height": 640}) as page:
        for amount in range(4):
            page.client.post("skills/pay", json={"amount": amount})
        page.client.post("jobs?skill=weather&at=in 2 hours", json={"city": "杭州"})
        page.open("attention")
        page.get_by_role("button", name="Deny").first.click()
        expect(page.get_by_role("button", name="Deny")).to_have_count(3)
        page.evaluate("scrollTo(0, document.body.scrollHeight)")
        last, news = page.locator("main .card").last.bounding_box(), page.locator(".news").bounding_box()
        assert last["y"] + last["height"] <= news["y"]
        press(page, "Dismiss")
        expect(page.locator(".news")).to_be_empty()
