"""Orders each layer so that few edges cross, then gives each vertex its column, with the spine in one."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from random import Random

from backedge.layout.layers import Layer, Vertex

_EFFORT = 2_400
"""How many vertices all sweeps together may visit. Small graphs get many fresh starts, and large ones one sweep."""
_MOST_SWEEPS = 40
_RELAXING_ROUNDS = 12
_SETTLING_ROUNDS = 3
_SLACK = 4


def order_layers(layers: list[Layer], looping: Iterable[Vertex]) -> None:
    """Sort the layers in place. The `looping` vertices have back-edges, and so are best on the outside."""
    outer = list(looping)
    shuffler = Random(0)
    _number(layers)
    least, best = _cost(layers, outer), [layer[:] for layer in layers]
    for sweep in range(min(_EFFORT // (sum(map(len, layers)) + 1) + 1, _MOST_SWEEPS)):
        if not least:
            break
        for layer in layers if sweep else ():
            shuffler.shuffle(layer)
        _number(layers)
        _sweep(layers)
        if (cost := _cost(layers, outer)) < least:
            least, best = cost, [layer[:] for layer in layers]
    layers[:] = best
    _number(layers)


def _number(layers: Iterable[Layer]) -> None:
    for layer in layers:
        for order, vertex in enumerate(layer):
            vertex.order = order


def _sweep(layers: list[Layer]) -> None:
    """Move each vertex to the mean place of its neighbours, going down and then up, and mend what that leaves."""
    for layer in layers[1:]:
        layer.sort(key=lambda vertex: _mean_order(vertex.above, vertex))
        _number([layer])
    for layer in reversed(layers[:-1]):
        layer.sort(key=lambda vertex: _mean_order(vertex.below, vertex))
        _number([layer])
    for layer in layers:
        for index in range(len(layer) - 1):
            left, right = layer[index : index + 2]
            if _swap_gain(left.above, right.above) + _swap_gain(left.below, right.below) > 0:
                layer[index : index + 2] = right, left
        _number([layer])


def _mean_order(neighbours: list[Vertex], vertex: Vertex) -> float:
    return sum(each.order for each in neighbours) / len(neighbours) if neighbours else vertex.order


def _swap_gain(left: list[Vertex], right: list[Vertex]) -> int:
    """How many crossings go away when two vertices with these neighbours change places."""
    return sum((a.order > b.order) - (a.order < b.order) for a in left for b in right)


def _cost(layers: list[Layer], looping: list[Vertex]) -> int:
    """Crossings are worst, then a loop that is shut in, then a lopsided layer. A lean to the right breaks ties."""
    crossings = lopsided = 0
    for layer in layers:
        ends: list[int] = []
        for vertex in layer:
            for end in sorted(lower.order for lower in vertex.below):
                place = bisect_right(ends, end)
                crossings += len(ends) - place
                ends.insert(place, end)
            if vertex.on_spine:
                lean = sum(1 if each.order > vertex.order else -1 for each in layer if each.shape and not each.on_spine)
                lopsided += 2 * abs(lean) + (lean < 0)
    shut_in = sum(0 < vertex.order < len(layers[vertex.rank]) - 1 for vertex in looping)
    return 24 * crossings + 8 * shut_in + lopsided


@dataclass(eq=False, slots=True)
class _Block:
    """Vertices that share a column: the spine, a straight stretch of edge, or a node alone."""

    left: int = 0
    right: int = 0
    x: int = 0
    lefts: dict[_Block, int] = field(default_factory=dict)
    rights: dict[_Block, int] = field(default_factory=dict)
    """With `lefts`, its neighbours and the least difference in `x` from each."""
    above: list[_Block] = field(default_factory=list)
    below: list[_Block] = field(default_factory=list)
    """With `above`, the blocks at the far ends of its edges."""


def assign_columns(layers: list[Layer], gutter: int, width: int) -> None:
    """Make the drawing as narrow as the order allows, with as many straight edges as fit."""
    # Straight stretches can push each other out like stairs. If that is too wide, only the spine is kept rigid.
    for rigid in (True, False):
        block_of = _blocks(layers, rigid)
        _link(layers, block_of, gutter)
        blocks = list(dict.fromkeys(block_of.values()))
        rightward = list(TopologicalSorter({block: block.lefts for block in blocks}).static_order())
        leftmost = _pushed_right(rightward, {block: block.left for block in blocks})
        last = max(x + block.right for block, x in leftmost.items())
        if last < width:
            break
    rightmost = _pushed_left(rightward, {block: last - block.right for block in blocks})
    places = {block: (leftmost[block] + rightmost[block]) / 2 for block in blocks}
    for _ in range(_RELAXING_ROUNDS):
        preferred = {
            block: min(max(_preferred_x(block, places), leftmost[block]), rightmost[block]) for block in blocks
        }
        # Both ways of resolving overlaps keep every distance, so their mean does too, and it favours neither side.
        one_way, other_way = _pushed_right(rightward, preferred), _pushed_left(rightward, preferred)
        places = {block: (one_way[block] + other_way[block]) / 2 for block in blocks}

    for block, x in _pushed_right(rightward, {block: int(x + 0.5) for block, x in places.items()}).items():
        block.x = int(x)
    # A straight edge is worth a few more columns, in the forms that can spare them.
    slack = min(_SLACK * gutter, max(width - 1 - int(last), 0))
    bounds = range(-slack, int(last) + slack + 1)
    for _ in range(_SETTLING_ROUNDS):
        for block in blocks:
            _settle(block, block.above, bounds)
        for block in reversed(blocks):
            _settle(block, block.below, bounds)
    for vertex, block in block_of.items():
        vertex.x = block.x


def _blocks(layers: list[Layer], rigid: bool) -> dict[Vertex, _Block]:
    """Join each vertex to the one above that it continues, unless that would make two blocks cross."""
    block_of: dict[Vertex, _Block] = {}
    for layer in layers:
        spine = [(up, vertex) for vertex in layer if vertex.on_spine for up in vertex.above if up.on_spine]
        last_joined = -1
        for vertex in layer:
            upper = spine[0][0] if spine and vertex.on_spine else _continued(vertex) if rigid else None
            if (
                upper
                and upper.order > last_joined
                and all((upper.order < top.order) == (vertex.order < bottom.order) for top, bottom in spine)
                and upper.on_spine == vertex.on_spine
            ):
                block, last_joined = block_of[upper], upper.order
            else:
                block = _Block()
            block_of[vertex] = block
            block.left, block.right = max(block.left, vertex.left), max(block.right, vertex.right)
    return block_of


def _continued(vertex: Vertex) -> Vertex | None:
    if vertex.shape is None:
        return next((upper for upper in vertex.above if upper.shape is None), None)
    return vertex.above[0] if len(vertex.above) == 1 and len(vertex.above[0].below) == 1 else None


def _link(layers: list[Layer], block_of: dict[Vertex, _Block], gutter: int) -> None:
    for layer in layers:
        for left, right in pairwise(layer):
            # Lines in adjacent columns would be hard to tell apart.
            space = gutter if left.shape or right.shape else 1
            a, b = block_of[left], block_of[right]
            a.rights[b] = b.lefts[a] = max(left.right + space + right.left + 1, a.rights.get(b, 0))
        for vertex in layer:
            for each in vertex.below:
                upper, lower = block_of[vertex], block_of[each]
                if upper is not lower:
                    # A bend shows most in the only edge between two nodes.
                    weight = 2 if vertex.shape and each.shape and len(vertex.below) == 1 and not each.on_spine else 1
                    upper.below += [lower] * weight
                    lower.above += [upper] * weight


def _preferred_x(block: _Block, places: dict[_Block, float]) -> float:
    """The mean of where its edges pull it. Its own place counts too, or neighbouring layers would swap for ever."""
    pulls = [block, *block.above, *block.below]
    return sum(places[other] for other in pulls) / len(pulls)


def _pushed_right(rightward: list[_Block], preferred: dict[_Block, float]) -> dict[_Block, float]:
    places = dict(preferred)
    for block in rightward:
        for right, distance in block.rights.items():
            places[right] = max(places[right], places[block] + distance)
    return places


def _pushed_left(rightward: list[_Block], preferred: dict[_Block, float]) -> dict[_Block, float]:
    places = dict(preferred)
    for block in reversed(rightward):
        for left, distance in block.lefts.items():
            places[left] = min(places[left], places[block] - distance)
    return places


def _settle(block: _Block, favoured: list[_Block], bounds: range) -> None:
    """Move a block, as far as its neighbours let it, to the median of its pulls, where an edge is exactly straight."""
    preferred = sorted(other.x for other in block.above + block.below)
    if not preferred:
        return
    least = max([bounds[0] + block.left, *(left.x + distance for left, distance in block.lefts.items())])
    most = min([bounds[-1] - block.right, *(right.x - distance for right, distance in block.rights.items())])
    # Ties go to the layer that was settled just before, so that a chain of nodes ends up in one line.
    lined_up = {other.x for other in favoured}
    medians = preferred[(len(preferred) - 1) // 2], preferred[len(preferred) // 2]
    best = min(medians, key=lambda x: (not least <= x <= most, x not in lined_up, abs(x - block.x)))
    block.x = min(max(best, least), most)
