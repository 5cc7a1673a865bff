"""The protocol's own checker, against the whole HTTP app. `.ci/run` installs it, and pins its version."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from doors.serving import serving
from support import write

from surehand import Context, SkillError, SkillSet, skill
from surehand.serve.http.app import create_app

pytestmark = pytest.mark.skipif(
    not shutil.which("conformance"), reason="It needs Node 24 and @modelcontextprotocol/conformance; see .ci/run."
)

BOTH = """
tools-list tools-call-simple-text tools-call-error tools-call-with-progress resources-list
server-sse-multiple-streams dns-rebinding-protection
"""
# The other scenarios want what no skill has: prompts, completions, logging, sampling, tasks, images and the like.
# One, json-schema-2020-12, wants `$schema` and `$anchor` kept, which a skill's canonical schema leaves out.
SERVED = {
    "2025-11-25": f"{BOTH} server-initialize server-session-lifecycle ping",
    "2026-07-28": f"""
        {BOTH} server-stateless caching http-header-validation sep-2164-resource-not-found
        input-required-result-result-type input-required-result-tampered-state
        input-required-result-missing-input-response input-required-result-unsupported-methods
        input-required-result-validate-input
    """,
}
# Checks within those scenarios that need a prompt, or a tool that samples, logs or asks a question of its own.
NOT_SERVED = {
    "sep-2549-prompts-list-caching-hints",
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
    "sep-2575-server-no-log-without-loglevel",
}


@skill(effect="read", name="test_simple_text")
def simple() -> str:
    """Give text."""
    return "This is a simple text response for testing."


@skill(effect="read", name="test_error_handling")
def failing() -> None:
    """Fail."""
    raise SkillError("It fails.")


@skill(effect="read", name="test_tool_with_progress")
async def slow(context: Context) -> None:
    """Report progress."""
    for done in (0, 50, 100):
        context.progress(done, 100)
        await asyncio.sleep(0.05)


@pytest.fixture
def check():
    """A function that runs the checker, and returns the checks of each scenario."""
    notes = write({"tea/SKILL.md": "---\nname: tea\ndescription: Brew tea.\n---\nBoil.\n", "tea/notes/a.md": "Green."})
    skills = SkillSet([simple, failing, slow, SkillSet.load(notes)])
    for name in ("input_required_result_elicitation", "input_required_result_tampered_state", "streaming_elicitation"):
        skills.add(skill(lambda: "Done.", name=f"test_{name}", description="Wait for a person.", approval=True))
    skills.store.approvals.pending()  # This makes the store now: one check waits only 600 ms.
    app = create_app(skills, login=lambda request: Context(roles="approver"), mcp_sessions=True)

    def run(*arguments):
        command = ["conformance", "server", "--url", str(client.base_url.join("/mcp")), "-o", "out", *arguments]
        ran = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120)
        files = list(Path("out").glob("*/checks.json"))
        assert files, ran.stderr
        return {re.match(r"server-(.+?)-\d{4}-\d\d-\d\dT", f.parent.name)[1]: json.loads(f.read_bytes()) for f in files}

    with skills, serving(app) as client:
        yield run


def assert_passed(checks):
    assert "SUCCESS" in [each["status"] for each in checks], checks
    assert [each for each in checks if each["status"] in ("FAILURE", "WARNING") and each["id"] not in NOT_SERVED] == []


@pytest.mark.parametrize("version", SERVED)
def test_the_scenarios_for_what_we_serve_pass(check, version):
    scenarios = check("--suite", "all", "--spec-version", version)
    for name in SERVED[version].split():
        assert_passed(scenarios[name])


@pytest.mark.parametrize("part", ["directory", "enumeration", "manifest"])
def test_the_skills_extension_passes(check, part):
    name = f"sep-2640-skills-{part}"
    assert_passed(check("--scenario", name)[name])
