"""Notes what only a live run can show, for the rules in `backedge.findings`. It only ever reads the run's values."""

from __future__ import annotations

from collections.abc import Iterator
from operator import is_
from typing import TYPE_CHECKING, Any

from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Send

from backedge.model import END, START, Note, Returned
from backedge.model.conventions import namespace_of, prefixes_of
from backedge.model.observations import UnfinishedCall
from backedge.model.progress import Waits
from backedge.probe.checks.blocking import LoopWatch
from backedge.probe.checks.lossy import LossFinder
from backedge.probe.checks.mutations import GivenState, Mutations
from backedge.probe.checks.questions import Questions
from backedge.probe.checks.snapshots import contents_of
from backedge.probe.checks.stalls import Stalls
from backedge.probe.internals.loops import InterruptCall, Saved
from backedge.probe.scopes import ActiveTask

if TYPE_CHECKING:
    from backedge.probe.level import Level
    from backedge.probe.recording import Recording


class Checks:
    """The checks of one run. The probe reports an exception in one, and keeps it from the program."""

    def __init__(self, run: Recording) -> None:
        self._run = run
        self._mutations, self._losses, self._loop_watch = Mutations(), LossFinder(), LoopWatch()
        self._stalls: dict[str, Stalls] = {}
        self._waits: dict[str, Waits] = {}
        """By checkpoint, the waits of the step that is under way from it."""

    def task_started(self, task: ActiveTask, state: Any, *, sent: bool) -> None:
        if task.node == START or (task.node_info and task.node_info.triggers):
            return  # An input and an entrypoint's arguments are not state.
        self._loop_watch.add(task)
        task.given = GivenState(task, state, sent=sent)

    def task_returned(self, task: ActiveTask, output: Any) -> None:
        if (given := task.given) is None:
            return
        update = dict(_updates(output))
        strange = tuple(str(key) for key in update if key not in given.channels and key not in given.passed_on)
        echoed = tuple(key for key, value in update.items() if _is_echo(given, key, value))
        goto = tuple(_destinations(output)) if isinstance(output, Command | list | tuple) else ()
        goto = goto if goto and (_has_static_edge(task) or (given.has_router and END in goto)) else ()
        if strange or echoed or goto:
            task.note(Returned(task.id, task.node, strange, echoed, goto))
        if not any(command.graph for command in _commands(output)):
            self._mutations.task_returned(given, update)

    def interrupt_called(self, task: ActiveTask, call: InterruptCall) -> None:
        task.questions = task.questions or Questions(task.id, task.node)
        task.questions.add(call)
        for ns in prefixes_of(task.ns)[:-1] if call.answered else ():
            self.stalls_of(ns).was_answered = True

    def task_ended(self, task: ActiveTask, error: BaseException | None) -> None:
        questions = task.questions
        self.release(task)
        for question in questions.ended(error) if questions else ():
            task.note(question)
        for exchange in task.calls.open_in(task) if isinstance(error, GraphInterrupt) else ():
            if (call := exchange.call).kind != "task" and not call.durable:
                task.note(UnfinishedCall(task.id, call.node, call.kind, call.name, call.started_at))

    def release(self, task: ActiveTask) -> None:
        """Lets go of the program's objects. A run may end with tasks that never will."""
        task.given = task.questions = None
        self._loop_watch.discard(task)

    def noted(self, checkpoint_id: str, note: Note) -> None:
        self._waits.setdefault(checkpoint_id, Waits()).add(note)

    def storing(self, level: Level, saved: Saved) -> None:
        checkpoint, parent_id = saved.checkpoint, saved.parent_id or ""
        self.stalls_of(level.loop.ns).has_waited = self._waits.pop(parent_id, Waits()).are_long
        self._mutations.reduced(parent_id, checkpoint["channel_values"])
        for loss in self._losses.new_in(checkpoint, level.graph, getattr(level.loop.checkpointer, "serde", None)):
            self._run.journal.add(checkpoint["id"], loss)

    def stalls_of(self, ns: str) -> Stalls:
        return self._stalls.get(ns) or self._stalls.setdefault(ns, Stalls(namespace_of(ns)))


def _is_echo(given: GivenState, channel: str, value: Any) -> bool:
    old, info = given.values.get(channel), given.channels.get(channel)
    if not (type(old) is list and old and info and info.reducer not in (None, "add_messages")):
        return False
    # A subgraph gives back a list of its own, which it began by filling with the same items.
    shares = channel in given.subgraph_channels and type(value) is list
    return value is old or (shares and len(value) >= len(old) and all(map(is_, old, value)))


def _has_static_edge(task: ActiveTask) -> bool:
    return any(edge.source == task.node and not edge.conditional for edge in task.level.graph.edges)


def _commands(output: Any) -> list[Command[Any]]:
    return [each for each in (output if isinstance(output, list | tuple) else [output]) if isinstance(each, Command)]


def _updates(output: Any) -> Iterator[tuple[Any, Any]]:
    """Yields (key, value) for what a node's return value writes to its own graph."""
    if isinstance(output, Command):
        if output.graph is None:
            pairs = isinstance(output.update, list | tuple) and all(type(each) is tuple for each in output.update)
            yield from output.update or () if pairs else _updates(output.update)
    elif isinstance(output, list | tuple):
        yield from (pair for each in (output if _commands(output) else ()) for pair in _updates(each))
    elif isinstance(held := contents_of(output), dict):
        yield from held.items()


def _destinations(output: Any) -> Iterator[str]:
    for command in _commands(output):
        if command.graph != Command.PARENT:
            targets = [command.goto] if isinstance(command.goto, str | Send) else command.goto
            yield from dict.fromkeys(str(each.node if isinstance(each, Send) else each) for each in targets)
