"""A server on loopback that speaks the OpenAI chat protocol, with its errors.

with OpenAIServer(lambda request: "Hello [1]") as server:
    chat_model("any", server.url)

`reply` is given each request's JSON, and returns a text, `Calls`, an `HttpError`, a `Broken` stream or `HANG`.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from uuid import uuid4

from support.loopback import LoopbackServer

HANG = object()


class Calls:
    """A reply that calls tools, each given as (name, arguments)."""

    def __init__(self, *calls):
        self.calls = [
            {"index": index, "id": f"call_{uuid4().hex}", "type": "function"}
            | {"function": {"name": name, "arguments": json.dumps(arguments)}}
            for index, (name, arguments) in enumerate(calls)
        ]


@dataclass
class HttpError:
    status: int
    message: str = "Something went wrong."


@dataclass
class Broken:
    """A stream that ends in an error after its text."""

    text: str
    message: str = "The server gave up."


class OpenAIServer(LoopbackServer):
    def __init__(self, reply):
        super().__init__(_Handler)
        self.reply = reply
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.reply(request)
        with suppress(ConnectionError):
            if reply is HANG:
                self.server.closing.wait()
            elif isinstance(reply, HttpError):
                self._send(reply.status, json.dumps({"error": {"message": reply.message}}))
            elif request.get("stream"):
                self._send(200, "".join(f"data: {event}\n\n" for event in _events(reply)), "text/event-stream")
            else:
                self._send(200, _completion("message", reply, "stop"))

    def _send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _events(reply):
    if isinstance(reply, Calls):
        yield from (_completion("delta", reply, "stop"), "[DONE]")
        return
    for token in re.findall(r"\s*\S+", getattr(reply, "text", reply)):
        yield _completion("delta", token, None)
    if isinstance(reply, Broken):
        yield json.dumps({"error": {"message": reply.message}})
    else:
        yield _completion("delta", "", "stop")
        yield "[DONE]"


def _completion(field, reply, finish):
    said = {"content": reply}
    if isinstance(reply, Calls):
        said, finish = {"content": None, "tool_calls": reply.calls}, "tool_calls"
    choice = {"index": 0, field: {"role": "assistant", **said}, "finish_reason": finish}
    kind = "chat.completion.chunk" if field == "delta" else "chat.completion"
    # A whole reply's id becomes its message's, and a conversation keeps one message for each id.
    name = "chatcmpl-1" if field == "delta" else f"chatcmpl-{uuid4().hex}"
    return json.dumps({"id": name, "object": kind, "created": 0, "model": "local", "choices": [choice]})
