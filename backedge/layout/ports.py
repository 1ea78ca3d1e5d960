"""Gives every hop a port of its own at each end."""

from __future__ import annotations

from backedge.layout.layers import Hop, Layer, Vertex

_PITCH = 2
"""The least distance between two ports: lines in adjacent columns would be hard to tell apart."""


def span_needed(vertex: Vertex) -> int:
    """How many columns the ports of its busier face take."""
    return max(len(vertex.above), len(vertex.below) + _loop_ports(vertex), 1) * _PITCH - 1


def home_ports(hop: Hop) -> tuple[int, int]:
    """Where its ports are unless they move to make it straight, counted from the `x` of each end."""
    upper, lower = hop.upper, hop.lower
    if upper.node is None and lower.node is None:
        return (0, 0)
    return (
        _home(upper, upper.below.index(hop), len(upper.below), _loop_ports(upper)),
        _home(lower, lower.above.index(hop), len(lower.above), 0),
    )


def assign_ports(layer: Layer) -> list[Hop]:
    """Set the ports of the hops below a layer, self-loops included, and return those hops."""
    hops = [hop for vertex in layer for hop in vertex.below]
    for hop in hops:
        top, bottom = home_ports(hop)
        hop.top, hop.bottom = hop.upper.x + top, hop.lower.x + bottom
    # Most hops of a large graph join two placeholders, whose ports cannot move.
    _straighten([hop for hop in hops if hop.upper.node is not None or hop.lower.node is not None])

    for vertex in layer:
        if vertex.loop:
            vertex.loop.bottom = vertex.x + vertex.port_span[1]
            vertex.loop.top = vertex.loop.bottom - _PITCH
            hops.append(vertex.loop)
    return hops


def _straighten(hops: list[Hop]) -> None:
    """Slide ports along their faces until hops are straight, taking the least bent first."""
    tops = {vertex: _Face(vertex, vertex.below, _loop_ports(vertex)) for vertex in {hop.upper for hop in hops}}
    bottoms = {vertex: _Face(vertex, vertex.above, 0) for vertex in {hop.lower for hop in hops}}
    bent = []
    for hop in sorted(hops, key=lambda hop: abs(hop.top - hop.bottom)):
        top_face, bottom_face = tops[hop.upper], bottoms[hop.lower]
        (top_least, top_most), (bottom_least, bottom_most) = top_face.room(hop), bottom_face.room(hop)
        least, most = max(top_least, bottom_least), min(top_most, bottom_most)
        if least > most:
            bent.append(hop)
            continue
        # An off-centre port shows most on a face with few others, so the busier face gives way.
        wish = hop.top if len(hop.upper.below) < len(hop.lower.above) else hop.bottom
        hop.top = top_face.fix(hop, min(max(wish, least), most))
        hop.bottom = bottom_face.fix(hop, hop.top)
    for hop in bent:
        hop.top, hop.bottom = tops[hop.upper].fix(hop, hop.top), bottoms[hop.lower].fix(hop, hop.bottom)


def _loop_ports(vertex: Vertex) -> int:
    return 2 if vertex.loop else 0


def _home(vertex: Vertex, index: int, count: int, reserved: int) -> int:
    """Ports stand evenly about the middle, clear of the `reserved` ones at the right end."""
    first, last = vertex.port_span
    spread = (count - 1) * _PITCH
    return min((first + last - spread) // 2, last - reserved * _PITCH - spread) + index * _PITCH


class _Face:
    """The top or underside of a vertex, whose ports are fixed one by one and keep their order."""

    def __init__(self, vertex: Vertex, hops: list[Hop], reserved: int) -> None:
        first, last = vertex.port_span
        self._hops = hops
        # Two imaginary ports, one beyond each end, keep the real ones on the face.
        self._fixed = {-1: vertex.x + first - _PITCH, len(hops) + reserved: vertex.x + last + _PITCH}

    def room(self, hop: Hop) -> tuple[int, int]:
        """The range of columns that leaves a place for every other port."""
        index = self._hops.index(hop)
        before = max(other for other in self._fixed if other < index)
        after = min(other for other in self._fixed if other > index)
        return self._fixed[before] + (index - before) * _PITCH, self._fixed[after] - (after - index) * _PITCH

    def fix(self, hop: Hop, wish: int) -> int:
        least, most = self.room(hop)
        column = self._fixed[self._hops.index(hop)] = min(max(wish, least), most)
        return column
