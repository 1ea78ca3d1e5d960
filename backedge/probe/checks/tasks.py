"""Notes what only a live run can show, for the rules in `backedge.findings`. It only ever reads the run's values."""

import asyncio
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from operator import is_
from types import FrameType
from typing import Any, Protocol

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Send

from backedge.model import END, START, Call, GraphInfo, LossyValue, Note, Returned
from backedge.model.conventions import namespace_of
from backedge.model.observations import UnfinishedCall
from backedge.model.progress import Stall, Waits
from backedge.model.topology import NodePath
from backedge.model.wording import path_text
from backedge.probe.checks.blocking import LoopWatch, Running
from backedge.probe.checks.lossy import LossFinder, is_kept_whole
from backedge.probe.checks.mutations import Mutations, Watch
from backedge.probe.checks.questions import Questions
from backedge.probe.checks.snapshots import ATOMS, contents_of
from backedge.probe.checks.stalls import Stalls
from backedge.probe.positions import Positions

_STORED_AS_IS = ("LastValue", "BinaryOperatorAggregate", "Topic", "EphemeralValue", "AnyValue")
_RESULTS = (END, "__previous__")
"""The channels in which an entrypoint keeps what it returned."""


class Probed(Protocol):
    id: str
    ns: str
    path: NodePath
    checkpoint_id: str
    graph: GraphInfo


class Graphs(Protocol):
    def at(self, namespace: Iterable[str]) -> GraphInfo | None: ...


class Probes:
    """Takes the probe's hooks for one run. The probe reports an exception in one, and keeps it from the program."""

    def __init__(self, graph: Graphs, positions: Positions, note: Callable[[str, Note], None]) -> None:
        self._graph, self._positions, self._note = graph, positions, note
        self._mutations = Mutations(note)
        self._losses = LossFinder()
        self._lost: set[tuple[str, str]] = set()
        self._watches: dict[str, Watch] = {}
        self._passed_on: dict[str, set[str]] = {}
        """For each task, the keys that are not of its own choosing: they came in its input, or from its subgraph."""
        self._questions: dict[str, Questions] = {}
        self._stalls: dict[str, Stalls] = {}
        self._waits: dict[str, Waits] = {}
        """By checkpoint, the waits of the step that is under way from it."""
        self._loops: dict[asyncio.AbstractEventLoop, LoopWatch] = {}

    def task_started(self, task: Probed, state: Any, *, sent: bool) -> None:
        graph, node = self._graph_of(task), task.path[-1]
        if node == START or (graph and graph.nodes[node].triggers):
            return  # An input and an entrypoint's arguments are not state.
        self._watch_loop(task, graph)
        held = contents_of(state)
        given = held if isinstance(held, dict) else {}
        inner = self._graph.at(task.path)
        self._passed_on[task.ns] = {*given, *((inner.channels or ()) if inner else ())}
        if sent:  # The payload is the task's own, but for the objects that it shares with the state.
            shared = self._stored(task).items()
            state, given = None, {name: value for name, value in shared for item in given.values() if item is value}
        channels = graph.channels or {} if graph else {}
        has_router = graph is not None and bool(graph.nodes[node].routers)
        watch = Watch(task.id, node, task.ns, task.checkpoint_id, channels, has_router, state, given)
        self._watches[task.ns] = watch
        if graph:
            self._mutations.start(watch)

    def subgraph_returned(self, task: Probed, output: Any) -> None:
        if isinstance(output, dict) and task.ns in self._passed_on:
            self._passed_on[task.ns].update(output)

    def task_returned(self, task: Probed, output: Any) -> None:
        if (watch := self._watches.get(task.ns)) is None:
            return
        update = dict(_updates(output))
        passed_on = self._passed_on[task.ns]
        strange = tuple(str(key) for key in update if key not in watch.channels and key not in passed_on)
        echoed = tuple(key for key, value in update.items() if self._is_echo(task, watch, key, value))
        goto = tuple(_destinations(output)) if isinstance(output, Command | list | tuple) else ()
        goto = goto if goto and (self._has_static_edge(task) or (watch.has_router and END in goto)) else ()
        if strange or echoed or goto:
            self._note(task.checkpoint_id, Returned(task.id, watch.node, strange, echoed, goto))
        if not any(command.graph for command in _commands(output)):
            self._mutations.finish(watch, update, self._stored(task))

    def router_started(self, task: Probed, state: Any) -> None:
        if watch := self._watches.get(task.ns):
            self._mutations.router_started(watch, state)

    def router_returned(self, task: Probed) -> None:
        if watch := self._watches.get(task.ns):
            self._mutations.router_returned(watch)

    def interrupt_called(
        self, task: Probed, scope: str, slot: int, answered: bool, value: Any, frame: FrameType
    ) -> None:
        """`scope` and `slot` say which answer it takes, and `frame` is its caller's."""
        self._questions.setdefault(task.ns, Questions(task.id, task.path[-1])).add(scope, slot, answered, value, frame)
        ns = task.ns
        while answered and ns:
            ns = ns.rpartition("|")[0]
            self._stalls_of(ns).was_answered = True

    def task_ended(self, task: Probed, error: BaseException | None, open_calls: Iterable[Call]) -> None:
        """`open_calls` are those that the try began and that have not ended."""
        self._watches.pop(task.ns, None)
        self._passed_on.pop(task.ns, None)
        self._mutations.forget(task.ns)
        for watch in list(self._loops.values()):
            watch.task_ended(task.ns)
        if questions := self._questions.pop(task.ns, None):
            for question in questions.ended(error):
                self._note(task.checkpoint_id, question)
        for call in open_calls if isinstance(error, GraphInterrupt) else ():
            if call.kind != "task" and not call.durable:
                unfinished = UnfinishedCall(task.id, call.node, call.kind, call.name, call.started_at)
                self._note(task.checkpoint_id, unfinished)

    def close(self) -> None:
        """A run may end with tasks that never will."""
        for watch in self._loops.values():
            watch.close()

    def noted(self, checkpoint_id: str, note: Note) -> None:
        self._waits.setdefault(checkpoint_id, Waits()).add(note)

    def storing(
        self, parent: Mapping[str, Any], checkpoint: Mapping[str, Any], serde: SerializerProtocol | None = None
    ) -> None:
        """`parent` is the address of the checkpoint before this one, and `serde` the checkpointer's serializer."""
        ns, parent_id = parent.get("checkpoint_ns", ""), parent.get("checkpoint_id", "")
        values = checkpoint["channel_values"]
        self._stalls_of(ns).has_waited = self._waits.pop(parent_id, Waits()).are_long
        self._mutations.reduced(parent_id, values)
        if graph := self._positions.graph(ns):
            for channel in checkpoint.get("updated_channels") or ():
                if type(values.get(channel)) not in ATOMS:
                    self._note_losses(checkpoint["id"], graph, channel, values[channel], serde)

    def stuck(
        self,
        ns: str,
        mark: Hashable,
        values: Mapping[str, Any],
        ran: Sequence[str],
        *,
        by_step: bool,
        ignore: Collection[str],
    ) -> Stall | None:
        """Says why a graph or subgraph should be held at the checkpoint that it has reached, if it should."""
        return self._stalls_of(ns).at(mark, values, ran, by_step=by_step, ignore=ignore)

    def _stalls_of(self, ns: str) -> Stalls:
        return self._stalls.get(ns) or self._stalls.setdefault(ns, Stalls(namespace_of(ns)))

    def _watch_loop(self, task: Probed, graph: GraphInfo | None) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            return
        if loop not in self._loops:
            self._loops[loop] = LoopWatch(loop, self._note)
        source = graph.nodes[task.path[-1]].source if graph else None
        self._loops[loop].task_started(Running(task.id, task.path[-1], task.ns, task.checkpoint_id, source))

    def _note_losses(
        self, checkpoint_id: str, graph: GraphInfo, channel: str, value: Any, serde: SerializerProtocol | None
    ) -> None:
        info = (graph.channels or {}).get(channel)
        if info is None or info.kind not in _STORED_AS_IS or channel in _RESULTS:
            return
        for path, went_in, comes_back, importable in self._losses.losses(value):
            if (channel, went_in) not in self._lost and not (graph.validates and comes_back):
                self._lost.add((channel, went_in))
                if is_kept_whole(serde, value):
                    return
                place = path_text((channel, *path))
                self._note(checkpoint_id, LossyValue(channel, place, went_in, comes_back, importable))

    def _is_echo(self, task: Probed, watch: Watch, channel: str, value: Any) -> bool:
        given, info = watch.given.get(channel), watch.channels.get(channel)
        if not (type(given) is list and given and info and info.reducer not in (None, "add_messages")):
            return False
        # A subgraph gives back a list of its own, which it began by filling with the same items.
        graph = self._graph.at(task.path)
        shares = graph is not None and channel in (graph.channels or ()) and type(value) is list
        return value is given or (shares and len(value) >= len(given) and all(map(is_, given, value)))

    def _has_static_edge(self, task: Probed) -> bool:
        graph = self._graph_of(task)
        return any(edge.source == task.path[-1] and not edge.conditional for edge in (graph.edges if graph else ()))

    def _graph_of(self, task: Probed) -> GraphInfo | None:
        return task.graph if task.path[-1] in task.graph.nodes else None

    def _stored(self, task: Probed) -> Mapping[str, Any]:
        return self._positions.values(task.ns.rpartition("|")[0])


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
