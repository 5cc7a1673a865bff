import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from doors.serving import bearer, client_for, command, until
from identity import IdentityProvider
from support import python, surehand, write

from surehand import Context, Store
from surehand.cli import main
from surehand.store.records import Filter

SKILLS = '''
import os, time
from pathlib import Path
from surehand import Context, skill

@skill(effect="read")
def who(context: Context) -> list:
    """Say who calls, and which process answers."""
    return [context.user, list(context.roles), str(context.timezone), os.getpid()]

@skill
def ship(seconds: float) -> str:
    """Write, slowly."""
    with Path("shipped").open("a") as file:
        file.write("x")
    time.sleep(seconds)
    return "shipped"
'''


@pytest.fixture(autouse=True)
def project():
    write({"shop.py": SKILLS})


def test_the_first_start_shows_a_token_and_more_can_be_made():
    with command() as client:
        first = client.token
        assert client.get("/skills").status_code == 401
        assert client.post("/skills/who", headers=bearer(first)).json()["value"][:2] == ["owner", []]
        made = surehand("tokens", "create", "李雷", "--role", "approver", "--timezone", "Asia/Shanghai")
        person = bearer(made.stdout.strip())
        assert client.post("/skills/who", headers=person).json()["value"][:3] == ["李雷", ["approver"], "Asia/Shanghai"]
        listed = surehand("tokens", "--json").stdout
        assert first not in listed and made.stdout.strip() not in listed
        assert surehand("tokens", "revoke", json.loads(listed)[1]["id"]).returncode == 0
        assert client.get("/skills", headers=person).status_code == 401
    with command() as client:
        assert client.token is None
        assert client.get("/skills", headers=bearer(first)).status_code == 200
    assert not any(first.encode() in file.read_bytes() for file in Path(".surehand").rglob("*") if file.is_file())


def test_with_tokens_off_and_reload_on():
    with command("--no-token", "--reload") as client:
        assert client.post("/skills/who").json()["value"][:2] == ["owner", []]
        assert client.get("/skills", headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 403
        assert client.get("/skills", headers={"Host": "192.0.2.1"}).status_code == 403
        write({"shop.py": SKILLS.replace("def ship", "def dispatch")})
        until(lambda: "/skills/dispatch" in client.get("/openapi.json").json()["paths"])
        assert client.post("/skills/dispatch", json={"seconds": 0}).status_code == 200


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["serve", "--no-token", "--host", "0.0.0.0"], "only on loopback"),
        (["serve", "--no-token", "--allow-host", "example.com"], "only on loopback"),
        (["serve", "--allow-host", "example.com"], "at least 16"),
        (["serve", "--audience", "tools"], "need an --issuer"),
        (["serve", "--no-token", "--issuer", "https://id.example.com"], "only one"),
        (["tokens", "create", "li", "--role", "a,b"], "of its own"),
        (["tokens", "create", " ", "--store", "sqlite://"], "needs a user"),
        (["tokens", "create", "li", "--timezone", "Asia/Shanghi", "--store", "sqlite://"], "Asia/Shanghai"),
    ],
)
def test_wrong_usage(arguments, named):
    done = CliRunner().invoke(main, arguments, env={"SUREHAND_TOKEN": "short"})
    assert done.exit_code == 2 and named in done.output


def test_the_extra_is_named_when_it_is_missing():
    done = python("-c", "import sys; sys.modules['uvicorn'] = None; from surehand.cli import main; main(['serve'])")
    assert done.returncode == 1 and "surehand[serve]" in done.stderr and "Traceback" not in done.stderr


def test_workers_share_tokens_keys_and_metrics(store_url):
    with (
        IdentityProvider() as provider,
        command("--store", store_url, "--issuer", provider.issuer, "--audience", "tools", workers=2) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        assert client.token is None
        with closing(Store(store_url)) as store:
            monitor = bearer(store.tokens.create(Context("prometheus", "monitor"))[1])
        headers = bearer(provider.token()) | {"Idempotency-Key": "one"}
        peers, spares = {}, []

        def meet():  # A connection stays with the process that took it.
            spares.append(peer := client_for(client.base_url.port, headers=headers))
            peers[peer.post("/skills/who").json()["value"][3]] = peer

        until(lambda: list(pool.map(lambda _: meet(), range(8))) and len(peers) == 2)
        replies = list(pool.map(lambda peer: peer.post("/skills/ship", json={"seconds": 0.05}), peers.values()))
        both = 'surehand_calls_total{outcome="ok",skill="ship"} 2.0'
        for peer in peers.values():
            until(lambda peer=peer: both in peer.get("/metrics", headers=monitor).text)
        for peer in spares:
            peer.close()
    assert sorted(reply.json()["replayed"] for reply in replies) == [False, True]
    assert Path("shipped").read_text() == "x"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
@pytest.mark.parametrize("workers", [1, 2])
def test_shutdown_drains(workers, monkeypatch):
    monkeypatch.setenv("SUREHAND_TOKEN", "the-owners-own-token")
    headers = bearer("the-owners-own-token") | {"Idempotency-Key": "one"}
    with command(workers=workers) as client, ThreadPoolExecutor() as pool:
        assert client.token is None
        running = pool.submit(client.post, "/skills/ship", json={"seconds": 1.5}, headers=headers)
        until(Path("shipped").exists)
        client.process.terminate()
        assert running.result().json()["value"] == "shipped"
        assert client.process.wait(30) == 0
        assert "Traceback" not in client.log.read_text("utf-8")
    store = Store()
    assert [record["outcome"] for record in store.records.find(Filter()).values()] == ["ok"]
    assert not store.keys.unknown()
