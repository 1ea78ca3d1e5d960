"""Gives each loop that LangGraph opens to the run that it is part of."""

from types import FrameType
from typing import TYPE_CHECKING, Any

from backedge.probe import offline
from backedge.probe.calls import as_text
from backedge.probe.capture import capture_output
from backedge.probe.describe import structure_of
from backedge.probe.intercept import network, tools
from backedge.probe.internals import Graph, hooks
from backedge.probe.internals.loops import Loop, interrupt_call, lineage
from backedge.probe.level import Level
from backedge.probe.recorder import Recorder
from backedge.probe.scopes import Scope, current_scope, follow_threads, recorder_among

if TYPE_CHECKING:
    from backedge.probe.watcher import ProgramWatcher


class Dispatcher:
    """A process has one, for hosted runs and a watched program's alike. The hooks call it, so it must never raise."""

    watcher: "ProgramWatcher | None" = None

    def opened(self, raw_loop: Any, graph: Graph | None) -> Loop | None:
        """A graph or subgraph has loaded its checkpoint, and has yet to take its input."""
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

    def interrupt_called(self, frame: FrameType, slot: int, answered: bool) -> None:
        """`frame` is that of `interrupt()`, and `slot` says which of its task's answers it takes."""
        if scope := current_scope():
            task = scope.task
            scope.must_run("it called interrupt()")
            task.run.guarded(lambda: task.run.checks.interrupt_called(task, interrupt_call(frame, slot, answered)))


DISPATCHER = Dispatcher()


def install() -> None:
    """The hooks stay for the life of the process, and pass over every loop that belongs to no recording."""
    hooks.install(lambda: DISPATCHER)


def follow(recorder: Recorder, loop: Loop, caller: Scope | None = None) -> Loop:
    """Makes a loop part of the recorder's run."""
    run = recorder.run
    level = Level(run, loop, structure_of(loop.graph) if caller else run.graph, caller)
    run.attach(level)
    recorder.follow(level)
    loop.tap_stream_writer(_note_custom)
    if caller is None:
        capture_output()
        follow_threads()
        tools.tap_reads()
        network.intercept_http()
        if run.asking and run.asking.offline:
            offline.consult(network.allows, run.asking.open_ports)
    return loop


def _note_custom(chunk: Any) -> None:
    if scope := current_scope():
        scope.task.run.guarded(lambda: scope.task.log.add("custom", as_text(chunk)))
        tools.keep_custom(chunk)
