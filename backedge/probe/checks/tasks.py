"""Notes what only a live run can show, for the rules in `backedge.findings`. It only ever reads the run's values."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from operator import is_
from typing import Any, Protocol

from langgraph.types import Command, Send

from backedge.model import END, START, GraphInfo, LossyValue, Note, Returned
from backedge.model.conventions import namespace_of
from backedge.model.topology import NodePath
from backedge.model.wording import path_text
from backedge.probe.checks.lossy import LossFinder
from backedge.probe.checks.mutations import Mutations, Watch
from backedge.probe.checks.snapshots import ATOMS, contents_of
from backedge.probe.positions import Positions

_STORED_AS_IS = ("LastValue", "BinaryOperatorAggregate", "Topic", "EphemeralValue", "AnyValue")
_RESULTS = (END, "__previous__")
"""Where an entrypoint keeps what it returned."""
_ignore_probe_errors = suppress(Exception)
"""A value may do anything when it is read, or be changed meanwhile by another thread. That only costs a note."""


class Probed(Protocol):
    id: str
    ns: str
    path: NodePath
    checkpoint_id: str


class Probes:
    def __init__(self, graph: GraphInfo, positions: Positions, note: Callable[[str, Note], None]) -> None:
        self._graph, self._positions, self._note = graph, positions, note
        self._mutations = Mutations(note)
        self._losses = LossFinder()
        self._lost: set[tuple[str, str]] = set()
        self._watches: dict[str, Watch] = {}
        self._passed_on: dict[str, set[str]] = {}
        """For each task, the keys that are not of its own choosing: they came in its input, or from its subgraph."""

    def task_started(self, task: Probed, state: Any, *, sent: bool) -> None:
        graph, node = self._graph_of(task), task.path[-1]
        if node == START or (graph and graph.nodes[node].triggers):
            return  # An input and an entrypoint's arguments are not state.
        with _ignore_probe_errors:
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
        with _ignore_probe_errors:
            update = dict(_updates(output))
            passed_on = self._passed_on[task.ns]
            strange = tuple(str(key) for key in update if key not in watch.channels and key not in passed_on)
            echoed = tuple(key for key, value in update.items() if self._is_echo(task, watch, key, value))
            goto = tuple(_destinations(output)) if isinstance(output, Command | list | tuple) else ()
            goto = goto if goto and self._has_static_edge(task) else ()
            if strange or echoed or goto:
                self._note(task.checkpoint_id, Returned(task.id, watch.node, strange, echoed, goto))
            if not any(command.graph for command in _commands(output)):
                self._mutations.finish(watch, update, self._stored(task))

    def task_ended(self, task: Probed) -> None:
        self._watches.pop(task.ns, None)
        self._passed_on.pop(task.ns, None)
        self._mutations.forget(task.ns)

    def storing(self, parent: Mapping[str, Any], checkpoint: Mapping[str, Any]) -> None:
        """`parent` is the address of the checkpoint before this one."""
        ns, values = parent.get("checkpoint_ns", ""), checkpoint["channel_values"]
        with _ignore_probe_errors:
            self._mutations.reduced(parent.get("checkpoint_id", ""), values)
            if graph := self._graph.at(namespace_of(ns)):
                for channel in checkpoint.get("updated_channels") or ():
                    if type(values.get(channel)) not in ATOMS:
                        self._note_losses(checkpoint["id"], graph, channel, values[channel])

    def _note_losses(self, checkpoint_id: str, graph: GraphInfo, channel: str, value: Any) -> None:
        info = (graph.channels or {}).get(channel)
        if info is None or info.kind not in _STORED_AS_IS or channel in _RESULTS:
            return
        for path, went_in, comes_back, importable in self._losses.losses(value):
            if (channel, went_in) not in self._lost and not (graph.validates and comes_back):
                self._lost.add((channel, went_in))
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
        graph = self._graph.at(task.path[:-1])
        return graph if graph and task.path[-1] in graph.nodes else None

    def _stored(self, task: Probed) -> Mapping[str, Any]:
        return self._positions.values(task.ns.rpartition("|")[0])


def _commands(output: Any) -> list[Command[Any]]:
    return [each for each in (output if isinstance(output, list | tuple) else [output]) if isinstance(each, Command)]


def _updates(output: Any) -> Iterator[tuple[Any, Any]]:
    """(key, value) for what a node's return value writes to its own graph."""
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
