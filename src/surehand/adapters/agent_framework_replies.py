"""Agent Framework's chat responses, read as replies and written back mended."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, cast
from uuid import uuid4

from agent_framework import (
    BaseChatClient,
    ChatContext,
    ChatMiddleware,
    ChatMiddlewareLayer,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    Message,
    ResponseStream,
    normalize_tools,
)

from surehand.adapters.replies import (
    MOST_TRIES,
    by_source,
    keep_note,
    mend_reply,
    note_on,
    warn_of_giving_up,
    with_cut_off,
)
from surehand.dialects.base import Reply, ToolCall
from surehand.dialects.text import ProseStream
from surehand.skillset import SkillSet

Stream = ResponseStream[ChatResponseUpdate, ChatResponse]


class Mending(ChatMiddleware):
    """Mends each reply, and asks the model again for a call that cannot be read."""

    def __init__(self, skills: SkillSet) -> None:
        self._skills = skills

    async def process(self, context: ChatContext, call_next: Callable[[], Awaitable[None]]) -> None:
        await call_next()
        if context.stream:
            context.result = self._mended_stream(context, call_next, cast(Stream, context.result))
            return
        tries = 1
        while isinstance(context.result, ChatResponse) and self._asks_again(context, context.result, tries):
            tries += 1
            await call_next()

    def _mended_stream(self, context: ChatContext, call_next: Callable[[], Awaitable[None]], first: Stream) -> Stream:
        """The agent builds its history from the updates, so calls and their markup are passed on only once mended."""
        responses: list[ChatResponse] = []

        async def updates() -> AsyncIterator[ChatResponseUpdate]:
            stream = first
            while True:
                prose, occurrences = ProseStream(_offered(context)), _Occurrences()
                async with stream:
                    async for update in stream:
                        for fragment in filter(_is_call, update.contents):
                            occurrences.mark(fragment)
                        yield _without_calls(update, prose)
                    response = await stream.get_final_response()
                responses.append(response)
                if not self._asks_again(context, response, len(responses)):
                    break
                await call_next()
                stream = cast(Stream, context.result)
            mended = _read(response)
            rest = prose.rest(mended.text)
            held_back = [*([Content.from_text(rest)] if rest else []), *(call.source for call in mended.calls)]
            if held_back:
                yield ChatResponseUpdate(role="assistant", contents=held_back)

        def final(seen: Any) -> ChatResponse:
            return responses[-1] if responses else ChatResponse.from_updates(seen)

        return ResponseStream(updates(), finalizer=final)

    def _asks_again(self, context: ChatContext, response: ChatResponse, tries: int) -> bool:
        problem = self._mend(response, context)
        if problem is None:
            return False
        if tries == MOST_TRIES:
            warn_of_giving_up(problem)
            return False
        context.messages = [*context.messages, *response.messages, Message("user", [problem])]
        return True

    def _mend(self, response: ChatResponse, context: ChatContext) -> str | None:
        used_ids = {content.call_id for message in context.messages for content in message.contents}
        reply = _read(response)
        mended = mend_reply(self._skills, reply, _offered(context), used_ids)
        if not mended.calls:
            return mended.problem

        calls_of = by_source(mended.calls, _content)
        prose = mended.prose.rstrip()
        for message in response.messages:
            contents = []
            for content in message.contents:
                if content.type != "text" or mended.prose == reply.text:
                    contents += calls_of.get(id(content), [content])
                elif prose:
                    contents.append(Content.from_text(prose))
                    prose = ""
            message.contents = contents
        response.messages[-1].contents += calls_of.get(id(None), [])
        return None


def ensure_mending(client: Any) -> None:
    """A client without the framework's `ChatMiddlewareLayer` ignores chat middleware, and would run a cut-off call.

    Such a client's requests are routed through `Mending` here, in the runs that have it. Its other runs stay the same.
    """
    if not isinstance(client, BaseChatClient) or isinstance(client, ChatMiddlewareLayer):
        return
    if not isinstance(client._inner_get_response, _WithMending):
        client._inner_get_response = _WithMending(client, client._inner_get_response)  # type: ignore[method-assign]


@dataclass
class _WithMending:
    client: Any
    get_response: Callable[..., Any]

    def __call__(self, *, messages: Any, stream: bool, options: Any, **kwargs: Any) -> Any:
        middleware = kwargs.pop("middleware", ())
        if others := [each for each in middleware if not isinstance(each, Mending)]:
            kwargs["middleware"] = others
        context = ChatContext(self.client, messages, options, stream=stream)

        async def request() -> None:
            context.result = await self.get_response(
                messages=context.messages, stream=stream, options=options, **kwargs
            )

        async def through(remaining: list[Mending]) -> Any:
            await remaining[0].process(context, partial(through, remaining[1:]) if remaining[1:] else request)
            return context.result

        ours = [each for each in middleware if isinstance(each, Mending)]
        if not ours:
            return self.get_response(messages=messages, stream=stream, options=options, **kwargs)
        return ResponseStream.from_awaitable(through(ours)) if stream else through(ours)


class _Occurrences:
    """Says which call each streamed fragment belongs to, as the framework would if it were shown the fragments."""

    def __init__(self) -> None:
        self._first_fragments: dict[str, Content] = {}
        self._latest: Content | None = None

    def mark(self, fragment: Content) -> None:
        first = self._first_fragments.get(fragment.call_id) if fragment.call_id else self._latest
        is_whole = isinstance(fragment.arguments, Mapping) or not fragment.call_id
        if first is None or (fragment.name and (is_whole or fragment.name != first.name)):
            first = fragment
            first.id = first.id or uuid4().hex
            first.call_id = first.call_id or first.id[:9]
        fragment.id, fragment.call_id = fragment.id or first.id, first.call_id
        self._first_fragments[str(first.call_id)] = self._latest = first


def _offered(context: ChatContext) -> list[str]:
    return [getattr(tool, "name", "") for tool in normalize_tools((context.options or {}).get("tools"))]


def _is_call(content: Content) -> bool:
    """Whether it is a call for the framework to make, and not one that the provider has made itself."""
    return content.type == "function_call" and not (content.informational_only or content.hosted)


def _without_calls(update: ChatResponseUpdate, prose: ProseStream) -> ChatResponseUpdate:
    update = copy(update)
    update.contents = [copy(content) for content in update.contents if not _is_call(content)]
    for content in update.contents:
        if content.type == "text":
            content.text = prose.feed(content.text or "")
    return update


def _read(response: ChatResponse) -> Reply:
    contents = [content for message in response.messages for content in message.contents]
    sent = filter(_is_call, contents)
    calls = [ToolCall.of(each.call_id, each.name, each.arguments, source=each) for each in sent]
    text = "".join(content.text or "" for content in contents if content.type == "text")
    reasoning = "".join(content.text or "" for content in contents if content.type == "text_reasoning")
    reason = str(response.finish_reason or "").lower()
    return Reply(with_cut_off(calls, reason), text, reasoning, reason)


def _content(call: ToolCall) -> Content:
    content: Content = copy(call.source) if call.source else Content.from_function_call(str(call.id), call.name)
    content.call_id, content.name = call.id, call.name
    if isinstance(call.arguments, str):
        content.arguments = call.arguments
    if note := note_on(call):
        content.id = f"surehand-{uuid4().hex}"  # The occurrence, which the tool is told.
        keep_note(content.id, note)
    return content
