"""A tenant scopes all that a user does. Keys, caches and pages are also in the contract of every door."""

import json

import click
import pytest
from click.testing import CliRunner
from support import write

from surehand import Context, Jobs, RateLimit, SkillSet, Worker, skill
from surehand.cli import main
from surehand.folders.evals import read_cases

# However their names might be joined, each is a caller of its own.
CALLERS = [
    Context("li", tenant="acme"),
    Context("li", tenant="globex"),
    Context("li"),
    Context(tenant="acme"),
    Context("acme"),
    Context("li", tenant=""),
    Context('["acme","li"]'),
    Context("acme/li"),
    Context(),
]
ACME, GLOBEX = CALLERS[:2]


@skill
def who(context: Context) -> list:
    """Say who calls."""
    return [context.tenant, context.user]


@skill
def crash() -> None:
    """Act, and fail."""
    raise RuntimeError


@pytest.fixture
def skills():
    with SkillSet([who, crash, who.with_options(name="guarded", approval=True)], "sqlite:///s.db", record=True) as made:
        yield made


def command(skills, *words):
    return CliRunner().invoke(main, [*words, "--store", skills.store.url])


def test_keys_doubts_and_approvals(skills):
    for caller in CALLERS:
        assert skills.call_sync("who", context=caller, key="k").value == [caller.tenant, caller.user]
        waiting = skills.call_sync("guarded", context=caller).error.approval_id
        assert skills.store.approvals.decide(waiting, approved=True)
    for key in (None, "k"):
        assert len({skills.call_sync("crash", context=caller, key=key).call_id for caller in CALLERS}) == len(CALLERS)


@pytest.mark.parametrize("is_shared", [False, True])
def test_caches_and_rates(request, is_shared):
    rate = RateLimit(per_user="1/hour", redis=request.getfixturevalue("redis_url") if is_shared else None)
    skills = SkillSet([who.with_options(rate=rate), who.with_options(name="cached", effect="read", cache=60)])
    for caller in CALLERS:
        assert [skills.call_sync("who", context=caller).ok for _ in range(2)] == [True, False]
        assert skills.call_sync("cached", context=caller).value == [caller.tenant, caller.user]


def test_jobs(skills):
    jobs, asked = Jobs(skills), []
    mine, theirs = (jobs.submit_sync("who", context=caller, key="k").unwrap().id for caller in (ACME, GLOBEX))
    for other in CALLERS[1:]:
        assert jobs.get_sync(mine, context=other) is None
        assert jobs.cancel_sync(mine, context=other).error.code == "not_found"
    for filters in (["--tenant", "globex"], ["--tenant", "globex", "--user", "li"]):
        assert [job["id"] for job in json.loads(command(skills, "jobs", "list", "--json", *filters).stdout)] == [theirs]
    with Worker(skills, roles=lambda user, tenant: asked.append((tenant, user)) or ()):
        assert [jobs.wait_sync(id, timeout=20).result for id in (mine, theirs)] == [
            ["acme", "li"],
            ["globex", "li"],
        ]
    assert sorted(asked) == [("acme", "li"), ("globex", "li")]


def test_records_and_unknown_outcomes_in_the_command(skills):
    mine, _ = (skills.call_sync("crash", context=caller, key="k").call_id for caller in (ACME, GLOBEX))
    skills.close()
    for listing in (["logs"], ["unknown", "list"]):
        found = json.loads(command(skills, *listing, "--tenant", "acme", "--json").stdout)
        assert [each["call_id"] for each in found] == [mine]
    settle = ["unknown", "settle", mine, "--did-not-happen", "--tenant"]
    assert [command(skills, *settle, tenant).exit_code for tenant in ("globex", "acme")] == [1, 0]


def test_every_command_that_takes_a_user_takes_a_tenant():
    def lacking(command, path):
        names = {parameter.name for parameter in command.params}
        if "user" in names and "tenant" not in names:
            yield path
        for name in command.list_commands(None) if isinstance(command, click.Group) else ():
            yield from lacking(command.get_command(click.Context(command), name), f"{path} {name}")

    assert list(lacking(main, "surehand")) == []


def test_an_eval_case_has_one():
    text = "tenant: acme\nuser: li\ncases:\n- {request: a, expect: nothing}\n- {request: b, expect: nothing, tenant: 7}"
    cases = read_cases(f"{write({'cases.yaml': text})}/cases.yaml", None)
    assert [case.context.owner for case in cases] == [("acme", "li"), ("7", "li")]
