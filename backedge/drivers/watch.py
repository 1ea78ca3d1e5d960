"""Starts any command with the probe in its Python processes, and drives the runs that they begin."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from backedge import probe
from backedge.base.paths import SALT_VARIABLE, is_default_store, salt
from backedge.base.text import plural
from backedge.drivers.commit import Launcher
from backedge.drivers.intake import Intake
from backedge.drivers.masking import EventMask, masking
from backedge.drivers.probes import Probes
from backedge.drivers.processes import GRACE_SECONDS, ProcessGroup
from backedge.drivers.pseudoterminal import IF_ORPHANED, Pseudoterminal, take_control
from backedge.errors import BackedgeError
from backedge.model.credentials import in_command
from backedge.model.protocol import (
    ANY_DEPTH,
    Ability,
    Command,
    Encrypted,
    Ended,
    Event,
    Exited,
    Freeze,
    Listener,
    ListStacks,
    Output,
    Proceed,
    Remark,
    Resize,
    Revealed,
    SetBreakpoints,
    Stride,
    TryCall,
    Type,
    Watch,
)
from backedge.model.secrets import Secrets, given
from backedge.model.verdicts import Asking, Verdict
from backedge.probe.greeting import ADDRESS_VARIABLE, RERUN_VARIABLE
from backedge.store.transient import Transients

if TYPE_CHECKING:
    from backedge.drivers.sandbox.sandbox import Sandbox

_BOOT = Path(probe.__file__).parent / "boot"
_OF_OUR_TERMINAL = ("COLUMNS", "LINES", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")
_ENCRYPTED = (
    "The program encrypts its checkpoints, so its threads are erased when Backedge ends. "
    "`record --out FILE` and `export` write them to a file, in clear."
)


@dataclass(frozen=True)
class Rerun:
    """How to start a command whose calls are answered from a recording."""

    asking: Asking
    variables: Mapping[str, str] = field(default_factory=dict)
    folder: str | None = None
    stdout: int | None = None
    sandbox: "Sandbox | None" = None


class WatchDriver:
    def __init__(
        self,
        command: Sequence[str],
        db: str,
        *,
        hold: bool = False,
        inherit: bool = False,
        rerun: Rerun | None = None,
        keeps_secrets: bool = False,
    ) -> None:
        """`hold` holds each run before its first node. With `inherit`, the command keeps this process's terminal.

        Otherwise it gets one of its own, which `Output` shows and `Type` types into. With `keeps_secrets`, states
        are stored unmasked.
        """
        given().learn(in_command(command))
        self._rerun, self._cwd = rerun, Path((rerun and rerun.folder) or Path.cwd())
        if not self._cwd.is_dir():
            raise BackedgeError(f"The command ran in {self._cwd}, which is not a folder here.")
        if shutil.which(self._cwd / command[0] if os.sep in command[0] else command[0]) is None:
            hint = f" Give its interpreter too: -- python {command[0]}" if command[0].endswith(".py") else ""
            raise BackedgeError(f"{command[0]} is not a command that can be run.{hint}")
        steering = {Ability.STEP, Ability.STEP_INTO, Ability.WATCH, Ability.STACKS}
        self.abilities = frozenset(steering if inherit else {*steering, Ability.TYPE})
        self._command, self._db, self._inherit = tuple(command), db, inherit
        self._stride = Stride(ANY_DEPTH if hold else -1)
        self._breakpoints = SetBreakpoints((), stop_when_stuck=False)
        self._listener: Listener = lambda _: None
        self._probes: Probes | None = None
        self._intake: Intake | None = None
        self._keeps_secrets, self._transients = keeps_secrets, Transients()
        self._process: ProcessGroup | subprocess.Popen[bytes] | None = None
        self._terminal: Pseudoterminal | None = None
        self._size = Resize(80, 24)
        self._exited = threading.Event()

    def start(self, listener: Listener) -> None:
        self._listener = masking(listener, EventMask(Secrets(given())))

        def hear(event: Event) -> None:
            """The intake has masked the events of each run with its thread's secrets."""
            if isinstance(event, Ended):
                self._report_stopped([event.run_id])
            if isinstance(event, Encrypted) and is_default_store(Path(self._db)):
                self._transients.add(event.thread_id)
                listener(event)
                listener(Remark(_ENCRYPTED))
            elif isinstance(event, Revealed | Remark | Output):
                self._listener(event)
            else:
                listener(event)

        launcher = Launcher(
            self._command, str(self._cwd), time.time(), self._keeps_secrets, not self._inherit, self._rerun is not None
        )
        self._intake = intake = Intake(self._db, launcher, hear)
        watch = Watch(self._stride, self._breakpoints, self._rerun.asking if self._rerun else None)
        self._probes = probes = Probes(watch, intake, self._listener)
        try:
            self._process = self._spawn(probes.address)
        except OSError as error:
            probes.close()
            raise BackedgeError(f"{self._command[0]} cannot be run: {error.strerror}.") from error
        threading.Thread(target=self._reap, args=(self._process, probes), daemon=True).start()

    def send(self, command: Command) -> None:
        match command:
            case SetBreakpoints():
                self._breakpoints = command
                if self._probes:
                    self._probes.set_breakpoints(command)
            case Proceed() | Verdict() | TryCall() | ListStacks() if self._probes:
                self._probes.send(command.run_id, command)
            case Type() | Resize() if self._terminal:
                self._terminal.send(command)
            case Resize():
                self._size = command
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
        if self._probes:
            self._probes.are_stopped = True
        for number in (signal.SIGINT, signal.SIGKILL) if self._process else ():
            if not self._exited.is_set():
                self.signal(number)
                self._exited.wait(2 * GRACE_SECONDS)
        if isinstance(self._process, ProcessGroup):
            self._process.end()
        self._transients.close()

    def _spawn(self, address: str) -> ProcessGroup | subprocess.Popen[bytes]:
        path = os.pathsep.join(filter(None, [str(_BOOT), os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": path, ADDRESS_VARIABLE: address, SALT_VARIABLE: salt()}
        environment |= {**self._rerun.variables, RERUN_VARIABLE: "1"} if self._rerun else {}
        sandbox = self._rerun and self._rerun.sandbox
        command = sandbox.wrap(self._command, Path(address).parent) if sandbox else self._command
        if self._inherit:
            stdout = self._rerun.stdout if self._rerun else None
            return subprocess.Popen(command, env=environment, stdout=stdout, close_fds=False)
        self._terminal = Pseudoterminal(self._after_its_secrets, self._size)
        environment = {name: value for name, value in environment.items() if name not in _OF_OUR_TERMINAL}
        with closing(self._terminal.device) as device:
            return ProcessGroup(
                command,
                if_orphaned=IF_ORPHANED,
                keeps=self._terminal.controller,
                cwd=self._cwd,
                stdin=device,
                stdout=device,
                stderr=device,
                env=environment | {"TERM": "xterm-256color"},
                preexec_fn=take_control,
            )

    def _after_its_secrets(self, output: Output) -> None:
        """Output travels apart from what a run says is secret, and must not overtake it."""
        assert self._intake
        self._intake.put(None, [output], len(output.text))

    def _report_stopped(self, run_ids: Collection[str] | None = None) -> None:
        if self._rerun and self._rerun.sandbox:
            for each in self._rerun.sandbox.take_stopped(run_ids):
                self._listener(each)

    def _reap(self, process: ProcessGroup | subprocess.Popen[bytes], probes: Probes) -> None:
        status = process.wait()
        if self._terminal:
            self._terminal.finish()
        probes.close()
        self._report_stopped()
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
