"""Records the runs that a watched program begins by itself, and obeys the Backedge that watches it."""

import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from langgraph.checkpoint.base import CheckpointTuple, empty_checkpoint
from langgraph.errors import GraphBubbleUp

from backedge.model import GraphInfo, Launch
from backedge.model.conventions import next_nodes
from backedge.model.notes import Streaming, new_id
from backedge.model.protocol import (
    Abandon,
    Command,
    ListStacks,
    Missed,
    Opened,
    Proceed,
    Reply,
    SetBreakpoints,
    TryCall,
)
from backedge.model.verdicts import Verdict
from backedge.probe import lanes
from backedge.probe.background import in_background, running_loop
from backedge.probe.checks.resumes import Resumption
from backedge.probe.checks.threads import ThreadUses
from backedge.probe.code.describe import structure_of
from backedge.probe.follow.dispatch import follow
from backedge.probe.follow.handler import RunHandler
from backedge.probe.intercept.exchange import end_quietly_at_a_miss
from backedge.probe.intercept.trials import try_call
from backedge.probe.intercept.unanswerable import watch_unanswerable
from backedge.probe.internals import Graph
from backedge.probe.internals.loops import Loop, Saved, checkpointer_of, derived_channels, essential, thread_id_in
from backedge.probe.internals.streams import TokenStream, streaming_of
from backedge.probe.run import outside
from backedge.probe.run.asker import Asker
from backedge.probe.run.gate import Gate
from backedge.probe.run.journal import fault_reason, fault_remark
from backedge.probe.run.recording import Recording
from backedge.probe.run.steering import Steering
from backedge.probe.serde import is_encrypting
from backedge.probe.watch.journal import FELL_BEHIND, SentJournal
from backedge.probe.watch.link import Link

_T = TypeVar("_T")
_Chain = list[tuple[CheckpointTuple, Any]]
"""Checkpoints from a new head back through its ancestors, each with its state."""


class ProgramWatcher:
    """A process has one. The hooks call its public methods, so none of them may raise."""

    def __init__(self, address: str, version: str) -> None:
        """It connects, so it must be made on one of the probe's threads."""
        self._runs: dict[str, Recording] = {}
        self._handlers = weakref.WeakValueDictionary[str, RunHandler]()
        self._models: dict[str, Any] = {}
        self._missed: set[str] = set()
        self._threads = ThreadUses()
        self._link = Link(address, version, self._obey)
        self._breakpoints = self._link.watch.breakpoints
        if self._link.watch.asking:
            end_quietly_at_a_miss()
        else:
            watch_unanswerable()
        self._link.start()
        outside.record_with(lambda: self._guarded(self._open_outside))

    def begin(self, raw_loop: Any, graph: Graph) -> Loop | None:
        return self._guarded(lambda: self._begin(Loop(raw_loop, graph)))

    def refused(self, graph: Graph, config: Mapping[str, Any], error: Exception) -> None:
        """Records a run that LangGraph refused before it loaded a checkpoint, as a thread with an empty one."""

        def record() -> None:
            run, journal = self._open(graph, config, Opened(graph.get_name(), thread_id_in(config)))
            _adopt_empty(run, journal)
            RunHandler(run).end(error)

        self._guarded(record)

    def updated(self, graph: Graph, config: Any, result: Any, count: int) -> None:
        """`update_state` passes through no loop, so what it stored is read back from the program's checkpointer.

        It stored `count` checkpoints, and `result` is the address of the last.
        """

        def read_back() -> None:
            saver, address, chain = checkpointer_of(graph, config), result, _Chain()
            while address and len(chain) <= count + 1 and (saved := saver.get_tuple(address)):
                chain.append((saved, graph.get_state(saved.config).values if derived_channels(graph) else {}))
                address = saved.parent_config
            self._record_update(graph, config, chain, count)

        self._guarded(read_back)

    async def aupdated(self, graph: Graph, config: Any, result: Any, count: int) -> None:
        if not self._link.is_open:
            return
        try:
            saver, address, chain = checkpointer_of(graph, config), result, _Chain()
            while address and len(chain) <= count + 1 and (saved := await saver.aget_tuple(address)):
                chain.append((saved, (await graph.aget_state(saved.config)).values if derived_channels(graph) else {}))
                address = saved.parent_config
        except Exception as error:
            self._report(error)
        else:
            self._guarded(lambda: self._record_update(graph, config, chain, count))

    def _guarded(self, action: Callable[[], _T]) -> _T | None:
        """Does nothing once Backedge has gone."""
        try:
            return action() if self._link.is_open else None
        except Exception as error:
            self._report(error)
            return None

    def _report(self, error: Exception) -> None:
        self._miss(fault_reason(error), lambda: Missed(fault_remark(error)().text))

    def _miss(self, text: str, event: Callable[[], Missed] | None = None) -> None:
        """Says that a run went unrecorded, once for each cause."""
        if text not in self._missed:
            self._missed.add(text)
            self._link.put(None, event or Missed(text))

    def _begin(self, loop: Loop) -> Loop | None:
        name = loop.graph.get_name()
        if loop.is_nested:
            why = "the node that began it has ended, is in another process, or is not recorded itself"
            self._miss(f"A run of the subgraph {name} is not recorded: {why}.")
            return None
        loaded_ids = (loop.loaded_id,) if loop.loaded_id else ()
        opening = Opened(name, loop.thread_id, loaded_ids, loop.is_sync and bool(running_loop()))
        streaming = streaming_of(loop.graph, loop.handlers)
        run, journal = self._open(loop.graph, loop.config, opening, loop.context, streaming)
        try:
            run.first_notes = self._threads.began(loop, run)
            handler = self._handlers[run.id] = _WatchedHandler(run, journal, Resumption(loop))
            if streaming:
                handler.follow_tokens(TokenStream(streaming, loop.handlers))
            return follow(handler, loop)
        except Exception as error:
            run.cut(fault_reason(error))
            raise

    def _open(
        self,
        graph: Graph,
        config: Mapping[str, Any],
        opening: Opened,
        context: object = None,
        streaming: Streaming | None = None,
    ) -> tuple[Recording, SentJournal]:
        """Backedge completes the launch with the command."""
        about: dict[str, Any] = {"program_thread_id": opening.program_thread_id, "streaming": streaming}
        launch = Launch("", structure_of(graph), lane=lanes.PROCESS.current().path, **about)
        run, journal = self._start(launch, replace(opening, is_encrypted=is_encrypting(checkpointer_of(graph, config))))
        run.learn_settings(config, context)
        return run, journal

    def _open_outside(self) -> Recording:
        return self._start(Launch("", GraphInfo("")), Opened("", None, is_outside=True))[0]

    def _start(self, launch: Launch, opening: Opened) -> tuple[Recording, SentJournal]:
        run_id, watch = new_id(), self._link.watch
        journal = SentJournal(self._link, replace(opening, run_id=run_id), self._closed)
        steering = Steering(Gate(run_id, watch.stride, journal.emit), lambda: self._breakpoints)
        asker, models = (Asker(run_id, watch.asking), self._models) if watch.asking else (None, None)
        run = self._runs[run_id] = Recording(journal, launch, steering, asker, models)
        if not self._link.is_open:
            self._obey(None)
        return run, journal

    def _closed(self, run_id: str, reason: str) -> None:
        if (run := self._runs.pop(run_id, None)) and reason:
            run.cut(reason)
        if reason == FELL_BEHIND:
            self._miss(f"{reason} The program went on, and part of it is not recorded.")

    def _record_update(self, graph: Graph, config: Mapping[str, Any], chain: _Chain, count: int) -> None:
        address, ids = chain[0][0].config, tuple(saved.checkpoint["id"] for saved, _ in chain)
        is_inner = bool(address["configurable"].get("checkpoint_ns"))
        opening = Opened(graph.get_name(), thread_id_in(address), ids, updates=count, must_join=is_inner)
        run, journal = self._open(graph, config, opening)
        try:
            for saved, state in reversed(chain):
                _adopt(run, journal, saved, {name: state[name] for name in derived_channels(graph) if name in state})
        except Exception as error:
            run.cut(fault_reason(error))
            raise
        run.end(GraphBubbleUp() if next_nodes(chain[0][0].checkpoint) else None)

    def _obey(self, command: Command | None) -> None:
        """Runs on the link's thread. None says that Backedge has gone, which releases every run."""
        run = self._runs.get(getattr(command, "run_id", ""))
        match command:
            case SetBreakpoints():
                self._breakpoints = command
            case Proceed(stride, release) if run:
                run.steering.gate.proceed(stride, release=release)
            case Verdict() if run and run.asker:
                run.asker.settle(command)
            case Abandon() if run:
                run.cut("Backedge could store no more of the run.")
            case TryCall():
                in_background(partial(self._try, command))
            case ListStacks(ticket):
                handler = self._handlers.get(command.run_id)
                reply = partial(handler.stacks, ticket) if handler else Reply(ticket)
                self._link.put(None, reply, is_urgent=True)
            case None:
                with suppress(KeyError):
                    while True:
                        self._runs.popitem()[1].cut("Backedge has gone, and with it the recording.")

    def _try(self, command: TryCall) -> None:
        self._link.put(None, try_call(command, self._models), is_urgent=True)


class _WatchedHandler(RunHandler):
    """Ends its recording as the root graph's loop closes, since no host is there to do so."""

    def __init__(self, run: Recording, journal: SentJournal, resumption: Resumption) -> None:
        super().__init__(run)
        self._journal, self._resumption = journal, resumption

    def root_closed(self, error: BaseException | None) -> None:
        if not self.run.head_id:  # LangGraph refused the input.
            self.run.guarded(_adopt_empty, self.run, self._journal)
        self.run.guarded(self._note_resume, error)
        self.end(error)

    def _note_resume(self, error: BaseException | None) -> None:
        if note := self._resumption.ignored(error, has_answered=self.checks.has_answered):
            self.run.note(self.run.head_id, note)


def _adopt_empty(run: Recording, journal: SentJournal) -> None:
    """Gives a run that has no checkpoint one on which its failure can be noted."""
    saved = Saved(None, empty_checkpoint(), {"source": "input", "step": -1, "parents": {}}, {})
    journal.adopt("", saved, (), run.launch_notes(saved.checkpoint["id"]))


def _adopt(run: Recording, journal: SentJournal, saved: CheckpointTuple, derived: Mapping[str, Any]) -> None:
    ns, checkpoint = saved.config["configurable"].get("checkpoint_ns") or "", saved.checkpoint
    parent_id = saved.parent_config["configurable"]["checkpoint_id"] if saved.parent_config else None
    values = {**checkpoint["channel_values"], **derived}
    copy = Saved(parent_id, {**checkpoint, "channel_values": values}, essential(saved.metadata), {})
    journal.adopt(ns, copy, saved.pending_writes or (), [] if ns else run.launch_notes(checkpoint["id"], is_new=False))
