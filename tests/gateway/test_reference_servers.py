"""Each of MCP's reference servers, directly and through one gateway. No tool that reaches the network is called."""

import asyncio
import json
import shutil
import subprocess
from contextlib import AsyncExitStack
from pathlib import Path

import pytest
from doors.mcp_clients import command, until
from mcp import Client, StdioServerParameters, types

NAMES = ("everything", "filesystem", "memory", "git", "time")
pytestmark = [
    pytest.mark.skipif(
        not all(shutil.which(f"mcp-server-{name}") for name in NAMES),
        reason="It needs the reference servers; see .ci/run.",
    ),
    pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning"),
]

PNG = bytes.fromhex("89504e470d0a1a0a") + bytes(range(256))
LONG = "".join(f"第 {number} 行\n" for number in range(5000))
ENTITY = {"name": "茶", "entityType": "drink", "observations": ["green"]}
CALLS = [
    ("everything", "echo", {"message": "你好"}),
    ("everything", "get-sum", {"a": 1, "b": 2.5}),
    ("everything", "get-tiny-image", {}),
    ("everything", "get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("everything", "get-resource-links", {"count": 2}),
    ("everything", "get-structured-content", {"location": "Chicago"}),
    ("everything", "trigger-elicitation-request", {}),
    ("everything", "trigger-sampling-request", {"prompt": "Say hello."}),
    ("everything", "trigger-url-elicitation", {"url": "http://127.0.0.1:9/pay", "elicitationId": "e1"}),
    ("everything", "get-roots-list", {}),
    ("filesystem", "write_file", {"path": "note.txt", "content": "tea\n"}),
    ("filesystem", "edit_file", {"path": "note.txt", "edits": [{"oldText": "tea", "newText": "茶"}]}),
    ("filesystem", "read_text_file", {"path": "long.txt"}),
    ("filesystem", "read_media_file", {"path": "dot.png"}),
    ("filesystem", "read_text_file", {"path": "absent.txt"}),
    ("filesystem", "move_file", {"source": "absent.txt", "destination": "other.txt"}),
    ("memory", "create_entities", {"entities": [ENTITY]}),
    ("memory", "read_graph", {}),
    ("git", "git_checkout", {"repo_path": ".", "branch_name": "draft"}),
    ("git", "git_create_branch", {"repo_path": ".", "branch_name": "draft"}),
    ("git", "git_checkout", {"repo_path": ".", "branch_name": "draft"}),
    ("git", "git_status", {"repo_path": "."}),
    ("time", "convert_time", {"source_timezone": "UTC", "time": "09:30", "target_timezone": "Asia/Shanghai"}),
    ("time", "get_current_time", {"timezone": "Mars/Olympus"}),
]


def entries_in(folder):
    folder.mkdir()
    (folder / "long.txt").write_text(LONG)
    (folder / "dot.png").write_bytes(PNG)
    for words in (["init", "-qb", "main"], ["commit", "-qm", "Start", "--allow-empty"]):
        subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *words], cwd=folder, check=True)
    entries = {name: {"command": f"mcp-server-{name}", "cwd": str(folder)} for name in NAMES}
    entries["filesystem"]["args"] = [str(folder)]
    entries["memory"]["env"] = {"MEMORY_FILE_PATH": str(folder / "memory.jsonl")}
    return entries


class Person:
    """Answers a server's questions, and keeps them and its notifications."""

    def __init__(self, folder):
        self.folder = folder
        self.questions, self.heard = [], []
        self.options = {
            "elicitation_callback": self.fill_in,
            "sampling_callback": self.sample,
            "list_roots_callback": self.roots,
            "message_handler": self.hear,
        }

    async def fill_in(self, context, params):
        self.questions.append(params.model_dump(exclude={"meta"}))
        if params.mode == "url":
            return types.ElicitResult(action="accept")
        return types.ElicitResult(action="accept", content={"name": "Ann"})

    async def sample(self, context, params):
        self.questions.append(params.messages)
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="Hello."), model="stand-in")

    async def roots(self, context):
        return types.ListRootsResult(roots=[types.Root(uri=self.folder.as_uri(), name="Work")])

    async def hear(self, message):
        self.heard.append(getattr(message, "method", None))


def plain(thing, folder, without=()):
    """JSON data, with the folder that the server works in left out."""
    data = thing.model_dump(mode="json", exclude_none=True, exclude={"meta", "ttl_ms", "cache_scope", *without})
    return json.loads(json.dumps(data).replace(str(Path(folder).absolute()), "FOLDER"))


async def progress_of(client, name):
    reports = []

    async def note(*report):
        reports.append(report)

    await client.call_tool(name, {"duration": 0.15, "steps": 3}, progress_callback=note)
    return reports


async def test_a_client_sees_through_the_gateway_what_it_sees_directly(tmp_path):
    Path("client.json").write_text(json.dumps({"mcpServers": entries_in(tmp_path / "behind")}))
    one, other = Person(tmp_path / "direct"), Person(tmp_path / "behind")
    async with AsyncExitStack() as stack:
        direct = {}
        for name, entry in entries_in(tmp_path / "direct").items():
            direct[name] = await stack.enter_async_context(Client(StdioServerParameters(**entry), **one.options))
        transport = stack.enter_context(command("-s", "client.json"))
        ours = await stack.enter_async_context(Client(transport, mode="legacy", **other.options))
        everything = direct["everything"]

        expected = {}
        for name, client in direct.items():
            for tool in (await client.list_tools()).tools:
                expected[f"{name}_{tool.name}"] = plain(tool, "direct", ["name", "execution"])
        async with asyncio.timeout(120):  # On a busy machine, a server may join late.
            while len(listed := (await ours.list_tools()).tools) <= len(expected):
                await asyncio.sleep(0.2)
        assert {tool.name: plain(tool, "behind", ["name"]) for tool in listed[:-1]} == expected
        assert listed[-1].name == "read_result"
        assert everything.instructions.strip() in ours.instructions

        errors = []
        for name, tool, arguments in CALLS:
            reply = await ours.call_tool(f"{name}_{tool}", arguments)
            assert plain(reply, "behind") == plain(await direct[name].call_tool(tool, arguments), "direct")
            errors += [tool] * reply.is_error
        assert errors == ["read_text_file", "move_file", "git_checkout", "get_current_time"]
        assert len(one.questions) == 3
        assert other.questions == one.questions
        tool = "trigger-long-running-operation"
        reports = await progress_of(ours, f"everything_{tool}")
        assert reports[:2] == (await progress_of(everything, tool))[:2] == [(1, 3, None), (2, 3, None)]

        offering = [client for client in direct.values() if client.server_capabilities.resources]
        resources, templates = [], []
        for client in offering:
            templates += (await client.list_resource_templates()).resource_templates
            for resource in (await client.list_resources()).resources:
                resources.append(resource)
                assert (await ours.read_resource(resource.uri)).contents == (
                    await client.read_resource(resource.uri)
                ).contents
        assert (await ours.list_resources()).resources == resources != []
        assert (await ours.list_resource_templates()).resource_templates == templates != []
        (made,) = (await ours.read_resource("demo://resource/dynamic/text/7")).contents
        assert made.text.startswith("Resource 7")

        prompts = [
            each.model_copy(update={"name": f"everything_{each.name}"})
            for each in (await everything.list_prompts()).prompts
        ]
        assert [each for each in (await ours.list_prompts()).prompts if each.name.startswith("everything_")] == prompts
        prompt = await ours.get_prompt("everything_args-prompt", {"city": "Leeds"})
        assert prompt.messages == (await everything.get_prompt("args-prompt", {"city": "Leeds"})).messages
        reference = types.PromptReference(name="everything_completable-prompt")
        completed = await ours.complete(reference, {"name": "department", "value": "E"})
        assert completed.completion.values == ["Engineering"]

        await ours.subscribe_resource(resources[0].uri)
        await ours.call_tool("everything_toggle-subscriber-updates", {})
        await until(lambda: {"notifications/resources/updated", "notifications/message"} <= set(other.heard))
        await ours.call_tool("everything_toggle-subscriber-updates", {})
