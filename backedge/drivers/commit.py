"""Stores one batch of what a watched command's probes have sent."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from backedge.base.generated import IdSet
from backedge.drivers.masking import EventMask
from backedge.drivers.outside import OutsideCalls
from backedge.drivers.processes import died_in
from backedge.drivers.seeds import seed_notes
from backedge.errors import BackedgeError
from backedge.model import Ending, Launch
from backedge.model.msgpack import unpack
from backedge.model.notes import new_id
from backedge.model.packing import pack
from backedge.model.protocol import (
    Began,
    Command,
    Encrypted,
    Ended,
    Event,
    Leaving,
    Listener,
    Missed,
    Opened,
    Output,
    Remark,
    Reply,
    Revealed,
    RunMessage,
    Stored,
    Token,
)
from backedge.model.records import PackedCheckpoint, PackedNote, Record
from backedge.model.runs import RunState
from backedge.model.secrets import Secrets, given
from backedge.model.verdicts import Asked, Blocked, MadeIds
from backedge.model.wire import RecordCodec, Records
from backedge.store.contents import ContentWriter, writing
from backedge.store.notebook import Notebook
from backedge.store.upkeep import purge
from backedge.store.writer import ThreadWriter, thread_of

_REMEMBERED_THREADS = 1_000
"""So many threads keep their secrets between runs. Any other learns them again, from where its stored masks stand."""
_OPEN = Ending("unfinished", at=0.0)


@dataclass(frozen=True)
class Launcher:
    """How the command was started."""

    command: tuple[str, ...]
    folder: str
    started_at: float
    keeps_secrets: bool
    is_shown: bool
    """Whether a screen shows its output and its tokens."""
    is_rerun: bool = False
    """Whether it is answered from a recording, and so goes on from no thread of an earlier command."""


@dataclass(frozen=True)
class Gone:
    """A process's connection has ended."""

    was_let_go: bool = False
    """The process lives on after the command."""
    was_stopped: bool = False
    """Backedge has ended the command."""


@dataclass(eq=False)
class Process:
    """One of the command's processes that records runs."""

    pid: int
    send: Callable[[Command], None]
    is_leaving: bool = False


Batch = list[tuple[Any, Any]]
"""Messages, each with its `Process` if it has one. None ends the last batch."""


@dataclass(eq=False)
class WatchedRun:
    """A run that has been opened, and has not ended."""

    process: Process
    opening: Opened
    writer: ThreadWriter
    state: RunState
    cut: str
    """Why the thread that it joined is not whole."""
    mask: EventMask
    made: set[str] | None
    """The ids of its checkpoints, if it goes on from what the program stored before this command."""
    revealed: int = 0
    codec: RecordCodec = field(default_factory=RecordCodec)
    head_id: str = ""
    """The root graph's newest checkpoint."""
    marked_id: str = ""
    """The checkpoint that is noted as unfinished, as of the last commit."""
    has_begun: bool = False


class Commit:
    """Stores one batch of messages. Nothing that it does to a run's public state counts until it has committed."""

    _contents: ContentWriter

    def __init__(
        self,
        notebook: Notebook,
        runs: dict[str, WatchedRun],
        secrets: dict[str, Secrets],
        made: IdSet,
        outside: OutsideCalls,
        launcher: Launcher,
        warn: Listener,
    ) -> None:
        """`warn` is told at once, before anything is committed, of a thread that its program encrypts."""
        self._notebook, self._runs, self._secrets, self._launcher, self._warn = notebook, runs, secrets, launcher, warn
        self._made, self._outside, self._has_scrubbed = made, outside, False
        self._revealed: list[tuple[str, str]] = []
        self._events: list[Event] = []
        self._begun: set[WatchedRun] = set()
        self._ended: set[WatchedRun] = set()
        self._moved: dict[WatchedRun, None] = {}
        self._written: set[str] = set()
        """The threads that it has added to, whose launches cannot be read back yet."""

    def store(self, batch: Batch) -> list[Event]:
        """Returns the events to pass on."""
        with writing(self._notebook.file) as self._contents:
            for process, message in batch:
                self._apply(process, message)
            for run in self._moved:
                self._mark(run)
                if run.head_id:
                    self._outside.follow(run.writer, run.head_id)
            self._outside.write(self._contents)
        for run in self._moved:
            run.has_begun, run.marked_id = run.has_begun or run in self._begun, run.head_id
        for run in self._ended:
            del self._runs[run.state.id]
        if self._has_scrubbed:
            with suppress(BackedgeError):
                purge(self._notebook.file)
        return [Revealed(tuple(self._revealed)), *self._events] if self._revealed else self._events

    def _apply(self, process: Process, message: Any) -> None:
        run = self._runs.get(getattr(message, "run_id", ""))
        match message:
            case _ if self._outside.claims(message):
                self._events += self._outside.take(message)
            case Opened():
                self._open(process, message)
            case Leaving():
                process.is_leaving = True
            case Gone():
                for each in [each for each in self._runs.values() if each.process is process]:
                    self._end(each, _broken_off(each, message))
            case MadeIds(ids):
                self._made.add(*ids)
                self._events += [message] if self._launcher.is_rerun else []
            case Remark() | Output():
                self._events.append(message)
            case Reply():
                self._events += EventMask(Secrets(given()))(message)
            case _ if run is None or run in self._ended or (isinstance(message, Token) and not self._launcher.is_shown):
                pass
            case Records(items):
                self._write(run, [*map(self._completed, run.codec.decode(items))])
            case Ended(ending):
                self._end(run, ending)
            case Asked() | Blocked():
                self._tell(run, replace(message, thread_id=run.state.thread_id))
            case RunMessage():
                self._tell(run, message)

    def _open(self, process: Process, opening: Opened) -> None:
        joined = ((thread_of(self._notebook.file, each), each) for each in opening.loaded_ids)
        thread_id, known_id = next((each for each in joined if each[0]), (None, ""))
        is_older = bool(opening.loaded_ids) and not (thread_id and self._is_of_this_command(thread_id))
        if is_older and self._launcher.is_rerun:
            thread_id, known_id = None, ""
        if opening.updates and (known_id == opening.loaded_ids[0] or (opening.must_join and not thread_id)):
            return  # The subgraph's own `update_state` has been recorded, or the next run will record it.
        cuts = [each.cut for each in self._notebook.endings(thread_id, known_id)] if thread_id else []
        state = RunState(opening.run_id, thread_id or new_id())
        if opening.is_encrypted:
            self._warn(Encrypted(state.thread_id))
        secrets = self._secrets.pop(state.thread_id, None) or Secrets(given())
        is_copy = not self._launcher.keeps_secrets
        writer = ThreadWriter(self._notebook, state.thread_id, secrets, is_copy=is_copy, made=self._made)
        cut, made = next(filter(None, cuts), ""), set(opening.loaded_ids[: opening.updates]) if is_older else None
        self._runs[state.id] = WatchedRun(process, opening, writer, state, cut, EventMask(secrets), made)

    def _is_of_this_command(self, thread_id: str) -> bool:
        if thread_id in self._written:
            return True
        body = self._notebook.last_launch_body(thread_id)
        launch = body and self._notebook.read(thread_id, Launch.__name__, body)
        return isinstance(launch, Launch) and launch.command_started_at == self._launcher.started_at

    def _completed(self, record: Record) -> Record:
        """Adds the command to a launch."""
        if isinstance(record, PackedCheckpoint) and record.notes:
            return record._replace(notes=[*map(self._completed, record.notes)])  # type: ignore[list-item]
        if isinstance(record, PackedNote) and record.kind == Launch.__name__:
            command, folder, started_at = self._launcher.command, self._launcher.folder, self._launcher.started_at
            fields = {
                "target": shlex.join(command),
                "command": command,
                "folder": folder,
                "command_started_at": started_at,
            }
            return record._replace(fields=pack(unpack(record.fields) | fields))
        return record

    def _write(self, run: WatchedRun, records: list[Record]) -> None:
        seeds = () if run.made is None else seed_notes(records, run.made, self._launcher.started_at)
        run.writer.write(self._contents, [*records, *seeds])
        self._written.add(run.state.thread_id)
        if self._launcher.is_shown:
            self._revealed += run.writer.secrets.own(run.revealed)
            run.revealed = run.writer.secrets.count()
        checkpoints = [each for each in records if isinstance(each, PackedCheckpoint)]
        run.head_id = next((each.id for each in reversed(checkpoints) if not each.ns), run.head_id)
        new_ids = [each.id for each in checkpoints if not each.is_loaded or run.opening.updates]
        self._moved[run] = None
        if new_ids or run.has_begun or run in self._begun:
            self._tell(run, Stored(max(new_ids, default=None), run_id=run.state.id))

    def _tell(self, run: WatchedRun, event: Any) -> None:
        if not (run.has_begun or run in self._begun):
            self._begun.add(run)
            self._moved[run], opening = None, run.opening
            about = opening.graph, run.process.pid, opening.program_thread_id, opening.blocks_loop
            self._events.append(Began(run.state.thread_id, *about, run_id=run.state.id))
        run.state = run.state.after(event)
        self._events += run.mask(event)

    def _end(self, run: WatchedRun, ending: Ending) -> None:
        if run in self._ended:
            return
        ending = replace(ending, cut=ending.cut or run.cut)
        self._ended.add(run)
        self._moved[run] = None
        if run.head_id:
            run.writer.write(self._contents, [PackedNote.of(run.head_id, ending)])
        self._has_scrubbed |= run.writer.scrub(self._contents)
        if run.writer.secrets.count():
            self._secrets[run.state.thread_id] = run.writer.secrets
            if len(self._secrets) > _REMEMBERED_THREADS:
                del self._secrets[next(iter(self._secrets))]
        if run.head_id or run.has_begun or run in self._begun:
            self._tell(run, Ended(ending, bool(run.head_id), run_id=run.state.id))
        elif ending.cut:
            self._events.append(Missed(f"A run of {run.opening.graph} is not recorded. {ending.cut}"))

    def _mark(self, run: WatchedRun) -> None:
        """Keeps the head of a run that goes on noted as unfinished, in case nothing more of it is ever stored."""
        wanted = "" if run in self._ended else run.head_id
        if run.marked_id not in ("", wanted):
            run.writer.retract(self._contents, PackedNote.of(run.marked_id, _OPEN))
        if wanted not in ("", run.marked_id):
            run.writer.write(self._contents, [PackedNote.of(wanted, _OPEN)])


def _broken_off(run: WatchedRun, gone: Gone) -> Ending:
    """Returns the ending of a run whose process has ended first."""
    if gone.was_let_go:
        return Ending("stopped", cut="The command ended while another of its processes was still running this.")
    if gone.was_stopped or (run.process.is_leaving and not run.state.tasks):
        return Ending("stopped")
    if run.process.is_leaving:
        return Ending("failed", died_in(run.state, "The program ended"))
    failure = died_in(run.state, "The program was killed or crashed", is_certain=False)
    return Ending("failed", failure, cut="The program died, and what it did in its last moments may be missing.")
