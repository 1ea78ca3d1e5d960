"""One run of a graph, from an input, an answer or a fork until it ends."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import replace
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata, CheckpointTuple
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from backedge.errors import BackedgeError
from backedge.model import START, Edited, Ending, Failure, Launch, Rebuilt
from backedge.model.codec import Packed
from backedge.model.conventions import namespace_of, next_nodes
from backedge.model.protocol import Ended, Fork, Hold, Listener, Refused, Resume, Run, SetBreakpoints, Start, Stored
from backedge.probe.breakpoints import Arrival, Breakpoints
from backedge.probe.checks.tasks import Probes
from backedge.probe.gate import Gate, Wait, wait_async
from backedge.probe.host.edits import check_edits, store_edits
from backedge.probe.host.hosted import Hosted
from backedge.probe.host.preconditions import check_fork, check_input, check_resume
from backedge.probe.host.saver import WatchedSaver
from backedge.probe.internals import hosting as internals
from backedge.probe.journal import Journal
from backedge.probe.positions import Positions
from backedge.probe.recorder import Recorder, as_text
from backedge.probe.serde import SERIALIZER


class GraphRun:
    """The root graph is held by not reading its stream. A subgraph is held by not returning from its save."""

    def __init__(self, hosted: Hosted, command: Run, breakpoints: SetBreakpoints, emit: Listener) -> None:
        self._hosted, self._command, self._emit = hosted, command, emit
        self.gate = Gate(command.stride, emit)
        self.breakpoints = Breakpoints(breakpoints, hosted.info, command.visits)
        self._positions = Positions()
        self._journal = Journal(hosted.storage.notebook, command.thread_id, lambda: emit(Stored()))
        self._probes = Probes(hosted.info, self._positions, self._journal.add)
        self.recorder = Recorder(self._journal, self._positions, self.gate, self._probes, emit)
        self._graph = hosted.graph.copy({"checkpointer": WatchedSaver(hosted.storage.saver, self)})
        self._stored_ids: set[str] = set()
        self._root_arrival: Arrival | None = None
        self._storage_error: Exception | None = None
        self._has_next = False

    async def run(self) -> Ended | Refused:
        try:
            with self._hosted.storage.claim(self._command.thread_id):
                await self._stream(*await self._begin())
            return self._end(Ending("paused" if self._has_next else "finished"))
        except asyncio.CancelledError:
            return self._end(Ending("stopped"))
        except Exception as error:
            failure = self.recorder.failure_of(error)
            if isinstance(error, GraphRecursionError):
                limit = failure.message.partition(" without")[0]
                failure = Failure(f"{limit} before the graph ended. --recursion-limit raises it.", node=failure.node)
            if not self._stored_ids and not self.recorder.any_started and not self._is_resumed_failure(error):
                return Refused(failure.message)
            return self._end(Ending("failed", failure))
        finally:
            self.gate.open()
            self._journal.close()

    def loaded(self, saved: CheckpointTuple) -> None:
        if self._is_ours(saved.config):
            self._positions.load(saved.config["configurable"].get("checkpoint_ns", ""), saved.checkpoint)

    def storing(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        """Notes go first, so that whoever finds the checkpoint finds them too."""
        if not self._is_ours(config):
            return
        if not self._stored_ids:
            self._note_launch(checkpoint["id"])
        fork = self._command.action
        if isinstance(fork, Fork) and metadata.get("source") == "update" and not self._stored_ids:
            self._journal.add(checkpoint["id"], self._edited(fork, next_nodes(checkpoint)))
        self._probes.storing(config["configurable"], checkpoint)
        self._journal.flush()

    def stored(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, changed: Collection[str]
    ) -> Iterator[Wait]:
        if not self._is_ours(config):
            return
        ns, by_step = config["configurable"]["checkpoint_ns"], metadata.get("source") == "loop"
        self._stored_ids.add(checkpoint["id"])
        arrival = self._positions.arrive(ns, checkpoint, changed, by_step=by_step)
        if not ns:
            self._root_arrival = arrival
            return
        self._emit(Stored())
        if by_step:  # LangGraph does not wait for the other kinds of save.
            yield from self._waits(arrival)

    @contextmanager
    def storage(self) -> Iterator[None]:
        try:
            with self._hosted.storage.explained():
                yield
        except Exception as error:
            self._storage_error = error
            raise

    async def _begin(self) -> tuple[Any, RunnableConfig]:
        """The input and config for the stream. Raises where the run must not start."""
        action, thread_id = self._command.action, self._command.thread_id
        if isinstance(action, Start):
            check_input(self._hosted, action.input)
            return action.input, self._hosted.config(thread_id)
        if isinstance(action, Resume):
            waiting = check_resume(self._hosted, thread_id, action)
            answer = self._hosted.resume_value(action.answers, len(waiting))
            # By thread id alone: naming the head's checkpoint would fork it.
            return Command(resume=answer) if action.answers else None, self._hosted.config(thread_id)
        config = self._hosted.config(thread_id, action.place)
        saved = check_fork(self._hosted, config)
        if action.edits:
            checked = check_edits(self._graph, self._hosted.info, config, saved, action)
            edited = await asyncio.to_thread(
                store_edits, self._graph, config, saved, action, checked.writes, asyncio.run
            )
            place = replace(action.place, checkpoint_id=edited["configurable"]["checkpoint_id"])
            return None, self._hosted.config(thread_id, place)
        return None, internals.forked(self._graph, config, saved)

    async def _stream(self, graph_input: Any, config: RunnableConfig) -> None:
        callbacks = [self.recorder, *([internals.streaming_request()] if self._command.stream_tokens else [])]
        taps = internals.taps(
            self._graph.store, self._note_custom, self._note_deltas if self._hosted.has_deltas else None
        )
        config = merge_configs(config, {"callbacks": callbacks, "configurable": taps})
        context = self._hosted.context
        stream = self._graph.astream(graph_input, config, context=context, stream_mode="checkpoints", durability="sync")
        async with aclosing(cast(AsyncGenerator[dict[str, Any]], stream)) as events:
            async for event in events:
                await self._at_root(event)

    async def _at_root(self, event: dict[str, Any]) -> None:
        checkpoint_id = event["config"]["configurable"]["checkpoint_id"]
        # The save of an input or a fork has been scheduled, and may not have had its turn.
        while event["metadata"].get("source") != "loop" and (self._positions.checkpoint_id("") or "") < checkpoint_id:
            if self._storage_error:
                raise self._storage_error
            await asyncio.sleep(0)
        self._has_next = bool(event["next"])
        self._journal.flush()
        self._emit(Stored(checkpoint_id))
        arrival, self._root_arrival = self._root_arrival, None
        values = event["values"] if isinstance(event["values"], dict) else {}
        if arrival and arrival.checkpoint_id == checkpoint_id:
            await wait_async(self._waits(replace(arrival, next=tuple(event["next"]), values=values)))
        else:
            self.breakpoints.prime(values)

    def _waits(self, arrival: Arrival) -> Iterator[Wait]:
        reason = self.breakpoints.reason(arrival)
        graph = self._hosted.info.at(arrival.namespace)
        stops_itself = graph and (
            set(graph.interrupt_before) & set(arrival.next) or set(graph.interrupt_after) & set(arrival.ran)
        )
        at_an_end = not arrival.next and not (reason and arrival.ns)
        if not (stops_itself or at_an_end or arrival.next == (START,)):
            # A subgraph that lingers uses up the time limit of the step that it is part of.
            may_linger = not arrival.ns or not self._hosted.has_time_limits
            hold = Hold(arrival.checkpoint_id, arrival.namespace, reason)
            yield from self.gate.waits(hold, arrival.ns, may_linger=may_linger)

    def _end(self, ending: Ending) -> Ended:
        head_id = self._positions.checkpoint_id("")
        if head_id is None:
            return Ended(ending, noted=False)
        self._journal.add(head_id, ending)
        try:
            self._journal.flush()
        except BackedgeError:
            return Ended(ending, noted=False)
        return Ended(ending)

    def _is_resumed_failure(self, error: Exception) -> bool:
        """The graph failed again before any task started, as when its state does not pass its own validation."""
        return isinstance(self._command.action, Resume) and not isinstance(error, BackedgeError)

    def _is_ours(self, config: Mapping[str, Any]) -> bool:
        """A node may use the checkpointer for other threads."""
        return str(config["configurable"].get("thread_id")) == self._command.thread_id

    def _note_launch(self, checkpoint_id: str) -> None:
        program = self._hosted.program
        launch = Launch(program.target, self._hosted.info, dict(program.settings))
        earlier = list(self._hosted.storage.notebook.launches(self._command.thread_id).values())
        if earlier[-1:] != [launch]:
            self._journal.add(checkpoint_id, launch)

    def _edited(self, fork: Fork, upcoming: tuple[str, ...]) -> Edited:
        graph = self._hosted.info.at(namespace_of(fork.place.ns))
        possible = {*fork.routes, *(edge.link for edge in (graph.edges if graph else ()))}
        links = [(author, node) for author in fork.authors for node in dict.fromkeys(upcoming)]
        routes = tuple(link for link in links if len(fork.authors) == 1 or link in possible)
        return Edited(tuple(edit.channel for edit in fork.edits), routes)

    def _note_custom(self, chunk: Any) -> None:
        if task := self.recorder.current_task():
            task.log.add("custom", as_text(chunk))

    def _note_deltas(self, event: dict[str, Any]) -> None:
        where = event["config"]["configurable"]
        graph = self._hosted.info.at(namespace_of(where.get("checkpoint_ns", "")))
        if graph is None or not isinstance(event["values"], dict):
            return
        for name, channel in (graph.channels or {}).items():
            if channel.kind == "DeltaChannel" and name in event["values"]:
                value = Packed(*SERIALIZER.dumps_typed(event["values"][name]))
                self._journal.add(where["checkpoint_id"], Rebuilt(name, value))
