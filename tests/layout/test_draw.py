import subprocess
import sys
from random import Random

import pytest
from rich.cells import cell_len

from backedge.layout import LEGEND, GraphMarks, draw, mermaid
from backedge.layout.arrange import lay_out
from backedge.layout.canvas import Canvas
from backedge.layout.faces import tally
from backedge.layout.forms import COMPACT, FORMS, ROOMY
from backedge.model.topology import START, Edge, Topology
from support.topologies import NESTED, RAG, RAG_UNREVIEWED, graph

HOSTILE_NAMES = [
    "\x1b[2J",
    "two\nlines\t",
    "[bold]markup",
    "\u202ereversed",
    "\u0301accent first",
    "हिन्दी",
    "👩‍👩‍👧 ❤️ 👍🏽 🇫🇷",
    "\ud800",
    "",
    "検索" * 40,
    "x" + "検索" * 40,
]


def painted(topology, form=ROOMY, **marks):
    return Canvas(lay_out(topology, form)).text(GraphMarks(**marks))


def test_a_small_graph_in_full():
    assert draw(graph("START>ask ask?ask,END")).split("\n") == [
        "  ( START )",
        "      │",
        "      ▽",
        "╭───────────╮",
        "│ ○ ask     │",
        "╰─────┬───╥─╯",
        "      ╎ △ ◇",
        "      ▽ ╚═╝",
        "   ( END )",
    ]


@pytest.mark.parametrize("topology", [RAG, RAG_UNREVIEWED])
@pytest.mark.parametrize(("form", "width", "height"), [(COMPACT, 38, 15), (ROOMY, 60, 31)])
def test_the_rag_graph_fits_without_crossings_in_any_order_of_declaration(topology, form, width, height):
    shuffler = Random(1)
    for _ in range(15):
        nodes, edges = (tuple(shuffler.sample(items, len(items))) for items in (topology.nodes, topology.edges))
        drawing = lay_out(Topology(nodes, edges), form)
        cells = [cell for route in drawing.routes for cell in route.cells]
        assert drawing.width <= width
        assert drawing.height <= height
        assert len(cells) == len(set(cells))


def test_an_empty_graph_is_blank():
    assert draw(Topology()) == ""
    assert mermaid(Topology()) == "flowchart TD"


def test_draw_opens_subgraphs():
    assert "writer" in draw(NESTED)
    assert "writer" in draw(NESTED, compact=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tail", ["b?c", "b?c c?b", "b?b"])
def test_each_kind_of_edge_looks_different(form, tail):
    """Also the shortest edges, which could be all arrowhead."""
    head, _, last = f"START>b {tail}".rpartition(" ")
    assert len({painted(graph(f"{head} {last.replace('?', sign)}"), form) for sign in ">?~"}) == 3


@pytest.mark.parametrize("form", FORMS)
def test_taken_and_compared_edges_differ_without_colour(form):
    for edge in RAG.edges:
        keys = {((), *edge.link)}
        looks = [{}, {"taken": keys}, {"other": keys}, {"taken": keys, "other": keys}]
        assert len({painted(RAG, form, **marks) for marks in looks}) == 4


def test_only_back_edges_are_double_lines():
    assert "║" in draw(graph("START>a a>b b>a"))
    assert not set("║═") & set(draw(graph("START>a,b a>b")))


def test_a_crossing_is_not_drawn_as_a_join():
    text = draw(graph("START>a,b a>c,d b>c,d"))
    assert "─│─" in text
    assert "┼" not in text


@pytest.mark.parametrize(
    ("marks", "label"),
    [
        ({}, "○ grade"),
        ({"visits": {("grade",): 2}}, "✓ grade ×2"),
        ({"visits": {("grade",): 12}, "current": {("grade",)}}, "◉ grade×12"),
        ({"running": {("grade",): 3}}, "◐ grade ≡3"),
        ({"upcoming": {("grade",)}, "breakpoints": {("grade",)}}, "»●grade"),
        ({"waiting": {("grade",)}, "upcoming": {("grade",)}}, "? grade"),
        ({"failed": {("grade",)}, "flagged": {("grade",)}, "visits": {("grade",): 1}}, "✗ grade!×1"),
    ],
)
def test_marks_show_in_the_label_and_move_nothing(marks, label):
    assert painted(RAG, COMPACT, **marks).replace(label.ljust(10), "○ grade   ") == painted(RAG, COMPACT)
    assert label in painted(RAG, COMPACT, **marks)


def test_a_closed_subgraph_shows_the_marks_it_hides():
    assert "✗●team ⊞" in painted(NESTED, failed={("team", "writer")}, breakpoints={("team", "editor")})


@pytest.mark.parametrize(
    ("count", "text"), [(0, ""), (7, " ×7"), (42, "×42"), (999, "999"), (1999, "×1k"), (10**6, "×…")]
)
def test_counts_fit_their_room(count, text):
    assert tally("×", count, 3) == text


@pytest.mark.parametrize("name", HOSTILE_NAMES, ids=ascii)
def test_a_hostile_name_leaves_its_box_whole(name):
    rows = draw(Topology((name,))).split("\n")
    assert len(rows) == 3
    assert len({cell_len(row) for row in rows}) == 1
    assert cell_len(rows[0]) < 40
    assert all(row.isprintable() for row in rows)


def test_long_names_keep_the_ends_that_tell_them_apart():
    text = draw(Topology(("x" * 60 + "_one", "x" * 60 + "_two")))
    assert text.count("…") == 2
    assert "_one" in text
    assert "_two" in text


def test_any_stretch_of_a_row_has_the_width_asked_for():
    canvas = Canvas(lay_out(Topology(("検索検索",)), COMPACT))
    for left in range(-2, 14):
        for width in range(1, 6):
            assert sum(cell_len(span.text) for span in canvas.row(0, left, width, GraphMarks())) == width


def test_the_legend_is_one_column_a_glyph():
    assert all(cell_len(glyphs) == len(glyphs) for glyphs, _ in LEGEND)


def test_mermaid_nests_subgraphs_and_marks_edges():
    topology = graph("START>team team?END team~team", team=graph("START>end"))
    assert mermaid(topology).split("\n") == [
        "flowchart TD",
        '    n0(["START"])',
        '    subgraph n1 ["team"]',
        '        n1_0(["START"])',
        '        n1_1["end"]',
        "        n1_0 --> n1_1",
        "    end",
        '    n2(["END"])',
        "    n0 --> n1",
        "    n1 -.-> n2",
        "    n1 -.->|observed back-edge| n1",
    ]


def test_mermaid_escapes_names():
    name = 'a"]-->b\n<i>#'
    text = mermaid(Topology((START, name), (Edge(START, name),)))
    assert text.split("\n")[2] == '    n1["a#34;#93;--#62;b#8629;#60;i#62;#35;"]'


def test_the_layout_imports_no_framework():
    code = "import sys, backedge.layout; print({'textual', 'rich', 'langgraph'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
