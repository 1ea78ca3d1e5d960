"""An HTTP server on loopback that answers in each of the ways in which a client has work to do.

Each body holds a new number, so a request that went out again shows in the result.
"""

import gzip
import itertools
import json
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import zstandard

from support.loopback import LoopbackServer

_CODINGS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}
SESSION = "cookie-never-stored-5e1d9c0b77aa"


class AwkwardServer(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.numbers, self.url = itertools.count(1), f"http://localhost:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(self.path)
        body = json.dumps({"number": next(self.server.numbers), "has_cookie": "Cookie" in self.headers}).encode()
        with suppress(ConnectionError):
            self._answer(self.path.partition("?")[0].strip("/"), body)

    do_POST = do_PUT = do_HEAD = do_GET  # noqa: N815

    def _answer(self, how, body):
        self.close_connection = how in ("hang_up", "short", "until_closed", "short_chunks", "stall", "silent")
        if how in _CODINGS:
            self._send(_CODINGS[how](body), {"Content-Encoding": how})
        elif how == "moved":
            self._send(b"", {"Location": "/plain", "Set-Cookie": f"session={SESSION}; Path=/"}, 302)
        elif how == "missing":
            self._send(body, {}, 404, "Gone Fishing")
        elif how == "flaky":
            self._send(body, {}, 503 if self.server.requests.count(self.path) == 1 else 200)
        elif how in ("chunks", "short_chunks"):
            chunks = b"".join(b"%x\r\n%b\n\r\n" % (len(each) + 1, each) for each in (body, body))
            end = b"0\r\n\r\n" if how == "chunks" else b""
            self._send(chunks + end, {"Transfer-Encoding": "chunked", "Content-Length": None})
        elif how in ("short", "stall", "until_closed"):
            self._send(body, {"Content-Length": None if how == "until_closed" else 1000})
        elif how in ("large", "vast"):
            self._send(body + b" " * (2**20 if how == "large" else 17 * 2**20), {})
        elif how == "grant":
            self._send(b'{"access_token":"%b","is_secret":"yes"}' % SESSION.encode(), {})
        elif how not in ("hang_up", "silent"):
            self._send(body, {"x-amz-crc32": zlib.crc32(body)})
        if how in ("stall", "silent"):
            self.server.closing.wait()

    def _send(self, body, headers, status=200, reason=None):
        self.send_response(status, reason)
        for name, value in ({"Content-Type": "application/json", "Content-Length": len(body)} | headers).items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass
