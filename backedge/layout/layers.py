"""Puts nodes into layers no wider than the screen, picks the spine, and bundles the edges that skip layers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from backedge.layout.names import TERMINALS, label_cells
from backedge.layout.shapes import Ladder, Node, Shape, width_of
from backedge.model.topology import END, START, Edge, Link, Topology

_FEWEST_RUNGS = 3
_MOST_WIRES = 12
"""More lines than this side by side cannot be followed by eye."""


@dataclass(eq=False, slots=True)
class Vertex:
    """A shape in its layer or, with none, a column that is kept free for a bundle of edges."""

    rank: int
    shape: Shape | None = None
    above: list[Vertex] = field(default_factory=list)
    below: list[Vertex] = field(default_factory=list)
    on_spine: bool = False
    order: int = 0
    x: int = 0
    left: int = 0
    right: int = 0
    """With `left`, the columns that it takes on each side of `x`."""


Layer = list[Vertex]


@dataclass
class Layering:
    layers: list[Layer]
    chains: dict[Edge, list[Vertex]]
    """The vertices that each forward edge passes, from its source to its target."""
    returns: dict[Edge, tuple[Vertex, Vertex]]
    """The source and the target of each back-edge."""
    wrapped: bool


def build_layers(topology: Topology, nodes: Mapping[str, Node], width: int, gutter: int) -> Layering | None:
    """Returns None for a graph that would be mostly lines."""
    shapes: dict[str, Shape] = {**nodes, **_ladders(topology, nodes, width, gutter)}
    # Of the nodes that share a shape, the first stands for them all.
    firsts: dict[Shape, str] = {}
    stand_in = {name: firsts.setdefault(shape, name) for name, shape in shapes.items()}
    links = {edge: (stand_in[edge.source], stand_in[edge.target]) for edge in topology.edges}
    back = {edge: link for edge, link in links.items() if edge.link in topology.back_edges}
    ahead = {edge: link for edge, link in links.items() if edge not in back and link[0] != link[1]}
    forward = dict.fromkeys(ahead.values())
    order = flow_order(firsts.values(), forward)
    widths = {name: width_of(shapes[name]) + gutter for name in order}
    ranks = _ranks(order, forward, widths, width + gutter)
    bundles = _bundles(forward, ranks)
    if _most_wires(bundles, back.values(), ranks) > _MOST_WIRES:
        return None

    vertices = {name: Vertex(ranks[name], shapes[name]) for name in firsts.values()}
    columns: dict[tuple[Link, int], Vertex] = {}
    paths: dict[Link, list[Vertex]] = {}
    for source, target in forward:
        keys = [(bundles[source, target], rank) for rank in range(ranks[source] + 1, ranks[target])]
        columns.update((key, Vertex(key[1])) for key in keys if key not in columns)
        paths[source, target] = [vertices[source], *map(columns.__getitem__, keys), vertices[target]]
    for upper, lower in dict.fromkeys(hop for path in paths.values() for hop in pairwise(path)):
        upper.below.append(lower)
        lower.above.append(upper)
    for link in pairwise(_spine(order, forward, {source for source, _ in back.values()})):
        for vertex in paths[link]:
            vertex.on_spine = True
    layers: list[Layer] = [[] for _ in set(ranks.values())]
    for vertex in (*vertices.values(), *columns.values()):
        layers[vertex.rank].append(vertex)
    return Layering(
        layers,
        {edge: paths[link] for edge, link in ahead.items()},
        {edge: (vertices[source], vertices[target]) for edge, (source, target) in back.items()},
        wrapped=len(firsts) < len(set(nodes.values())) or ranks != _ranks(order, forward, widths, sum(widths.values())),
    )


def flow_order(names: Iterable[str], forward: Iterable[Link]) -> list[str]:
    """Each node after all that lead to it, and as soon after as can be. START is first, and END last."""
    targets: dict[str, list[str]] = {name: [] for name in names}
    waits: Counter[str] = Counter()
    for source, target in forward:
        targets[source].append(target)
        waits[target] += 1
    ready = sorted((name for name in reversed(targets) if not waits[name]), key=lambda name: name == START)
    order = []
    while ready:
        order.append(name := ready.pop())
        waits.subtract(targets[name])
        ready += (target for target in reversed(targets[name]) if not waits[target])
    return sorted(order, key=lambda name: name == END and not targets[END])


def _ladders(topology: Topology, nodes: Mapping[str, Node], width: int, gutter: int) -> dict[str, Ladder]:
    """Nodes that have the same edges, and do not fit side by side, are listed one under another."""
    edges: defaultdict[str, set[tuple[str, bool, bool]]] = defaultdict(set)
    before: Counter[str] = Counter()
    after: Counter[str] = Counter()
    for edge in topology.edges:
        back = edge.link in topology.back_edges
        edges[edge.source].add((edge.target, True, back))
        edges[edge.target].add((edge.source, False, back))
        room = len(label_cells(edge.label)) + 3 if edge.label else 0
        before[edge.target], after[edge.source] = max(before[edge.target], room), max(after[edge.source], room)
    alike: defaultdict[frozenset[tuple[str, bool, bool]], dict[str, Node]] = defaultdict(dict)
    for name, node in nodes.items():
        if name not in TERMINALS:
            alike[frozenset(edges[name])][name] = node
    ladders: dict[str, Ladder] = {}
    for group in alike.values():
        if len(group) >= _FEWEST_RUNGS and sum(width_of(node) + gutter for node in group.values()) > width + gutter:
            ladder = Ladder(group, max(before[name] for name in group), max(after[name] for name in group))
            ladders |= dict.fromkeys(group, ladder)
    return ladders


def _ranks(order: list[str], forward: Iterable[Link], widths: Mapping[str, int], width: int) -> dict[str, int]:
    """Each node takes the first layer below its sources that has room for it. START and END have their own."""
    sources: dict[str, list[str]] = {name: [] for name in order}
    for source, target in forward:
        sources[target].append(source)
    ranks: dict[str, int] = {}
    used: Counter[int] = Counter()
    for name in order:
        rank = len(used) if name == END else max((ranks[source] + 1 for source in sources[name]), default=0)
        while used[rank] and used[rank] + widths[name] > width:
            rank += 1
        ranks[name] = rank
        used[rank] += width if name in TERMINALS else widths[name]
    return ranks


def _bundles(forward: Iterable[Link], ranks: Mapping[str, int]) -> dict[Link, Link]:
    """Long edges share a column with others from their source or to their target, whichever are more."""
    long = [(source, target) for source, target in forward if ranks[target] > ranks[source] + 1]
    leaving, reaching = Counter(source for source, _ in long), Counter(target for _, target in long)
    return {
        (source, target): (source, "from") if leaving[source] > reaching[target] and target != END else (target, "to")
        for source, target in long
    }


def _most_wires(bundles: Mapping[Link, Link], back: Iterable[Link], ranks: Mapping[str, int]) -> int:
    spans: defaultdict[Link, set[int]] = defaultdict(set)
    for (source, target), bundle in bundles.items():
        spans[bundle].update(range(ranks[source] + 1, ranks[target]))
    for source, target in back:
        spans[target, "back"].update(range(ranks[target], ranks[source] + 1))
    return max(Counter(rank for span in spans.values() for rank in span).values(), default=0)


def _spine(order: list[str], forward: Iterable[Link], returning: set[str]) -> list[str]:
    """The main way through: the longest to END, where a node that loops back counts as a detour."""
    targets: dict[str, list[str]] = {name: [] for name in order}
    merges: Counter[str] = Counter()
    for source, target in forward:
        targets[source].append(target)
        merges[target] += 1
    merit: dict[str, tuple[bool, int, int, bool, int]] = {}
    following: dict[str, str | None] = {}
    for name in reversed(order):
        following[name] = best = max(reversed(targets[name]), key=merit.__getitem__, default=None)
        ends, length = (name == END, 0) if best is None else merit[best][:2]
        merit[name] = (ends, length + (name not in returning), len(targets[name]), name not in returning, -merges[name])
    spine = order[:1]
    while spine and (after := following[spine[-1]]) is not None:
        spine.append(after)
    return spine
