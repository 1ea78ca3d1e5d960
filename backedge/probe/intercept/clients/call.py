"""One HTTP call, whichever client makes it: what is kept of its request and its response, and how it is replayed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from http.client import responses
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from backedge.model import Answer, Message
from backedge.model.masks import masks_in
from backedge.model.notes import new_id
from backedge.model.packing import pack
from backedge.probe.code.failures import message_of
from backedge.probe.intercept.basis import keep_checksums
from backedge.probe.intercept.clients.codings import codings_in, decoded, encoded
from backedge.probe.intercept.errors import freeze_error
from backedge.probe.intercept.exchange import Exchange
from backedge.probe.intercept.redaction import Headers, Redactor, header_of
from backedge.probe.intercept.unanswerable import Use, report, users_place
from backedge.probe.run import outside
from backedge.probe.run.scopes import Scope, current_scope, is_going_out

LARGEST_BODY = 16 * 2**20
WAS_SENT = "was_sent"
"""Marks an error that came after the connection was made, and before any response."""
_TOO_LARGE = f"larger than {LARGEST_BODY // 2**20} MB"
_CHECKSUM = re.compile(r"x-amz-(crc32|checksum-.*)|x-goog-hash|content-(md5|digest)")


class Request(NamedTuple):
    method: str
    url: str
    headers: Headers
    body: bytes | None
    """None for a stream or a file, which only the client may read."""


class Response(NamedTuple):
    status: int
    reason: str
    headers: Headers
    body: bytes
    """As it was sent, and so perhaps compressed, but not in chunks."""
    is_short: bool = False
    """The body stops before the end that its length or its chunks promise."""


def text_pairs(headers: Iterable[tuple[Any, Any]]) -> list[tuple[str, str]]:
    """Spells any client's headers as text, and bytes as Latin-1."""
    return [(_text(name), _text(value)) for name, value in headers]


def _text(value: object) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def is_recorded() -> bool:
    """Says whether an HTTP call that is made now is to be recorded."""
    return not is_going_out() and (current_scope() is not None or outside.is_recorded())


def begin_call(describe: Callable[..., Request | None], *about: Any) -> HttpCall | None:
    """Starts the call that `describe(*about)` tells of, unless that is None or the call is not to be recorded."""
    if not (scope := is_recorded() and (current_scope() or outside.new_scope())):
        return None
    run = scope.task.run
    request = run.guarded(describe, *about)
    call = run.guarded(HttpCall, scope, request) if request else None
    if call is None:
        outside.drop(scope)
    return call


class HttpCall:
    """An adapter asks its `exchange` for an answer. Failing that it makes the call, and tells this what arrives."""

    def __init__(self, scope: Scope, request: Request) -> None:
        self._scope, self._place = scope, users_place()
        self.method, self._redactor = request.method, Redactor(scope.task.run.secrets)
        headers, url = self._redactor.request_headers(request.headers), self._redactor.url(request.url)
        arguments = {"method": request.method, "url": url}
        if request.body is not None and len(request.body) <= LARGEST_BODY:
            arguments["body"] = self._redactor.request_body(request.body, header_of(request.headers, "content-type"))
        values = {"prompt": pack([Message("request", f"{request.method} {url}")]), "arguments": pack(arguments)}
        address = urlsplit(url)
        name = f"{request.method} {address.hostname}{address.path}"
        self.exchange = Exchange(scope.start_call(new_id(), "http", name, values, headers=headers))
        keep_checksums(self.exchange.call, scope.task.run.secrets, self._redactor.sent)
        self.exchange.call.finish, self.exchange.call.is_streaming = self._finish, True
        if "body" not in arguments:
            self._unanswerable("it uploads a stream or a file" if request.body is None else f"it is {_TOO_LARGE}")
        self.received = bytearray()
        self.has_all = False
        """The server has sent all that it will."""
        self.read_response: Callable[[], Response | None] = lambda: None
        """Makes a response of what has been received. The adapter sets it."""
        self._error: Any = None

    def take(self, data: bytes | memoryview) -> None:
        if len(self.received) <= LARGEST_BODY and self.exchange.call.is_open:
            self.received += data

    def keep_error(self, error: BaseException) -> None:
        """Notes the error that the connection met, which a replay raises after all that had been received."""
        if isinstance(error, Exception):
            self._error = self.exchange.run.guarded(freeze_error, error)

    @contextmanager
    def ending_at_error(self) -> Iterator[None]:
        try:
            yield
        except GeneratorExit:
            raise
        except BaseException as error:
            self.end(error)
            raise

    def end(self, error: BaseException | None = None) -> None:
        """Notes the call, unless it has ended already."""
        exchange = self.exchange
        exchange.run.guarded(lambda: exchange.task.end_call(exchange.call, error=error and message_of(error)))

    def recorded_response(self, answer: Answer) -> Response:
        return self.exchange.built(self._thawed, answer.value)

    def _thawed(self, value: dict[str, Any]) -> Response:
        status, body, headers = value["status"], value["body"], text_pairs(value["headers"])
        plain, is_short = body.encode() if isinstance(body, str) else body, value.get("is_short", False)
        sent = encoded(plain, codings_in(header_of(headers, "content-encoding"))) if plain else plain
        if sent is not plain or masks_in(plain):  # It is not the very bytes that the server summed.
            headers = [each for each in headers if not _CHECKSUM.fullmatch(each[0].lower())]
        promised = header_of(headers, "content-length")
        if promised.isdigit() and self.method != "HEAD" and status != 304:
            length = str(max(int(promised), len(sent) + 1) if is_short else len(sent))
            headers = [(name, length if name.lower() == "content-length" else each) for name, each in headers]
        return Response(status, value.get("reason", responses.get(status, "")), headers, sent, is_short)

    def _finish(self) -> None:
        call = self.exchange.call
        if response := self.read_response():
            is_whole = self.has_all or self._error is not None
            call.answer = Answer(self._frozen(response), error=self._error, complete=is_whole)
        elif self._error is not None and call.answer and not call.answer.error:
            call.answer = Answer(error=self._error | {WAS_SENT: True})
        self.received = bytearray()
        if call.answer and (value := call.answer.value):
            status, body = value["status"], value["body"]
            text = body if isinstance(body, str) else f"[{len(body):,} bytes]"
            call.values["reply"] = pack([Message(f"HTTP {status}", text, failed=status >= 400)])

    def _frozen(self, response: Response) -> dict[str, Any]:
        status, reason, headers, _, is_short = response
        body = self._redactor.response_body(self._plain(response), header_of(headers, "content-type"))
        value = {"status": status, "headers": self._redactor.response_headers(headers), "body": body}
        if reason != responses.get(status, ""):
            value["reason"] = reason
        return value | {"is_short": True} if is_short else value

    def _plain(self, response: Response) -> bytes:
        plain = response.body
        if len(self.received) <= LARGEST_BODY:
            try:
                plain = decoded(plain, codings_in(header_of(response.headers, "content-encoding")), LARGEST_BODY + 1)
            except Exception:
                self._unanswerable("its response cannot be decompressed")
                return b""
            if len(plain) <= LARGEST_BODY:
                return plain
        self._unanswerable(f"its response is {_TOO_LARGE}")
        return b""

    def _unanswerable(self, reason: str) -> None:
        self.exchange.call.must_run(reason)
        report(self._scope, Use(f"the request {self.exchange.call.name} ({reason})"), self._place)
