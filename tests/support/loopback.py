"""What the mock HTTP servers share."""

import threading
from http.server import ThreadingHTTPServer


class LoopbackServer(ThreadingHTTPServer):
    """Serves on a free port for the length of a `with` block. A handler that hangs waits for `closing`."""

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.requests, self.closing = [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
