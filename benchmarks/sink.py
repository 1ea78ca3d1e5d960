"""Stands in for LangSmith's server, on loopback. It prints its port, and takes traces until its standard input ends.

Then it prints how many root runs it saw end. It unpacks nothing before that, so as to leave the cores to the program.
"""

import io
import json
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import zstandard

INFO = {
    "version": "0.12.0",
    "instance_flags": {"zstd_compression_enabled": True},
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        "size_limit": 100,
        "size_limit_bytes": 20_971_520,
        "scale_up_qsize_trigger": 1_000,
        "scale_up_nthreads_limit": 16,
        "scale_down_nempty_trigger": 4,
    },
}
"""With these the tracer takes its cheapest path, which is multipart uploads in zstd."""
RUN_PART = re.compile(rb'name="(?:post|patch)\.[0-9a-f-]{36}"\r\n(?:[^\r]+\r\n)*\r\n([^\r]+)')
UPLOADS = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.answer(200, INFO)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        UPLOADS.append((self.path, self.headers["Content-Encoding"], body))
        self.answer(202, {})

    def answer(self, status, value):
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def ended_roots():
    for path, encoding, body in UPLOADS:
        assert (path, encoding) == ("/runs/multipart", "zstd"), f"The tracer took a slower path: {path}, {encoding}"
        parts = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(body), read_across_frames=True).read()
        for run in map(json.loads, RUN_PART.findall(parts)):
            if run["id"] == run["trace_id"] and run.get("end_time"):
                yield run["id"]


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()
    print(len(set(ended_roots())))
