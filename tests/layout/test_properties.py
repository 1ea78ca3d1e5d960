"""What must hold for the drawing of any graph, or it could mislead."""

from collections import Counter, defaultdict
from itertools import combinations, pairwise, product

from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from backedge.layout import GraphMarks
from backedge.layout.arrange import lay_out
from backedge.layout.canvas import Canvas
from backedge.layout.forms import FORMS
from backedge.layout.glyphs import UNTAKEN_HEADS
from backedge.model.topology import END, START, Edge, Topology

NAMES = [START, END, "a", "b", "cc", "ddd", "eeee", "a_longer_name", "検索", "x" * 50]


@st.composite
def topologies(draw, depth=1):
    nodes = draw(st.lists(st.sampled_from(NAMES), min_size=1, unique=True))
    node = st.sampled_from(nodes)
    count = draw(st.integers(0, 2 * len(nodes)))
    links = dict.fromkeys(draw(st.lists(st.tuples(node, node), min_size=count, max_size=count)))
    edges = tuple(Edge(*link, conditional=draw(st.booleans())) for link in links)
    subgraphs = {"cc": draw(topologies(depth - 1))} if depth and "cc" in nodes else {}
    return Topology(tuple(nodes), edges, subgraphs)


def cells_of(rect):
    return set(product(range(rect.x, rect.x + rect.width), range(rect.y, rect.y + rect.height)))


def path_of(route):
    return [route.source_port, *route.cells, route.target_port]


def check_every_edge_is_drawn_once(topology, drawing):
    levels = {(): topology} | {(node,): inner for node, inner in topology.subgraphs.items()}
    assert Counter((route.key, route.back) for route in drawing.routes) == {
        ((namespace, *edge.link), edge.link in level.back_edges): 1
        for namespace, level in levels.items()
        for edge in level.edges
    }


def check_edges_lead_from_source_to_target(drawing):
    for route in drawing.routes:
        assert drawing.boxes[*route.namespace, route.edge.source].rect.contains(*route.source_port)
        assert drawing.boxes[*route.namespace, route.edge.target].rect.contains(*route.target_port)
        assert all(abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1 for a, b in pairwise(path_of(route)))


def check_boxes_stand_clear(drawing):
    areas = {path: cells_of(box.rect) for path, box in drawing.boxes.items()}
    for (outer, outer_area), (path, area) in combinations(areas.items(), 2):
        assert area < outer_area if path[:-1] == outer else not area & outer_area
    for route, (path, area) in product(drawing.routes, areas.items()):
        assert set(route.cells) < area if route.namespace == path else area.isdisjoint(route.cells)


def check_edges_only_meet_at_right_angles(drawing):
    passes = defaultdict(list)
    for route in drawing.routes:
        path = path_of(route)
        for before, cell, after in zip(path, path[1:], path[2:], strict=False):
            passes[cell].append("|" if before[0] == after[0] else "-" if before[1] == after[1] else "corner")
    assert all(len(ways) == 1 or sorted(ways) == ["-", "|"] for ways in passes.values())


def check_the_painting(drawing):
    canvas = Canvas(drawing)
    rows = canvas.text(GraphMarks()).split("\n")
    assert len(rows) == drawing.height
    assert max(map(cell_len, rows)) <= drawing.width
    assert sum(glyph in UNTAKEN_HEADS for row in rows for glyph in row) == len(drawing.routes)
    for route in drawing.routes:
        (x, y), (to_x, to_y) = route.cells[-1], route.target_port
        head = {(0, -1): "△", (0, 1): "▽", (-1, 0): "◁", (1, 0): "▷"}[to_x - x, to_y - y]
        assert canvas.row(y, x, 1, GraphMarks())[0].text == head
        # The arrowhead ends a straight stretch; on a corner it would hide the turn.
        before_x, before_y = path_of(route)[-3]
        assert (x - before_x, y - before_y) == (to_x - x, to_y - y)


@settings(max_examples=150)
@given(topologies(), st.sampled_from(FORMS))
def test_any_graph_is_drawn_truthfully(topology, form):
    drawing = lay_out(topology, form, {("cc",)})

    check_every_edge_is_drawn_once(topology, drawing)
    check_edges_lead_from_source_to_target(drawing)
    check_boxes_stand_clear(drawing)
    check_edges_only_meet_at_right_angles(drawing)
    check_the_painting(drawing)


@settings(max_examples=30)
@given(topologies(), st.sampled_from(FORMS))
def test_layout_is_deterministic(topology, form):
    assert lay_out(topology, form) == lay_out(topology, form)
