"""Redaction does not spoil work: no mask is written back, and one caller's secrets are not another's."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

import pytest
from pydantic import SecretStr
from pydantic_settings import BaseSettings

from surehand import Context, Inject, Media, PerCall, SkillError, SkillSet, skill
from surehand.secrets import masks, redaction

KEY = "4f9c2ab17de04c55a1b3e8d7c6f50912"
ANN, BOB = Context(user="ann"), Context(user="bob")


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(redaction._known, "secrets", {})
    monkeypatch.setattr(masks, "_shown", {})


@skill(effect="read")
def read() -> str:
    """Read the file."""
    return Path("file").read_text("utf-8")


@skill(effect="idempotent")
def save(text: str) -> None:
    """Write the file."""
    Path("file").write_text(text, "utf-8")


@pytest.mark.parametrize(
    "line",
    ["API_KEY={}", 'maps: "{}"', "connect('db', '{}', retries=3)", "{}", "密钥是{}，勿外传", "redis://:{}@cache"],
)
def test_a_file_that_was_read_with_a_mask_is_not_written_back(line):
    redaction.learn(KEY)
    Path("file").write_text(whole := f"debug = 0\n{line.format(KEY)}\n", "utf-8")
    skills = SkillSet([read, save])
    edited = skills.call_sync("read").data().replace("debug = 0", "debug = 1")
    error = skills.call_sync("save", {"text": edited}).error
    assert (error.code, error.issues[0].field, Path("file").read_text("utf-8")) == ("invalid_arguments", "text", whole)
    assert skills.call_sync("save", {"text": "The witness, [redacted], said no."}).ok


@pytest.mark.parametrize(
    "text",
    [
        "password: [redacted]",
        "https://ann:[redacted]@db",
        "Authorization: Bearer [redacted]",
        "Our API key is [redacted].",
        "密码是[redacted]",
    ],
)
def test_a_mask_from_another_process_is_known_by_its_place(text):
    skills = SkillSet([save])
    assert not skills.call_sync("save", {"text": text}).ok
    assert skills.call_sync("save", {"text": text}, context=Context(request="Put [redacted] for the password.")).ok


class Account:
    def __init__(self):
        self.signed_in, self.may_end = asyncio.Event(), asyncio.Event()

    @skill(effect="read")
    async def sign_in(self, word: str, fails: bool) -> str:
        """Sign in."""
        self.headers = {"Authorization": f"Bearer {word}"}
        self.signed_in.set()
        await self.may_end.wait()
        if fails:
            raise SkillError(f"{word} is wrong")
        return word

    @skill(effect="read")
    async def news(self) -> str:
        """Give the news."""
        return "The quarterly report is out."


@pytest.mark.parametrize("fails", [False, True])
async def test_an_argument_is_a_secret_only_for_its_sender(fails):
    account = Account()
    skills = SkillSet([account.sign_in, account.news])
    signing = asyncio.create_task(skills.call("sign_in", {"word": "quarterly", "fails": fails}, context=ANN))
    await account.signed_in.wait()
    assert "quarterly" in (await skills.call("news", context=BOB)).text
    account.may_end.set()
    assert "[redacted]" in (await signing).text
    assert "[redacted]" in (await skills.call("news", context=ANN)).text
    assert "quarterly" in (await skills.call("news", context=BOB)).text


def test_an_argument_left_in_a_shared_client_is_no_secret_of_others():
    class Client:
        password = None

    @skill(effect="read")
    def sign_in(word: str, client: Inject[Client]) -> None:
        """Sign in."""
        client.password = word
        raise SkillError(f"{word} is wrong")

    @skill(effect="read")
    def news(client: Inject[Client]) -> str:
        """Give the news."""
        return "The quarterly report is out."

    skills = SkillSet([sign_in, news], provide={Client: Client()})
    assert skills.call_sync("sign_in", {"word": "quarterly"}, context=ANN).error.message == "[redacted] is wrong"
    assert "quarterly" in skills.call_sync("news", context=BOB).text


@dataclass
class Login:
    access_token: str


def test_what_a_caller_provides_is_redacted_during_its_call_only(caplog):
    @skill(effect="read")
    def inner(fails: bool) -> str:
        """Call a service."""
        if fails:
            raise OSError(f"refused {KEY}")
        return f"sent {KEY}"

    @skill
    def outer(fails: bool, context: Context) -> str:
        """Pass it on."""
        return context.call_sync("inner", {"fails": fails}).unwrap()

    context = Context(user="ann", provide={Login: Login(KEY)})
    with SkillSet([outer, inner], record=True) as skills:
        assert skills.call_sync("outer", {"fails": False}, context=context, key="k").data() == "sent [redacted]"
        assert not skills.call_sync("outer", {"fails": True}, context=context).ok
    assert "refused [redacted]" in caplog.text and KEY not in caplog.text
    assert not any(KEY.encode() in file.read_bytes() for file in Path(".surehand").iterdir())
    assert redaction.redact(KEY) == KEY


def test_a_rotated_setting_is_removed_for_a_while_and_then_forgotten():
    class Shop(BaseSettings, env_prefix="SHOP_"):
        token: SecretStr

    @skill(effect="read")
    def show(settings: Inject[Shop]) -> str:
        """Show the token."""
        return settings.token.get_secret_value()

    skills = SkillSet([show])
    tokens = [f"{KEY}-{number:03}" for number in range(40)]
    for token in tokens:
        skills.store.vault.set("SHOP_TOKEN", token)
        while (result := skills.call_sync("show")).value != token:
            assert result.ok
        assert result.data() == "[redacted]"
    assert [redaction.redact(token) for token in (tokens[3], tokens[-20])] == [tokens[3], "[redacted]"]


def test_asking_about_a_mask_does_not_let_it_be_written_back():
    redaction.learn(KEY)
    Path("file").write_text(f"api_key = {KEY}", "utf-8")
    skills, asking = SkillSet([read, save]), Context(request="Why does it say [redacted]? Tidy the file.")
    seen = skills.call_sync("read").data()
    assert skills.call_sync("save", {"text": seen}, context=asking).error.code == "invalid_arguments"


def test_a_text_file_in_another_encoding_is_redacted():
    @skill(effect="read")
    def export() -> Media:
        """Export the settings."""
        return Media(f"密钥,{KEY}".encode("gbk"), "text/csv")

    redaction.learn(KEY)
    assert SkillSet([export]).call_sync("export").media[0].data.decode("gbk") == "密钥,[redacted]"


async def test_the_cache_keeps_one_users_accounts_apart():
    @skill(effect="read", cache=60)
    def balance(login: Inject[Login]) -> int:
        """Give the balance."""
        return 1 if login == first else 2

    first, second = Login(KEY), Login(KEY[::-1])
    skills = SkillSet([balance])
    results = [
        await skills.call("balance", context=Context("ann", provide={Login: it})) for it in (first, second, first)
    ]
    assert [(result.value, result.replayed) for result in results] == [(1, False), (2, False), (1, True)]


@skill(effect="read")
def sign(login: Inject[Login]) -> str:
    """Make a link that holds the caller's key."""
    return f"/files/{KEY}"


LOOKED_UP = {Login: PerCall(lambda: Login(KEY))}


async def test_a_secret_in_a_cached_value_stays_one_for_the_skill_that_asked():
    @skill(effect="read")
    async def relay(context: Context) -> list:
        """Pass the link on."""
        signed = await context.call("sign")
        return [signed.replayed, signed.value]

    async def rewrite(call, proceed):
        result = await proceed(call)
        result.value = [result.value] if result.replayed and not call.parent else result.value
        return result

    skills = SkillSet([sign.with_options(cache=60), relay], provide=LOOKED_UP, middleware=[rewrite])
    await skills.call("sign", context=ANN)
    assert (await skills.call("relay", context=ANN)).value_json == '[true,"/files/[redacted]"]'
    assert (await skills.call("sign", context=ANN)).value_json == '["/files/[redacted]"]'


async def test_a_secret_in_a_replayed_step_stays_one_when_its_workflow_resumes():
    @skill
    def post(link: str, part: int) -> None:
        """Post a link."""
        posted.append(link)
        if len(posted) == 2:
            raise SkillError("Not now.")

    @skill(workflow=True)
    async def share(context: Context) -> str:
        """Post the link twice."""
        link = (await context.call("sign")).unwrap()
        for part in (1, 2):
            (await context.call("post", {"link": link, "part": part})).unwrap()
        return link

    posted = []
    with SkillSet([sign, post, share], "sqlite:///state.db", provide=LOOKED_UP, record=True) as skills:
        assert not (await skills.call("share", context=ANN, key="k")).ok
        assert (await skills.call("share", context=ANN, key="k")).value_json == '"/files/[redacted]"'
    assert posted == [f"/files/{KEY}"] * 3
    assert not [file for file in Path().glob("state.db*") if KEY.encode() in file.read_bytes()]
