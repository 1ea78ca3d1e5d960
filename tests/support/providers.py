"""A server on loopback for OpenAI's chat, Responses and embeddings APIs, and Anthropic's.

It never says the same twice, so a call that went out, or that got another's answer, shows in the result. The last
human message steers it: "call NAME {JSON}" lines ask for tools, and "fail 400" or "fail 500 once" for errors. Any other
path gives JSON.
"""

import gzip
import itertools
import json
import re
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from uuid import uuid4

from support.loopback import LoopbackServer

KEY = "sk-test-never-stored-4f9a1c"
TOKEN = "granted-never-stored-77b2e0"


class Providers(LoopbackServer):
    request_queue_size = 64

    def __init__(self, seconds=0.0):
        """`seconds` is how long each reply takes, for benchmarks."""
        super().__init__(_Handler)
        self.connections, self.seconds = 0, seconds
        self.numbers, self.failed = itertools.count(1), set()
        self.url = f"http://127.0.0.1:{self.server_port}"

    @property
    def addresses(self):
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url, "SERVER": self.url}

    def process_request(self, request, client_address):
        self.connections += 1
        super().process_request(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = json.loads(body) if body.startswith(b"{") else {}
        self.server.requests.append(request | {"path": self.path})
        self.number = next(self.server.numbers)
        if self.server.seconds:
            time.sleep(self.server.seconds)
        api = {"/v1/chat/completions": self._chat, "/v1/responses": self._responses, "/v1/messages": self._anthropic}
        with suppress(ConnectionError):
            if self.path in api:
                self._model(request, api[self.path])
            elif self.path == "/v1/embeddings":
                texts = request["input"] if isinstance(request["input"], list) else [request["input"]]
                data = [{"index": n, "embedding": [self.number, n + 0.5]} for n in range(len(texts))]
                self._json(
                    {"object": "list", "data": data, "model": "e", "usage": {"prompt_tokens": 1, "total_tokens": 1}}
                )
            elif self.path == "/oauth":
                self._json(
                    {
                        "access_token": f"{TOKEN}-{self.number}",
                        "id_token": f"{TOKEN}-id",
                        "key": "a/name/that/is/no/secret",
                    }
                )
            elif self.path == "/moved":
                self.send_response(302)
                self.send_header("Location", f"/data?X-Amz-Signature={TOKEN}")
                self.end_headers()
            else:
                self._send(200, gzip.compress(json.dumps({"number": self.number}).encode()), encoding="gzip")

    do_GET = do_POST  # noqa: N815

    def _model(self, request, answer):
        messages = request.get("messages") or request["input"]
        last = messages if isinstance(messages, str) else messages[-1].get("content") or ""
        is_human = isinstance(messages, str) or messages[-1].get("role") == "user"
        said = last if isinstance(last, str) else " ".join(block.get("text", "") for block in last)
        if said == "hang":
            self.server.closing.wait()
        elif (failure := re.match(r"fail (\d+)( once)?", said)) and said not in self.server.failed:
            self.server.failed.update([said] if failure[2] else [])
            self._json({"error": {"message": f"Refusal {self.number}", "type": "bad", "code": "bad"}}, int(failure[1]))
        else:
            calls = re.findall(r"^call (\w+) (.*)$", said, re.MULTILINE) if is_human and request.get("tools") else []
            is_structured = "response_format" in request or "format" in request.get("text", {})
            answer(
                request, json.dumps({"number": self.number}) if is_structured else f"Reply {self.number} here", calls
            )

    def _chat(self, request, text, calls):
        tool_calls = [
            {"index": n, "id": f"call_{uuid4().hex}", "type": "function", "function": {"name": name, "arguments": args}}
            for n, (name, args) in enumerate(calls)
        ]
        said, finish = (
            ({"content": None, "tool_calls": tool_calls}, "tool_calls") if calls else ({"content": text}, "stop")
        )
        head = {"id": f"chatcmpl-{uuid4().hex}", "created": 0, "model": request["model"]}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        if not request.get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", **said}, "finish_reason": finish}
            return self._json(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
        deltas = [said] if calls else [{"content": word} for word in re.findall(r"\s*\S+", text)]
        choices = [{"index": 0, "delta": {"role": "assistant"} | delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        events = [json.dumps(head | {"object": "chat.completion.chunk", "choices": [each]}) for each in choices]
        return self._send(
            200, "".join(f"data: {each}\n\n" for each in [*events, "[DONE]"]).encode(), "text/event-stream"
        )

    def _responses(self, request, text, _):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = [
            {
                "type": "message",
                "id": f"msg_{uuid4().hex}",
                "role": "assistant",
                "status": "completed",
                "content": content,
            }
        ]
        head = {"id": f"resp_{uuid4().hex}", "object": "response", "created_at": 0, "model": request["model"]}
        self._json(head | {"status": "completed", "output": output})

    def _anthropic(self, request, text, calls):
        uses = [
            {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": name, "input": json.loads(args)}
            for name, args in calls
        ]
        message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": request["model"]}
        message["usage"] = {"input_tokens": 100, "output_tokens": 10}
        if not request.get("stream"):
            content = [{"type": "text", "text": text}, *uses]
            return self._json(message | {"content": content, "stop_reason": "tool_use" if uses else "end_turn"})
        events = [
            {"type": "message_start", "message": message | {"content": []}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]
        body = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return self._send(200, body.encode(), "text/event-stream")

    def _json(self, data, status=200):
        self._send(status, json.dumps(data).encode())

    def _send(self, status, body, kind="application/json", encoding="identity"):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Encoding": encoding, "Retry-After-Ms": "1"}.items():
            self.send_header(name, value)
        if status == 200:  # No fork reuses an answer that held a secret, which would hide how it treats a refusal.
            self.send_header("Set-Cookie", f"session={TOKEN}")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
