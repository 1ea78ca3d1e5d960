"""Starts processes by forking one that has already imported LangGraph, which saves a second or two each time.

Such a process is as real as any: it has its own group, environment and folder, runs its own script, and can be killed.
Hosts and commands start so by default. A test about what happens before or during that import is marked `cold_start`.
Under `make test-cold`, every test is treated so. A replay's processes are never forked, as they would have no sandbox.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import SimpleNamespace

SERVER_VARIABLE = "BACKEDGE_TEST_FORK_SERVER"
_REPLAY_VARIABLE = "BACKEDGE_GUARD"
IS_COLD = bool(os.environ.get("BACKEDGE_TEST_COLD"))


def python_command(script, *arguments):
    """A command that stands in for `python SCRIPT`. It shares its streams and status with the script, but no signal."""
    stand_in = ["-IS", __file__, "python"] if SERVER_VARIABLE in os.environ else []
    return [sys.executable, *stand_in, *map(str, (script, *arguments))]


def backedge_command(*arguments):
    """The real command, in a new process that takes signals. Only its hosts are forked."""
    program = [__file__, "backedge"] if SERVER_VARIABLE in os.environ else ["-m", "backedge"]
    return [sys.executable, "-P", *program, *map(str, arguments)]


def start_backedge(arguments, handles, environment):
    """Starts the real command in a session of its own, on these three streams."""
    if SERVER_VARIABLE in os.environ:
        return Forked([__file__, "backedge", *map(str, arguments)], handles, environment)
    streams = dict(zip(("stdin", "stdout", "stderr"), handles, strict=True))
    return subprocess.Popen(backedge_command(*arguments), env=environment, start_new_session=True, **streams)


@contextmanager
def fork_server():
    """Yields its address. It imports nothing until it is first called."""
    # Frames that came from a file here would count as the user's code.
    nameless = f"exec(open({str(Path(__file__).with_name('fork_server.py'))!r}).read())"
    with tempfile.TemporaryDirectory() as folder:
        with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
            command = [sys.executable, "-P", "-u", "-X", "faulthandler", "-c", nameless, str(listener.fileno())]
            server = subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()])
        with server:
            yield f"{folder}/socket"


class Forked:
    """As much of a `Popen` as is used. `handles` are the three streams, and then a host's link."""

    def __init__(self, arguments, handles, environment):
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(os.environ[SERVER_VARIABLE])
            socket.send_fds(server, [b"."], handles)
            self._server = Connection(server.detach())
        self._server.send((arguments, Path.cwd(), environment))
        self.pid, self.returncode = self._server.recv(), None

    def poll(self, timeout=0):
        if self.returncode is None and self._server.poll(timeout):
            with self._server:
                self.returncode = self._server.recv()
        return self.returncode

    def wait(self, timeout=None):
        assert self.poll(timeout) is not None, "Gave up waiting for the exit."
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def fork_hosts():
    """From now on, hosts on this Python are forked whenever the environment names a server."""
    from backedge.drivers import child, processes

    def start(command, **options):
        is_a_host = command[0] == sys.executable and str(child._HOST) in command
        if SERVER_VARIABLE not in os.environ or not is_a_host or _REPLAY_VARIABLE in options["env"]:
            return subprocess.Popen(command, **options)
        with Path(os.devnull).open() as nothing:
            output = options["stdout"].fileno()
            handles = [nothing.fileno(), output, output, *options["pass_fds"]]
            return Forked([str(child._HOST)], handles, options["env"])

    processes.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start})


def _stand_in_for_python():
    if _REPLAY_VARIABLE in os.environ:
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    script = Forked(sys.argv[1:], [0, 1, 2], dict(os.environ))
    try:
        sys.exit(script.wait())
    finally:
        with suppress(ProcessLookupError):
            os.killpg(script.pid, signal.SIGKILL)


def _run_backedge():
    from backedge.cli import main

    fork_hosts()
    main()


if __name__ == "__main__":
    {"python": _stand_in_for_python, "backedge": _run_backedge}[sys.argv.pop(1)]()
