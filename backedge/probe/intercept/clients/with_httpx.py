"""Adapts httpx, at its transports."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from backedge.model import Answer
from backedge.probe.intercept.clients.call import HttpCall, Request, Response, begin_call, text_pairs
from backedge.probe.intercept.redaction import header_bytes
from backedge.probe.internals.calls import wrap_own_method


def adapt(client: Any) -> None:
    if hasattr(client, "AsyncHTTPTransport"):  # Another thread may still be importing it.
        wrap_own_method(client.HTTPTransport, "handle_request", partial(_intercepting, client, _send))
        wrap_own_method(client.AsyncHTTPTransport, "handle_async_request", partial(_intercepting, client, _asend))


def _intercepting(client: Any, handler: Callable[..., Any], original: Any) -> Any:
    def method(transport: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        make = partial(original, transport, request, *args, **kwargs)
        call = begin_call(_described, client, request)
        return handler(call, _body_class(client)(client, call), make) if call else make()

    return method


def _described(client: Any, request: Any) -> Request:
    body = b"".join(request.stream) if isinstance(request.stream, client.ByteStream) else None
    return Request(request.method, str(request.url), text_pairs(request.headers.raw), body)


def _send(call: HttpCall, body: _Body, make: Callable[[], Any]) -> Any:
    with call.ending_at_error():
        if answer := call.exchange.recorded(streams=True):
            if answer.value is None:
                call.exchange.conclude(answer)
            return body.recorded(answer)
        with call.exchange.making():
            return body.tapped(make())


async def _asend(call: HttpCall, body: _Body, make: Callable[[], Awaitable[Any]]) -> Any:
    with call.ending_at_error():
        if answer := await call.exchange.arecorded(streams=True):
            if answer.value is None:
                await call.exchange.aconclude(answer)
            return body.recorded(answer)
        with call.exchange.making():
            return body.tapped(await make())


@cache
def _body_class(client: Any) -> Any:
    return type("Body", (_Body, client.SyncByteStream, client.AsyncByteStream), {})


class _Body:
    """The stream of a response, real or recorded. The call ends when the program closes it, or at an error."""

    def __init__(self, client: Any, call: HttpCall) -> None:
        self._client, self._call = client, call
        self._real: Any = None
        self._recorded: tuple[bytes, Answer] | None = None

    def tapped(self, response: Any) -> Any:
        call, headers = self._call, text_pairs(response.headers.raw)
        self._real, response.stream = response.stream, self
        if response.is_closed:  # A mock's transport gives a response that has been read.
            headers = [each for each in headers if each[0].lower() != "content-encoding"]
        head = response.status_code, response.reason_phrase, headers
        call.read_response = lambda: Response(*head, bytes(call.received), is_short=not call.has_all)
        if response.is_closed:
            call.take(response.content)
            call.has_all = True
            call.end()
        return response

    def recorded(self, answer: Answer) -> Any:
        status, reason, headers, body, _ = self._call.recorded_response(answer)
        self._recorded = body, answer
        extensions = {"reason_phrase": reason.encode("latin-1")}
        return self._client.Response(status, headers=header_bytes(headers), stream=self, extensions=extensions)

    def __iter__(self) -> Iterator[bytes]:
        with self._call.ending_at_error():
            if self._recorded:
                yield self._recorded[0]
                return self._call.exchange.conclude(self._recorded[1])
            parts = iter(self._real)
            while True:
                with self._reading():
                    part: Any = next(parts, None)
                if not self._took(part):
                    return None
                yield part

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with self._call.ending_at_error():
            if self._recorded:
                yield self._recorded[0]
                await self._call.exchange.aconclude(self._recorded[1])
                return
            parts = aiter(self._real)
            while True:
                with self._reading():
                    part: Any = await anext(parts, None)
                if not self._took(part):
                    return
                yield part

    def close(self) -> None:
        self._call.end()
        if self._real is not None:
            self._real.close()

    async def aclose(self) -> None:
        self._call.end()
        if self._real is not None:
            await self._real.aclose()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with self._call.exchange.making():
                yield
        except Exception as error:
            self._call.keep_error(error)
            raise

    def _took(self, part: bytes | None) -> bool:
        self._call.has_all = part is None
        self._call.take(part or b"")
        return part is not None
