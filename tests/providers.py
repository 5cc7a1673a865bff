"""Hosted models, as a stand-in on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Provider(BaseHTTPRequestHandler):
    """A stand-in for three protocols. It calls `pay`, and then answers."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.requests.append((self.path, str(self.headers), body))
        done, arguments = "value" in body, {"amount": "5"}
        if "chat/completions" in self.path:
            call = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": json.dumps(arguments)}}
            message = {"role": "assistant"} | ({"content": "Paid."} if done else {"tool_calls": [call]})
            if json.loads(body).get("stream"):
                delta = message if done else message | {"tool_calls": [call | {"index": 0}]}
                choice = {"index": 0, "delta": delta, "finish_reason": "stop" if done else "tool_calls"}
                chunk = {"id": "r", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice]}
                return self.send("text/event-stream", f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")
            choice = {"index": 0, "message": message, "finish_reason": "stop" if done else "tool_calls"}
            reply = {"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
        elif "messages" in self.path:
            block = (
                {"type": "text", "text": "Paid."}
                if done
                else {"type": "tool_use", "id": "c", "name": "pay", "input": arguments}
            )
            return self.stream(block)
        else:
            part = {"text": "Paid."} if done else {"functionCall": {"name": "pay", "args": arguments}}
            reply = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        return self.send("application/json", json.dumps(reply))

    def stream(self, block):
        usage = {"input_tokens": 1, "output_tokens": 1}
        events = {
            "message_start": {"message": {"id": "r", "role": "assistant", "model": "m", "content": [], "usage": usage}},
            "content_block_start": {"index": 0, "content_block": block},
            "content_block_stop": {"index": 0},
            "message_delta": {"delta": {"stop_reason": "end_turn" if "text" in block else "tool_use"}, "usage": usage},
            "message_stop": {},
        }
        self.send(
            "text/event-stream",
            "".join(f"event: {n}\ndata: {json.dumps(e | {'type': n})}\n\n" for n, e in events.items()),
        )

    def send(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
