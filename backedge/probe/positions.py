"""Follows a run from checkpoint to checkpoint, in the root graph and in each call of a subgraph."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import xxhash

from backedge.model.conventions import JOIN, SENDS, is_state, namespace_of, next_nodes
from backedge.probe.breakpoints import Arrival
from backedge.probe.serde import SERIALIZER


@dataclass
class Position:
    checkpoint_id: str = ""
    next: tuple[str, ...] = ()
    values: Mapping[str, Any] = field(default_factory=dict)
    digests: dict[str, bytes] = field(default_factory=dict)
    seen: set[bytes] = field(default_factory=set)


class Positions:
    def __init__(self) -> None:
        self._by_ns: dict[str, Position] = {}

    def checkpoint_id(self, ns: str) -> str | None:
        """The checkpoint that the tasks now running in a namespace started from."""
        return self._by_ns[ns].checkpoint_id if ns in self._by_ns else None

    def values(self, ns: str) -> Mapping[str, Any]:
        """The live objects in that checkpoint's state."""
        return self._by_ns[ns].values if ns in self._by_ns else {}

    def load(self, ns: str, checkpoint: Mapping[str, Any]) -> None:
        self._by_ns[ns] = Position()
        self.arrive(ns, checkpoint, checkpoint["channel_versions"], by_step=False)

    def arrive(self, ns: str, checkpoint: Mapping[str, Any], updated: Collection[str], *, by_step: bool) -> Arrival:
        position = self._by_ns.setdefault(ns, Position())
        stored = checkpoint["channel_values"]
        changed = []
        for channel in updated:
            if is_state(channel) or channel == SENDS or channel.startswith(JOIN):
                digest = _digest(channel, checkpoint)
                if position.digests.get(channel) != digest:
                    position.digests[channel] = digest
                    changed.append(channel)
        ran = position.next if by_step else ()
        position.checkpoint_id, position.next = checkpoint["id"], next_nodes(checkpoint)
        if not by_step:
            position.seen.clear()
        mark = xxhash.xxh3_128_digest(ascii((position.next, sorted(position.digests.items()))).encode())
        repeats = mark in position.seen
        position.seen.add(mark)
        values = {name: value for name, value in stored.items() if is_state(name)}
        position.values = values if position.next else {}
        return Arrival(checkpoint["id"], ns, namespace_of(ns), ran, position.next, values, changed, repeats)


def _digest(channel: str, checkpoint: Mapping[str, Any]) -> bytes:
    """A channel that is not stored, being delta or untracked, counts as changed whenever it is written."""
    if channel not in checkpoint["channel_values"]:
        return str(checkpoint["channel_versions"][channel]).encode()
    encoding, data = SERIALIZER.dumps_typed(checkpoint["channel_values"][channel])
    return xxhash.xxh3_128_digest(data) + encoding.encode()
