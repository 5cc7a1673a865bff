"""Secrets stay in the process, ordinary results stay as they are, and settings come from where they should."""

import asyncio
import json
import logging
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NewType
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, PostgresDsn, SecretStr, TypeAdapter
from pydantic_settings import BaseSettings
from support import from_type

from surehand import Context, Inject, Sensitive, SkillError, SkillSet, skill
from surehand.secrets import redaction as secrets

KEY = "sk-Zq81vLm/4Tx+9Rw=Hb72 Kd"
PLAIN_KEY = "4f9c2ab17de04c55a1b3e8d7c6f50912"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch, caplog):
    monkeypatch.setattr(secrets._known, "secrets", {})
    caplog.set_level(logging.INFO, "surehand")


def logged(caplog):
    return caplog.text + json.dumps([vars(record) for record in caplog.records], default=repr)


def stored():
    return b"".join(file.read_bytes() for file in Path(".surehand").iterdir()).decode("latin-1")


def returned(value):
    return from_type(object).call_sync("probe", {"value": value}).to_dict()["value"]


class Shop(BaseSettings, env_prefix="SHOP_"):
    api_key: SecretStr
    region: str = "east"


@skill(effect="read")
def shop(settings: Inject[Shop]) -> list:
    """Give the settings, backwards so that they can be seen."""
    return [settings.api_key.get_secret_value()[::-1], settings.region]


@pytest.mark.parametrize("way", ["value", "key", "say", "summary", "told", "raised", "group"])
def test_no_way_out_carries_an_injected_secret(way, monkeypatch, caplog):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    spelt = f"a {KEY} b {quote(KEY)} c {quote_plus(KEY)} d {quote(quote(KEY, safe=''))} e {json.dumps(KEY)} f"

    @skill(say=lambda _: spelt if way == "say" else "", summary=(lambda _: [spelt]) if way == "summary" else None)
    def pay(note: str, settings: Inject[Shop]) -> dict:
        """Pay."""
        errors = {"told": SkillError(spelt), "raised": OSError(spelt), "group": ExceptionGroup("", [OSError(spelt)])}
        if way in errors:
            raise errors[way]
        return {"value": {"deep": [spelt]}, "key": {spelt: 1}}.get(way, {})

    with SkillSet([pay], record=True) as skills:
        results = [skills.call_sync("pay", {"note": KEY}, key=f"order {KEY}") for _ in range(2)]
    seen = "".join(result.to_json() + repr(result) + repr(result.error) for result in results) + logged(caplog)
    assert "a [redacted] b [redacted] c [redacted] d [redacted] e" in seen
    assert "order [redacted]" in stored()
    assert "Zq81vLm" not in seen + stored() and "Hb72" not in seen + stored()


class Account(BaseModel):
    pin: SecretStr


@dataclass(slots=True)
class Slotted:
    password: str


@pytest.mark.parametrize(
    ("name", "held"),
    [
        ("api_key", PLAIN_KEY),
        ("_accessToken", PLAIN_KEY),
        ("amap_key", PLAIN_KEY),
        ("secret", PLAIN_KEY.encode()),
        ("api_keys", [PLAIN_KEY]),
        ("api_keys", {"maps": PLAIN_KEY}),
        ("headers", {"Authorization": f"Bearer {PLAIN_KEY}"}),
        ("auth", ("ann", PLAIN_KEY)),
        ("accounts", [Account(pin=PLAIN_KEY)]),
        ("login", Slotted(PLAIN_KEY)),
        ("url", f"smtp://ann@example.com:{PLAIN_KEY}@mail.example.com"),
        ("dsn", TypeAdapter(PostgresDsn).validate_python(f"postgresql://ann:{PLAIN_KEY}@db/shop")),
    ],
)
@pytest.mark.parametrize("when", ["at first", "later"])
def test_secrets_of_a_methods_object(name, held, when):
    class Maps:
        async def find(self, reveal: bool) -> str:
            """Find."""
            if reveal:
                setattr(self, name, held)
            return f"sent {PLAIN_KEY}" if reveal else ""

    maps = Maps()
    if when == "at first":
        setattr(maps, name, held)
    skills = SkillSet([maps.find])
    assert skills.call_sync("find", {"reveal": False}).ok
    result = skills.call_sync("find", {"reveal": True})
    assert (result.to_dict()["value"], result.value) == ("sent [redacted]", f"sent {PLAIN_KEY}")


def test_a_header_that_is_renewed_in_place():
    class Maps:
        def __init__(self):
            self.headers = {}

        async def find(self, number: int) -> str:
            """Find."""
            self.headers["X-Api-Key"] = f"{PLAIN_KEY[number:]}-{number}"
            return self.headers["X-Api-Key"]

    skills = SkillSet([Maps().find])
    assert [skills.call_sync("find", {"number": n}).to_dict()["value"] for n in range(3)] == ["[redacted]"] * 3


def test_a_real_client_and_a_token_that_it_gets_later(caplog):
    import openai

    @skill(effect="read")
    def ask(client: Inject[openai.OpenAI]) -> str:
        """Ask."""
        client.session_token, client._client.headers["X-Auth-Token"] = KEY, PLAIN_KEY[::-1]
        raise OSError(f"refused {client.api_key}, {client._client.headers['x-auth-token']} and {KEY}")

    SkillSet([ask], provide={openai.OpenAI: lambda: openai.OpenAI(api_key=PLAIN_KEY)}).call_sync("ask")
    assert "OSError: refused [redacted], [redacted] and [redacted]" in caplog.text


def test_injected_text_goes_by_the_name_of_its_type():
    ApiKey = NewType("ApiKey", str)

    @skill
    def show(key: Inject[ApiKey]) -> str:
        """Show."""
        return key

    assert SkillSet([show], provide={ApiKey: KEY}).call_sync("show").to_dict()["value"] == "[redacted]"


def test_an_attribute_that_cannot_be_looked_at_fails_no_call():
    class Proxy:
        @property
        def __dict__(self):
            raise RuntimeError("outside a request")

        def __eq__(self, other):
            raise ValueError("ambiguous")

    class Mail:
        def send(self) -> str:
            """Send."""
            self.request = Proxy()
            return "sent"

    skills = SkillSet([Mail().send])
    assert [skills.call_sync("send").value for _ in range(3)] == ["sent"] * 3


def test_a_traceback_has_neither_the_ends_of_a_secret_nor_its_lines(monkeypatch, caplog):
    monkeypatch.setenv("MAPS_TOKEN", PLAIN_KEY * 2)
    monkeypatch.setenv("MAPS_PRIVATE_KEY", pem := f"-----BEGIN-----\n{PLAIN_KEY[::-1] * 2}\n-----END-----")

    @skill(effect="read")
    def count(grouped: bool) -> int:
        """Count."""
        if grouped:
            raise ExceptionGroup("both", [ValueError(pem)])
        return PLAIN_KEY * 2

    for grouped in (False, True):
        assert SkillSet([count]).call_sync("count", {"grouped": grouped}).error.code == "internal"
    assert "int_parsing" in caplog.text and "ValueError" in caplog.text
    assert PLAIN_KEY[:8] not in caplog.text and PLAIN_KEY[::-1][:8] not in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:{}@db:5432/shop",
        "redis://:{}@cache",
        "mysql://ann:p@ss#{}@db/shop",
        "mysql://ann:a/{}@db/shop",
        "https://{}@example.com/repo.git",
        "https://{}:@example.com",
        "https://example.com/v1?q=x&appid={}&units=metric",
        "https://example.com/v1?key={}",
        "请看 https://example.com/v1?corpsecret={}，然后重试",
        "GET /v1?access_token={}.",
    ],
)
def test_credentials_in_a_url_that_nobody_declared(url):
    assert returned(url.format(PLAIN_KEY)) == url.replace("p@ss#", "").replace("a/{", "{").format("[redacted]")


def test_ordinary_results_are_untouched(monkeypatch):
    variables = {
        "POSTGRES_PASSWORD": "postgres",
        "DB_PASSWORD": "password",
        "BROKER": "amqp://guest:guest@localhost",
        "USE_TOKEN": "enabled",
        "SORT_KEY": "created_at_descending",
        "APP_CREDENTIALS": str(Path.cwd()),
        "MAIL_PASSWORD": "sunshine",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    state = {"page_token": PLAIN_KEY, "cache_key": PLAIN_KEY, "tokens": ["hello"], "api_key": "test", "pwd": "2026"}
    secrets.learn_from(state | {"eos_token": "<eos>", "keys": ["name"], "credentials": {"user": "annabel"}})
    value = {
        "password": "A guest ran a postgres test of PostgreSQL: enabled, hello <eos> annabel, sunshines.",
        "name": ["created_at_descending", str(Path.cwd()), 2026, "2026-12-31"],
        "next_page_token": PLAIN_KEY,
        "links": [
            f"https://example.com/items?pageToken={PLAIN_KEY}&continuation_token={PLAIN_KEY}&$skiptoken={PLAIN_KEY}",
            "https://example.com:8443?email=ann@example.com",
            "https://example.com:8443/@ann",
            "见 http://example.com:8080，或写信给ann@example.com",
            "见 http://example.com，邮箱:ann@example.com",
            "https://example.com/app?appid=730&token=ETH&key=annual-report-2026-final.pdf&monkey=1",
            "ssh://firstname.lastname.contractor@example.com",
            f"https://example.com/file?X-Amz-Signature={PLAIN_KEY}",
        ],
    }
    assert returned(value) == value
    assert returned("my sunshine!") == "my [redacted]!"


def test_overlapping_secrets_leave_no_part():
    secrets.learn("abc123-shared", "shared-xyz789", "123456789")
    assert returned(["<abc123-shared-xyz789>", 123456789, 1234567890]) == ["<[redacted]>", "[redacted]", 1234567890]


@given(st.text(st.characters(codec="utf-8"), max_size=12), st.text('ab "\\\n%中', max_size=5))
def test_any_secret_goes_in_any_spelling_and_json_stays_valid(middle, around):
    secrets._known.secrets = {}
    secrets.learn(secret := f"Qx7z{middle}Wv9k")
    for spelt in (secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)):
        clean = json.loads(secrets.redact_json(json.dumps([around + spelt + around], ensure_ascii=False)))[0]
        assert clean == around + ('"[redacted]"' if spelt[0] == '"' else "[redacted]") + around


Pin = Annotated[str, Sensitive]


@pytest.mark.parametrize(
    "arguments",
    [
        {"pin": "73914628"},
        {"pin": 73914628},
        {"PIN": "73914628", "times": "2"},
        {"pim": "73914628", "times": "often"},
        {"pin": "73914628", "times": 0},
        {"pin": "73914628", "times": 3},
        '{"pin": 73914628e999}',
        "{pin: '73914628'",
    ],
)
def test_a_sensitive_argument_is_in_no_log_and_not_in_the_store(arguments, caplog):
    @skill(effect="read")
    def check(code: str) -> str:
        """Check."""
        return code

    @skill
    async def unlock(pin: Pin, context: Context, times: int = 1) -> str:
        """Unlock."""
        await context.call("check", {"code": f"pin {pin}"})
        if times in (0, 3):
            raise SkillError(f"{pin} is wrong") if times else KeyError(pin)
        return f"opened with {pin}"

    with SkillSet([unlock, check], record=True) as skills:
        first, again = (skills.call_sync("unlock", arguments, key="k") for _ in range(2))
    assert again.value == first.value and "unlock" in stored()
    assert "73914628" not in logged(caplog) + stored()


@pytest.mark.parametrize("value", ['{"X-Api-Key": "73914628"}', {"password": "73914628"}, '{"password": "73914628"'])
def test_a_secret_name_inside_a_free_form_argument(value, caplog):
    from_type(dict[str, str]).call_sync("probe", {"value": value})
    assert "probe" in caplog.text and "73914628" not in logged(caplog)


def test_settings_come_from_the_environment_then_dotenv_then_the_vault(monkeypatch):
    def read():
        with SkillSet([shop]) as skills:
            result = skills.call_sync("shop")
        return result.value[0][::-1] if result.ok else result.error.message

    assert "SHOP_API_KEY is not set" in read() and not Path(".surehand").exists()
    with SkillSet() as skills:
        skills.store.vault.set("SHOP_API_KEY", "from-vault")
    Path(".env").write_text("SHOP_API_KEY=\nUNRELATED=1\n")
    assert read() == "from-vault"
    Path(".env").write_bytes('\ufeffexport SHOP_API_KEY = "from-file 密"  # a note\r\n'.encode())
    assert read() == "from-file 密"
    monkeypatch.setenv("SHOP_API_KEY", "from-environment")
    assert read() == "from-environment"
    Path(".env").write_text("SHOP_API_KEY=x", "utf-16")
    assert "save .env as UTF-8" in read()


def test_a_store_in_a_project_names_its_dotenv(caplog):
    def read(store):
        with SkillSet([shop], f"sqlite:///{Path(store).absolute()}") as skills:
            result = skills.call_sync("shop")
        return result.value[0][::-1] if result.ok else result.error.message

    assert "is not set" in (message := read("shop/.surehand/store.db")) and str(Path.cwd()) not in message
    assert f"{Path('shop/.env').absolute()} or {Path('.env').absolute()} (no such file)" in caplog.text
    Path(".env").write_text("SHOP_API_KEY=from-here")
    assert read("shop/.surehand/store.db") == "from-here"
    Path("shop").mkdir(exist_ok=True)
    Path("shop/.env").write_text("SHOP_API_KEY=from-shop")
    assert (read("shop/.surehand/store.db"), read("shop/store.db")) == ("from-shop", "from-here")


async def test_a_key_that_changes_while_a_client_is_being_made():
    began, may_finish = asyncio.Event(), asyncio.Event()

    async def connect(settings: Inject[Shop]):
        began.set()
        await may_finish.wait()
        return Slotted(settings.api_key.get_secret_value())

    @skill(effect="read")
    async def use(client: Inject[Slotted]) -> str:
        """Use."""
        return client.password

    Path(".env").write_text("SHOP_API_KEY=old-key")
    async with SkillSet([use, shop], provide={Slotted: connect}) as skills:
        first = asyncio.create_task(skills.call("use"))
        await began.wait()
        Path(".env").write_text("SHOP_API_KEY=new-key")
        time.sleep(0.06)
        await skills.call("shop")
        may_finish.set()
        assert [(await first).value, (await skills.call("use")).value] == ["old-key", "new-key"]


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"https://example.com/v1?api_key={placeholder}&q=1"
            for placeholder in [
                *("{key}", "${API_KEY}", "{{ secrets.KEY }}", "$API_KEY", "$(cat key)", "<key>", "%s", "%(key)s"),
                *("YOUR_KEY", "your-api-key", "sk-...", "sk_live_xxxxxxxx", "***", "settings.api_key", "%7Bkey%7D"),
            ]
        ),
        *(
            f"postgresql://app:{placeholder}@db/shop"
            for placeholder in ["password", "pass", "app", "<password>", "[YOUR-PASSWORD]", "DB_PASSWORD", "%s", "***"]
        ),
        "Add `?access_token=TOKEN` to the link.",
    ],
    ids=lambda text: quote(text, safe=""),  # The id is in the environment, where a URL would count as declared.
)
def test_a_placeholder_is_left_alone(text, monkeypatch):
    monkeypatch.setenv("MAPS_API_KEY", "YOUR_KEY")
    assert returned(text) == text


@pytest.mark.parametrize("secret", ["hunter2", "$ecr3t!x", "%40bc123", "s3cret_key", "correct-horse-battery"])
def test_a_weak_secret_is_no_placeholder(secret):
    assert returned(f"redis://ann:{secret}@db <a>/?password={secret}</a>").count("[redacted]") == 2


class Signer:
    async def sign(self, number: int) -> str:
        """Sign."""
        self.access_token = f"{PLAIN_KEY}-{number:04}"
        return self.access_token


async def test_replaced_tokens_are_forgotten_but_not_those_in_use():
    signer = Signer()
    skills = SkillSet([skill(signer.sign, effect="read")])
    await skills.call("sign", {"number": 0})
    signer.refresh_token = KEY
    before = len(secrets._known.secrets)
    for number in range(300):
        assert (await skills.call("sign", {"number": number})).data() == "[redacted]"
    assert len(secrets._known.secrets) < before + 70
    assert secrets.redact(f"{PLAIN_KEY}-0290 {KEY}") == "[redacted] [redacted]"


def test_a_secret_in_use_goes_with_its_holder_unless_it_is_known_otherwise():
    first, second = secrets.SecretsInUse(), secrets.SecretsInUse()
    first.add(["only-first-1", "in-both-22", "for-good-3"])
    second.add(["in-both-22"])
    secrets.learn("for-good-3")
    del first
    second.add([])
    assert secrets.redact("only-first-1 in-both-22 for-good-3") == "only-first-1 [redacted] [redacted]"


async def test_a_held_secret_is_removed_in_its_own_block_only():
    @dataclass
    class Token:
        value: str

    async def call(mine):
        with secrets.holding():
            secrets.hold_from(Token(mine))
            await asyncio.sleep(0)
            with secrets.holding():
                secrets.hold("nested-secret")
            return await asyncio.to_thread(secrets.redact, "anns-token bobs-token nested-secret")

    assert await asyncio.gather(call("anns-token"), call("bobs-token")) == [
        "[redacted] bobs-token [redacted]",
        "anns-token [redacted] [redacted]",
    ]
    assert secrets.redact("anns-token nested-secret") == "anns-token nested-secret"
