"""HTTP/1.1 as bytes on a connection. A client that is given these does all its own parsing, redirects and retries."""

import io
import re
from contextlib import suppress
from http.client import HTTPException, HTTPResponse
from types import SimpleNamespace
from typing import Any

from backedge.probe.intercept.clients.call import HttpCall, Response
from backedge.probe.intercept.redaction import header_of

_END_OF_HEAD = re.compile(rb"\n\r?\n")


def read_wire(call: HttpCall) -> Response | None:
    """Parses what a call has received, and notes whether that is all. Returns None if it holds no response."""
    if not _END_OF_HEAD.search(call.received):
        return None
    socket: Any = SimpleNamespace(makefile=lambda _: io.BytesIO(call.received))
    parsed, body = HTTPResponse(socket, method=call.method), bytearray()
    try:
        parsed.begin()
        while parsed.status in (102, 103):  # These only say that a response is on its way.
            parsed.headers = None  # type: ignore[assignment]
            parsed.begin()
    except HTTPException:
        return None
    is_framed, is_short = parsed.chunked or parsed.length is not None, True
    with suppress(HTTPException, ValueError):
        while part := parsed.read1(len(call.received)):
            body += part
        is_short = bool(parsed.length)
    call.has_all |= is_framed and not is_short
    return Response(parsed.status, parsed.reason, [*parsed.headers.raw_items()], bytes(body), is_short)


def on_the_wire(response: Response, method: str) -> bytes:
    status, reason, headers, body, is_short = response
    head = "".join([f"HTTP/1.1 {status} {reason}\r\n", *(f"{name}: {value}\r\n" for name, value in headers), "\r\n"])
    if header_of(headers, "transfer-encoding").lower() == "chunked" and method != "HEAD" and status not in (204, 304):
        body = (b"%x\r\n%b\r\n" % (len(body), body) if body else b"") + (b"" if is_short else b"0\r\n\r\n")
    return head.encode("latin-1") + body
