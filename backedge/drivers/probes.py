"""Listens for the probes in a watched command's processes, and keeps a connection to each."""

import json
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from backedge.drivers.commit import Gone, Process
from backedge.drivers.intake import Intake
from backedge.errors import BackedgeError
from backedge.model import wire
from backedge.model.protocol import CheckedIn, Command, Ended, Listener, Missed, Opened, SetBreakpoints, Watch
from backedge.model.verdicts import Blocked
from backedge.probe.greeting import SETTINGS_FILE, VERSION
from backedge.probe.guard.rules import NOBODY

_LONGEST_FOLDER = 80
"""The path of a socket may have about a hundred bytes."""
_CHUNK_BYTES = 2**18
_LAST = b"end\n"
"""The greeting with which Backedge stops its own listening."""


@dataclass(eq=False)
class _Connection:
    link: socket.socket
    reader: threading.Thread = field(init=False)
    sending: threading.Lock = field(default_factory=threading.Lock)
    run_ids: set[str] = field(default_factory=set)
    obeys: bool = False
    was_let_go: bool = False

    def send(self, command: Command) -> None:
        with self.sending, suppress(OSError):
            self.link.sendall(wire.encode(command))


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    """Returns a new folder that only this user can enter, with a path short enough for a socket."""
    short = None if len(tempfile.gettempdir()) < _LONGEST_FOLDER - 20 else "/tmp"
    return tempfile.TemporaryDirectory(prefix="backedge-", dir=short)


class Probes:
    """Any thread may call it."""

    def __init__(self, watch: Watch, intake: Intake, listener: Listener) -> None:
        self._watch, self._intake, self._listener = watch, intake, listener
        self._lock = threading.RLock()
        self._connections: set[_Connection] = set()
        self.are_stopped = False
        """Backedge is ending the command, so a run that breaks off has not failed."""
        self._folder = socket_folder()
        self.address = f"{self._folder.name}/probe"
        self._write_settings()
        self._server = socket.create_server(self.address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def set_breakpoints(self, breakpoints: SetBreakpoints) -> None:
        with self._lock:
            self._watch = replace(self._watch, breakpoints=breakpoints)
            with suppress(OSError):  # The command has ended. Otherwise a new process is told as it connects.
                self._write_settings()
            for each in self._connections:
                if each.obeys:
                    each.send(breakpoints)

    def send(self, run_id: str, command: Command) -> None:
        """Sends a command to the process that has a run."""
        with self._lock:
            found = [each for each in self._connections if run_id in each.run_ids]
        for each in found:
            each.send(command)

    def close(self) -> None:
        """Reads and stores all that has been sent. A process that outlives the command is let go."""
        self._intake.hurry()
        # Connections are accepted in order, so every process that came before this one has been heard.
        with suppress(OSError), socket.socket(socket.AF_UNIX) as last:
            last.connect(self.address)
            last.sendall(_LAST)
        self._acceptor.join(5)
        with self._lock:
            connections = list(self._connections)
        for each in connections:
            with suppress(OSError):
                each.was_let_go = _is_connected(each.link)
                each.link.shutdown(socket.SHUT_RDWR)
            each.reader.join()
        self._folder.cleanup()
        self._intake.close()

    def _write_settings(self) -> None:
        draft = Path(self._folder.name, f"{SETTINGS_FILE}.new")
        draft.write_bytes(wire.encode(self._watch))
        draft.replace(draft.with_suffix(""))

    def _accept(self) -> None:
        with self._server:
            while True:
                link = self._server.accept()[0]
                with link.makefile("rb", buffering=0) as stream:  # With no buffer, it reads no further than the line.
                    greeting = stream.readline()
                if greeting == _LAST:
                    return link.close()
                if greeting.endswith(b"\n") and (port := json.loads(greeting).get("port")):
                    self._intake.own_ports.add(port)
                    link.close()
                    continue
                each = _Connection(link)
                each.reader = threading.Thread(target=self._follow, args=(each, greeting), daemon=True)
                with self._lock:
                    self._connections.add(each)
                    each.reader.start()

    def _follow(self, each: _Connection, line: bytes) -> None:
        try:
            if line.endswith(b"\n") and self._greet(each, greeting := json.loads(line)):
                self._read(each, Process(greeting["pid"], each.send), Path(greeting["overflow"]).name)
        finally:
            with self._lock, each.sending, each.link:
                self._connections.discard(each)

    def _greet(self, each: _Connection, greeting: dict[str, Any]) -> bool:
        """Says whether the process has come to record runs. It comes once before that, only to check in."""
        if "blocked" in greeting:
            self._listener(Blocked(greeting["blocked"], what=NOBODY.name))
            return False
        self._listener(CheckedIn(greeting["pid"], greeting["langgraph"]))
        other_release = greeting["wire"] != VERSION and "Its probe is from another release of Backedge."
        if refusal := other_release or greeting.get("refusal"):
            self._listener(Missed(f"Process {greeting['pid']} is not recorded. {refusal}"))
        elif "overflow" in greeting:
            with self._lock:
                each.obeys = True
                each.send(self._watch.breakpoints)
        return each.obeys

    def _read(self, each: _Connection, process: Process, overflow: str) -> None:
        decoder, size = wire.Decoder(), 0
        try:
            for data in self._chunks(each.link, Path(self._folder.name, overflow)):
                size += len(data)
                for message in (messages := decoder.feed(data)):
                    if isinstance(message, Opened):
                        each.run_ids.add(message.run_id)
                    elif isinstance(message, Ended):
                        each.run_ids.discard(message.run_id)
                if messages:
                    self._intake.put(process, messages, size)
                    size = 0
        except BackedgeError as error:
            self._listener(Missed(str(error)))
        finally:
            self._intake.put(process, [Gone(each.was_let_go and not self.are_stopped, self.are_stopped)], 0)

    def _chunks(self, link: socket.socket, overflow: Path) -> Iterator[bytes]:
        """Yields what a process sent, and then what it left in a file because it could not wait to send it."""
        with suppress(OSError):
            while data := link.recv(_CHUNK_BYTES):
                yield data
        with suppress(FileNotFoundError), overflow.open("rb") as file:
            overflow.unlink()
            while data := file.read(_CHUNK_BYTES):
                yield data


def _is_connected(link: socket.socket) -> bool:
    """Says whether the other end is still open, whatever it has left to be read."""
    try:
        link.send(b"", socket.MSG_DONTWAIT)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return True
