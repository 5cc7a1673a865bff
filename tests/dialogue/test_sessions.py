from surehand.secrets.redaction import learn
from surehand.store import Store


def test_only_who_read_the_latest_version_can_replace_it(store_url):
    sessions = Store(store_url).sessions
    assert sessions.load("kind", "a", "s") == (None, 0)
    assert sessions.save("kind", "a", "s", [1], version=0, lasts=60)
    assert not sessions.save("kind", "a", "s", [2], version=0, lasts=60)
    data, version = sessions.load("kind", "a", "s")
    assert data == [1]
    assert sessions.load("kind", None, "s") == sessions.load("other", "a", "s") == (None, 0)
    assert sessions.forget("kind", "a", "s")
    assert sessions.save("kind", "a", "s", [3], version=0, lasts=60)
    assert not sessions.save("kind", "a", "s", [4], version=version, lasts=60)


def test_an_expired_session_starts_afresh(store_url):
    sessions = Store(store_url).sessions
    sessions.save("kind", None, "s", "old", version=0, lasts=-1)
    assert sessions.load("kind", None, "s") == (None, 0)
    assert sessions.save("kind", None, "s", "new", version=0, lasts=60)


def test_data_is_redacted_and_sealed_on_request(tmp_path):
    store = Store()
    learn("session-secret-5512")
    store.sessions.save("kind", None, "s", ["session-secret-5512", "private words"], version=0, lasts=60, seal=True)
    assert store.sessions.load("kind", None, "s")[0] == ["[redacted]", "private words"]
    assert not any(b"private words" in file.read_bytes() for file in tmp_path.rglob("store.db*"))
