"""For the skills' tests: a server on loopback in place of a hosted service."""

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit


@dataclass(frozen=True)
class Request:
    path: str
    query: dict[str, str]
    headers: Message
    json: Any
    client_port: int


class StandIn(ThreadingHTTPServer):
    """`answer` gives a status, a body as bytes or JSON data, and perhaps headers. It serves inside a `with` block."""

    def __init__(self, answer: Callable[[Request], tuple[Any, ...]]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.requests: list[Request] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def settings_of(prefixes: tuple[str, ...]) -> list[str]:
    """The developer's own variables, proxies among them, which a test must unset."""
    return [name for name in os.environ if name.upper().startswith(prefixes) or name.upper().endswith("_PROXY")]


def completion(text: str) -> tuple[int, Any]:
    """A model's reply, as Chat Completions gives it."""
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text}}
    return 200, {"id": "1", "object": "chat.completion", "created": 1, "model": "stand-in", "choices": [choice]}


class _Handler(BaseHTTPRequestHandler):
    server: StandIn
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        request = Request(url.path, query, self.headers, json.loads(sent or "null"), self.client_address[1])
        self.server.requests.append(request)
        status, body, *more = self.server.answer(request)
        kind, data = ("text/html", body) if isinstance(body, bytes) else ("application/json", json.dumps(body).encode())
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | dict(*more)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def handle(self) -> None:
        with suppress(ConnectionError):  # A client may refuse the rest of a reply.
            super().handle()

    def log_message(self, *_: Any, **__: Any) -> None:
        pass
