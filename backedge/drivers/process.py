"""Drives a host process: starts it, swaps it on a reload, kills it on a stop, and outlives its crashes."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from backedge.base.paths import default_store
from backedge.drivers.child import HostProcess
from backedge.drivers.processes import crash
from backedge.model import Ending
from backedge.model.protocol import (
    Ability,
    Command,
    CopyThread,
    DigestTools,
    Encrypted,
    Ended,
    Event,
    Freeze,
    GrantTerminal,
    Held,
    Listener,
    ListStacks,
    ListStore,
    Loaded,
    LoadFailed,
    PreviewEdit,
    Proceed,
    Program,
    Refused,
    Reload,
    Reply,
    Run,
    SetBreakpoints,
    Stop,
    TerminalWanted,
    TryCall,
)
from backedge.model.runs import RunState
from backedge.model.verdicts import Verdict
from backedge.store.transient import Transients

if TYPE_CHECKING:
    from backedge.drivers.sandbox.sandbox import Sandbox


@dataclass
class _ActiveRun:
    """As much of a run as it takes to end it for a host that cannot."""

    state: RunState
    db: str = field(repr=False)
    """The address of the database that holds its thread."""
    held_at_root: bool = False
    stopping: bool = False
    killed: bool = False


class ProcessDriver:
    abilities = frozenset(Ability) - {Ability.TYPE}

    def __init__(
        self, program: Program, variables: Mapping[str, str] | None = None, sandbox: "Sandbox | None" = None
    ) -> None:
        """`variables` are added to the host's environment."""
        self._program, self._variables, self._sandbox = program, variables or {}, sandbox
        self._lock = threading.RLock()
        self._listener: Listener = lambda _: None
        self._process: HostProcess | None = None
        self._successor: HostProcess | None = None
        self._loaded = False
        self._run: _ActiveRun | None = None
        self._tickets: set[int] = set()
        self._breakpoints: SetBreakpoints | None = None
        self._terminal_holder: HostProcess | None = None
        self._transients, self._is_encrypted = Transients(), False

    def start(self, listener: Listener) -> None:
        with self._lock:
            self._listener = listener
            self._current()

    def send(self, command: Command) -> None:
        with self._lock:
            match command:
                case Reload(program):
                    self._reload(program)
                case Stop():
                    self._stop()
                case GrantTerminal():
                    if self._terminal_holder:
                        self._terminal_holder.send(command)
                case SetBreakpoints():
                    self._breakpoints = command
                    for process in filter(None, (self._process, self._successor)):
                        process.send(command)
                case Proceed():
                    if self._run and self._process:
                        self._run.held_at_root &= not command.release
                        self._process.send(command)
                case Run(thread_id):
                    self._current().send(command)
                    db = str(default_store()) if command.is_copy else self._program.db
                    self._run = _ActiveRun(RunState(command.run_id, thread_id), db)
                case Freeze(frozen):
                    for process in filter(None, (self._process, self._successor)):
                        process.freeze(frozen)
                case Verdict() if self._process:
                    self._process.send(command)
                case PreviewEdit() | CopyThread() | ListStore() | ListStacks() | TryCall() | DigestTools():
                    self._tickets.add(command.ticket)
                    self._current().send(command)

    def close(self) -> None:
        with self._lock:
            self._listener = lambda _: None
            process, successor, self._process, self._successor = self._process, self._successor, None, None
            at_rest = self._loaded and (self._run is None or self._run.held_at_root)
        if successor:
            successor.close(gently=False)
        if process:
            process.close(gently=at_rest)
        self._transients.close()

    def _current(self) -> HostProcess:
        """A host that has crashed, or failed to load, is replaced when it is next needed."""
        if self._process is None:
            self._process, self._loaded = self._spawn(self._program), False
        return self._process

    def _spawn(self, program: Program) -> HostProcess:
        process = HostProcess(program, self._variables, self._hear, self._on_exit, self._sandbox)
        if self._breakpoints:
            process.send(self._breakpoints)
        return process

    def _reload(self, program: Program) -> None:
        if self._successor:
            self._successor.kill()
        if self._process and not (self._loaded or self._run or self._tickets) and program == self._program:
            # It would report its load first, be given the run that waits for the reload, and lose it to its successor.
            self._process.kill()
            self._process = None
        self._successor = self._spawn(program)

    def _stop(self) -> None:
        """Only a run that is held at the root is sure to have no node running. Any other ends with its process."""
        if self._run is None or self._process is None:
            return
        self._run.stopping = True
        if self._run.held_at_root:
            self._process.send(Stop())
        else:
            self._run.killed = True
            self._process.kill()

    def _hear(self, process: HostProcess, event: Event) -> None:
        with self._lock:
            if process is self._successor and isinstance(event, Loaded):
                self._promote(process)
            elif process is self._successor and isinstance(event, LoadFailed):
                self._successor = None
            elif process is self._process:
                self._track(event)
            elif process is not self._successor:
                return
            if isinstance(event, TerminalWanted):
                self._terminal_holder = process if event.wanted else None
            self._listener(event)
            if process is self._process and isinstance(event, LoadFailed):
                self._process = None
                self._abandon(Refused(event.message))

    def _track(self, event: Event) -> None:
        run = self._run
        match event:
            case Loaded():
                self._loaded = True
            case Encrypted(thread_id, target):
                self._is_encrypted = True
                self._transients.add(thread_id, target)
            case Reply(ticket):
                self._tickets.discard(ticket)
            case Ended() | Refused() if run and run.killed:
                # The run ended just before the kill. The next must not be sent to a process that is on its way out.
                self._run = self._process = None
                self._abandon(event)
                self._current()
            case Ended() | Refused():
                self._run = None
            case Held(holds) if run:
                run.held_at_root = any(not hold.namespace for hold in holds)
            case _ if run:
                run.state = run.state.after(event)

    def _promote(self, successor: HostProcess) -> None:
        old, self._process, self._successor = self._process, successor, None
        self._program, self._loaded = successor.program, True
        if old and self._run:
            old.close(gently=False)  # It must let go of the thread before the new host may claim it.
        elif old:
            threading.Thread(target=lambda: old.close(gently=True), daemon=True).start()
        self._abandon(Ended(Ending("stopped")))

    def _on_exit(self, process: HostProcess, how: str) -> None:
        with self._lock:
            if process is self._terminal_holder:
                self._terminal_holder = None
                self._listener(TerminalWanted(False))
            run, output = self._run, process.last_output.rstrip()
            failed_load = LoadFailed(f"The host {how} as it loaded the graph.\n{output}".rstrip())
            if process is self._successor:
                self._successor = None
                self._listener(failed_load)
            elif process is not self._process:
                return
            elif run and run.stopping:
                self._process = None
                self._abandon(Ended(Ending("stopped")))
                self._current()
            elif not self._loaded:
                self._hear(process, failed_load)
            else:
                self._process = None
                what, output = f"The host {how}", "" if self._is_encrypted else output
                self._abandon(crash(run.state, run.db, what, output) if run else Refused(f"{what}."))

    def _abandon(self, outcome: Ended | Refused) -> None:
        """Answers for a host that is gone."""
        run, self._run = self._run, None
        while self._tickets:
            self._listener(Reply(self._tickets.pop(), error="The host ended before it answered. Try again."))
        if run:
            self._listener(replace(outcome, run_id=run.state.id))
