"""What must hold for the drawing of any graph, or it could mislead."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations, pairwise, product

from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from backedge.layout import GraphMarks
from backedge.layout.arrange import Focus, lay_out
from backedge.layout.canvas import Canvas
from backedge.layout.drawing import COMPACT, FORMS
from backedge.model.topology import END, START, Edge, Topology
from support.rounds import ROUNDS
from support.topologies import swarm

NAMES = [START, END, "a", "b", "cc", "ddd", "eeee", "a_longer_name", "検索", "x" * 50]


LABELS = ["", "", "yes", "a rather long label for an edge", "検索"]
OPENED = {("cc",)}
WIDTHS = st.sampled_from([24, 38, 60, 200])


@st.composite
def topologies(draw, depth=1):
    nodes = draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
    node = st.sampled_from(nodes)
    count = draw(st.integers(0, 3 * len(nodes)))
    links = dict.fromkeys(draw(st.lists(st.tuples(node, node), min_size=count, max_size=count)))
    if draw(st.booleans()):
        # Nodes with the same edges as another, which make a ladder.
        model = draw(node)
        for twin in ("twin", "second_twin", "third_twin"):
            nodes.append(twin)
            links |= {tuple(twin if end == model else end for end in link): None for link in links if model in link}
    edges = tuple(Edge(*link, draw(st.booleans()), label=draw(st.sampled_from(LABELS))) for link in links)
    subgraphs = {"cc": draw(topologies(depth - 1))} if depth and "cc" in nodes else {}
    return Topology(tuple(nodes), edges, subgraphs)


def keys_of(topology):
    levels = {(): topology} | {(node,): inner for node, inner in topology.subgraphs.items()}
    return {
        (namespace, *edge.link): edge.link in level.back_edges
        for namespace, level in levels.items()
        for edge in level.edges
    }


def cells_of(rect):
    return set(product(range(rect.x, rect.x + rect.width), range(rect.y, rect.y + rect.height)))


def path_of(route):
    return [route.corners[0], *route.cells(), route.corners[-1]]


def check_edges_lead_from_source_to_target(drawing):
    boxes = {box.path: box for box in drawing.boxes}
    for route in drawing.routes:
        namespace, source, target = route.key
        assert all(a[0] == b[0] or a[1] == b[1] for a, b in pairwise(route.corners))
        assert boxes[*namespace, source].rect.contains(*route.corners[0])
        assert boxes[*namespace, target].rect.contains(*route.corners[-1])


def check_nothing_overlaps(drawing):
    areas = {box.path: cells_of(box.rect) for box in drawing.boxes}
    for (outer, outer_area), (path, area) in combinations(areas.items(), 2):
        assert area < outer_area if path[:-1] == outer else not area & outer_area
    for route, box in product(drawing.routes, drawing.boxes):
        namespace, *ends = route.key
        # An edge may run through the blank room for counts beside its own node.
        is_own = not box.framed and box.path in [(*namespace, end) for end in ends]
        area, cells = cells_of(box.title if is_own else box.rect), set(route.cells())
        assert cells < area if namespace == box.path else area.isdisjoint(cells)
    for label in drawing.labels:
        area = cells_of(label.rect)
        assert all(area.isdisjoint(route.cells()) for route in drawing.routes if route.key not in label.keys)
        assert all(area.isdisjoint(cells) for path, cells in areas.items() if path != label.keys[0][0])


def check_following_a_line_finds_only_real_edges(drawing):
    """A reader goes straight over a crossing, and may take any way on from a join."""
    ways = defaultdict(set)
    for route in drawing.routes:
        path = path_of(route)
        for before, cell, after in zip(path, path[1:], path[2:], strict=False):
            ways[cell].add((before, after))

    def onward(before, cell):
        is_crossing = all(a[0] == b[0] or a[1] == b[1] for a, b in ways[cell])
        assert all(after != before for _, after in ways[cell]), "Two edges run against each other."
        return {after for start, after in ways[cell] if start == before or not is_crossing}

    tips = {route.corners[-1]: route.key[2] for route in drawing.routes}
    keys = {route.key for route in drawing.routes}
    for route in drawing.routes:
        seen, steps = set(), [tuple(path_of(route)[:2])]
        while steps:
            before, cell = steps.pop()
            if cell in tips:
                assert (*route.key[:2], tips[cell]) in keys
            elif (before, cell) not in seen:
                seen.add((before, cell))
                steps += [(cell, after) for after in onward(before, cell)]


def check_the_painting(drawing):
    canvas = Canvas(drawing)
    rows = canvas.text(GraphMarks()).split("\n")
    assert len(rows) == drawing.height
    assert max(map(cell_len, rows)) <= drawing.width
    for route in drawing.routes:
        before, (x, y), tip = path_of(route)[-3:]
        way = (tip[0] - x, tip[1] - y)
        assert canvas.row(y, x, 1, GraphMarks())[0].text == {(0, 1): "▽", (-1, 0): "◁", (1, 0): "▷"}[way]
        # The arrowhead ends a straight stretch; on a corner it would hide the turn.
        assert (x - before[0], y - before[1]) == way


# The selected node's loop to itself must stay out of the lanes that its other edges share.
@example(replace(swarm(5), edges=(*swarm(5).edges, Edge("agent2", "agent2"))), COMPACT, 60, "agent2")
@settings(max_examples=70 * ROUNDS)
@given(topologies(), st.sampled_from(FORMS), WIDTHS, st.sampled_from(NAMES))
def test_any_graph_is_drawn_truthfully(topology, form, width, selected):
    keys = keys_of(topology)
    drawing = lay_out(topology, form, width, Focus(OPENED, keys.keys(), (selected,)))

    assert Counter((route.key, route.back) for route in drawing.routes) == Counter(keys.items())
    check_edges_lead_from_source_to_target(drawing)
    check_nothing_overlaps(drawing)
    check_following_a_line_finds_only_real_edges(drawing)
    check_the_painting(drawing)


@given(topologies(depth=0), st.sampled_from(FORMS), WIDTHS)
def test_every_back_edge_goes_round_the_side_and_has_a_count(topology, form, width):
    drawing = lay_out(topology, form, width, Focus())
    counted = {key for label in drawing.labels if not label.text for key in label.keys}
    for route in (route for route in drawing.routes if route.back):
        assert route.key in counted
        ((x, bottom, top),) = [(a[0], a[1], b[1]) for a, b in pairwise(route.corners) if b[1] < a[1]]
        beside = [box.rect for box in drawing.boxes if box.rect.y <= bottom and top <= box.rect.bottom]
        assert all(x < rect.x for rect in beside) or all(x > rect.right for rect in beside)


@settings(max_examples=10 * ROUNDS)
@given(topologies(), st.sampled_from(FORMS), WIDTHS)
def test_layout_is_deterministic(topology, form, width):
    assert lay_out(topology, form, width, Focus(OPENED)) == lay_out(topology, form, width, Focus(OPENED))
