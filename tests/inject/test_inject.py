import asyncio

import pytest
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from surehand import DefinitionError, Inject, Limits, SkillSet, skill


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SHOP_")
    api_key: SecretStr
    port: int = Field(80, validation_alias="HTTP_PORT")


class Pool:
    def __init__(self, port=0):
        self.port, self.closed = port, False

    def close(self):
        self.closed = True


class AsyncPool:
    def __init__(self):
        self.loop, self.closed = asyncio.get_running_loop(), False

    async def aclose(self):
        self.closed = True


def asking_for(kind, **options):
    """A set whose skill `use` notes the resource that it gets."""
    seen = []

    async def use(thing):
        """Use it."""
        seen.append(thing)

    use.__annotations__ = {"thing": Inject[kind]}
    return SkillSet([skill(use)], **options), seen


async def test_a_missing_setting_names_its_variable_and_never_a_value(monkeypatch):
    skills, seen = asking_for(Settings)
    assert skills["use"].parameters["properties"] == {}
    monkeypatch.setenv("HTTP_PORT", "eighty")
    result = await skills.call("use")
    assert result.error.code == "unavailable"
    assert "SHOP_API_KEY is not set; HTTP_PORT is not valid" in result.text
    assert "eighty" not in result.text
    monkeypatch.setenv("HTTP_PORT", "81")
    monkeypatch.setenv("SHOP_API_KEY", "abc")
    assert (await skills.call("use")).ok
    assert seen[0].port == 81


@pytest.mark.parametrize("kind", [Pool, AsyncPool])
async def test_made_once_and_closed_with_the_set(kind):
    skills, seen = asking_for(kind)
    async with skills:
        await asyncio.gather(*(skills.call("use") for _ in range(20)))
        assert len(seen) == 20
        assert len(set(seen)) == 1
        assert not seen[0].closed
    assert seen[0].closed


def test_an_async_pool_belongs_to_its_loop():
    skills, seen = asking_for(AsyncPool)
    asyncio.run(skills.call("use"))
    with skills:
        skills.call_sync("use")
        skills.call_sync("use")
        assert [pool.closed for pool in seen] == [True, False, False]
    assert seen[1] is seen[2]
    assert seen[1].closed


async def test_factories_need_one_another_and_close_in_reverse():
    log = []

    def pool():
        yield Pool(5)
        log.append("pool")

    async def client(pool: Inject[Pool]):
        yield {"port": pool.port}
        log.append("client")

    skills, seen = asking_for(dict, provide={dict: client, Pool: pool})
    await skills.call("use")
    with skills.override(Pool, Pool(6)):
        await skills.call("use")
    await skills.call("use")
    assert seen == [{"port": 5}, {"port": 6}, {"port": 5}]
    await skills.aclose()
    assert log == ["client", "client", "pool"]


async def test_an_object_that_the_host_gave_stays_open():
    pool = Pool()
    skills, seen = asking_for(Pool, provide={Pool: pool})
    async with skills:
        await skills.call("use")
    assert seen == [pool]
    assert not pool.closed


async def test_a_failed_factory_is_not_an_unknown_write_and_is_tried_again():
    outcomes = [Pool(), OSError("down")]

    def factory():
        if isinstance(outcome := outcomes.pop(), OSError):
            raise outcome
        return outcome

    skills, _ = asking_for(Pool, provide={Pool: factory})
    assert (await skills.call("use")).error.code == "internal"
    assert (await skills.call("use")).ok


def test_factory_mistakes():
    def itself(pool: Inject[Pool]): ...

    for factory in (itself, lambda port: Pool(port)):
        with pytest.raises(DefinitionError, match="factory"):
            SkillSet(provide={Pool: factory})


async def test_a_stuck_factory_is_tried_anew():
    tries = []

    async def factory():
        tries.append(1)
        await asyncio.sleep(3600 if len(tries) == 1 else 0)
        return Pool()

    skills, _ = asking_for(Pool, provide={Pool: factory}, limits=Limits(timeout=0.2))
    assert (await skills.call("use")).error.code == "timeout"
    assert (await skills.call("use")).ok


async def test_a_merged_set_falls_back_on_its_new_home():
    pool, (inner, seen) = Pool(), asking_for(Pool)
    outer = SkillSet(provide={Pool: pool})
    outer.merge(inner)
    await outer.call("use")
    assert seen == [pool]


async def test_a_builtin_is_not_made_up():
    skills, seen = asking_for(str)
    assert ((await skills.call("use")).error.code, seen) == ("internal", [])


async def test_settings_are_named_from_inside_a_factory(monkeypatch):
    class Hosts(BaseSettings, env_prefix="SHOP_"):
        hosts: list[str]

    skills, _ = asking_for(Pool, provide={Pool: lambda: Pool(Hosts())})
    assert "SHOP_HOSTS is not set" in (await skills.call("use")).text
    monkeypatch.setenv("SHOP_HOSTS", "a,b")
    assert "SHOP_HOSTS is not valid" in (await skills.call("use")).text
