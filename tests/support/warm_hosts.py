"""Starts hosts by forking a process that has already imported LangGraph, which saves a second each time.

Such a host is as real as any: it has its own process group, environment and folder, runs the host's own script, and can
be killed. A test about what happens before or during that import is marked `cold_start`. The hosts of a Backedge that
is itself a subprocess, and the commands that it watches, always start cold.
"""

import os
import socket
import subprocess
import sys
import threading
from multiprocessing import Pipe
from pathlib import Path
from types import SimpleNamespace

from backedge.drivers import child

SERVER = Path(__file__).with_name("fork_server.py")
READ_AT_START = ("PYTHON", "LANG", "LC_")
"""Python, LangChain and LangGraph read the variables that begin so only once."""


class ForkedHost:
    """As much of a `Popen` as `ProcessGroup` uses."""

    def __init__(self, requests, script, link, output, environment):
        self._server, theirs = Pipe()
        with theirs:
            socket.send_fds(requests, [b"."], [theirs.fileno(), output, link])
        self._server.send((script, Path.cwd(), environment))
        self.pid = self._server.recv()

    def wait(self):
        with self._server:
            return self._server.recv()


class WarmHosts:
    def __init__(self):
        self._environment = dict(os.environ)
        self._requests, self._theirs = socket.socketpair()
        self._server, self._starting = None, threading.Lock()
        self.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": self._start})
        """It stands in for that module, in the code that starts hosts."""

    def close(self):
        self._requests.close()
        self._theirs.close()
        if self._server:
            self._server.wait()

    def _start(self, command, **options):
        if command[0] != sys.executable or str(child._HOST) not in command or not self._suits(options["env"]):
            return subprocess.Popen(command, **options)
        *python, script, link = command
        with self._starting:
            self._server = self._server or self._start_server(python)
        return ForkedHost(self._requests, script, int(link), options["stdout"].fileno(), options["env"])

    def _suits(self, environment):
        return not any(name.startswith(READ_AT_START) for name, _ in environment.items() ^ self._environment.items())

    def _start_server(self, python):
        # Frames that came from a file here would count as the user's code.
        nameless = f"exec(open({str(SERVER)!r}).read())"
        with self._theirs:
            return subprocess.Popen(
                [*python, "-P", "-c", nameless, str(self._theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[self._theirs.fileno()],
                env=self._environment,
            )
