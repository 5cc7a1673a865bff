"""A store that the first release made, and was killed in, opens whole. Its work goes on without a repeat."""

import json
import os
import subprocess
import tarfile
from collections import Counter
from io import BytesIO
from pathlib import Path

import pytest
from doors.serving import until
from store import format1_shop as shop
from store.format1_shop import ANN, CALLS, JOBS, effects
from support import ROOT, python

from surehand import Jobs, Worker
from surehand.store.records import Filter

RELEASE = "5b1715b"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The release's own source, from the history."""
    done = subprocess.run(["git", "archive", RELEASE, "src"], cwd=ROOT, capture_output=True)
    if done.returncode:
        pytest.skip(f"The history has no commit {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=BytesIO(done.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "src"


def test_work_that_the_first_release_left_goes_on_without_a_repeat(release, store_url):
    done = python(shop.__file__, store_url, env=os.environ | {"PYTHONPATH": str(release)}, timeout=200)
    assert done.returncode == 0, done.stderr
    told, before = json.loads(done.stdout), Counter(effects())
    Path("upgraded").touch()

    with shop.shop(store_url) as skills:
        store, jobs = skills.store, Jobs(skills)

        def again(label):
            name, arguments, key = CALLS[label]
            return skills.call_sync(name, arguments, context=ANN, key=key)

        def states():
            return {label: jobs.get_sync(id).state for label, id in told["jobs"].items()}

        assert store.vault.values() == {"SHOP_PASSWORD": "hunter2-hunter2"}
        assert store.tokens.caller_of(told["token"]).user == "ann"
        assert store.records.find(Filter(id=told["calls"]["done"]["call_id"]))
        assert [again(label).text for label in ("done", "sealed")] == [
            told["calls"][label]["text"] for label in ("done", "sealed")
        ]
        for key in ("lost", "new"):
            assert skills.call_sync("act", {"what": "lost"}, context=ANN, key=key).error.code == "outcome_unknown"
        assert again("doubted").error.code == "outcome_unknown"
        assert jobs.get_sync(told["jobs"]["done"]).result == "job done"
        name, arguments, options = JOBS["later"]
        assert jobs.submit_sync(name, arguments, context=ANN, **options).value.id == told["jobs"]["later"]
        assert [states()[label] for label in ("lost", "killed write", "doubted")] == ["outcome_unknown"] * 3

        unknown = store.keys.unknown()
        lost = ["doubted lost", "job doubted lost", "job lost", "job stuck", "lost"]
        assert sorted(call.arguments["what"] for call in unknown) == lost
        assert all(store.keys.settle(call.call_id, happened=True, value="settled") for call in unknown)
        assert [store.approvals.decide(each.id, approved=True) for each in store.approvals.pending()] == [True] * 3
        assert Counter(effects()) == before

        assert {label: again(label).ok for label in CALLS} == dict.fromkeys(CALLS, True)
        assert skills.call_sync(*shop.CRASHED, context=ANN, key="second").ok
        waits = {"later": "scheduled", "schedule": "scheduled"}
        with Worker(skills):
            until(lambda: states() == dict.fromkeys(told["jobs"], "done") | waits)
        assert len(jobs.list_sync(limit=100)) == len(told["jobs"]) + 8

    left = ["approval", "b down", "graph last down", "failed down", "nested down", "waiting ship"]
    assert Counter(effects()) - before == Counter([*left, "job waiting ship", "job queued"])
