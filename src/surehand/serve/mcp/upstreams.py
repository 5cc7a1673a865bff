"""All that the MCP servers behind a set offer besides tools: resources, prompts, completions and instructions."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from mcp import Client, MCPError, types
from mcp.server import Server
from pydantic import BaseModel

from surehand.core.context import Context
from surehand.errors import SkillError
from surehand.remote.mcp.client import RemoteServer
from surehand.remote.mcp.connection import MOST_PAGES, Ask
from surehand.remote.mcp.tools import remote_tool
from surehand.remote.mcp.transport import cause_of
from surehand.secrets.redaction import redact, redact_data, redact_json
from surehand.serve.mcp.questions import Questions
from surehand.serve.mcp.request import Request
from surehand.skillset import SkillSet

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

_LISTING_SECONDS = 10.0

logger = logging.getLogger("surehand")


def servers_of(skills: SkillSet) -> list[RemoteServer]:
    """The MCP servers behind a set."""
    return [each for each in skills.upstreams if isinstance(each, RemoteServer)]


def redacted(model: M) -> M:
    """The model, or a copy of it without secrets."""
    text = model.model_dump_json(by_alias=True, exclude_none=True)
    clean = redact_json(text)
    return model if clean is text else model.model_validate_json(clean)


class Upstreams:
    """Passes requests on. They are not calls, so they pass no middleware and leave no record.

    A prompt is named as a tool is. A resource keeps its URI, so that links to it hold. Only where two servers list
    one URI does the later one's begin with `NAME+`.
    """

    def __init__(self, skills: SkillSet, caller: Callable[[Request], Context], questions: Questions) -> None:
        self._skills = skills
        self._caller = caller
        self._questions = questions

    def add_to(self, server: Server[Any]) -> None:
        """Give the SDK's server its handlers."""
        server.add_request_handler("resources/list", types.PaginatedRequestParams, self._list_resources)
        server.add_request_handler("resources/templates/list", types.PaginatedRequestParams, self._list_templates)
        server.add_request_handler("resources/read", types.ReadResourceRequestParams, self._read_resource)
        server.add_request_handler("prompts/list", types.PaginatedRequestParams, self._list_prompts)
        server.add_request_handler("prompts/get", types.GetPromptRequestParams, self._get_prompt)
        server.add_request_handler("completion/complete", types.CompleteRequestParams, self._complete)

    def allowed(self, context: Context, kind: str | None = None) -> list[RemoteServer]:
        """The servers whose tools the caller sees some of and, given `"resources"` or `"prompts"`, may use those."""
        seen = {tool.server for skill in self._skills.visible(context) if (tool := remote_tool(skill))}
        allowed = []
        for server in servers_of(self._skills):
            if server.offer is None or (server.offer.tools and server not in seen):
                continue
            if kind and not getattr(server.offer.capabilities, kind):
                continue
            # A server with no tools has nothing else to say who may use it.
            needed = [server.roles[kind]] if kind else [()] if server in seen else list(server.roles.values())
            if any(roles is not None and (not roles or set(roles) & set(context.roles)) for roles in needed):
                allowed.append(server)
        return allowed

    def instructions(self, context: Context) -> str | None:
        """Those of each server, under its name."""
        parts = []
        for server in self.allowed(context):
            if server.instructions and server.prefix:
                parts.append(f"# {server.name}\n\nThe names of its tools and prompts begin with {server.prefix}.")
            if server.instructions:
                parts.append(server.instructions)
        return redact("\n\n".join(parts)) or None

    async def owners(self, uri: str, context: Context) -> tuple[list[RemoteServer], str]:
        """The servers that may have a resource or a template, and its URI as they know it."""
        servers = self.allowed(context, "resources")
        for server in servers:
            if uri.startswith(_alias(server)):
                return [server], uri.removeprefix(_alias(server))
        if len(servers) < 2:
            return servers, uri
        for server, resource in await self._listed("resources", servers, context):
            if resource.uri == uri:
                return [server], uri
        templates = await self._listed("resource_templates", servers, context)
        fitting = [server for server, each in templates if uri.startswith(each.uri_template.partition("{")[0])]
        return list(dict.fromkeys(fitting)) or servers, uri

    async def _list_resources(self, request: Request, params: object) -> types.ListResourcesResult:
        return redacted(types.ListResourcesResult(resources=await self._distinct(request, "resources", "uri")))

    async def _list_templates(self, request: Request, params: object) -> types.ListResourceTemplatesResult:
        templates = await self._distinct(request, "resource_templates", "uri_template")
        return redacted(types.ListResourceTemplatesResult(resource_templates=templates))

    async def _distinct(self, request: Request, kind: str, field: str) -> list[Any]:
        context = self._caller(request)
        items, owners = [], dict[str, RemoteServer]()
        for server, item in await self._listed(kind, self.allowed(context, "resources"), context):
            uri = getattr(item, field)
            is_taken = owners.setdefault(uri, server) is not server
            items.append(item.model_copy(update={field: _alias(server) + uri}) if is_taken else item)
        return items

    async def _read_resource(self, request: Request, params: types.ReadResourceRequestParams) -> Any:
        context = self._caller(request)

        async def read(ask: Ask | None) -> types.ReadResourceResult:
            servers, uri = await self.owners(params.uri, context)
            failure = MCPError(types.INVALID_PARAMS, f"Unknown resource: {params.uri}", {"uri": params.uri})
            for server in servers:
                try:
                    found = await self._send(server, lambda client: client.read_resource(uri), context, ask)
                except MCPError as error:
                    failure = error
                    continue
                contents = [
                    each.model_copy(update={"uri": params.uri}) if each.uri == uri else each for each in found.contents
                ]
                return redacted(types.ReadResourceResult(contents=contents))
            raise failure

        return await self._questions.around(request, params, context, read)

    async def _list_prompts(self, request: Request, params: object) -> types.ListPromptsResult:
        context = self._caller(request)
        listed = await self._listed("prompts", self.allowed(context, "prompts"), context)
        prompts = [prompt.model_copy(update={"name": server.prefix + prompt.name}) for server, prompt in listed]
        return redacted(types.ListPromptsResult(prompts=prompts))

    async def _prompt(self, name: str, context: Context) -> tuple[RemoteServer, str]:
        servers = [each for each in self.allowed(context, "prompts") if name.startswith(each.prefix)]
        if len(servers) > 1:
            listed = await self._listed("prompts", servers, context)
            servers = [server for server, prompt in listed if server.prefix + prompt.name == name]
        if not servers:
            raise MCPError(types.INVALID_PARAMS, f"Unknown prompt: {name}")
        return servers[0], name.removeprefix(servers[0].prefix)

    async def _get_prompt(self, request: Request, params: types.GetPromptRequestParams) -> Any:
        context = self._caller(request)

        async def get(ask: Ask | None) -> types.GetPromptResult:
            server, name = await self._prompt(params.name, context)
            found = await self._send(server, lambda client: client.get_prompt(name, params.arguments), context, ask)
            return redacted(types.GetPromptResult(description=found.description, messages=found.messages))

        return await self._questions.around(request, params, context, get)

    async def _complete(self, request: Request, params: types.CompleteRequestParams) -> types.CompleteResult:
        context, reference = self._caller(request), params.ref
        if isinstance(reference, types.PromptReference):
            server, name = await self._prompt(reference.name, context)
            servers, reference = [server], types.PromptReference(name=name)
        else:
            servers, uri = await self.owners(reference.uri, context)
            reference = types.ResourceTemplateReference(uri=uri)
        if not (servers and servers[0].offer and servers[0].offer.capabilities.completions):
            return types.CompleteResult(completion=types.Completion(values=[]))
        argument = {"name": params.argument.name, "value": params.argument.value}
        others = params.context.arguments if params.context else None
        found = await self._send(servers[0], lambda client: client.complete(reference, argument, others), context)
        return redacted(types.CompleteResult(completion=found.completion))

    async def _listed(self, kind: str, servers: list[RemoteServer], context: Context) -> list[tuple[RemoteServer, Any]]:
        """Every page of each server's list. A server that fails costs only its own."""

        async def of(server: RemoteServer) -> list[tuple[RemoteServer, Any]]:
            try:
                async with asyncio.timeout(_LISTING_SECONDS):
                    return [(server, item) for item in await server.request(partial(_all_pages, kind), context)]
            except Exception as error:
                if getattr(error, "code", None) != types.METHOD_NOT_FOUND:
                    logger.warning("The MCP server %s did not list its %s. %s", server.name, kind, cause_of(error))
                return []

        lists = await asyncio.gather(*map(of, servers))
        return [pair for each in lists for pair in each]

    async def _send(
        self, server: RemoteServer, send: Callable[[Client], Awaitable[T]], context: Context, ask: Ask | None = None
    ) -> T:
        try:
            return await server.request(send, context, ask)
        except MCPError as error:
            raise MCPError(error.code, redact(error.message), redact_data(error.data)) from None
        except SkillError as error:
            raise MCPError(types.INTERNAL_ERROR, redact(error.message)) from None


def _alias(server: RemoteServer) -> str:
    return (re.sub(r"[^a-z0-9]+", "-", server.name.lower()).strip("-") or f"s{server.name.encode().hex()}") + "+"


async def _all_pages(kind: str, client: Client) -> list[Any]:
    items, cursor = [], None
    for _ in range(MOST_PAGES):
        page = await getattr(client, f"list_{kind}")(cursor=cursor)
        items += getattr(page, kind)
        if page.next_cursor in (None, cursor):
            break
        cursor = page.next_cursor
    return items
