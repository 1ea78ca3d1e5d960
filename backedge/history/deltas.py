"""Rebuilds delta channels without the graph's code.

LangGraph stores a `DeltaChannel` as an occasional snapshot, and otherwise as writes that it replays through a reducer.
Two shapes have a customary reducer: a list of messages is merged by id, and a dict by key, where None deletes. Each
guess is held against a snapshot, and is not shown if they differ.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import chain, repeat
from typing import NamedTuple

from backedge.history.timeline import StepOutline
from backedge.model import Checkpoint, Entry, Object, Unknown, Value
from backedge.model.conventions import IN_WRITES, REMOVE_ALL, is_overwrite, value_of_overwrite
from backedge.model.messages import as_message, from_shorthand, is_message
from backedge.model.values import listed, same

_KEPT_VALUES = 32
_OTHER_REDUCER = Unknown(
    "a delta channel whose snapshot shows a reducer of its own: only the graph's code can rebuild it"
)
_GAP = Unknown("a delta channel, some of whose earlier writes are missing or cannot be read")


class Inferred(NamedTuple):
    value: Value
    checked: bool
    """The same rule reproduces the channel's next snapshot or, where that tells nothing, the one before."""


class _Items(NamedTuple):
    """A channel's value: messages by their ids, or a dict."""

    shape: type | None
    by_key: dict[Hashable, Value]

    @property
    def value(self) -> Value:
        return list(self.by_key.values()) if self.shape is list else self.by_key if self.shape else IN_WRITES


class _Link(NamedTuple):
    """What one checkpoint adds to the chain that is replayed."""

    snapshots: frozenset[str]
    writes: tuple[tuple[str, Value], ...]


class Deltas:
    """The delta channels of one thread. Any thread may call it, and each checkpoint's writes are read once."""

    def __init__(self, outlines: Mapping[str, StepOutline], read: Callable[[Entry], Checkpoint]) -> None:
        self._outlines, self._read = outlines, read
        self._lock = threading.Lock()
        self._channels: set[str] = set()
        self._snapshots: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """The ids of the checkpoints that hold a snapshot, in order, by namespace and channel."""
        self._links: dict[str, _Link] = {}
        self._recent: dict[tuple[str, str], _Items | Unknown] = {}
        self._verdicts: dict[tuple[str, str], bool | None] = {}

    def absorb(self, changed: Iterable[StepOutline]) -> None:
        """Learns where the snapshots are, from outlines that are new or have changed, oldest first."""
        with self._lock:
            for outline in changed:
                entry = outline.entry
                if not self._channels.issuperset(entry.deltas):
                    self._channels.update(entry.deltas)
                    self._links.clear()
                # A fork or an edit takes a snapshot just because the stored writes would not give its value.
                parent = self._parent(entry) if outline.attributable and self._channels else None
                for channel in parent.deltas if parent else ():
                    ids = self._snapshots[entry.ns, channel]
                    if channel not in entry.deltas and (not ids or ids[-1] < entry.id):
                        ids.append(entry.id)

    def infer(self, entry: Entry, channel: str) -> Inferred:
        """Returns the value of a channel that a checkpoint left out, or an `Unknown` that says why there is none."""
        with self._lock:
            items = self._recent.get((entry.id, channel)) or self._keep(entry, channel, self._replay(entry, channel))
            if isinstance(items, Unknown):
                return Inferred(items, False)
            ids = self._snapshots[entry.ns, channel]
            index = bisect_left(ids, entry.id)
            nearest = (self._check(id_, channel) for id_ in ids[index : index + 1] + ids[max(index - 1, 0) : index])
            verdict = next((each for each in nearest if each is not None), None)
            return Inferred(_OTHER_REDUCER if verdict is False else items.value, bool(verdict))

    def _check(self, snapshot_id: str, channel: str) -> bool | None:
        """Says whether replaying gives what a snapshot holds, or None if the snapshot is no test of that."""
        if (snapshot_id, channel) not in self._verdicts:
            entry = self._outlines[snapshot_id].entry
            stored, items = self._read(entry).values.get(channel, _GAP), self._replay(entry, channel)
            last_writes = self._links[entry.parent_id or ""].writes
            overwritten = any(name == channel and is_overwrite(value) for name, value in last_writes)
            agrees = not isinstance(items, Unknown) and _agree(items.value, stored)
            is_no_test = overwritten or items is _GAP or isinstance(stored, Unknown)
            self._verdicts[snapshot_id, channel] = None if is_no_test else agrees
        return self._verdicts[snapshot_id, channel]

    def _replay(self, entry: Entry, channel: str) -> _Items | Unknown:
        """Applies the writes of a checkpoint's ancestors, from the nearest whose value is at hand."""
        links: list[_Link] = []
        start: _Items | Unknown | None = None
        while start is None and entry.parent_id:
            if (parent := self._parent(entry)) is None:
                return _GAP
            entry = parent
            links.append(link := self._link(entry))
            start = self._recent.get((entry.id, channel))
            if start is None and channel in link.snapshots:
                start = _seed(self._read(entry).values.get(channel, _GAP), channel)
        if start is not None:
            self._keep(entry, channel, start)
        writes = (value for link in reversed(links) for name, value in link.writes if name == channel)
        return _reduce(start or _Items(None, {}), writes, channel)

    def _parent(self, entry: Entry) -> Entry | None:
        parent = self._outlines.get(entry.parent_id or "")
        return parent.entry if parent and parent.entry.id < entry.id else None

    def _link(self, entry: Entry) -> _Link:
        if entry.id not in self._links:
            checkpoint = self._read(entry)
            stored = {name for name, value in checkpoint.values.items() if value is not IN_WRITES}
            snapshots = self._channels.difference(entry.deltas) if checkpoint.problem else self._channels & stored
            writes = tuple(write for write in checkpoint.writes if write[0] in self._channels)
            self._links[entry.id] = _Link(frozenset(snapshots), writes)
        return self._links[entry.id]

    def _keep(self, entry: Entry, channel: str, items: _Items | Unknown) -> _Items | Unknown:
        self._recent.pop((entry.id, channel), None)
        self._recent[entry.id, channel] = items
        if len(self._recent) > _KEPT_VALUES:
            del self._recent[next(iter(self._recent))]
        return items


def respelled(inferred: Value, snapshot: Value) -> Value:
    """Gives messages that were written in short the form that the snapshot has, so that they show no change."""
    if not (isinstance(inferred, list) and isinstance(snapshot, list)):
        return inferred
    pairs = zip(inferred, chain(snapshot, repeat(None)), strict=False)
    return [full if isinstance(own, dict) and _agree([own], [full]) else own for own, full in pairs]


def _seed(value: Value, channel: str) -> _Items | Unknown:
    if isinstance(value, dict):
        return _Items(dict, dict(value))
    if value is None or isinstance(value, Unknown):
        return _GAP if value else _Items(None, {})
    items = _reduce(_Items(None, {}), [value], channel) if isinstance(value, list) else IN_WRITES
    return _OTHER_REDUCER if isinstance(items, _Items) and len(items.by_key) != len(value) else items


def _reduce(start: _Items | Unknown, writes: Iterable[Value], channel: str) -> _Items | Unknown:
    items = start
    for write in writes:
        if is_overwrite(write):
            items = _seed(value_of_overwrite(write), channel)
        elif isinstance(items, _Items):
            items = _apply(_Items(items.shape, dict(items.by_key)) if items is start else items, write, channel)
    return items


def _apply(items: _Items, write: Value, channel: str) -> _Items | Unknown:
    """Changes `items` in place."""
    shape, by_key = items
    if isinstance(write, Unknown):
        return _GAP
    if isinstance(write, dict) and (shape is dict or (shape is None and not is_message(write))):
        for key, value in write.items():
            if value is None:
                by_key.pop(key, None)
            else:
                by_key[key] = value
        return _Items(dict, by_key)
    for written in listed(write):
        # A bare string is a message only in the channel that LangGraph's agents keep them in.
        item = from_shorthand(written) if channel == "messages" else written
        if shape is dict or (message := as_message(item)) is None:
            return IN_WRITES
        if message.role != "remove":
            by_key[message.id or object()] = item
        elif message.id == REMOVE_ALL:
            by_key.clear()
        else:
            by_key.pop(message.id, None)
    return _Items(shape or list, by_key)


def _agree(inferred: Value, stored: Value) -> bool:
    """A reducer may complete a message that was written in short, with a class and an id."""

    def alike(own: Value, full: Value) -> bool:
        said, told = as_message(own), as_message(from_shorthand(full))
        if said is None or told is None or (isinstance(own, Object) and said.id):
            return same(own, full)
        return (said.role, said.text, said.tool_calls) == (told.role, told.text, told.tool_calls)

    if isinstance(inferred, list) and isinstance(stored, list):
        return len(inferred) == len(stored) and all(map(alike, inferred, stored))
    return not stored if inferred is IN_WRITES else same(inferred, stored)
