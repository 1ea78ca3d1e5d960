"""Records and answers the HTTP calls that tasks make by themselves."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any
from urllib.parse import urlsplit

from backedge.model import Answer, Message
from backedge.model.notes import new_id
from backedge.model.packing import pack
from backedge.probe.boot.sitecustomize import after_import
from backedge.probe.code.failures import message_of
from backedge.probe.intercept.exchange import Exchange
from backedge.probe.intercept.redaction import (
    HTTP_CLIENTS,
    header_bytes,
    kept_body,
    kept_headers,
    kept_request,
    safe_url,
)
from backedge.probe.internals.calls import wrap_methods
from backedge.probe.run.scopes import Scope, current_scope, is_going_out

LARGEST_BODY = 16 * 2**20


def intercept_http() -> None:
    """Call this as each run begins, since a test's mock may have put back a method as it was."""
    for name in HTTP_CLIENTS:
        if name in sys.modules:
            _wrap_transports(name)
        else:
            _wrap_once_imported(name)


@cache
def _wrap_once_imported(name: str) -> None:
    after_import(name, partial(_wrap_transports, name))


def _wrap_transports(name: str) -> None:
    client = sys.modules[name]
    if not hasattr(client, "AsyncHTTPTransport"):  # Another thread is still importing it.
        return
    for kind, method, handler in (
        (client.HTTPTransport, "handle_request", _send),
        (client.AsyncHTTPTransport, "handle_async_request", _asend),
    ):
        if getattr(getattr(kind, method), "__module__", "").startswith(name):  # A test's mock is left to answer.
            wrap_methods(kind, {method: partial(_intercepting, client, handler)})


def _intercepting(client: Any, handler: Callable[..., Any], original: Any) -> Any:
    def method(transport: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        make = partial(original, transport, request, *args, **kwargs)
        scope = None if is_going_out() else current_scope()
        body = scope and scope.task.run.guarded(_begin, client, scope, request)
        return handler(body, make) if body else make()

    return method


def _begin(client: Any, scope: Scope, request: Any) -> _Body:
    url = safe_url(request.url)
    address = urlsplit(url)
    name = f"{request.method} {address.hostname}{address.path}"
    is_whole = isinstance(request.stream, client.ByteStream)
    arguments = kept_request(request, b"".join(request.stream)) if is_whole else {"method": request.method, "url": url}
    values = {"prompt": pack([Message("request", f"{request.method} {url}")]), "arguments": pack(arguments)}
    exchange = Exchange(scope.start_call(new_id(), "http", name, values))
    if not is_whole:
        exchange.call.must_run("it uploads a stream or a file")
    body: _Body = _body_class(client)(client, exchange)
    return body


def _send(body: _Body, make: Callable[[], Any]) -> Any:
    with body:
        if answer := body.exchange.recorded(streams=True):
            if answer.value is None:
                body.exchange.conclude(answer)
            return body.exchange.built(body.recorded_response, answer)
        with body.exchange.making():
            return body.tapped(make())


async def _asend(body: _Body, make: Callable[[], Awaitable[Any]]) -> Any:
    with body:
        if answer := await body.exchange.arecorded(streams=True):
            if answer.value is None:
                await body.exchange.aconclude(answer)
            return body.exchange.built(body.recorded_response, answer)
        with body.exchange.making():
            return body.tapped(await make())


@cache
def _body_class(client: Any) -> Any:
    return type("Body", (_Body, client.SyncByteStream, client.AsyncByteStream), {})


class _Body:
    """The stream of a response, real or recorded. The call ends when the program closes it, or at an error."""

    def __init__(self, client: Any, exchange: Exchange) -> None:
        self._client, self.exchange = client, exchange
        self._real: Any = None
        self._head: tuple[int, Any, list[list[str]]] | None = None
        self._received = bytearray()
        self._is_whole = False
        exchange.call.finish, exchange.call.is_streaming = self._finish, True

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if error is not None and not isinstance(error, GeneratorExit):
            self._end(error)

    def tapped(self, response: Any) -> Any:
        self._head = response.status_code, response.headers.copy(), kept_headers(response)
        self._real, response.stream = response.stream, self
        if response.is_closed:  # A mock's transport gives a response that has been read.
            self._received, self._is_whole = bytearray(response.content), True
            self._head[1].pop("content-encoding", None)
            self._end()
        return response

    def recorded_response(self, answer: Answer) -> Any:
        body = answer.value["body"]
        self._received = bytearray(body.encode() if isinstance(body, str) else body)
        return self._client.Response(answer.value["status"], headers=header_bytes(answer.value["headers"]), stream=self)

    def __iter__(self) -> Iterator[bytes]:
        with self:
            if self._real is None and (answer := self.exchange.call.answer):
                yield bytes(self._received)
                return self.exchange.conclude(answer)
            parts = iter(self._real)
            while True:
                with self.exchange.making():
                    part: Any = next(parts, None)
                if not self._took(part):
                    return None
                yield part

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self:
            if self._real is None and (answer := self.exchange.call.answer):
                yield bytes(self._received)
                await self.exchange.aconclude(answer)
                return
            parts = aiter(self._real)
            while True:
                with self.exchange.making():
                    part: Any = await anext(parts, None)
                if not self._took(part):
                    return
                yield part

    def close(self) -> None:
        self._end()
        if self._real is not None:
            self._real.close()

    async def aclose(self) -> None:
        self._end()
        if self._real is not None:
            await self._real.aclose()

    def _took(self, part: bytes | None) -> bool:
        self._is_whole = part is None
        if part and len(self._received) <= LARGEST_BODY:
            self._received += part
        return not self._is_whole

    def _end(self, error: BaseException | None = None) -> None:
        exchange = self.exchange
        exchange.run.guarded(lambda: exchange.task.end_call(exchange.call, error=error and message_of(error)))

    def _finish(self) -> None:
        call = self.exchange.call
        answer = call.answer
        if self._head:
            status, sent_headers, headers = self._head
            error = answer.error if answer else None
            value = {"status": status, "headers": headers, "body": self._decoded(sent_headers)}
            answer = Answer(value, error=error, complete=self._is_whole or error is not None)
        if answer is None or answer.value is None:
            return
        status, body = answer.value["status"], answer.value["body"]
        reply = Message(
            f"HTTP {status}", body if isinstance(body, str) else f"[{len(body):,} bytes]", failed=status >= 400
        )
        call.answer, call.values["reply"] = answer, pack([reply])

    def _decoded(self, headers: Any) -> str | bytes:
        if len(self._received) <= LARGEST_BODY:
            with suppress(self._client.DecodingError):
                content = self._client.Response(200, headers=headers, content=bytes(self._received)).content
                return kept_body(content, headers.get("content-type", ""))
        self.exchange.call.must_run(f"its response is damaged, or larger than {LARGEST_BODY // 2**20} MB")
        return ""
