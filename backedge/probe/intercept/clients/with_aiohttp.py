"""Adapts aiohttp, at the connection that its connector gives to each request."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from backedge.model import Answer
from backedge.probe.intercept.clients.call import WAS_SENT, HttpCall, Request, begin_call, text_pairs
from backedge.probe.intercept.clients.wire import on_the_wire, read_wire
from backedge.probe.internals.calls import is_mock, wrap_own_method

_PART_BYTES = 2**16
_POLL_SECONDS = 0.001


def adapt(client: Any) -> None:
    if hasattr(client, "BytesPayload"):  # Another thread may still be importing it.
        wrap_own_method(client.BaseConnector, "connect", partial(_intercepting, client))


def _intercepting(client: Any, original: Any) -> Any:
    def connect(connector: Any, req: Any, *args: Any, **kwargs: Any) -> Any:
        make = partial(original, connector, req, *args, **kwargs)
        call = begin_call(_described, client, connector, req)
        return _connect(client, call, connector, req, make) if call else make()

    return connect


def _described(client: Any, connector: Any, req: Any) -> Request | None:
    """A WebSocket is no call, and a test's mock is left to answer."""
    if "upgrade" in req.headers or is_mock(connector._create_connection, "aiohttp"):
        return None
    headers = text_pairs(req.headers.items())
    if req.proxy_auth:  # An error of the connection holds it.
        headers.append(("Proxy-Password", req.proxy_auth.password))
    body = req.body._value if isinstance(req.body, client.BytesPayload) else req.body
    return Request(req.method, str(req.url), headers, bytes(body) if isinstance(body, bytes | bytearray) else None)


async def _connect(client: Any, call: HttpCall, connector: Any, req: Any, make: Callable[[], Awaitable[Any]]) -> Any:
    with call.ending_at_error():
        if not (answer := await call.exchange.arecorded(streams=True)):
            with call.exchange.making():
                connection = await make()
            _Tap(client, call, connection)
            return connection
        if answer.value is None and WAS_SENT not in (answer.error or ()):
            await _fail(call, answer, req)
        loop = asyncio.get_running_loop()
        protocol = client.client_proto.ResponseHandler(loop)
        protocol.connection_made(_Playback(call, answer, protocol))
        protocol.force_close()  # It must not join the pool.
        connection = client.connector.Connection(connector, req.connection_key, protocol, loop)
        connection.add_callback(call.end)
        return connection


async def _fail(call: HttpCall, answer: Answer, req: Any) -> None:
    try:
        await call.exchange.aconclude(answer)
    except OSError as error:
        if hasattr(error, "_conn_key"):  # Its `host` and `port` are read from here.
            error._conn_key = req.connection_key
        raise


class _Tap:
    """Stands in for the parser of one response, and copies what that is fed. A transport may cache other methods."""

    def __init__(self, client: Any, call: HttpCall, connection: Any) -> None:
        self._client, self._call, self._protocol = client, call, connection.protocol
        self._parser: Any = None
        self._content: Any = None
        call.read_response = partial(read_wire, call)
        self._protocol.set_response_params = self._set_response_params
        connection.add_callback(self._released)

    def feed_data(self, data: bytes) -> Any:
        self._call.take(data)
        parsed = self._parser.feed_data(data)
        for _, content in parsed[0]:
            self._content = content
        return parsed

    def feed_eof(self) -> Any:
        self._call.has_all = True
        return self._parser.feed_eof()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._parser, name)

    def _set_response_params(self, **params: Any) -> None:
        protocol = self._protocol
        del protocol.set_response_params
        protocol.set_response_params(**params)
        self._parser, protocol._parser = protocol._parser, self

    def _released(self) -> None:
        error = (self._protocol if self._content is None else self._content).exception()
        if type(error) is self._client.ClientConnectionError:  # The program has left the response.
            error = None
        if error is not None:
            self._call.keep_error(error)
        self._call.end(error)


class _Playback(asyncio.Transport):
    """Sends nothing, and gives its protocol a recorded response as fast as that takes it."""

    def __init__(self, call: HttpCall, answer: Answer, protocol: Any) -> None:
        super().__init__()
        self._call, self._answer, self._protocol = call, answer, protocol
        self._wire = on_the_wire(call.recorded_response(answer), call.method) if answer.value else b""
        self._may_read = asyncio.Event()
        self._may_read.set()
        self._playing: asyncio.Task[None] | None = None
        self._is_closed = False

    def write(self, data: Any) -> None:
        self._playing = self._playing or asyncio.ensure_future(self._play())

    def pause_reading(self) -> None:
        self._may_read.clear()

    def resume_reading(self) -> None:
        self._may_read.set()

    def is_closing(self) -> bool:
        return self._is_closed

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            if self._playing:
                self._playing.cancel()
            asyncio.get_event_loop().call_soon(self._protocol.connection_lost, None)

    abort = close

    async def _play(self) -> None:
        protocol = self._protocol
        for start in range(0, len(self._wire), _PART_BYTES):
            protocol.data_received(self._wire[start : start + _PART_BYTES])
            await self._may_read.wait()
        content = protocol._payload
        if self._answer.error or not self._answer.complete:
            while content and not content.is_eof() and content._waiter is None:  # An error drops what is unread.
                await asyncio.sleep(_POLL_SECONDS)
            try:
                await self._call.exchange.aconclude(self._answer)
            except asyncio.CancelledError:
                raise
            except BaseException as error:
                (content or protocol).set_exception(error)
                self._call.end(error)
        self.close()
