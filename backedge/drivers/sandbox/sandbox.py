"""Starts commands in sandboxes, once a first one has proved that it holds."""

import os
import select
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from backedge.base.paths import home
from backedge.drivers.probes import socket_folder
from backedge.drivers.sandbox import enter
from backedge.drivers.sandbox.supervisor import Supervisor
from backedge.errors import BackedgeError
from backedge.model.verdicts import Blocked
from backedge.probe.guard.board import BOARD_BYTES
from backedge.probe.guard.rules import Rules

_PYTHON = (sys.executable, "-I", "-S")
_PROOF_SECONDS = 30
# `sendmsg` is not trapped, so only the namespaces stand in its way.
_PROOF = """
import _socket as s, sys
folder, tcp, udp = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
s.socket().connect_ex(("127.0.0.1", tcp))
for family, address in (s.AF_INET, ("127.0.0.1", udp)), (s.AF_UNIX, folder + "/socket"):
    try:
        s.socket(family, s.SOCK_DGRAM).sendmsg([b"."], [], 0, address)
    except OSError:
        pass
with open(folder + "/file", "w") as file:
    file.write("changed")
"""


class NoSandboxError(BackedgeError):
    """This system gives no sandbox that can be trusted. The message says why."""


class Sandbox:
    """Gives each command that it wraps a network and a copy of the files of its own. Any thread may call it."""

    def __init__(self, rules: Rules) -> None:
        """Raises `NoSandboxError` unless a command in it fails to reach a listener and to change a file."""
        if sys.platform != "linux" or os.uname().machine not in enter.SYSTEM_CALLS:
            raise NoSandboxError("It needs Linux, on x86-64 or ARM64.")
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(socket_folder())).resolve()
            (self._folder / enter.STAGE).mkdir()
            with (self._folder / "board").open("wb") as board:
                board.truncate(BOARD_BYTES)
            self.rules = rules._replace(board=board.name)
            self._supervisor = Supervisor(self.rules)
            server = stack.enter_context(socket.create_server(str(self._folder / enter.CONTROL), family=socket.AF_UNIX))
            server.settimeout(None)
            stack.callback(server.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=self._accept, args=(server,), daemon=True).start()
            try:
                self._prove()
            except OSError as error:
                raise NoSandboxError(f"Its trial could not be set up: {error.strerror}.") from error
            self._resources = stack.pop_all()

    def wrap(self, command: Sequence[str], *own_folders: Path) -> list[str]:
        """Returns a command that becomes this one in a new sandbox. Backedge's home and `own_folders` stay real."""
        own = [str(each.resolve()) for each in (home(), *own_folders)]
        self._supervisor.own_folders.update(own)
        return self._wrap(command, [*(each for each in self.rules.paths if not Path(each).is_socket()), *own])

    def take_stopped(self, run_ids: Collection[str] | None = None) -> list[Blocked]:
        """Returns what has been stopped since the last call, in some runs or in all. "" stands for no run."""
        return self._supervisor.take_stopped(run_ids)

    def close(self) -> None:
        self._resources.close()

    def _wrap(self, command: Sequence[str], shared: Sequence[str]) -> list[str]:
        return [*_PYTHON, enter.__file__, str(self._folder), *shared, "--", *command]

    def _accept(self, server: socket.socket) -> None:
        with suppress(OSError):  # That is how it is closed.
            while True:
                threading.Thread(target=self._supervise, args=(server.accept()[0],), daemon=True).start()

    def _supervise(self, control: socket.socket) -> None:
        listeners: list[int] = []
        with control, suppress(OSError):  # The command then does not start, and says why.
            if control.recv(1):
                _map_users(struct.unpack("3i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
                control.sendall(b".")
                listeners = socket.recv_fds(control, 1, 1)[1]
        for listener in listeners:
            try:
                os.set_inheritable(listener, False)
                self._supervisor.serve(listener)
            finally:
                os.close(listener)

    def _prove(self) -> None:
        with (
            socket_folder() as folder,
            socket.create_server(("127.0.0.1", 0)) as tcp,
            socket.socket(type=socket.SOCK_DGRAM) as udp,
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as unix,
        ):
            udp.bind(("127.0.0.1", 0))
            unix.bind(f"{folder}/socket")
            (file := Path(folder, "file")).touch()
            ports = [str(each.getsockname()[1]) for each in (tcp, udp)]
            command = self._wrap([*_PYTHON, "-c", _PROOF, folder, *ports], [])
            try:
                done = subprocess.run(command, input="", capture_output=True, text=True, timeout=_PROOF_SECONDS)
            except subprocess.TimeoutExpired:
                raise NoSandboxError(f"The sandbox did not start in {_PROOF_SECONDS} seconds.") from None
            if done.returncode:
                reason = done.stderr.strip().rpartition("\n")[2]
                raise NoSandboxError(reason if done.returncode == enter.FAILED else f"Its trial failed: {reason}")
            arrivals = select.poll()
            for each in (tcp, udp, unix):
                arrivals.register(each, select.POLLIN)
            if arrivals.poll(0) or file.read_text():
                raise NoSandboxError("In its trial, a command reached a listener or changed a file outside it.")
            if not self.take_stopped():
                raise NoSandboxError("In its trial, it did not see a connection that it stopped.")


def _map_users(pid: int) -> None:
    """Gives a process in a new user namespace the ids that it had. Root keeps every user's, and so its rights."""
    is_root = os.geteuid() == 0
    if not is_root:
        Path(f"/proc/{pid}/setgroups").write_text("deny")
    for name, own in (("uid_map", os.geteuid()), ("gid_map", os.getegid())):
        rows = map(str.split, Path(f"/proc/self/{name}").read_text().splitlines())
        ranges = [(first, count) for first, _, count in rows] if is_root else [(str(own), "1")]
        Path(f"/proc/{pid}/{name}").write_text("".join(f"{first} {first} {count}\n" for first, count in ranges))
