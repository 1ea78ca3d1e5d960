"""Starts any command with the probe in its Python processes, and drives the runs that they begin."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from backedge import probe
from backedge.drivers.processes import GRACE_SECONDS, ProcessGroup, crash, read_events
from backedge.drivers.pseudoterminal import IF_ORPHANED, Pseudoterminal
from backedge.errors import BackedgeError
from backedge.model import Ending, secrets, wire
from backedge.model.protocol import (
    ANY_DEPTH,
    Ability,
    Began,
    CheckedIn,
    Command,
    Ended,
    Exited,
    Freeze,
    Listener,
    Proceed,
    Remark,
    RunMessage,
    SetBreakpoints,
    Stride,
    TryCall,
    Type,
    Watch,
)
from backedge.model.replay import Asking, Blocked, Verdict
from backedge.model.runs import RunState
from backedge.probe.checkin import ADDRESS_VARIABLE
from backedge.store.format import open_store
from backedge.text import plural

_BOOT = Path(probe.__file__).parent / "boot"
_LONGEST_FOLDER = 80
"""The path of a socket may have about a hundred bytes."""


@dataclass(eq=False)
class _Probe:
    """The connection of one process."""

    link: socket.socket
    reader: threading.Thread | None = None
    obeys: bool = False
    runs: dict[str, RunState] = field(default_factory=dict)

    def send(self, message: object) -> None:
        with suppress(OSError):
            self.link.sendall(wire.encode(message))


@dataclass(frozen=True)
class Rerun:
    """How to start a command whose calls are answered from a recording."""

    asking: Asking
    variables: Mapping[str, str] = field(default_factory=dict)
    folder: str | None = None
    stdout: int | None = None


class WatchDriver:
    def __init__(
        self, command: Sequence[str], db: str, *, hold: bool = False, inherit: bool = False, rerun: Rerun | None = None
    ) -> None:
        """`hold` holds each run before its first node. With `inherit`, the command keeps this process's terminal.

        Otherwise it gets one of its own, which `Output` shows and `Type` types into.
        """
        secrets.learn_command(command)
        self._rerun, self._cwd = rerun, Path((rerun and rerun.folder) or Path.cwd())
        if not self._cwd.is_dir():
            raise BackedgeError(f"The command ran in {self._cwd}, which is not a folder here.")
        if shutil.which(self._cwd / command[0] if os.sep in command[0] else command[0]) is None:
            hint = f" Give its interpreter too: -- python {command[0]}" if command[0].endswith(".py") else ""
            raise BackedgeError(f"{command[0]} is not a command that can be run.{hint}")
        steering = {Ability.STEP, Ability.STEP_INTO, Ability.WATCH}
        self.abilities = frozenset(steering if inherit else {*steering, Ability.TYPE})
        self._command, self._db, self._inherit = tuple(command), db, inherit
        self._stride = Stride(ANY_DEPTH if hold else -1)
        self._breakpoints = SetBreakpoints((), stop_when_stuck=False)
        self._listener: Listener = lambda _: None
        self._lock = threading.RLock()
        self._probes: set[_Probe] = set()
        self._process: ProcessGroup | subprocess.Popen[bytes] | None = None
        self._terminal: Pseudoterminal | None = None
        self._is_ending = False
        self._exited = threading.Event()

    def start(self, listener: Listener) -> None:
        self._listener, self._started_at = listener, time.time()
        secrets.learn_environment()
        open_store(Path(self._db)).close()  # A store that cannot be written is refused before the program starts.
        short = None if len(tempfile.gettempdir()) < _LONGEST_FOLDER - 20 else "/tmp"
        self._folder = tempfile.TemporaryDirectory(prefix="backedge-", dir=short)  # Only this user can enter it.
        self._address = f"{self._folder.name}/probe"
        self._server = socket.create_server(self._address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
        try:
            self._process = self._spawn()
        except OSError as error:
            self._server.close()
            self._folder.cleanup()
            raise BackedgeError(f"{self._command[0]} cannot be run: {error.strerror}.") from error
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        threading.Thread(target=self._reap, args=(self._process,), daemon=True).start()

    def send(self, command: Command) -> None:
        with self._lock:
            match command:
                case SetBreakpoints():
                    self._breakpoints = command
                    self._tell_all(command)
                case Proceed() | Verdict() | TryCall():
                    for each in self._probes:
                        if command.run_id in each.runs:
                            each.send(command)
                case Type(text) if self._terminal:
                    self._terminal.type(text)
                case Freeze(frozen) if isinstance(self._process, ProcessGroup):
                    self._process.freeze(frozen)

    def signal(self, number: int) -> None:
        """Passes a signal on to the command."""
        if isinstance(self._process, ProcessGroup):
            self._process.signal(number)
        elif self._process:
            self._process.send_signal(number)

    def close(self) -> None:
        """Ends the command: as Ctrl+C would, and if that is not enough, by force."""
        self._is_ending = True
        for number in (signal.SIGINT, signal.SIGKILL) if self._process else ():
            if not self._exited.is_set():
                self.signal(number)
                self._exited.wait(2 * GRACE_SECONDS)
        if isinstance(self._process, ProcessGroup):
            self._process.end()

    def _spawn(self) -> ProcessGroup | subprocess.Popen[bytes]:
        path = os.pathsep.join(filter(None, [str(_BOOT), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, ADDRESS_VARIABLE: self._address}
        environment |= self._rerun.variables if self._rerun else {}
        if self._inherit:
            stdout = self._rerun.stdout if self._rerun else None
            return subprocess.Popen(self._command, env=environment, stdout=stdout, close_fds=False)
        self._terminal = Pseudoterminal(self._listener)
        with closing(self._terminal.device) as device:
            return ProcessGroup(
                self._command,
                if_orphaned=IF_ORPHANED,
                keeps=self._terminal.controller,
                cwd=self._cwd,
                stdin=device,
                stdout=device,
                stderr=device,
                env=environment | {"TERM": "dumb"},  # Its output is shown as lines, with no cursor to move.
            )

    def _tell_all(self, command: Command) -> None:
        for each in self._probes:
            if each.obeys:
                each.send(command)

    def _accept(self) -> None:
        with self._server:
            while True:
                link = self._server.accept()[0]
                events = read_events(link)
                greeting = next(events, None)
                if greeting == "end":
                    return link.close()
                each = _Probe(link)
                each.reader = threading.Thread(target=self._follow, args=(each, greeting, events), daemon=True)
                with self._lock:
                    self._probes.add(each)
                each.reader.start()

    def _follow(self, each: _Probe, greeting: Any, events: Iterator[Any]) -> None:
        try:
            if isinstance(greeting, dict) and self._greet(each, greeting):
                for event in events:
                    with self._lock:
                        _track(each.runs, event)
                    self._listener(event)
        except BackedgeError as error:
            self._listener(Remark(str(error)))
        finally:
            for run in each.runs.values():
                self._listener(self._cut_off(run))
            with self._lock, each.link:
                self._probes.discard(each)

    def _greet(self, each: _Probe, greeting: dict[str, Any]) -> bool:
        """Says whether the process has come to record runs. It comes once before that, only to check in."""
        if "blocked" in greeting:
            self._listener(Blocked(greeting["blocked"]))
            return False
        self._listener(CheckedIn(greeting["pid"], greeting["langgraph"]))
        other_release = greeting["wire"] != wire.VERSION and "Its probe is from another release of Backedge."
        if refusal := other_release or greeting.get("refusal"):
            self._listener(Remark(f"Process {greeting['pid']} is not recorded. {refusal}"))
        elif greeting.get("records"):
            with self._lock:
                each.obeys = True
                folder, asking = str(self._cwd), self._rerun.asking if self._rerun else None
                each.send(
                    Watch(self._db, self._command, folder, self._stride, self._breakpoints, self._started_at, asking)
                )
        return each.obeys

    def _cut_off(self, run: RunState) -> Ended:
        if self._is_ending:
            return Ended(Ending("stopped"), noted=False, run_id=run.id)
        return crash(run, self._db, "The program ended")

    def _reap(self, process: ProcessGroup | subprocess.Popen[bytes]) -> None:
        status = process.wait()
        # Connections are accepted in order, so every process that came before this one has been heard.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as last:
            last.connect(self._address)
            last.sendall(wire.encode("end"))
        self._acceptor.join(5 * GRACE_SECONDS)
        self._folder.cleanup()
        for each in list(self._probes):
            # A process that outlives the command is let go. What it has sent can still be read.
            with self._lock, suppress(OSError):
                each.link.shutdown(socket.SHUT_RDWR)
            if each.reader:
                each.reader.join()
        if self._terminal:
            self._terminal.finish()
        self._exited.set()
        self._listener(Exited(status if status >= 0 else 128 - status))


def why_no_runs(processes: int) -> str:
    """Explains a command that has ended with nothing recorded. `processes` is how many checked in."""
    if processes:
        return (
            f"{plural(processes, 'process', 'processes')} imported LangGraph, but no graph run was recorded. "
            "The command may have ended before it invoked a graph, or may call one that runs on a server."
        )
    return (
        "No process checked in, so nothing was recorded. Either the command never imported LangGraph, or its Python "
        "did not see PYTHONPATH: it was started with -I, -E or -S, by something that resets the environment "
        "(tox, sudo, env -i, PYTHONPATH=. in a script), or in a container."
    )


def _track(runs: dict[str, RunState], event: object) -> None:
    match event:
        case Began(thread_id):
            runs[event.run_id] = RunState(event.run_id, thread_id)
        case Ended():
            runs.pop(event.run_id, None)
        case RunMessage() if event.run_id in runs:
            runs[event.run_id] = runs[event.run_id].after(event)  # type: ignore[arg-type]
