"""Watches the state that tasks are given for changes in place, and tells a node's from a reducer's."""

import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from langchain_core.messages import BaseMessage

from backedge.model import ABSENT, ChannelInfo, Mutation, Note
from backedge.model.wording import path_text, preview
from backedge.probe.checks.conversations import snapshot_of
from backedge.probe.checks.snapshots import ATOMS, Part, Snapshot, contents_of, is_same
from backedge.probe.serde import plain
from backedge.text import plural

_PURE_REDUCERS = (None, "add_messages", "operator.add", "operator.or_", "Topic")
_UNKNOWN = ChannelInfo("")


@dataclass(eq=False)
class Watch:
    """One try of one task."""

    task_id: str
    node: str
    ns: str
    checkpoint_id: str
    channels: Mapping[str, ChannelInfo]
    has_router: bool
    state: Any
    """The object that the node was given."""
    given: dict[str, Any]
    """What that held, of the graph's state, as the node started."""
    snapshots: dict[str, Snapshot] = field(default_factory=dict)
    routed: tuple[Any, dict[str, Any]] | None = None
    """The object that the running router was given, and what that held."""


@dataclass
class _Reduction:
    """A write that has yet to go through a reducer of the user's own."""

    watch: Watch
    snapshot: Snapshot
    undecided: Mutation | None
    """Made by the node, or by the reducer: LangGraph applies it early, to show a router the node's write."""


class Mutations:
    def __init__(self, note: Callable[[str, Note], None]) -> None:
        self._note = note
        self._running: dict[str, Watch] = {}
        self._reductions: defaultdict[str, dict[str, _Reduction]] = defaultdict(dict)

    def start(self, watch: Watch) -> None:
        for channel, value in watch.given.items():
            if type(value) not in ATOMS and watch.channels.get(channel, _UNKNOWN).kind != "UntrackedValue":
                watch.snapshots[channel] = snapshot_of(value)
        self._running[watch.ns] = watch

    def forget(self, ns: str) -> None:
        self._running.pop(ns, None)

    def finish(self, watch: Watch, update: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
        """`update` is what the node returned, and `stored` the channels' own objects."""
        self._note_assignments(watch, update)
        for channel, snapshot in watch.snapshots.items():
            info, changed = watch.channels.get(channel, _UNKNOWN), snapshot.changed()
            alongside = self._claim(watch, changed)
            found = None
            if changed and not (channel in update and _is_written_back(info, snapshot, changed, update[channel])):
                found = replace(_mutation(watch, channel, "changed", changed[0]), alongside=alongside)
            if channel in update and info.reducer not in _PURE_REDUCERS:
                undecided, found = (found, None) if watch.has_router else (None, found)
                value = stored.get(channel, snapshot.value)
                before = snapshot if value is snapshot.value and not changed else snapshot_of(value)
                self._reductions[watch.checkpoint_id].setdefault(channel, _Reduction(watch, before, undecided))
            if found:
                self._note(watch.checkpoint_id, found)

    def reduced(self, parent_id: str, values: Mapping[str, Any]) -> None:
        """The writes of the tasks that started from a checkpoint have been applied, and gave `values`."""
        for channel, reduction in self._reductions.pop(parent_id, {}).items():
            if changed := reduction.snapshot.changed():
                self._claim(reduction.watch, changed)
                self._note(parent_id, _mutation(reduction.watch, channel, "reduced", changed[0]))
            elif found := reduction.undecided:
                kept_its_object = values.get(channel) is reduction.snapshot.value
                self._note(parent_id, replace(found, how="reduced") if kept_its_object else found)

    def router_started(self, watch: Watch, state: Any) -> None:
        watch.routed = (state, held) if isinstance(held := contents_of(state), dict) else None

    def router_returned(self, watch: Watch) -> None:
        for channel, old, new in _assignments(watch, *watch.routed) if watch.routed else ():
            self._note_assignment(watch, channel, "routed", old, new)
        watch.routed = None

    def _note_assignments(self, watch: Watch, update: Mapping[str, Any]) -> None:
        for channel, old, new in _assignments(watch, watch.state, watch.given):
            if channel not in update:
                self._note_assignment(watch, channel, "assigned", old, new)
            elif _is_trim(old, new):
                self._note_assignment(watch, channel, "trimmed", old, new)

    def _note_assignment(
        self, watch: Watch, channel: str, how: Literal["assigned", "trimmed", "routed"], old: Any, new: Any
    ) -> None:
        before, after = (plural(len(each), "item") if how == "trimmed" else _shown(each) for each in (old, new))
        if before != after:
            self._note(watch.checkpoint_id, Mutation(watch.task_id, watch.node, channel, how, channel, before, after))

    def _claim(self, watch: Watch, changed: Iterable[Part]) -> tuple[str, ...]:
        """Keeps others from reporting the same change. Returns the nodes that could as well have made it."""
        suspects: dict[str, None] = {}
        for part in changed:
            for other in list(self._running.values()):
                for snapshot in other.snapshots.values() if other is not watch else ():
                    if snapshot.parts.pop(id(part.container), None) and not watch.ns.startswith(other.ns):
                        suspects[other.node] = None
            for reduction in self._reductions.get(watch.checkpoint_id, {}).values():
                reduction.snapshot.parts.pop(id(part.container), None)
        return tuple(node for node in suspects if node != watch.node)


def _assignments(watch: Watch, state: Any, given: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yields (channel, old value, new value) for the keys that have been assigned to in a copy of the state."""
    now = contents_of(state)
    for channel, value in now.items() if isinstance(now, dict) else ():
        if channel in watch.channels and not is_same(old := given.get(channel, ABSENT), value):
            yield channel, old, value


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


def _mutation(watch: Watch, channel: str, how: Literal["changed", "reduced"], part: Part) -> Mutation:
    path, old, new = (channel, *part.path), part.contents, contents_of(part.container)
    if isinstance(old, dict) and isinstance(new, dict):
        key = next((k for k in (*new, *old) if not is_same(old.get(k, ABSENT), new.get(k, ABSENT))), None)
        path, before, after = (*path, key), _shown(old.get(key, ABSENT)), _shown(new.get(key, ABSENT))
    else:
        before, after = (f"{_shown(items)} (length {len(items or ()):,})" for items in (old, new))
    steps = tuple(key if type(key) in ATOMS else reprlib.repr(key) for key in path)
    return Mutation(watch.task_id, watch.node, channel, how, path_text(steps), before, after)


def _shown(value: Any) -> str:
    return "no value" if value is ABSENT else preview(plain(value), 120)
