"""Skills that both the first release and today's code run. As a program, it leaves work half done in a store."""

import asyncio
import json
import os
import sys
import time
from datetime import datetime
from pathlib import Path
from typing import Annotated

from surehand import Context, Jobs, Sensitive, SkillError, SkillSet, Worker, Workflow, skill

ANN = Context("ann", timezone="UTC")


def effects():
    return Path("effects").read_text().splitlines() if Path("effects").exists() else []


@skill
async def act(what: str) -> str:
    """Act. Until the upgrade, `down` fails, `lost` acts and fails, and `stuck` acts and never ends."""
    is_broken = not Path("upgraded").exists()
    if is_broken and what.endswith("down"):
        raise SkillError("Down.", "unavailable")
    with Path("effects").open("a") as file:
        file.write(f"{what}\n")
    if is_broken and what.endswith("lost"):
        raise ConnectionResetError
    if is_broken and what.endswith("stuck"):
        await asyncio.Event().wait()
    return what


@skill(effect="read")
async def new_id(stuck: bool = False) -> str:
    """Give an id that is never the same."""
    if stuck and not Path("upgraded").exists():
        await asyncio.Event().wait()
    return os.urandom(4).hex()


@skill(approval=True)
async def ship(what: str, context: Context) -> None:
    """Ship."""
    await context.call("act", {"what": what})


@skill
def unlock(pin: Annotated[str, Sensitive]) -> str:
    """Unlock."""
    return f"{pin} {os.urandom(4).hex()}"


@skill(workflow=True)
async def each(whats: list[str], context: Context) -> list[str]:
    """Act side by side."""
    return [r.unwrap() for r in await asyncio.gather(*(context.call("act", {"what": what}) for what in whats))]


@skill(workflow=True)
async def order(name: str, end: str, context: Context, at: datetime | None = None) -> None:
    """Pay under a new id, schedule a mail, and end in some way."""
    id = (await context.call("new_id")).unwrap()
    (await context.call("act", {"what": f"{name} pay {id} {at}"})).unwrap()
    (await context.submit("act", {"what": f"{name} mail"}, at="in 2 hours")).unwrap()
    name, arguments = {
        "ship": ("ship", {"what": f"{name} ship"}),
        "hang": ("new_id", {"stuck": True}),
        "inner": ("each", {"whats": [f"{name} one", f"{name} down", f"{name} two"]}),
    }.get(end, ("act", {"what": f"{name} {end}"}))
    (await context.call(name, arguments)).unwrap()


STEPS = {
    "card": {"skill": "act", "arguments": {"what": "graph card down"}, "may_fail": True},
    "rows": {"skill": "act", "for_each": "['a', 'b']", "arguments": {"what": "graph ${{ item }}"}, "needs": "card"},
    "last": {"skill": "act", "arguments": {"what": "graph last down"}, "needs": "rows"},
}

CALLS = {
    "done": ("act", {"what": "done"}, "done"),
    "lost": ("act", {"what": "lost"}, "lost"),
    "sealed": ("unlock", {"pin": "pin-4471"}, "sealed"),
    "approval": ("ship", {"what": "approval"}, None),
    "side by side": ("each", {"whats": ["a", "b down", "c", "a"]}, "each"),
    "graph": ("graph", {}, "graph"),
    "failed": ("order", {"name": "failed", "end": "down", "at": "in 3 hours"}, "failed"),
    "nested": ("order", {"name": "nested", "end": "inner"}, "nested"),
    "doubted": ("order", {"name": "doubted", "end": "lost"}, "doubted"),
    "waiting": ("order", {"name": "waiting", "end": "ship", "at": "in 3 hours"}, None),
}
JOBS = {
    "done": ("act", {"what": "job done"}, {}),
    "lost": ("act", {"what": "job lost"}, {}),
    "killed write": ("act", {"what": "job stuck"}, {}),
    "killed workflow": ("order", {"name": "killed", "end": "hang"}, {}),
    "waiting": ("order", {"name": "job waiting", "end": "ship"}, {}),
    "doubted": ("order", {"name": "job doubted", "end": "lost"}, {}),
    "later": ("act", {"what": "job later"}, {"at": "in 2 hours", "key": "later"}),
    "schedule": ("act", {"what": "job yearly"}, {"cron": "0 9 L 6 *"}),
}
CRASHED = ("order", {"name": "crashed", "end": "hang"})
QUEUED = ("act", {"what": "job queued"})


def shop(store):
    skills = SkillSet([act, new_id, ship, unlock, each, order], store, record=True)
    skills.add(Workflow(STEPS).skill(skills, name="graph", description="Act in steps."))
    return skills


async def main():
    skills = shop(sys.argv[1])
    jobs = Jobs(skills)
    skills.store.vault.set("SHOP_PASSWORD", "hunter2-hunter2")
    told = {"token": skills.store.tokens.create(ANN)[1], "calls": {}, "jobs": {}}
    for label, (name, arguments, key) in CALLS.items():
        told["calls"][label] = (await skills.call(name, arguments, context=ANN, key=key)).to_dict()
    for label, (name, arguments, options) in JOBS.items():
        told["jobs"][label] = (await jobs.submit(name, arguments, context=ANN, **options)).unwrap().id
    crashing = asyncio.create_task(skills.call(*CRASHED, context=ANN, key="first"))
    await Worker(skills).__aenter__()
    while True:
        found = await jobs.list(limit=100)
        ended = sum(job.has_ended or job.approval_id is not None for job in found)
        if ended == 4 and "job stuck" in effects() and len(found) == len(JOBS) + 8:
            break
        await asyncio.sleep(0.05)
    skills.store.recorder.flush()
    # Too late for this worker, and in time for the next.
    queued = await jobs.submit(*QUEUED, at=datetime.fromtimestamp(time.time() + 2).astimezone(), context=ANN)
    told["jobs"]["queued"] = queued.unwrap().id
    print(json.dumps(told), flush=True)
    os._exit(crashing.done())


if __name__ == "__main__":
    asyncio.run(main())
