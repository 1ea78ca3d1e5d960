"""Gives every vertex its column: as narrow a drawing as the order allows, with as many straight edges as fit."""

from __future__ import annotations

from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from backedge.layout.layers import Layer, Vertex
from backedge.layout.ports import home_ports

_RELAXING_ROUNDS = 20
_SETTLING_ROUNDS = 4
# Between a node and its elbow there is room for an arrowhead and one cell of line.
_ELBOW_GUTTER = 2


@dataclass(eq=False, slots=True)
class _Block:
    """Vertices that move as one: a node alone, or the placeholders of a straight stretch of edge."""

    width: int
    x: int = 0
    lefts: dict[_Block, int] = field(default_factory=dict)
    rights: dict[_Block, int] = field(default_factory=dict)
    """With `lefts`, its neighbours and the least difference in `x` from each."""
    above: list[_Pull] = field(default_factory=list)
    below: list[_Pull] = field(default_factory=list)
    beside: list[_Pull] = field(default_factory=list)
    """From the nodes of its elbows. An elbow follows its node, and never drags it."""


_Pull = tuple[_Block, int]
"""The block at the far end of an edge, and the offset from it at which that edge is straight."""


def assign_columns(layers: list[Layer], gutter: int) -> None:
    block_of = _blocks(layers)
    _link(layers, block_of, gutter)
    top_down = list(dict.fromkeys(block_of.values()))
    left_to_right = list(TopologicalSorter({block: block.lefts for block in top_down}).static_order())

    packed = _pushed_right(left_to_right, dict.fromkeys(top_down, 0))
    width = max((x + block.width for block, x in packed.items()), default=0)
    rightmost = _pushed_left(left_to_right, {block: width - block.width for block in top_down})
    places = {block: (packed[block] + rightmost[block]) / 2 for block in top_down}
    for _ in range(_RELAXING_ROUNDS):
        wishes = {block: min(max(_wish(block, places), packed[block]), rightmost[block]) for block in top_down}
        # Both ways of resolving overlaps keep every distance, so their mean does too, and it favours neither side.
        one_way, other_way = _pushed_right(left_to_right, wishes), _pushed_left(left_to_right, wishes)
        places = {block: (one_way[block] + other_way[block]) / 2 for block in top_down}

    for block, x in _pushed_right(left_to_right, {block: round(x) for block, x in places.items()}).items():
        block.x = int(x)
    for _ in range(_SETTLING_ROUNDS):
        for block in top_down:
            _settle(block, block.above, int(width))
        for block in reversed(top_down):
            _settle(block, block.below, int(width))
    margin = min((block.x for block in top_down), default=0)
    for vertex, block in block_of.items():
        vertex.x = block.x - margin


def _blocks(layers: list[Layer]) -> dict[Vertex, _Block]:
    """Join each placeholder to the one above it, unless that would make two blocks cross."""
    block_of: dict[Vertex, _Block] = {}
    for layer in layers:
        last_joined = -1
        for vertex in layer:
            parent = vertex.above[0].upper if vertex.node is None and vertex.above else None
            if parent and parent.node is None and parent.order > last_joined:
                block_of[vertex], last_joined = block_of[parent], parent.order
            else:
                block_of[vertex] = _Block(vertex.width)
    return block_of


def _link(layers: list[Layer], block_of: dict[Vertex, _Block], gutter: int) -> None:
    for layer in layers:
        for left, right in pairwise(layer):
            joined = left.beside is right or right.beside is left
            distance = left.width + (max(gutter, _ELBOW_GUTTER) if joined else gutter)
            a, b = block_of[left], block_of[right]
            a.rights[b] = b.lefts[a] = max(distance, a.rights.get(b, 0))
            if left.beside is right:
                a.beside.append((b, -distance))
            if right.beside is left:
                b.beside.append((a, distance))
        for vertex in layer:
            for hop in vertex.below:
                upper, lower = block_of[vertex], block_of[hop.lower]
                if upper is not lower:
                    top, bottom = home_ports(hop)
                    upper.below.append((lower, bottom - top))
                    lower.above.append((upper, top - bottom))


def _wish(block: _Block, places: dict[_Block, float]) -> float:
    """The mean of where its edges pull it. Its own place counts too, or neighbouring layers would swap for ever."""
    pulls = block.above + block.below
    return (places[block] + sum(places[other] + offset for other, offset in pulls)) / (len(pulls) + 1)


def _pushed_right(left_to_right: list[_Block], wishes: dict[_Block, float]) -> dict[_Block, float]:
    places = dict(wishes)
    for block in left_to_right:
        for right, distance in block.rights.items():
            places[right] = max(places[right], places[block] + distance)
    return places


def _pushed_left(left_to_right: list[_Block], wishes: dict[_Block, float]) -> dict[_Block, float]:
    places = dict(wishes)
    for block in reversed(left_to_right):
        for left, distance in block.lefts.items():
            places[left] = min(places[left], places[block] - distance)
    return places


def _settle(block: _Block, favoured: list[_Pull], width: int) -> None:
    """Move a block, as far as its neighbours let it, to the median of its pulls, where an edge is exactly straight."""
    wishes = sorted(other.x + offset for other, offset in block.above + block.below or block.beside)
    if not wishes:
        return
    least = max((left.x + distance for left, distance in block.lefts.items()), default=0)
    most = min((right.x - distance for right, distance in block.rights.items()), default=width - block.width)
    low, high = wishes[(len(wishes) - 1) // 2], wishes[len(wishes) // 2]
    if block.above and block.below:
        # Ties go to the layer that was settled just before, so that a chain of nodes ends up in one line.
        lined_up = {other.x + offset for other, offset in favoured}
        wish = min(low, high, key=lambda x: (not least <= x <= most, x not in lined_up, abs(x - block.x)))
    else:
        wish = (low + high) // 2
    block.x = min(max(wish, least), most)
