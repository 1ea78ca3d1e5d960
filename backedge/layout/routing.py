"""Routes edges between layers, and back-edges round the side.

Between two layers, edges travel in nets: all that leave one vertex, or all that reach one. A net has its own columns
and its own stretch of a row, so a line that is followed downwards leads only where an edge does.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from backedge.layout.columns import assign_columns, order_layers
from backedge.layout.drawing import Density, Kind, Point
from backedge.layout.layers import Layering, Vertex
from backedge.layout.names import label_cells
from backedge.layout.shapes import Ladder, Node
from backedge.model.topology import Edge

_LANE_PITCH = 4
"""The columns from one lane to the next, which leave room for a count."""
_FAR_INSIDE = -(10**6)


@dataclass(eq=False)
class _Net:
    tops: dict[Vertex | _Lane, int] = field(default_factory=dict)
    bottoms: dict[Vertex | _Lane, int] = field(default_factory=dict)
    """With `tops`, the column in which it meets each thing above and below."""
    row: int = 0

    @property
    def span(self) -> range:
        columns = [*self.tops.values(), *self.bottoms.values()]
        return range(min(columns), max(columns) + 1)


@dataclass(eq=False)
class _Lane:
    """The column, on the left (-1) or right (1), by which back-edges climb to one target."""

    target: Vertex
    side: int
    entry: _Net | None = None
    """Its way into the top of the target, where the side is not free."""
    exits: dict[Vertex, _Net | None] = field(default_factory=dict)
    """The way from the underside of each source, where the side is not free."""
    x: int = 0

    @property
    def levels(self) -> range:
        """The layers (even) and the gaps between them (odd) that it passes."""
        lowest = max(2 * source.rank + (net is not None) for source, net in self.exits.items())
        return range(2 * self.target.rank - (self.entry is not None), lowest + 1)


class Router:
    """Places the shapes of a layering, and then knows the way of each edge."""

    def __init__(self, layering: Layering, form: Density, width: int) -> None:
        self._layering, self._layers, self._form = layering, layering.layers, form
        self._gaps: defaultdict[int, list[_Net]] = defaultdict(list)
        """The nets below each rank."""
        self._hops: dict[tuple[Vertex, Vertex], _Net] = {}
        self._arrivals: defaultdict[Vertex, list[_Net]] = defaultdict(list)
        self._lanes: dict[tuple[Vertex, Vertex], _Lane] = {}
        self._tops: dict[int, int] = {}

        order_layers(self._layers, dict.fromkeys(end for ends in layering.returns.values() for end in ends))
        self._join_hops()
        self._choose_lanes()
        self._measure()
        assign_columns(self._layers, form.gutter, width)
        self._assign_ports()
        self._place_lanes()
        self._assign_rows()

    def corners(self, edge: Edge) -> list[Point]:
        if chain := self._layering.chains.get(edge):
            nets = [self._hops[hop] for hop in pairwise(chain)]
            points = self._leaving(edge, chain[0], nets[0])
            for net, (upper, lower) in zip(nets, pairwise(chain), strict=True):
                if not net.tops[upper] == net.bottoms[lower] == lower.x:
                    points += [(net.tops[upper], net.row), *self._descent(net, lower)]
            return points + self._reaching(edge, chain[-1], nets[-1])
        return self._way_back(edge)

    def _way_back(self, edge: Edge) -> list[Point]:
        source, target = ends = self._layering.returns[edge]
        lane = self._lanes[ends]
        if net := lane.exits[source]:
            points = [*self._leaving(edge, source, net), (net.tops[source], net.row), (lane.x, net.row)]
        else:
            port = _node(source, edge.source).side(lane.side)
            points = [port, (lane.x, port[1])]
        if net := lane.entry:
            return [*points, (lane.x, net.row), *self._descent(net, target), *self._reaching(edge, target, net)]
        port = _node(target, edge.target).side(lane.side)
        return [*points, (lane.x, port[1]), port]

    def _leaving(self, edge: Edge, source: Vertex, net: _Net) -> list[Point]:
        if isinstance(source.shape, Ladder):
            return source.shape.way_out(edge.source, net.tops[source])
        return [(net.tops[source], _node(source, edge.source).box.rect.bottom)]

    def _descent(self, net: _Net, lower: Vertex) -> list[Point]:
        """Nets that reach a node end in an arrow each. Elsewhere they merge, in the row of the arrows."""
        column, row = net.bottoms[lower], self._tops[lower.rank] - 1
        merge = [] if isinstance(lower.shape, Node) else [(column, row), (lower.x, row)]
        return [(column, net.row), *merge]

    def _reaching(self, edge: Edge, target: Vertex, net: _Net) -> list[Point]:
        if isinstance(target.shape, Ladder):
            return target.shape.way_in(edge.target)
        return [(net.bottoms[target], self._tops[target.rank])]

    def _join_hops(self) -> None:
        """A vertex that branches, or whose edge needs room for a label, has a net. Others share their target's."""
        labelled = {chain[0] for edge, chain in self._layering.chains.items() if edge.label}
        nets: dict[tuple[Vertex, bool], _Net] = {}
        for upper in (vertex for layer in self._layers for vertex in layer):
            for lower in upper.below:
                is_own = len(upper.below) > 1 or (upper in labelled and not _is_terminal(lower))
                key = (upper if is_own else lower, is_own)
                net = self._hops[upper, lower] = nets[key] = nets.get(key) or self._new_net(upper.rank)
                net.tops[upper] = 0
                self._arrive(net, lower)

    def _new_net(self, rank: int) -> _Net:
        self._gaps[rank].append(net := _Net())
        return net

    def _arrive(self, net: _Net, lower: Vertex) -> None:
        if lower not in net.bottoms:
            net.bottoms[lower] = 0
            self._arrivals[lower].append(net)

    def _choose_lanes(self) -> None:
        """Short loops choose first, each the side with least in the way."""
        lanes: dict[tuple[Vertex, int], _Lane] = {}
        used: set[tuple[Vertex, int]] = set()

        def is_free(vertex: Vertex, side: int, leaving: bool) -> bool:
            has_side = isinstance(vertex.shape, Node) or (leaving and side > 0)
            return has_side and (vertex, side) not in used and not any(v.shape for v in self._beyond(vertex, side))

        def cost(sources: list[Vertex], target: Vertex, side: int) -> int:
            entry = 0 if (target, side) in lanes else 1 if is_free(target, side, False) else 4
            exits = 0 if is_free(sources[0], side, True) else 3
            crossed = sum(v not in sources for end in (sources[0], target) for v in self._beyond(end, side))
            return entry + exits * (len(sources) == 1) + 2 * crossed

        for sources, target in sorted(self._returns(), key=lambda ends: ends[0][0].rank - ends[1].rank):
            side = 1 if cost(sources, target, 1) <= cost(sources, target, -1) else -1
            if not (lane := lanes.get((target, side))):
                lane = lanes[target, side] = _Lane(target, side)
                if is_free(target, side, False):
                    used.add((target, side))
                else:
                    lane.entry = self._new_net(target.rank - 1)
                    self._arrive(lane.entry, target)
            net = None
            if len(sources) == 1 and is_free(sources[0], side, True):
                used.add((sources[0], side))
            else:
                net = self._new_net(sources[0].rank)
                net.tops = dict.fromkeys(sources, 0)
            lane.exits |= dict.fromkeys(sources, net)
            self._lanes |= {(source, target): lane for source in sources}

    def _returns(self) -> Iterator[tuple[list[Vertex], Vertex]]:
        """Sources in one layer return to a target together, unless each has a side of the layer to itself."""
        groups: defaultdict[tuple[Vertex, int], list[Vertex]] = defaultdict(list)
        for source, target in dict.fromkeys(self._layering.returns.values()):
            groups[target, source.rank].append(source)
        for (target, rank), sources in groups.items():
            shapes = [vertex for vertex in self._layers[rank] if vertex.shape]
            if {shapes[0], shapes[-1]}.issuperset(sources):
                yield from (([source], target) for source in sources)
            else:
                yield sources, target

    def _beyond(self, vertex: Vertex, side: int) -> list[Vertex]:
        layer = self._layers[vertex.rank]
        return layer[vertex.order + 1 :] if side > 0 else layer[: vertex.order]

    def _exits(self) -> Iterator[tuple[Vertex, _Net, int]]:
        """Each back-edge that leaves an underside, with its distance from the axis."""
        counts: Counter[tuple[Vertex, int]] = Counter()
        for lane in dict.fromkeys(self._lanes.values()):
            for source, net in lane.exits.items():
                if net:
                    side = lane.side if source.below or counts[source, 0] else 0
                    counts[source, side] += 1
                    yield source, net, 2 * side * counts[source, side]

    def _reach(self, vertex: Vertex) -> int:
        """How far from its axis nets may come down to a vertex."""
        count = len(self._arrivals[vertex])
        return max(count + count % 2 if count > 1 else 0, 2 * isinstance(vertex.shape, Node))

    def _measure(self) -> None:
        offsets: Counter[Vertex] = Counter()
        for source, _, offset in self._exits():
            offsets[source] = max(offsets[source], abs(offset))
        for vertex in (vertex for layer in self._layers for vertex in layer):
            vertex.left = vertex.right = reach = max(self._reach(vertex), offsets[vertex])
            if shape := vertex.shape:
                shape.widen(max(reach, 1) if isinstance(shape, Ladder) else reach if reach > 2 else 0)
                vertex.left, vertex.right = shape.left, shape.right
        for edge, (_, lower, *_) in self._layering.chains.items():
            if edge.label and self._form.label_rows:
                half = len(label_cells(edge.label)) // 2
                lower.left, lower.right = max(lower.left, half), max(lower.right, half)

    def _assign_ports(self) -> None:
        for (upper, _), net in self._hops.items():
            net.tops[upper] = upper.x
        for source, net, offset in self._exits():
            net.tops[source] = source.x + offset
        for rank, layer in enumerate(self._layers):
            owners = {column: net for net in self._gaps[rank - 1] for column in net.tops.values()}
            for vertex in layer:
                self._land(vertex, owners)

    def _land(self, vertex: Vertex, owners: dict[int, _Net]) -> None:
        """Give each net that reaches a vertex a column that no other net has, on the side that it comes from."""
        entries = {lane.entry: lane.side for lane in self._lanes.values()} if vertex.shape else {}

        def offset(net: _Net) -> int:
            return min((x - vertex.x for x in net.tops.values()), key=abs, default=entries.get(net, 0) * 1000)

        reach = self._reach(vertex)
        ports: set[int] = set()
        for net in sorted(self._arrivals[vertex], key=lambda net: abs(offset(net))):
            way = offset(net)
            *_, column = min(
                (
                    not ports.isdisjoint((x - 1, x + 1)),
                    x != vertex.x + way,
                    (x - vertex.x) * way < 0,
                    abs(x - vertex.x),
                    x,
                )
                for x in range(vertex.x - reach, vertex.x + max(reach, 1) + 1)
                if owners.get(x, net) is net and x not in ports
            )
            ports.add(column)
            net.bottoms[vertex], owners[column] = column, net

    def _place_lanes(self) -> None:
        """A lane runs just outside all that it passes, and short lanes inside long ones."""
        for side in (-1, 1):
            nearest: defaultdict[int, int] = defaultdict(lambda: _FAR_INSIDE)
            for rank, layer in enumerate(self._layers):
                rims = (side * v.x + (v.right if side > 0 else v.left) for v in layer)
                nearest[2 * rank] = (
                    max(rims) + 1 + any(v.shape and v.shape.height > 1 for v in layer) + self._form.label_rows
                )
            widest = max(nearest.values()) - 3
            for rank, nets in self._gaps.items():
                ports = (
                    side * x + (end.right if isinstance(end.shape, Ladder) and side > 0 else 0)
                    for net in nets
                    for end, port in (*net.tops.items(), *net.bottoms.items())
                    if isinstance(end, Vertex)
                    for x in (port, end.x)
                )
                nearest[2 * rank + 1] = max(ports, default=_FAR_INSIDE) + _LANE_PITCH
            lanes = dict.fromkeys(lane for lane in self._lanes.values() if lane.side == side)
            for lane in sorted(lanes, key=lambda lane: len(lane.levels)):
                rim = side * lane.target.x + (lane.target.right if side > 0 else lane.target.left)
                distance = max(rim + 3, *(nearest[level] for level in lane.levels))
                if len(lanes) == 1:
                    # Room that wider layers have taken anyway makes a rounder loop, and space for labels.
                    distance = max(distance, min(distance + 2 * _LANE_PITCH, widest))
                nearest.update(dict.fromkeys(lane.levels, distance + _LANE_PITCH))
                lane.x = side * distance
        for lane in self._lanes.values():
            if lane.entry:
                lane.entry.bottoms[lane] = lane.x
            for net in filter(None, lane.exits.values()):
                net.tops[lane] = lane.x

    def _assign_rows(self) -> None:
        stems = {source.rank for source, target in self._lanes if source is target}
        labelled, conditional = set(), set()
        for edge, (upper, lower, *_) in self._layering.chains.items():
            if edge.label and _is_terminal(lower) and len(lower.above) > 1:
                stems.add(upper.rank)
            elif edge.label:
                labelled.add(upper.rank)
            if edge.conditional and not isinstance(lower.shape, Ladder):
                conditional.add(upper.rank)
        y = _stack(self._gaps[-1], 0) + bool(self._gaps[-1])
        for rank, layer in enumerate(self._layers):
            self._tops[rank] = y
            for vertex in layer:
                if vertex.shape:
                    vertex.shape.place(vertex.x, y)
            top = y + max(vertex.shape.height for vertex in layer if vertex.shape)
            y = _stack(self._gaps[rank], top + max(self._form.stem, rank in stems))
            y += self._form.label_rows * (rank in labelled)
            # An arrowhead alone would not show that its edge is conditional.
            y = max(y, top + (rank in conditional)) + 1


def _stack(nets: list[_Net], top: int) -> int:
    """Give each net that runs sideways a row, in an order with few crossings. Returns the first row left free."""
    spans = {net: net.span for net in nets}

    def crossings(upper: _Net, lower: _Net) -> int:
        return sum(x in spans[upper] for x in lower.tops.values()) + sum(
            x in spans[lower] for x in upper.bottoms.values()
        )

    order: list[_Net] = []
    for net in nets:
        net.row = top
        if len(spans[net]) > 1:
            costs = [0]
            for other in order:
                costs.append(costs[-1] + crossings(other, net) - crossings(net, other))
            order.insert(min(reversed(range(len(costs))), key=costs.__getitem__), net)
    free: dict[int, int] = {}
    for net in order:
        net.row = max(free.get(x, top) for x in range(spans[net].start - 1, spans[net].stop + 1))
        free.update(dict.fromkeys(spans[net], net.row + 1))
    return max(free.values(), default=top)


def _node(vertex: Vertex, name: str) -> Node:
    assert vertex.shape
    return vertex.shape.nodes[name] if isinstance(vertex.shape, Ladder) else vertex.shape


def _is_terminal(vertex: Vertex) -> bool:
    return isinstance(vertex.shape, Node) and vertex.shape.kind is Kind.TERMINAL
