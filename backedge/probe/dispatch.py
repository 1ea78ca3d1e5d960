"""Gives each loop that LangGraph opens to the run that it is part of."""

from types import FrameType
from typing import Any, Protocol

from backedge.probe.calls import as_text
from backedge.probe.capture import capture_output
from backedge.probe.describe import outline
from backedge.probe.intercept import network, tools
from backedge.probe.internals import Graph, hooks
from backedge.probe.internals.loops import Loop, interrupt_call, lineage
from backedge.probe.level import Level
from backedge.probe.recorder import Recorder
from backedge.probe.scopes import Scope, current_scope, follow_threads, recorder_among


class Watcher(Protocol):
    """Records what a watched program does by itself. None of these may raise."""

    def begin(self, raw_loop: Any, graph: Graph) -> Loop | None: ...

    def updated(self, graph: Graph, config: Any, result: Any, count: int) -> None: ...

    async def aupdated(self, graph: Graph, config: Any, result: Any, count: int) -> None: ...


class Dispatcher:
    """The hooks' observer. A process has one, which serves hosted runs and a watched program's alike."""

    watcher: Watcher | None = None

    def opened(self, raw_loop: Any, graph: Graph | None) -> Loop | None:
        if graph is None:
            return None
        handlers, run_id, is_nested = lineage(raw_loop)
        recorder = recorder_among(handlers)
        # A node may give a subgraph callbacks of its own, and a thread of its own loses the current task.
        caller = (recorder and recorder.scopes.get(run_id)) or current_scope()
        if caller:
            caller.must_run("it ran a graph")
        if caller and is_nested:
            return caller.task.run.guarded(lambda: follow(caller.task.recorder, Loop(raw_loop, graph), caller))
        if caller and caller.task.run.is_hosted:
            return None  # A node runs a graph on another thread id. Its calls count as that node's.
        if recorder and recorder.run.is_hosted:
            return recorder.run.guarded(lambda: follow(recorder, Loop(raw_loop, graph)))
        return self.watcher.begin(raw_loop, graph) if self.watcher else None

    def updated(self, graph: Graph, config: Any, result: Any, count: int) -> None:
        if self.watcher:
            self.watcher.updated(graph, config, result, count)

    async def aupdated(self, graph: Graph, config: Any, result: Any, count: int) -> None:
        if self.watcher:
            await self.watcher.aupdated(graph, config, result, count)

    def interrupt_called(self, frame: FrameType, slot: int, answered: bool) -> None:
        if scope := current_scope():
            task = scope.task
            tools.must_run("it called interrupt()")
            task.run.guarded(lambda: task.run.checks.interrupt_called(task, interrupt_call(frame, slot, answered)))


DISPATCHER = Dispatcher()


def install() -> None:
    """The hooks stay for the life of the process, and pass over every loop that belongs to no recording."""
    hooks.install(lambda: DISPATCHER)


def follow(recorder: Recorder, loop: Loop, caller: Scope | None = None) -> Loop:
    """Makes a loop part of the recorder's run."""
    run = recorder.run
    level = Level(run, loop, outline(loop.graph) if caller else run.graph, caller)
    run.attach(level)
    recorder.follow(level)
    loop.tap_stream_writer(_note_custom)
    if caller is None:
        capture_output()
        follow_threads()
        tools.overhear_reads()
        network.intercept_http()
        if run.replaying and run.replaying[1].offline:
            network.guard_connections(run.replaying[1])
    return loop


def _note_custom(chunk: Any) -> None:
    if scope := current_scope():
        scope.task.run.guarded(lambda: scope.task.log.add("custom", as_text(chunk)))
        tools.keep_custom(chunk)
