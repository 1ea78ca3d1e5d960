"""Notes what only a live run can show, for the rules in `backedge.findings`. It only ever reads the run's values."""

from collections.abc import Collection, Iterator, Mapping
from operator import is_
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Send

from backedge.model import END, START, GraphInfo, LossyValue, Returned
from backedge.model.conventions import node_name, prefixes_of
from backedge.model.observations import UnfinishedCall
from backedge.model.progress import Waits
from backedge.probe.checks.blocking import LoopWatch
from backedge.probe.checks.lossy import LossFinder
from backedge.probe.checks.mutations import GivenState, Mutations
from backedge.probe.checks.questions import Questions
from backedge.probe.checks.stalls import Stalls
from backedge.probe.internals.loops import InterruptCall, Loop, Saved
from backedge.probe.run.scopes import ActiveTask
from backedge.probe.snapshots import contents_of


class Checks:
    """The checks of one run. The probe reports an exception in one, and keeps it from the program."""

    def __init__(self) -> None:
        self._given: dict[ActiveTask, GivenState] = {}
        self._questions: dict[ActiveTask, Questions] = {}
        self._mutations, self._losses, self._loop_watch = Mutations(self._given), LossFinder(), LoopWatch()
        self._stalls: dict[str, Stalls] = {}
        self.has_answered = False
        """Whether any `interrupt()` of the run has returned."""

    def task_started(
        self, task: ActiveTask, loop: Loop, graph: GraphInfo, shared: Mapping[str, Any], state: Any, *, sent: bool
    ) -> None:
        """`shared` holds the live objects of the graph's state, and `state` is what the task was given."""
        node = graph.nodes.get(task.node)
        if task.node == START or (node and node.triggers):
            return  # An input and an entrypoint's arguments are not state.
        self._loop_watch.add(task, node.source if node else None)
        self._given[task] = GivenState(task, loop, graph, shared, state, sent=sent)

    def router_started(self, task: ActiveTask, state: Any, name: str | None, tags: Collection[str]) -> bool:
        """Takes each runnable that a task starts, and says whether it is one of its node's conditional edges."""
        if (given := self._given.get(task)) is None or not given.loop.is_router(task.node, name, tags):
            return False
        given.router_started(state)
        return True

    def router_returned(self, task: ActiveTask) -> None:
        if given := self._given.get(task):
            given.router_returned()

    def subgraph_returned(self, task: ActiveTask, output: Any) -> None:
        if (given := self._given.get(task)) and isinstance(output, dict):
            given.passed_on.update(output)

    def task_returned(self, task: ActiveTask, output: Any) -> None:
        if (given := self._given.get(task)) is None:
            return
        update = dict(_updates(output))
        strange = tuple(str(key) for key in update if key not in given.channels and key not in given.passed_on)
        echoed = tuple(key for key, value in update.items() if _is_echo(given, key, value))
        goto = tuple(_destinations(output)) if isinstance(output, Command | list | tuple) else ()
        goto = goto if goto and (_has_static_edge(given) or (given.has_router and END in goto)) else ()
        bare = tuple(key for key, value in update.items() if _is_bare_text(given, key, value))
        if strange or echoed or goto or bare:
            task.note(Returned(task.id, task.node, strange, echoed, goto, bare))
        if not any(command.graph for command in _commands(output)):
            self._mutations.task_returned(given, update)

    def interrupt_called(self, task: ActiveTask, call: InterruptCall) -> None:
        self._questions.setdefault(task, Questions(task.id, task.node)).add(call)
        self.has_answered |= call.answered
        for ns in prefixes_of(task.ns)[:-1] if call.answered else ():
            self.stalls_of(ns).was_answered = True

    def task_ended(self, task: ActiveTask, error: BaseException | None) -> None:
        self._given.pop(task, None)
        self._loop_watch.discard(task)
        questions = self._questions.pop(task, None)
        for question in questions.ended(error) if questions else ():
            task.note(question)
        for call in list(task.calls) if isinstance(error, GraphInterrupt) else ():
            if call.kind != "task" and not call.fields["durable"]:
                task.note(UnfinishedCall(task.id, task.node, call.kind, call.name, call.started_at))

    def storing(self, loop: Loop, graph: GraphInfo, saved: Saved, waits: Waits) -> list[LossyValue]:
        """Takes each new checkpoint, with the waits of the step that led to it. Returns what to note on it."""
        self.stalls_of(loop.ns).has_waited = waits.are_long
        self._mutations.reduced(saved.parent_id or "", saved.checkpoint["channel_values"])
        if loop.checkpointer is None:  # Nothing is read back.
            return []
        return [*self._losses.new_in(saved.checkpoint, graph, getattr(loop.checkpointer, "serde", None))]

    def stalls_of(self, ns: str) -> Stalls:
        return self._stalls.get(ns) or self._stalls.setdefault(ns, Stalls())

    def forget(self) -> None:
        """Lets go of the program's objects. A run may end with tasks that never will."""
        for task in list(self._given):
            self._loop_watch.discard(task)
        for kept in (self._given, self._questions, self._stalls):
            kept.clear()
        self._mutations = Mutations(self._given)


def _is_echo(given: GivenState, channel: str, value: Any) -> bool:
    old, info = given.values.get(channel), given.channels.get(channel)
    if not (type(old) is list and old and info and info.reducer not in (None, "add_messages")):
        return False
    # A subgraph gives back a list of its own, which it began by filling with the same items.
    shares = channel in given.subgraph_channels and type(value) is list
    return value is old or (shares and len(value) >= len(old) and all(map(is_, old, value)))


def _is_bare_text(given: GivenState, channel: str, value: Any) -> bool:
    old, info = given.values.get(channel), given.channels.get(channel)
    if not (info and info.reducer):
        return False
    is_conversation = info.reducer == "add_messages" or (type(old) is list and old and isinstance(old[-1], BaseMessage))
    return bool(is_conversation) and any(
        isinstance(each, str) for each in (value[-2:] if type(value) is list else [value])
    )


def _has_static_edge(given: GivenState) -> bool:
    return any(edge.source == given.task.node and not edge.conditional for edge in given.graph.edges)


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
            yield from dict.fromkeys(node_name(each.node if isinstance(each, Send) else each) for each in targets)
