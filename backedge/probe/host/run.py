"""One hosted run of a graph, from an input, an answer or a fork until it ends. The probe watches it like any other."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import Checkpoint, CheckpointMetadata
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from backedge.errors import BackedgeError
from backedge.model import Edited, Failure, Launch
from backedge.model.conventions import namespace_of, next_nodes
from backedge.model.protocol import (
    Encrypted,
    Ended,
    Fork,
    Listener,
    Refused,
    Reply,
    Restore,
    Resume,
    Run,
    SetBreakpoints,
    Start,
)
from backedge.probe.code.failures import failure_of
from backedge.probe.follow.handler import RunHandler
from backedge.probe.host.edits import check_edits, store_edits
from backedge.probe.host.factories import RunOnLoop
from backedge.probe.host.hosted import Hosted
from backedge.probe.host.journal import StoreJournal
from backedge.probe.host.modes import Mode, is_cured_by, needs_async
from backedge.probe.host.preconditions import check_fork, check_input, check_resume
from backedge.probe.host.recorded import recorded_input, restore
from backedge.probe.host.saver import HostSaver
from backedge.probe.intercept.freezing import from_stored
from backedge.probe.internals.hosting import forked
from backedge.probe.internals.loops import streaming_request
from backedge.probe.run.asker import Asker
from backedge.probe.run.gate import Gate
from backedge.probe.run.recording import Recording, is_failure
from backedge.probe.run.steering import Steering
from backedge.store.saver import StoreSaver


class HostedRun:
    """It can be steered and stopped from any thread, as soon as it is asked for."""

    def __init__(self, command: Run, emit: Listener, breakpoints: Callable[[], SetBreakpoints]) -> None:
        self.command, self.gate = command, Gate(command.run_id, command.stride, emit)
        self.asker = Asker(command.run_id, command.asking) if command.asking else None
        self._emit, self._breakpoints = emit, breakpoints
        self._cancel: Callable[[], object] = lambda: None

    def stacks(self, ticket: int) -> Reply:
        return self._handler.stacks(ticket)

    def stop(self) -> None:
        """A sync node that is running is left to finish."""
        self.gate.stop()
        if self.asker:
            self.asker.close("The run was stopped.")
        with suppress(RuntimeError):  # The event loop has closed.
            self._cancel()

    def execute(self, loaded: Hosted, on_loop: RunOnLoop) -> Ended | Refused:
        """Runs a sync graph on the calling thread. SystemExit and KeyboardInterrupt pass through."""
        with ExitStack() as resources:
            try:
                self._hosted = resources.enter_context(loaded.for_run(self.command))
                self._prepare()
            except Exception as error:
                return self._refusal(failure_of(error))
            resources.callback(self._handler.forget)
            resources.callback(self._journal.close)
            return self._conclude(self._attempt(on_loop))

    def _prepare(self) -> None:
        hosted, storage = self._hosted, self._hosted.storage
        saver = storage.saver if isinstance(storage.saver, StoreSaver) else HostSaver(storage.saver, storage.explained)
        launch = Launch(hosted.program.target, hosted.info, dict(hosted.program.settings), routing=hosted.routing)
        self._graph = hosted.graph.copy({"checkpointer": HostSaver(storage.saver, storage.explained, self._branching)})
        self._mode: Mode = hosted.program.mode or (
            "async" if hosted.prefers_async or needs_async(hosted.graph) else "sync"
        )
        command = self.command
        steering = Steering(
            self.gate, self._breakpoints, Counter(command.visits), command.most_steps, not hosted.has_time_limits
        )
        self._journal = StoreJournal(saver, storage.thread_writer(command.thread_id), command.run_id, self._emit)
        self._run = Recording(self._journal, launch, steering, self.asker, hosted.models, is_hosted=True)
        self._run.learn_settings(hosted.base_config, hosted.context)
        self._handler = RunHandler(self._run)
        if hosted.storages.graph_encrypts:
            is_in_clear = storage.is_default and not storage.encrypts
            self._emit(Encrypted(command.thread_id if is_in_clear else "", hosted.program.target))

    def _attempt(self, on_loop: RunOnLoop) -> BaseException | None:
        """Returns what the graph raised."""
        try:
            graph_input, config = self._begin(on_loop)
        except Exception as error:
            return error
        return self._invoke(graph_input, config, on_loop) or self._journal.error

    def _begin(self, on_loop: RunOnLoop) -> tuple[Any, RunnableConfig]:
        """Returns the input and config to invoke the graph with. Raises where the run must not start."""
        hosted, action, thread_id = self._hosted, self.command.action, self.command.thread_id
        if isinstance(action, Restore):
            restore(self._graph, hosted.config(thread_id), action)
            return None, hosted.config(thread_id)
        if isinstance(action, Start) and action.is_recorded:
            return recorded_input(self._graph, action.input), hosted.config(thread_id)
        if isinstance(action, Start):
            check_input(hosted, thread_id, action.input)
            return action.input, hosted.config(thread_id)
        if isinstance(action, Resume):
            waiting = check_resume(hosted, thread_id, action)
            answer = hosted.resume_value(
                from_stored(action.answers) if action.is_recorded else action.answers, len(waiting)
            )
            update = [(name, from_stored(value)) for name, value in action.update]
            command: Command[Any] = Command(resume=answer if action.answers else None, update=update or None)
            # By thread id alone: naming the head's checkpoint would fork it.
            return command if action.answers or update else None, hosted.config(thread_id)
        config = hosted.config(thread_id, action.place)
        saved = check_fork(hosted, config)
        if action.edits or hosted.has_new_routers(action):
            writes, _ = check_edits(self._graph, hosted.info, config, saved, action)
            run = on_loop if self._mode == "async" else None
            edited = store_edits(self._graph, hosted.info, config, saved, action, writes, run)
            place = replace(action.place, checkpoint_id=edited["configurable"]["checkpoint_id"])
            return None, hosted.config(thread_id, place)
        return None, forked(self._graph, config, saved)

    def _invoke(self, graph_input: Any, config: RunnableConfig, on_loop: RunOnLoop) -> BaseException | None:
        callbacks = [self._handler, *([streaming_request()] if self.command.stream_tokens else [])]
        config, context = merge_configs(config, {"callbacks": callbacks}), self._hosted.context

        async def ainvoke() -> BaseException | None:
            task = asyncio.current_task()
            assert task is not None
            self._cancel = partial(task.get_loop().call_soon_threadsafe, task.cancel)
            try:
                await self._graph.ainvoke(graph_input, config, context=context)
            except BaseException as error:
                return error
            return None

        try:
            if self._mode == "async":
                return cast("BaseException | None", on_loop(ainvoke()))
            self._graph.invoke(graph_input, config, context=context)
        except BaseException as error:
            return error
        return None

    def _conclude(self, error: BaseException | None) -> Ended | Refused:
        if isinstance(error, SystemExit | KeyboardInterrupt):
            self._journal.flush()
            raise error
        failure = self._run.guarded(self._explain, error) if error and is_failure(error) else None
        # A resumed graph may fail again before any task starts, as when its state does not pass its own validation.
        failed_again = isinstance(self.command.action, Resume) and not isinstance(error, BackedgeError)
        has_begun = self._journal.has_stored or self._handler.any_started or failed_again or self.gate.stopped
        if failure and not has_begun:
            return self._refusal(failure)
        self._run.end(error or self._handler.closed_by, (lambda: failure) if failure else None)
        assert self._journal.ended
        return self._journal.ended

    def _refusal(self, failure: Failure) -> Refused:
        return Refused(failure.message, run_id=self.command.run_id)

    def _explain(self, error: BaseException) -> Failure:
        failure = self._handler.failure_of(error)()
        if isinstance(error, GraphRecursionError):
            limit = failure.message.partition(" without")[0]
            advice = "If it needs more steps, --recursion-limit raises it."
            return Failure(f"{limit} before the graph ended. {advice}", node=failure.node)
        other: Mode = "async" if self._mode == "sync" else "sync"
        if is_cured_by(other, failure) and (other == "async" or not needs_async(self._hosted.graph)):
            driven = "`invoke`" if self._mode == "sync" else "`ainvoke`"
            return replace(failure, message=f"{failure.message}\nIt ran as under {driven}. --mode {other} cures this.")
        return failure

    def _branching(self, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        """Notes go first, so that whoever finds the checkpoint of an edit finds them too."""
        run, journal, fork = self._run, self._journal, self.command.action
        if isinstance(fork, Fork) and not journal.has_stored:
            journal.branch_id, journal.has_stored = checkpoint["id"], True
            for note in run.launch_notes(checkpoint["id"]):
                run.add(note)
            if metadata.get("source") == "update":
                run.note(checkpoint["id"], self._edited(fork, next_nodes(checkpoint)))
            journal.flush()

    def _edited(self, fork: Fork, upcoming: tuple[str, ...]) -> Edited:
        root = self._hosted.info
        graph = root.at(root.path_of(namespace_of(fork.place.ns)))
        upcoming = graph.names_of(upcoming) if graph else upcoming
        possible = {*fork.routes, *(edge.link for edge in (graph.edges if graph else ()))}
        links = [(author, node) for author in fork.authors for node in dict.fromkeys(upcoming)]
        routes = tuple(link for link in links if len(fork.authors) == 1 or link in possible)
        return Edited(tuple(edit.channel for edit in fork.edits), routes)
