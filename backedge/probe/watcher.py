"""Records the runs that a watched program begins by itself, and obeys the Backedge that watches it."""

import os
import shlex
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from langgraph.checkpoint.base import CheckpointTuple

from backedge.errors import BackedgeError
from backedge.model import Ending, Launch, secrets, wire
from backedge.model.conventions import STATUS_CHANNELS, next_nodes
from backedge.model.notes import new_id
from backedge.model.protocol import Began, Command, Event, Proceed, Remark, SetBreakpoints, TryCall, Watch
from backedge.model.replay import Verdict
from backedge.probe import checkin
from backedge.probe.background import in_background, running_loop
from backedge.probe.describe import structure_of
from backedge.probe.dispatch import follow
from backedge.probe.gate import Gate
from backedge.probe.intercept.exchange import Asker, end_quietly_at_a_miss
from backedge.probe.intercept.trials import try_call
from backedge.probe.internals import Graph
from backedge.probe.internals.loops import Loop, Saved, checkpointer_of, derived_channels, essential
from backedge.probe.journal import Journal, catch_up_all
from backedge.probe.level import Level
from backedge.probe.recorder import Recorder
from backedge.probe.recording import Recording, learn_given_secrets, report_fault
from backedge.probe.serde import SERIALIZER
from backedge.store.format import open_store
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver, config_of, key_of

_T = TypeVar("_T")
_Chain = list[tuple[CheckpointTuple, Any]]
"""Checkpoints from a new head back through its ancestors, each with its state."""


class _Lines:
    """Reads a socket line by line. A buffered file has a lock, which a forked child would find held for good."""

    def __init__(self, link: socket.socket) -> None:
        self._link, self._unread = link, bytearray()

    def readline(self) -> bytes:
        searched = 0
        while (end := self._unread.find(b"\n", searched) + 1) == 0 and (more := self._link.recv(2**16)):
            searched = len(self._unread)
            self._unread += more
        line, self._unread = bytes(self._unread[:end]), self._unread[end:]
        return line


class _Link:
    """One process's connection to Backedge. When it ends, every run is released and no new one is recorded."""

    def __init__(self, address: str) -> None:
        self.pid, self.is_open = os.getpid(), True
        self.gates: dict[str, Gate] = {}
        self.asker = Asker(self.emit)
        self.models: dict[str, Any] = {}
        self._sending = threading.Lock()
        self._remarks: set[Remark] = set()
        self._socket = checkin.connect(address, langgraph=checkin.langgraph_version(), records=True)
        commands = wire.read_messages(_Lines(self._socket))  # type: ignore[arg-type]
        if (watch := next(commands, None)) is None:
            raise ConnectionResetError
        self.watch: Watch = watch
        secrets.learn_command(self.watch.command)
        if self.watch.asking:
            end_quietly_at_a_miss()
        self.breakpoints = self.watch.breakpoints
        in_background(lambda: self._receive(commands))

    def emit(self, event: Event) -> None:
        if isinstance(event, Remark):  # Every run may meet the same trouble.
            if event in self._remarks:
                return
            self._remarks.add(event)
        line = wire.encode(event)
        with self._sending, suppress(OSError):
            checkin.send(self._socket, line)

    def forget(self) -> None:
        """A forked child lets go of its parent's socket, so that Backedge sees when the parent ends."""
        self.is_open = False
        with suppress(OSError):
            os.close(self._socket.detach())

    def _receive(self, commands: Iterator[Command]) -> None:
        try:
            for command in commands:
                match command:
                    case SetBreakpoints():
                        self.breakpoints = command
                    case Proceed(stride, release) if gate := self.gates.get(command.run_id):
                        gate.proceed(stride, release=release)
                    case Verdict():
                        self.asker.settle(command)
                    case TryCall():
                        in_background(partial(self._try, command))
        finally:
            self.is_open = False
            self.asker.close()
            for gate in list(self.gates.values()):
                gate.open()

    def _try(self, command: TryCall) -> None:
        self.emit(try_call(command, self.models))


class ProgramWatcher:
    """The hooks call its public methods, so none of them may raise."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._lock = threading.Lock()
        self._link: _Link | None = None
        self._saver: StoreSaver | None = None
        os.register_at_fork(after_in_child=self._forked)

    def begin(self, raw_loop: Any, graph: Graph) -> Loop | None:
        return self._guarded(lambda link: self._begin(link, Loop(raw_loop, graph)))

    def updated(self, graph: Graph, config: Any, result: Any, count: int) -> None:
        """`update_state` passes through no loop, so what it stored is read back from the program's checkpointer.

        It stored `count` checkpoints, and `result` is the address of the last.
        """

        def read_back(link: _Link) -> None:
            saver, address, chain = checkpointer_of(graph, config), result, _Chain()
            while address and len(chain) <= count + 1 and (saved := saver.get_tuple(address)):
                chain.append((saved, graph.get_state(saved.config).values if derived_channels(graph) else {}))
                address = saved.parent_config
            self._store_update(link, graph, chain, count)

        self._guarded(read_back)

    async def aupdated(self, graph: Graph, config: Any, result: Any, count: int) -> None:
        if (link := self._guarded(lambda link: link)) is None:
            return
        try:
            saver, address, chain = checkpointer_of(graph, config), result, _Chain()
            while address and len(chain) <= count + 1 and (saved := await saver.aget_tuple(address)):
                chain.append((saved, (await graph.aget_state(saved.config)).values if derived_channels(graph) else {}))
                address = saved.parent_config
        except Exception as error:
            report_fault(error, link.emit)
        else:
            self._guarded(lambda link: self._store_update(link, graph, chain, count))

    def _guarded(self, action: Callable[[_Link], _T]) -> _T | None:
        """Does nothing once Backedge has gone."""
        try:
            with self._lock:
                link = self._link = self._link or _Link(self._address)
        except (OSError, BackedgeError):
            return None
        try:
            return action(link) if link.is_open else None
        except BackedgeError as error:
            link.emit(Remark(f"{error} The program goes on, and is not recorded."))
        except Exception as error:
            report_fault(error, link.emit)
        return None

    def _forked(self) -> None:
        if self._link:
            self._link.forget()
        self._lock, self._link = threading.Lock(), None

    def _store(self, link: _Link) -> StoreSaver:
        with self._lock:
            self._saver = self._saver or StoreSaver(open_store(Path(link.watch.db)), SERIALIZER)
            return self._saver

    def _thread_of(self, link: _Link, checkpoint_id: str) -> str | None:
        catch_up_all()  # The checkpoint may be waiting in a burst.
        return self._store(link).thread_of(checkpoint_id)

    def _begin(self, link: _Link, loop: Loop) -> Loop | None:
        if loop.is_nested:
            why = "the node that began it has ended, is in another process, or is not recorded itself"
            link.emit(Remark(f"A run of the subgraph {loop.graph.get_name()} is not recorded: {why}."))
            return None
        learn_given_secrets(loop.config, loop.context)
        thread_id = loop.loaded_id and self._thread_of(link, loop.loaded_id)
        run = self._new_run(link, loop.graph, thread_id, loop.thread_id, loop.is_sync and running_loop() is not None)
        recorder = Recorder(run)

        def end(error: BaseException | None) -> None:
            ending = run.ending(error, recorder.failure_of)
            recorder.forget()
            self._end(link, run, ending)

        def attach(level: Level) -> None:
            level.loop.copy_saves()
            if level.caller is None:
                level.on_close = end
            if loaded_id := level.loop.loaded_id:
                if self._thread_of(link, loaded_id) != run.journal.thread_id:
                    level.adopt()
                level.resume(loaded_id, holds=level.caller is None)

        run.attach = attach
        try:
            return follow(recorder, loop)
        except BaseException:
            self._end(link, run, Ending("stopped"))
            raise

    def _new_run(
        self, link: _Link, graph: Graph, thread_id: str | None, program_thread_id: str | None, blocks_loop: bool = False
    ) -> Recording:
        """With no `thread_id`, it starts a new thread, whatever the program calls its own."""
        saver, command, run_id = self._store(link), link.watch.command, new_id()
        journal = Journal(saver, Notebook(saver.file), thread_id or new_id())
        launch = Launch(shlex.join(command), structure_of(graph), {}, command, link.watch.folder, program_thread_id)
        launch = replace(launch, command_started_at=link.watch.started_at)
        gate = link.gates[run_id] = Gate(run_id, link.watch.stride, link.emit)
        if not link.is_open:
            gate.open()
        run = Recording(journal, launch, gate, link.emit, lambda: link.breakpoints, link.asker, link.watch.asking)
        run.models = link.models if run.asking else None
        run.on_first_checkpoint = lambda: run.emit(
            Began(journal.thread_id, launch.graph, link.pid, program_thread_id, blocks_loop)
        )
        if thread_id:
            run.continue_launches()
        return run

    def _end(self, link: _Link, run: Recording, ending: Ending) -> None:
        if link.pid == os.getpid():
            ended = run.end(ending if run.has_begun else None)
            link.gates.pop(run.id, None)
            if ended:
                link.emit(ended)

    def _store_update(self, link: _Link, graph: Graph, chain: _Chain, count: int) -> None:
        threads = [self._thread_of(link, saved.checkpoint["id"]) for saved, _ in chain]
        known = next((index for index, thread_id in enumerate(threads) if thread_id), None)
        program_thread_id, ns, _ = key_of(chain[0][0].config)
        if known == 0 or (ns and known is None):
            return  # The subgraph's own `update_state` has recorded it, or the next run will.
        run = self._new_run(link, graph, None if known is None else threads[known], program_thread_id)
        try:
            for index in range(min(count, len(chain) - 1) if known is None else known, -1, -1):
                saved, state = chain[index]
                if index != known:
                    _store_checkpoint(run, saved, derived_channels(graph), state)
                _store_new_writes(run.journal, saved)
        finally:
            self._end(link, run, Ending("paused" if next_nodes(chain[0][0].checkpoint) else "finished"))


def _store_checkpoint(run: Recording, saved: CheckpointTuple, derived: Iterable[str], state: dict[str, Any]) -> None:
    _, ns, checkpoint_id = key_of(saved.config)
    values = saved.checkpoint["channel_values"] | {name: state[name] for name in derived if name in state}
    parent_id = key_of(saved.parent_config)[2] if saved.parent_config else None
    if not ns:
        run.note_launch(checkpoint_id)
    copy = Saved(parent_id, {**saved.checkpoint, "channel_values": values}, essential(saved.metadata), {})
    run.journal.save(ns, copy, {})
    run.stored(ns, checkpoint_id)


def _store_new_writes(journal: Journal, saved: CheckpointTuple) -> None:
    _, ns, checkpoint_id = key_of(saved.config)
    recorded = journal.saver.get_tuple(config_of(journal.thread_id, ns, checkpoint_id))
    known = (recorded.pending_writes if recorded else None) or ()
    finished = {task_id for task_id, channel, _ in known if channel not in STATUS_CHANNELS}
    present = {write[:2] for write in known}
    new = [write for write in saved.pending_writes or () if write[0] not in finished and write[:2] not in present]
    journal.save_pending(ns, checkpoint_id, new)
