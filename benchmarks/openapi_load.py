"""Load OpenAPI documents with surehand and with FastMCP in one run, and print the CPU times as Markdown.

Usage: python benchmarks/openapi_load.py [FILE ...]. With no file, it generates documents. Nothing is sent.
Both get the parsed document, and both must list their tools. Exit status: 1 if we take over half FastMCP's time.
"""

import asyncio
import gc
import json
import logging
import random
import sys
from collections.abc import Callable
from pathlib import Path
from time import process_time
from typing import Any

import httpx2
from fastmcp import FastMCP

from surehand.adapters.openapi import openapi_skills
from surehand.remote.openapi.document import parse

NOWHERE = "http://127.0.0.1:9"
CLIENT = httpx2.AsyncClient(base_url=NOWHERE)
ROUNDS = 3


def generate(resources: int) -> dict[str, Any]:
    """An API with five operations for each resource, whose schemas refer to one another."""
    chance = random.Random(resources)
    schemas, paths = {}, {}
    for number in range(resources):
        fields: dict[str, Any] = {}
        for index in range(15):
            kind = chance.choice(["string", "integer", "boolean"])
            fields[f"field_{index}"] = {"type": kind, "description": f"Field {index} of thing {number}."}
        if number:
            fields["parent"] = {"$ref": f"#/components/schemas/Thing{chance.randrange(number)}"}
        schemas[f"Thing{number}"] = {"type": "object", "properties": fields, "required": ["field_0"]}
        content = {"application/json": {"schema": {"$ref": f"#/components/schemas/Thing{number}"}}}
        read = {"summary": f"Use thing {number}.", "responses": {"200": {"description": "It.", "content": content}}}
        write = read | {"requestBody": {"required": True, "content": content}}
        identity = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
        paths[f"/things{number}"] = {"get": read, "post": write}
        paths[f"/things{number}/{{id}}"] = {"parameters": [identity], "get": read, "put": write, "delete": read}
    about = {"title": "Things", "version": "1"}
    return {"openapi": "3.1.0", "info": about, "paths": paths, "components": {"schemas": schemas}}


def ours(document: Any) -> int:
    return len(openapi_skills(document, base_url=NOWHERE).tools("mcp"))


def theirs(document: Any) -> int:
    tools = asyncio.run(FastMCP.from_openapi(document, client=CLIENT).list_tools())
    return len([tool.to_mcp_tool() for tool in tools])


def measure(load: Callable[[Any], int], text: str) -> tuple[int, float]:
    """The number of tools, and the least time of a few rounds in milliseconds."""
    times = []
    for _ in range(ROUNDS):
        document = json.loads(text)
        gc.collect()
        start = process_time()
        count = load(document)
        times.append(process_time() - start)
    return count, min(times) * 1000


def main(files: list[str]) -> int:
    logging.disable(logging.CRITICAL)
    documents = {Path(file).name: parse(Path(file).read_bytes()) for file in files}
    documents = documents or {f"{count * 5} operations": generate(count) for count in (4, 30, 120)}
    print("| Document | Skills | surehand, ms | FastMCP, ms | Ratio |\n| --- | --- | --- | --- | --- |")
    our_total = their_total = 0.0
    for name, document in documents.items():
        text = json.dumps(document)
        count, our_time = measure(ours, text)
        try:
            their_time = measure(theirs, text)[1]
        except ValueError:
            print(f"| {name} | {count} | {our_time:.1f} | refused | |")
            continue
        our_total, their_total = our_total + our_time, their_total + their_time
        print(f"| {name} | {count} | {our_time:.1f} | {their_time:.1f} | {our_time / their_time:.2f} |")
    if their_total:
        print(f"| All that both load | | {our_total:.1f} | {their_total:.1f} | {our_total / their_total:.2f} |")
    return int(our_total > their_total / 2)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
