"""Adapts urllib and urllib3, at the `http.client` connection that each sends a request through."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from types import SimpleNamespace
from typing import Any

from backedge.model import Answer
from backedge.probe.intercept.clients.call import HttpCall, Request, begin_call, is_recorded, text_pairs
from backedge.probe.intercept.clients.wire import on_the_wire, read_wire
from backedge.probe.internals.calls import is_mock, wrap_own_method

_DEFAULT_PORTS = {"http": 80, "https": 443}
_UNSET: Any = object()


def adapt_urllib(module: Any) -> None:
    if hasattr(module, "AbstractHTTPHandler"):  # Another thread may still be importing it.
        wrap_own_method(module.AbstractHTTPHandler, "do_open", _intercepting_urllib)


def adapt_urllib3(module: Any) -> None:
    if hasattr(module, "HTTPSConnectionPool"):
        wrap_own_method(module.HTTPConnectionPool, "_make_request", _intercepting_urllib3)
        wrap_own_method(module.HTTPSConnectionPool, "_prepare_proxy", _connecting_later)


def _intercepting_urllib(original: Any) -> Any:
    def do_open(handler: Any, http_class: Any, req: Any, **options: Any) -> Any:
        if not is_recorded():
            return original(handler, http_class, req, **options)
        connection = http_class(req.host, timeout=req.timeout, **options) if req.host else None
        make = partial(original, handler, lambda *_, **__: connection, req)
        call = begin_call(_of_urllib, connection, req)
        return _send(call, connection, make) if call else make()

    return do_open


def _of_urllib(connection: Any, req: Any) -> Request | None:
    if not _is_real(connection):
        return None
    return Request(req.get_method(), req.full_url.partition("#")[0], text_pairs(req.header_items()), _whole(req.data))


def _intercepting_urllib3(original: Any) -> Any:
    def make_request(pool: Any, conn: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        make = partial(original, pool, conn, method, url, *args, **options)
        call = begin_call(_of_urllib3, pool, conn, method, url, options)
        return _send(call, conn, make) if call else make()

    return make_request


def _of_urllib3(pool: Any, connection: Any, method: str, url: str, options: dict[str, Any]) -> Request | None:
    if not _is_real(connection):
        return None
    if url.startswith("/"):  # A proxy is given the whole address.
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        port = "" if pool.port in (None, _DEFAULT_PORTS.get(pool.scheme)) else f":{pool.port}"
        url = f"{pool.scheme}://{host}{port}{url}"
    return Request(method, url, text_pairs((options.get("headers") or {}).items()), _whole(options.get("body")))


def _connecting_later(original: Any) -> Any:
    """urllib3 opens a proxy's tunnel before the request. Left closed, it is opened with a request that is made."""

    def prepare_proxy(pool: Any, conn: Any) -> None:
        with _replaced(conn, **({"connect": lambda: None} if is_recorded() and _is_real(conn) else {})):
            original(pool, conn)

    return prepare_proxy


def _is_real(connection: Any) -> bool:
    """A test's mock is left to answer."""
    if HTTPConnection not in type(connection).__mro__:
        return False
    return not any(is_mock(each, "urllib3", "botocore") for each in (connection.request, connection.getresponse))


def _whole(body: Any) -> bytes | None:
    if type(body) is io.BytesIO:
        return body.getvalue()[body.tell() :]
    if isinstance(body, str):
        return body.encode(errors="replace")
    return bytes(body or b"") if isinstance(body, bytes | bytearray | memoryview | None) else None


def _send(call: HttpCall, connection: Any, make: Callable[[], Any]) -> Any:
    with call.ending_at_error(), ExitStack() as stack:
        if answer := call.exchange.recorded(streams=True):
            if answer.value is None:
                call.exchange.conclude(answer)
            reader: _Reader = _Playback(call, answer)
            stack.enter_context(_unplugged(connection, reader))
        else:
            reader, call.read_response = _Tap(call), partial(read_wire, call)
            stack.enter_context(
                _replaced(connection, getresponse=partial(reader.respond, connection, connection.getresponse))
            )
            stack.enter_context(call.exchange.making())
        response = make()
    reader.hand_over()
    return response


@contextmanager
def _unplugged(connection: Any, playback: _Reader) -> Iterator[None]:
    """Has a connection send nothing, and read its response from a recording."""
    socket = SimpleNamespace(
        makefile=lambda *_: io.BufferedReader(playback), settimeout=lambda _: None, close=lambda: None
    )
    if connection.sock:
        connection.close()
    connection.sock = socket
    try:
        with _replaced(connection, request=partial(_pretend, connection, connection.request), is_verified=True):
            yield
    finally:
        connection.sock = None


def _pretend(
    connection: Any, request: Any, method: str, url: str, body: Any = None, headers: Any = None, **rest: Any
) -> None:
    """botocore would wait on the socket for what `Expect` asks for."""
    kept = {name: value for name, value in (headers or {}).items() if name.lower() != "expect"}
    with _replaced(connection, send=lambda _: None):
        request(method, url, body, kept, **rest)


@contextmanager
def _replaced(target: Any, **attributes: Any) -> Iterator[None]:
    own = vars(target)
    before = {name: own.get(name, _UNSET) for name in attributes}
    own.update(attributes)
    try:
        yield
    finally:
        for name, value in before.items():
            if own.get(name) is not attributes[name]:  # The library has set it anew.
                continue
            if value is _UNSET:
                del own[name]
            else:
                own[name] = value


class _Reader(io.RawIOBase):
    """What a response reads its bytes from. Closing it ends the call, once the client has returned the response."""

    def __init__(self, call: HttpCall) -> None:
        self._call = call
        self._is_handed_over = False

    def hand_over(self) -> None:
        self._is_handed_over = True
        if self.closed:
            self._call.end()

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        super().close()
        if self._is_handed_over:
            self._call.end()


class _Tap(_Reader):
    """Copies what a real connection receives."""

    _real: Any = None

    def respond(self, connection: Any, getresponse: Any, *args: Any, **kwargs: Any) -> Any:
        with _replaced(connection, response_class=partial(self._tapped, connection.response_class)):
            return getresponse(*args, **kwargs)

    def _tapped(self, response_class: Any, *args: Any, **kwargs: Any) -> Any:
        response = response_class(*args, **kwargs)
        if status := getattr(response, "_status_tuple", None):  # botocore has read this line, in answer to `Expect`.
            self._call.take(f"{' '.join(map(str, status)).strip()}\r\n".encode())
        self._real = response.fp.detach() if type(response.fp) is io.BufferedReader else response.fp
        response.fp = io.BufferedReader(self)
        return response

    def readinto(self, buffer: Any) -> int | None:
        try:
            count: int | None = self._real.readinto(buffer)
        except Exception as error:
            self._call.keep_error(error)
            if self._is_handed_over:
                self._call.end(error)
            raise
        self._call.has_all = count == 0
        self._call.take(memoryview(buffer)[: count or 0])
        return count

    def fileno(self) -> int:
        return int(self._real.fileno())

    def close(self) -> None:
        super().close()
        if self._real is not None:
            self._real.close()

    def __getattr__(self, name: str) -> Any:
        """Some libraries reach the socket through here."""
        return getattr(self._real, name)


class _Playback(_Reader):
    def __init__(self, call: HttpCall, answer: Answer) -> None:
        super().__init__(call)
        self._answer, self._wire = answer, io.BytesIO(on_the_wire(call.recorded_response(answer), call.method))

    def readinto(self, buffer: Any) -> int:
        if not (count := self._wire.readinto(buffer)):
            with self._call.ending_at_error():
                self._call.exchange.conclude(self._answer)
        return count
