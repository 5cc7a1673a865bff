"""An MCP server with no SDK, which starts at once and can make the slips that real ones do.

`python plain_server.py [MODE]`. Its tools are in `tools.json`, if the folder has one. Each call is noted in `calls`.
"""

import json
import os
import sys
from pathlib import Path

MODE = sys.argv[1] if sys.argv[1:] else ""
PAYMENT = {
    "amount": {"type": "number"},
    "to": {"type": "string", "default": "ann"},
    "note": {"type": ["string", "null"]},
}
TOOLS = [
    {"name": "look", "description": "Look.", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "pay", "description": "Pay.", "inputSchema": {"type": "object", "properties": PAYMENT}},
    {"name": "act", "description": "Do as told.", "inputSchema": {"type": "object"}},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(name, arguments):
    with Path("calls").open("a") as calls:
        print(json.dumps([name, arguments]), file=calls)
    if "add" in arguments:
        TOOLS.append(arguments["add"])
        send(method="notifications/tools/list_changed")
    if "ask" in arguments:
        form = {"type": "object", "properties": {"name": {"type": "string"}}}
        send(id="q", method="elicitation/create", params={"message": arguments["ask"], "requestedSchema": form})
        arguments = json.loads(sys.stdin.readline())["result"]
    if "exit" in arguments:
        os._exit(1)
    told = {"arguments": arguments, "pid": os.getpid(), "token": os.environ.get("TOKEN"), "words": sys.argv[1:]}
    return arguments.get("reply") or {
        "content": [{"type": "text", "text": json.dumps(told)}],
        "structuredContent": told,
    }


def answer(method, params):
    match method:
        case "initialize":
            capabilities = {"tools": [], "resources": {}, "prompts": {}}
            about = {"serverInfo": {"name": "plain"}, "instructions": "Look first."}
            return {
                "protocolVersion": "2024-11-05" if MODE == "fragile" else "2025-06-18",
                "capabilities": capabilities,
                **about,
            }
        case "tools/list":
            return {"tools": json.loads(Path("tools.json").read_text()) if Path("tools.json").exists() else TOOLS}
        case "tools/call":
            return call(params["name"], params.get("arguments", {}))
        case "resources/list":
            return {"resources": [{"uri": "plain://mode", "name": "mode"}]}
        case "resources/read":
            return {"contents": [{"uri": params["uri"], "text": f"{MODE} {os.environ.get('TOKEN', '')}".strip()}]}
        case "prompts/list":
            return {"prompts": [{"name": "greet"}]}
    if MODE == "fragile":
        os._exit(1)
    return None


while line := sys.stdin.readline():
    request = json.loads(line)
    if '"hold"' in line:  # It is never answered.
        Path("held").touch()
    elif "id" in request and MODE != "silent":
        result = answer(request["method"], request.get("params") or {})
        send(
            id=request["id"],
            **{"error": {"code": -32601, "message": "Unknown."}} if result is None else {"result": result},
        )
