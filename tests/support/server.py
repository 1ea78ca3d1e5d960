"""A real `langgraph dev` on loopback, from the environment that `make server-env` creates.

Import the fixture `server_url` into a test module to use it. The graphs are those of tests/server/served.py.
"""

import atexit
import functools
import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from backedge.history.thread import History
from backedge.model.protocol import Loaded, LoadFailed
from backedge.model.thread import new_thread_id
from backedge.service.opening import attach_session
from support.postgres import free_port, unavailable
from support.running import Rig

TESTS = Path(__file__).parent.parent
LANGGRAPH = TESTS.parent / ".venv-server" / "bin" / "langgraph"
QUIET = {"LANGSMITH_TRACING": "false", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
KEYS = ("LANGGRAPH_API_KEY", "LANGSMITH_API_KEY", "LANGCHAIN_API_KEY")


@pytest.fixture
def server_url(monkeypatch):
    if not LANGGRAPH.exists():
        unavailable("No Agent Server to test against: run `make server-env`")
    for key in KEYS:
        monkeypatch.delenv(key, raising=False)
    return _start()


@functools.cache
def _start():
    """Once for each process, however many modules import the fixture."""
    from server.served import MAKERS

    folder = Path(tempfile.mkdtemp(prefix="backedge-server-"))
    graphs = {name: f"server.served:{name}_graph" for name in MAKERS}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    port = free_port()
    command = [LANGGRAPH, "dev", "--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(TESTS), **QUIET}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, "--n-jobs-per-worker", "10"],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    @atexit.register
    def stop():
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        shutil.rmtree(folder, ignore_errors=True)

    while not _listens(port):
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.1)
            pytest.fail(f"The server did not start:\n{(folder / 'log').read_text()[-3000:]}")
    return f"http://127.0.0.1:{port}"


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ServerRig(Rig):
    """The same rig as for the host, on a server."""

    def __init__(self, session, thread_id):
        self.driver, self.program, self.source = session.driver, session.program, session.source
        self.events = []
        self._unheard = queue.SimpleQueue()
        self.history = History(self.source, thread_id)
        self.driver.start(self._unheard.put)
        self.loaded = self.until(Loaded | LoadFailed)

    @property
    def runs(self):
        """As the server lists them."""
        return self.source.connection.read(lambda client: client.runs.list(self.history.thread_id, limit=100))


@contextmanager
def attached(url, assistant=None, thread_id=None, **options):
    rig = ServerRig(attach_session(url, assistant, **options), thread_id or new_thread_id())
    try:
        yield rig
    finally:
        rig.close()


class Proxy:
    """Forwards TCP on loopback to the test server, and cuts connections when told to."""

    def __init__(self, url):
        self._upstream = ("127.0.0.1", int(url.rpartition(":")[2]))
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.requests = []
        """The first line of each."""
        self.lose_answer_to = self.lose_request = None
        """Each is a pattern for the first line of a request, and is used once."""
        self.down = False
        self.turned_away = threading.Event()
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            _hang_up(self._sockets.pop())

    def close(self):
        _hang_up(self._listener)
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self.down:
                    _hang_up(client)
                    self.turned_away.set()
                    continue
                server, doomed = socket.create_connection(self._upstream), threading.Event()
                self._sockets += [client, server]
                for pump in (self._ask, self._answer):
                    threading.Thread(target=self._pump, args=(pump, client, server, doomed), daemon=True).start()

    def _pump(self, pump, client, server, doomed):
        with suppress(OSError):
            pump(client, server, doomed)
        _hang_up(client)
        _hang_up(server)

    def _ask(self, client, server, doomed):
        while data := client.recv(65536):
            if data.startswith((b"GET ", b"POST ")):
                line = data.partition(b" HTTP/")[0].decode()
                self.requests.append(line)
                if self.lose_request and self.lose_request.fullmatch(line):
                    self.lose_request = None
                    return
                if self.lose_answer_to and self.lose_answer_to.fullmatch(line):
                    self.lose_answer_to = None
                    doomed.set()
            server.sendall(data)

    def _answer(self, client, server, doomed):
        while (data := server.recv(65536)) and not doomed.is_set():
            client.sendall(data)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
