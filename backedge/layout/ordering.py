"""Orders each layer from left to right so that few edges cross."""

from bisect import bisect_right
from random import Random

from backedge.layout.layers import Layer, Vertex, number

# How many hops all sweeps together may visit. Small graphs get many fresh starts, and large ones a single sweep.
_EFFORT = 12_000
_MOST_STARTS = 24
_SWEEPS_PER_START = 3


def order_layers(layers: list[Layer]) -> None:
    """Sort the layers in place, and each vertex's hops to match."""
    hops = sum(len(vertex.below) for layer in layers for vertex in layer)
    sweeps = min(max(_EFFORT // (hops + 1), 1), _MOST_STARTS * _SWEEPS_PER_START)
    shuffler = Random(0)
    for layer in layers:
        number(layer)

    fewest, best = _crossings(layers), [layer[:] for layer in layers]
    for sweep in range(sweeps):
        if fewest == 0:
            break
        if sweep and sweep % _SWEEPS_PER_START == 0:
            for layer in layers:
                shuffler.shuffle(layer)
                number(layer)
        _sweep(layers)
        if (crossings := _crossings(layers)) < fewest:
            fewest, best = crossings, [layer[:] for layer in layers]

    layers[:] = best
    for layer in layers:
        number(layer)
    for layer in layers:
        for vertex in layer:
            vertex.above.sort(key=lambda hop: hop.upper.order)
            vertex.below.sort(key=lambda hop: hop.lower.order)


def _sweep(layers: list[Layer]) -> None:
    """Move each vertex to the mean place of its neighbours, going down and then up, and mend what that leaves."""
    for layer in layers[1:]:
        layer.sort(key=lambda vertex: _mean(_parents(vertex), vertex.order))
        number(layer)
    for layer in reversed(layers[:-1]):
        layer.sort(key=lambda vertex: _mean(_children(vertex), vertex.order))
        number(layer)
    for layer in layers:
        for index in range(len(layer) - 1):
            left, right = layer[index : index + 2]
            if _swap_gain(_parents(left), _parents(right)) + _swap_gain(_children(left), _children(right)) > 0:
                layer[index : index + 2] = right, left
        number(layer)


def _parents(vertex: Vertex) -> list[int]:
    return [hop.upper.order for hop in vertex.above]


def _children(vertex: Vertex) -> list[int]:
    return [hop.lower.order for hop in vertex.below]


def _mean(places: list[int], default: int) -> float:
    return sum(places) / len(places) if places else default


def _swap_gain(left: list[int], right: list[int]) -> int:
    """How many crossings go away when two vertices with these neighbours change places."""
    return sum((a > b) - (a < b) for a in left for b in right)


def _crossings(layers: list[Layer]) -> int:
    total = 0
    for layer in layers:
        ends: list[int] = []
        for vertex in layer:
            for end in sorted(_children(vertex)):
                place = bisect_right(ends, end)
                total += len(ends) - place
                ends.insert(place, end)
    return total
