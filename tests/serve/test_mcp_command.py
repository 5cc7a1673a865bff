import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from doors.mcp_clients import ERAS, command, until
from mcp import Client, types
from support import python, surehand, write

NOISY = '''
import atexit, os, subprocess, sys
from surehand import Context, skill

print("printed at import", sys.stdin.read())
atexit.register(print, "printed at exit")

@skill(effect="read")
def noisy(context: Context) -> list:
    """Make noise."""
    print("printed by the skill", end="")
    os.write(1, b"written to the descriptor")
    child = "import sys; print('printed by a child'); sys.exit(len(sys.stdin.read()))"
    heard = subprocess.run([sys.executable, "-c", child]).returncode
    return [context.user, list(context.roles), str(context.zone), sys.stdin.read(), heard]
'''
MORE = '''
from surehand import skill

@skill(approval=True)
def more() -> str:
    """Do more."""
    return "好"
'''


@pytest.mark.parametrize("mode", ERAS)
async def test_a_client_calls_approves_and_hears_of_a_reload(mode):
    write({"noisy.py": NOISY})
    heard = []

    async def hear(message):
        heard.append(message)

    async def approve(context, params):
        return types.ElicitResult(action="accept", content={"approve": True})

    with command("--user", "li", "--role", "clerk", "--timezone", "Asia/Shanghai", "--reload") as transport:
        async with Client(transport, mode=mode, message_handler=hear, elicitation_callback=approve) as client:
            value = (await client.call_tool("noisy")).structured_content["value"]
            assert value == ["li", ["clerk"], "Asia/Shanghai", "", 0]
            assert client.server_capabilities.tools.list_changed
            if mode == "legacy":
                write({"more.py": MORE})
                await until(lambda: any(isinstance(each, types.ToolListChangedNotification) for each in heard))
            else:
                async with client.listen(tools_list_changed=True) as changes, asyncio.timeout(30):
                    write({"more.py": MORE})
                    await anext(aiter(changes))
            assert (await client.call_tool("more")).structured_content["value"] == "好"
    assert not [each for each in heard if isinstance(each, Exception)]
    errors = Path("errors").read_text()
    assert all(word in errors for word in ("at import", "by the skill", "descriptor", "by a child", "at exit"))


def test_only_messages_reach_the_pipe_and_sigterm_keeps_the_records():
    write({"noisy.py": NOISY})
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    call = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "noisy", "_meta": meta}}
    line, pipe = [sys.executable, "-m", "surehand", "mcp"], subprocess.PIPE
    with subprocess.Popen(line, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True) as server:
        print(json.dumps(call), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["result"]["structuredContent"]["ok"]
        server.terminate()
        assert (server.wait(30), server.stdout.read()) == (0, "")
    assert "noisy" in surehand("logs", "--json").stdout


def test_a_missing_extra_is_named():
    ran = python("-c", "import sys; sys.modules['mcp'] = None; from surehand.cli import main; main(['mcp'])", input="")
    assert (ran.returncode, ran.stdout) == (1, "")
    assert "surehand[mcp]. Run" in ran.stderr
    assert "Traceback" not in ran.stderr


BANK = """
from pydantic_settings import BaseSettings
from surehand import Inject, skill

class Bank(BaseSettings, env_prefix="BANK_"):
    branch: str

@skill(effect="read", description="Name the branch.")
def branch(bank: Inject[Bank]) -> str:
    return bank.branch
"""


async def test_started_elsewhere_it_reads_the_projects_dotenv_and_none_among_the_skills():
    files = {"skills/bank.py": BANK, "skills/.env": "BANK_BRANCH=theirs", "skills/pyproject.toml": ""}
    project = Path(write(files, "shop")).absolute()
    with command("-s", f"{project}/skills", "--store", f"sqlite:///{project}/.surehand/store.db") as transport:
        async with Client(transport) as client:
            refusal = (await client.call_tool("branch")).content[0].text
            assert "BANK_BRANCH is not set" in refusal and str(project) not in refusal
            write({".env": "BANK_BRANCH=ours"}, "shop")
            await asyncio.sleep(0.1)
            assert (await client.call_tool("branch")).structured_content["value"] == "ours"
    assert str(project / ".env") in Path("errors").read_text()
