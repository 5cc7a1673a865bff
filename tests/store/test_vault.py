"""The vault on both databases, and rotation under a running process."""

import os
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.fernet import Fernet
from sqlalchemy import select

from surehand import Store, StoreError
from surehand.store.tables import secrets

SERVICE = """
import sys
from pydantic_settings import BaseSettings
from surehand import Inject, SkillSet, skill

class Shop(BaseSettings, env_prefix="SHOP_"):
    api_key: str

class Client:
    def __init__(self, sends):
        self.sends = sends

def connect(settings: Inject[Shop]):
    return Client(settings.api_key)

@skill(effect="read")
def which(client: Inject[Client]) -> str:
    "Give the key."
    return client.sends

skills = SkillSet([which], sys.argv[1], provide={Client: connect})
for _ in sys.stdin:
    result = skills.call_sync("which")
    print(result.value, result.text, flush=True)
"""


@pytest.fixture
def store(store_url):
    with closing(Store(store_url)) as store:
        yield store


def afresh(store):
    with closing(Store(store.url)) as other:
        return other.vault.values()


def tokens(store):
    with store.database.transaction(write=False) as connection:
        return list(connection.scalars(select(secrets.c.token)))


def key_file():
    (file,) = Path(os.environ["XDG_CONFIG_HOME"], "surehand").iterdir()
    return file


def test_set_list_and_remove(store):
    for name, value in [("B_KEY", "first-value"), ("B_KEY", "second-value"), ("A_KEY", "两行\n\0 text")]:
        store.vault.set(name, value)
    store.vault.seal("makes the data key, which is not listed")
    assert list(store.vault.names()) == ["A_KEY", "B_KEY"]
    assert afresh(store) == {"A_KEY": "两行\n\0 text", "B_KEY": "second-value"}
    assert "second-value" not in "".join(tokens(store))
    assert os.name != "posix" or stat.S_IMODE(key_file().stat().st_mode) == 0o600
    assert [store.vault.remove(name) for name in ("A_KEY", "A_KEY", "surehand:data")] == [True, False, False]
    for name, value in [("has space", "x"), ("surehand:data", "x"), ("EMPTY", "")]:
        with pytest.raises(ValueError, match="needs a value"):
            store.vault.set(name, value)


def test_after_a_rotation_the_old_key_opens_nothing_and_is_not_needed(store):
    store.vault.set("A_KEY", "value-one")
    sealed, old = store.vault.seal("a pin"), key_file().read_text()
    assert store.vault.rotate() == 1
    new = key_file().read_text().split()[0]
    key_file().write_text(old)
    for use in (lambda: afresh(store), store.vault.rotate, lambda: store.vault.set("B_KEY", "value-two")):
        with pytest.raises(StoreError, match="not the one that locked"):
            use()
    key_file().unlink()
    with pytest.raises(StoreError, match="master key is missing"):
        store.vault.set("B_KEY", "value-two")
    Path(os.environ["XDG_CONFIG_HOME"], "only.key").write_text(new)
    with pytest.MonkeyPatch.context() as patch, closing(Store(store.url)) as other:
        patch.setenv("SUREHAND_MASTER_KEY_FILE", str(Path(os.environ["XDG_CONFIG_HOME"], "only.key")))
        assert (other.vault.values(), other.unseal(sealed)) == ({"A_KEY": "value-one"}, "a pin")


@pytest.mark.parametrize("place", ["SUREHAND_MASTER_KEY", "SUREHAND_MASTER_KEY_FILE"])
def test_rotation_to_a_key_that_the_operator_supplies(store, place, monkeypatch):
    def supply(*keys):
        Path("master").write_text("\n".join(keys))
        monkeypatch.setenv(place, "master" if place.endswith("FILE") else ",".join(keys))

    old, new = (Fernet.generate_key().decode() for _ in range(2))
    supply(old)
    store.vault.set("A_KEY", "value-one")
    supply(new, old)
    assert store.vault.rotate() == 1
    if place == "SUREHAND_MASTER_KEY":
        with pytest.raises(StoreError, match="Put a new key before the old one"):
            store.vault.rotate()
    supply(new)
    assert afresh(store) == {"A_KEY": "value-one"}


def test_no_secret_is_lost_when_writers_and_rotations_race(store):
    def work(number):
        with closing(Store(store.url)) as own:
            own.vault.set(f"KEY_{number}", f"value-{number}")
            own.vault.rotate()
            return own.vault.values()[f"KEY_{number}"]

    store.vault.names()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(8))) == [f"value-{number}" for number in range(8)]
    key_file().write_text(key_file().read_text().split()[0])
    assert len(afresh(store)) == 8


def test_both_keys_rotate_under_a_running_process(store):
    Path(".env").write_text("SHOP_API_KEY=\n")  # As a template leaves it.
    store.vault.set("SHOP_API_KEY", "first-key")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVICE, store.url], **pipes) as service:

        def ask():
            time.sleep(0.1)
            print(file=service.stdin, flush=True)
            return service.stdout.readline().strip()

        assert ask() == 'first-key {"ok":true,"value":"[redacted]"}'
        store.vault.rotate()
        assert ask().startswith("first-key ")
        store.vault.set("SHOP_API_KEY", "second-key")
        assert ask() == 'second-key {"ok":true,"value":"[redacted]"}'
        key_file().write_text(Fernet.generate_key().decode())
        store.vault.remove("SHOP_API_KEY")
        store.vault.set("SHOP_API_KEY", "third-key")
        assert ask().startswith("third-key ")
        key_file().unlink()
        store.vault.remove("SHOP_API_KEY")
        Path(".env").unlink()
        assert ".env (no such file)" in ask()  # The log's line comes first.
        assert "SHOP_API_KEY is not set" in service.stdout.readline()
