"""Watches the state that tasks are given for changes in place, and tells a node's from a reducer's."""

import reprlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from backedge.base.text import plural
from backedge.model import ABSENT, ChannelInfo, GraphInfo, Mutation
from backedge.model.wording import path_text, preview
from backedge.probe.internals.loops import Loop
from backedge.probe.run.scopes import ActiveTask
from backedge.probe.serde import plain
from backedge.probe.snapshots import ATOMS, Part, Snapshot, contents_of, is_same, snapshot_of

_PURE_REDUCERS = (None, "add_messages", "operator.add", "operator.or_", "Topic")
_UNKNOWN = ChannelInfo("")


class GivenState:
    """The state that one try of a task was given, as it was then."""

    def __init__(
        self, task: ActiveTask, loop: Loop, graph: GraphInfo, shared: Mapping[str, Any], state: Any, *, sent: bool
    ) -> None:
        self.task, self.loop, self.graph, self.shared = task, loop, graph, shared
        node = graph.nodes.get(task.node)
        values = held if isinstance(held := contents_of(state), dict) else {}
        self.passed_on = {*values, *self.subgraph_channels}
        """The keys that are not of the task's own choosing: they came in its input, or from its subgraph."""
        if sent:  # The payload is the task's own, but for the objects that it shares with the state.
            state, values = None, {name: each for name, each in shared.items() for i in values.values() if i is each}
        self._state = state
        self.values: dict[str, Any] = values
        self.channels = graph.channels or {} if node else {}
        self.has_router = bool(node and node.routers)
        self.snapshots = {
            channel: snapshot_of(value)
            for channel, value in self.values.items()
            if node and type(value) not in ATOMS and self.channels.get(channel, _UNKNOWN).kind != "UntrackedValue"
        }
        self._routed: tuple[Any, dict[str, Any]] | None = None
        """The object that the running router was given, and what that held."""

    @property
    def subgraph_channels(self) -> Collection[str]:
        """Those of the subgraph that the node is or calls, as far as it is known by now."""
        subgraph = self.task.run.graph.at(self.task.path)
        return subgraph.channels or () if subgraph else ()

    def router_started(self, state: Any) -> None:
        self._routed = (state, held) if isinstance(held := contents_of(state), dict) else None

    def router_returned(self) -> None:
        for channel, old, new in self._assignments(*self._routed) if self._routed else ():
            self._note_assignment(channel, "routed", old, new)
        self._routed = None

    def note_assignments(self, update: Mapping[str, Any]) -> None:
        for channel, old, new in self._assignments(self._state, self.values):
            if channel not in update:
                self._note_assignment(channel, "assigned", old, new)
            elif _is_trim(old, new):
                self._note_assignment(channel, "trimmed", old, new)

    def _assignments(self, state: Any, given: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
        """Yields (channel, old value, new value) for the keys that have been assigned to in a copy of the state."""
        now = contents_of(state)
        for channel, value in now.items() if isinstance(now, dict) else ():
            if channel in self.channels and not is_same(old := given.get(channel, ABSENT), value):
                yield channel, old, value

    def _note_assignment(self, channel: str, how: Literal["assigned", "trimmed", "routed"], old: Any, new: Any) -> None:
        before, after = (plural(len(each), "item") if how == "trimmed" else _shown(each) for each in (old, new))
        if before != after:
            self.task.note(Mutation(self.task.id, self.task.node, channel, how, channel, before, after))


@dataclass
class _Reduction:
    """A write that has yet to go through a reducer of the user's own."""

    task: ActiveTask
    snapshot: Snapshot
    undecided: Mutation | None
    """Made by the node, or by the reducer: LangGraph applies it early, to show a router the node's write."""


class Mutations:
    def __init__(self, running: Mapping[ActiveTask, GivenState]) -> None:
        self._running = running
        self._reductions: defaultdict[str, dict[str, _Reduction]] = defaultdict(dict)

    def task_returned(self, given: GivenState, update: Mapping[str, Any]) -> None:
        task = given.task
        given.note_assignments(update)
        for channel, snapshot in given.snapshots.items():
            info, changed = given.channels.get(channel, _UNKNOWN), snapshot.changed()
            alongside = self._claim(task, changed)
            found = None
            if changed and not (channel in update and _is_written_back(info, snapshot, changed, update[channel])):
                found = replace(_mutation(task, channel, "changed", changed[0]), alongside=alongside)
            if channel in update and info.reducer not in _PURE_REDUCERS:
                undecided, found = (found, None) if given.has_router else (None, found)
                value = given.shared.get(channel, snapshot.value)
                before = snapshot if value is snapshot.value and not changed else snapshot_of(value)
                self._reductions[task.checkpoint_id].setdefault(channel, _Reduction(task, before, undecided))
            if found:
                task.note(found)

    def reduced(self, parent_id: str, values: Mapping[str, Any]) -> None:
        """The writes of the tasks that started from a checkpoint have been applied, and gave `values`."""
        for channel, reduction in self._reductions.pop(parent_id, {}).items():
            task = reduction.task
            if changed := reduction.snapshot.changed():
                self._claim(task, changed)
                task.note(_mutation(task, channel, "reduced", changed[0]))
            elif found := reduction.undecided:
                kept_its_object = values.get(channel) is reduction.snapshot.value
                task.note(replace(found, how="reduced") if kept_its_object else found)

    def _claim(self, task: ActiveTask, changed: Iterable[Part]) -> tuple[str, ...]:
        """Keeps others from reporting the same change. Returns the nodes that could as well have made it."""
        suspects: dict[str, None] = {}
        for part in changed:
            for other, given in list(self._running.items()):
                for snapshot in given.snapshots.values() if other is not task else ():
                    if snapshot.parts.pop(id(part.container), None) and not task.ns.startswith(other.ns):
                        suspects[other.node] = None
            for reduction in self._reductions.get(task.checkpoint_id, {}).values():
                reduction.snapshot.parts.pop(id(part.container), None)
        return tuple(node for node in suspects if node != task.node)


def _is_trim(old: Any, new: Any) -> bool:
    return type(old) is list and type(new) is list and len(new) < len(old)


def _is_written_back(info: ChannelInfo, snapshot: Snapshot, changed: Iterable[Part], write: Any) -> bool:
    """Says whether the write makes the same change, so that the state is as the node meant and the step shows it."""
    if info.reducer is None:
        return True
    by_id = _merges_by_id(info, snapshot.value)
    if write is snapshot.value:  # A reducer that appends would then add the list to itself.
        return by_id or not isinstance(write, list)
    if not by_id:
        return False
    written = {id(message) for message in (write if isinstance(write, list) else [write])}
    old = snapshot.parts[id(snapshot.value)].contents if id(snapshot.value) in snapshot.parts else snapshot.value
    touched = [old[part.path[0]] for part in changed if part.path]
    kept = len(snapshot.value) >= len(old) and all(map(is_same, old, snapshot.value))
    return kept and all(id(message) in written for message in (*touched, *snapshot.value[len(old) :]))


def _merges_by_id(info: ChannelInfo, value: Any) -> bool:
    """Other reducers of messages, such as a deep agent's, do as `add_messages` does."""
    if not isinstance(value, list) or info.reducer == "operator.add":
        return False
    return info.reducer == "add_messages" or (bool(value) and isinstance(value[0], BaseMessage))


def _mutation(task: ActiveTask, channel: str, how: Literal["changed", "reduced"], part: Part) -> Mutation:
    path, old, new = (channel, *part.path), part.contents, contents_of(part.container)
    if isinstance(old, dict) and isinstance(new, dict):
        key = next((k for k in (*new, *old) if not is_same(old.get(k, ABSENT), new.get(k, ABSENT))), None)
        path, before, after = (*path, key), _shown(old.get(key, ABSENT)), _shown(new.get(key, ABSENT))
    else:
        before, after = (f"{_shown(items)} (length {len(items or ()):,})" for items in (old, new))
    steps = tuple(key if type(key) in ATOMS else reprlib.repr(key) for key in path)
    return Mutation(task.id, task.node, channel, how, path_text(steps), before, after)


def _shown(value: Any) -> str:
    return "no value" if value is ABSENT else preview(plain(value), 120)
