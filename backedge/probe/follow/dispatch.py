"""Gives each loop that LangGraph opens to the run that it is part of."""

from collections.abc import Mapping
from types import FrameType
from typing import Any, Protocol

from backedge.model.messages import as_text
from backedge.model.verdicts import RAN_A_GRAPH
from backedge.probe.follow.capture import capture_output
from backedge.probe.follow.handler import RunHandler
from backedge.probe.intercept import clients, effects, store, tools
from backedge.probe.internals import Graph, hooks
from backedge.probe.internals.loops import Loop, interrupt_call, lineage
from backedge.probe.run.scopes import Scope, current_scope, follow_threads, handler_among
from backedge.probe.serde import plain


class Watcher(Protocol):
    """Records what a program does by itself. None of its methods raises."""

    def begin(self, raw_loop: Any, graph: Graph) -> Loop | None: ...

    def refused(self, graph: Graph, config: Mapping[str, Any], error: Exception) -> None: ...

    def updated(self, graph: Graph, config: Any, result: Any, count: int) -> None: ...

    async def aupdated(self, graph: Graph, config: Any, result: Any, count: int) -> None: ...


class RunDispatcher:
    """A process has one, for hosted runs and a watched program's alike. The hooks call it, so it must never raise."""

    watcher: Watcher | None = None

    def intercept(self) -> None:
        """Wraps the HTTP clients and the classes of store that there are by now."""
        store.intercept_store()
        clients.intercept_http()

    def opened(self, raw_loop: Any, graph: Graph | None) -> Loop | None:
        """A graph or subgraph has loaded its checkpoint, and has yet to take its input."""
        if graph is None:
            return None
        handlers, run_id, is_nested = lineage(raw_loop)
        handler: Any = handler_among(handlers)
        # A node may give a subgraph callbacks of its own, and a thread of its own loses the current task.
        caller = (handler and handler.scopes.get(run_id)) or current_scope()
        if caller:
            caller.must_run(RAN_A_GRAPH)
        if caller and is_nested:
            return caller.task.run.guarded(lambda: follow(_handler_of(caller), Loop(raw_loop, graph), caller))
        if caller and caller.task.run.is_hosted:
            return None  # A node runs a graph on another thread id. Its calls count as that node's.
        if handler and handler.run.is_hosted:
            followed: Loop | None = handler.run.guarded(lambda: follow(handler, Loop(raw_loop, graph)))
            return followed
        return self.watcher.begin(raw_loop, graph) if self.watcher else None

    def refused(self, graph: Graph | None, config: Mapping[str, Any], error: Exception) -> None:
        """LangGraph has raised before it opened a loop. Inside a recorded run, that is its caller's failure."""
        callbacks = config.get("callbacks") or ()
        is_within_a_run = current_scope() or handler_among(getattr(callbacks, "handlers", callbacks))
        if self.watcher and graph is not None and not is_within_a_run:
            self.watcher.refused(graph, config, error)

    def updated(self, *about: Any) -> None:
        if self.watcher:
            self.watcher.updated(*about)

    async def aupdated(self, *about: Any) -> None:
        if self.watcher:
            await self.watcher.aupdated(*about)

    def node_returned(self, manager: Any, value: Any) -> None:
        """`manager` holds the callbacks of the writer that is given a node's result."""
        if isinstance(handler := handler_among(getattr(manager, "handlers", ())), RunHandler):
            handler.node_returned(manager.parent_run_id, value)

    def interrupt_called(self, frame: FrameType, slot: int, answered: bool) -> None:
        """`frame` is that of `interrupt()`, and `slot` says which of its task's answers it takes."""
        if scope := current_scope():
            task, checks = scope.task, _handler_of(scope).checks
            if call := task.run.guarded(interrupt_call, frame, slot, answered):
                task.run.guarded(tools.keep_question, scope, call)
                task.run.guarded(checks.interrupt_called, task, call)


DISPATCHER = RunDispatcher()


def install() -> None:
    """The hooks stay for the life of the process, and pass over every loop that belongs to no recording."""
    hooks.install(lambda: DISPATCHER)


def follow(handler: RunHandler, loop: Loop, caller: Scope | None = None) -> Loop:
    """Makes a loop part of the handler's run."""
    handler.follow(loop, caller)
    loop.tap_stream_writer(_note_custom)
    if caller is None:
        capture_output()
        follow_threads()
        tools.tap_reads()
        DISPATCHER.intercept()
    effects.guard_tasks(handler.run)
    return loop


def _handler_of(scope: Scope) -> RunHandler:
    assert isinstance(scope.task.handler, RunHandler)
    return scope.task.handler


def _note_custom(chunk: Any) -> None:
    if scope := current_scope():
        scope.task.run.guarded(lambda: scope.task.log.add_chunk(as_text(plain(chunk))))
        tools.keep_custom(chunk)
