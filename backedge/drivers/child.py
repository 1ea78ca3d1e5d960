"""One host process, as its parent sees it."""

import os
import queue
import signal
import socket
import subprocess
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from backedge import probe
from backedge.base.paths import HOME_VARIABLE, SALT_VARIABLE, home, salt
from backedge.drivers import interpreter
from backedge.drivers.masking import EventMask, masking
from backedge.drivers.previews import explained
from backedge.drivers.processes import GRACE_SECONDS, OutputReader, ProcessGroup, how_it_ended, read_events
from backedge.errors import BackedgeError
from backedge.model import wire
from backedge.model.location import Location
from backedge.model.protocol import Command, Ended, Event, Load, LoadFailed, Program
from backedge.model.secrets import given
from backedge.probe.greeting import ADDRESS_VARIABLE
from backedge.project.targets import locate

if TYPE_CHECKING:
    from backedge.drivers.sandbox.sandbox import Sandbox

_HOST = Path(probe.__file__).parent / "host" / "__main__.py"


class HostProcess:
    """It is started on a thread of its own, since choosing the interpreter may take a moment."""

    def __init__(
        self,
        program: Program,
        variables: Mapping[str, str],
        on_event: Callable[["HostProcess", Event], None],
        on_exit: Callable[["HostProcess", str], None],
        sandbox: "Sandbox | None" = None,
    ) -> None:
        self.program, self._variables, self._sandbox = program, variables, sandbox
        self.last_output = ""
        self._pass_on = masking(lambda event: self._on_event(self, explained(event)), EventMask(given()))
        self._on_event, self._on_exit = on_event, on_exit
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._group: ProcessGroup | None = None
        self._is_killed = False
        self._gone = threading.Event()
        threading.Thread(target=self._run, daemon=True).start()

    def send(self, command: Command) -> None:
        """Never blocks, even while the host is not reading."""
        self._outbox.put(wire.encode(command))

    def freeze(self, frozen: bool) -> None:
        if self._group:
            self._group.freeze(frozen)

    def kill(self) -> None:
        with self._starting:
            self._is_killed = True
            if self._group:
                self._group.signal(signal.SIGKILL)

    def close(self, *, gently: bool) -> None:
        """`gently` first gives the user's context managers a moment to exit."""
        self._outbox.put(None)
        if not (gently and self._gone.wait(GRACE_SECONDS)):
            self.kill()
            self._gone.wait(GRACE_SECONDS)

    def _run(self) -> None:
        try:
            location = locate(self.program.target)
            status = self._supervise(interpreter.choose(self.program.python, location), location)
        except (BackedgeError, OSError) as error:
            self._gone.set()
            self._pass_on(LoadFailed(str(error), getattr(error, "choices", ())))
        else:
            self._on_exit(self, how_it_ended(status))

    def _supervise(self, python: str, location: Location) -> int:
        greeting = wire.encode(Load(self.program, location))
        given().learn_settings({"env": location.env, "config": self.program.config, "context": self.program.context})
        link, theirs = socket.socketpair()
        output, their_output = os.pipe()
        reader = OutputReader(output, self._pass_on)
        environment = {name: value for name, value in os.environ.items() if name != ADDRESS_VARIABLE}
        environment |= self._variables
        command = [python, "-u", "-X", "faulthandler", str(_HOST), str(theirs.fileno())]
        with link:
            with self._starting, theirs, open(their_output, "wb") as stdout:  # noqa: PTH123
                group = self._group = ProcessGroup(
                    self._sandbox.wrap(command) if self._sandbox else command,
                    if_orphaned='kill -9 "-$1"',
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=subprocess.STDOUT,
                    pass_fds=(theirs.fileno(),),
                    # The host may work in another folder.
                    env=environment | {HOME_VARIABLE: str(home()), SALT_VARIABLE: salt()},
                )
                if self._is_killed:
                    group.signal(signal.SIGKILL)
            pumps = [
                threading.Thread(target=self._write, args=(link, greeting), daemon=True),
                threading.Thread(target=self._read, args=(link, reader), daemon=True),
            ]
            for pump in pumps:
                pump.start()
            status = group.wait()
            group.end()
            self._gone.set()
            self._outbox.put(None)
            for pump in pumps:
                pump.join(GRACE_SECONDS)
        reader.drain()
        self._report_stopped()
        self.last_output = given().mask_text(reader.tail)
        return status

    def _write(self, link: socket.socket, greeting: bytes) -> None:
        with suppress(OSError):
            link.sendall(greeting)
            while (line := self._outbox.get()) is not None:
                link.sendall(line)
            link.shutdown(socket.SHUT_WR)

    def _read(self, link: socket.socket, output: OutputReader) -> None:
        for event in read_events(link):
            if isinstance(event, Ended | LoadFailed):  # A headless command listens no further.
                output.drain()
                self._report_stopped()
            self._pass_on(event)

    def _report_stopped(self) -> None:
        for each in self._sandbox.take_stopped() if self._sandbox else ():
            self._pass_on(each)
