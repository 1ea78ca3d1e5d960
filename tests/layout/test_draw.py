import re
import subprocess
import sys

import pytest
from rich.cells import cell_len

from backedge.layout import LEGEND, GraphMarks, draw, mermaid
from backedge.layout.arrange import Focus, fit, lay_out
from backedge.layout.canvas import Canvas, badges
from backedge.layout.drawing import COMPACT, FORMS, ROOMY
from backedge.layout.names import label_cells, name_cells
from backedge.model.topology import END, START, Edge, Topology
from support.topologies import NESTED, RAG, RAG_UNREVIEWED, TOOL_LOOP, fan, graph, swarm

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


def laid_out(topology, form=ROOMY, width=80):
    return lay_out(topology, form, width, Focus())


def painted(topology, form=ROOMY, **marks):
    return Canvas(laid_out(topology, form)).text(GraphMarks(**marks))


def keys(*links):
    return {((), *link.replace("START", START).replace("END", END).split(">")) for link in links}


def test_the_back_edge_of_a_tool_loop_goes_round_the_side():
    assert draw(TOOL_LOOP).split("\n") == [
        "  ( START )",
        "      │",
        "      ▽",
        "╭───────────╮",
        "│  ○ model  │◁──────────╮",
        "╰─────┬─────╯           │",
        "      ╎                 │",
        "      ├╌╌╌╌╌╌╌╌╮        ↺",
        "      ╎        ▽        │",
        "      ╎  ╭───────────╮  │",
        "      ╎  │  ○ tools  ├──╯",
        "      ╎  ╰───────────╯",
        "      ╎",
        "      ▽",
        "   ( END )",
    ]


def test_a_back_edge_is_heavy_once_taken_and_keeps_a_count():
    taken = dict.fromkeys(keys("model>tools", "tools>model"), 2) | dict.fromkeys(keys("START>model"), 1)
    assert painted(TOOL_LOOP, COMPACT, taken=taken, visits={("model",): 3, ("tools",): 2}).split("\n") == [
        "( START )",
        "    ▼",
        " ✓ model ×3◀━━━━┓",
        "    ┡━━━━┓      ┃",
        "    ╎    ▼     ↺ 2",
        "    ╎ ✓ tools ×2┛",
        "    ▽",
        " ( END )",
    ]


@pytest.mark.parametrize("topology", [RAG, RAG_UNREVIEWED])
@pytest.mark.parametrize("room", [(38, 15), (59, 31)])
def test_the_rag_graph_fits_with_every_label_and_no_crossing(topology, room):
    drawing = fit(topology, *room, Focus())
    text = Canvas(drawing).text(GraphMarks())
    assert drawing.width <= room[0]
    assert drawing.height <= room[1]
    assert not drawing.wrapped
    assert all(edge.label in text for edge in topology.edges)
    assert not re.search("[─╌][│╎][─╌]", text)


@pytest.mark.parametrize("form", FORMS)
def test_the_main_way_is_one_straight_spine_of_centred_names(form):
    drawing = laid_out(RAG, form)
    titles = {box.path[0]: box.title for box in drawing.boxes}
    for node in (START, "retrieve", "grade", "review", "generate", END):
        assert titles[node].x + (titles[node].width - 1) // 2 == drawing.axis
    for box in (box for box in drawing.boxes if box.framed):
        assert box.title.x - box.rect.x == box.rect.right - box.title.right


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("topology", [RAG, TOOL_LOOP, fan(3), fan(20), graph("START?END:no,a:yes a?END:ok,b b>c")])
def test_one_arrow_leads_into_end_at_the_bottom(topology, form):
    *_, arrows, last = painted(topology, form).split("\n")
    assert (arrows.strip(), last.strip()) == ("▽", "( END )")


def test_nodes_with_the_same_edges_are_listed_when_they_do_not_fit_side_by_side():
    assert draw(fan(4), compact=True, width=38).split("\n") == [
        "( START )",
        "    ╎",
        "    ├╌▷ ○ choice-0 ───╮",
        "    ├╌▷ ○ choice-1 ───┤",
        "    ├╌▷ ○ choice-2 ───┤",
        "    ╰╌▷ ○ choice-3 ───┤",
        "    ╭─────────────────╯",
        "    ▽",
        " ( END )",
    ]
    assert not laid_out(fan(4), COMPACT, 80).wrapped


@pytest.mark.parametrize("width", [40, 60, 100])
def test_a_wide_rank_of_unlike_nodes_wraps(width):
    topology = graph(" ".join(f"START?first{n} first{n}>second{n} second{n}>END" for n in range(12)))
    drawing = laid_out(topology, COMPACT, width)
    assert drawing.width <= width
    assert len(drawing.routes) == len(topology.edges)


@pytest.mark.parametrize("count", [5, 30, 200])
def test_a_dense_graph_has_only_the_edges_in_focus_and_its_nodes_stay_put(count):
    topology, taken = swarm(count), keys("START>agent1", "agent1>agent3")
    bare, busy = (fit(topology, 38, 15, focus) for focus in (Focus(), Focus(edges=taken, selected=("agent4",))))
    assert bare.dense
    assert not bare.routes
    assert {route.key for route in busy.routes} == taken | {
        ((), *edge.link) for edge in topology.edges if "agent4" in edge.link
    }
    assert busy.width <= 38
    assert [box.rect.moved(-busy.axis, 0) for box in busy.boxes] == [
        box.rect.moved(-bare.axis, 0) for box in bare.boxes
    ]


def test_the_text_of_a_dense_graph_lists_its_edges():
    assert "Too many edges to draw:\nSTART → agent0, agent1, agent2, agent3, agent4\nagent0 → agent1," in draw(swarm(5))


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
        once = {((), *edge.link): 1}
        looks = [{}, {"taken": once}, {"other": once}, {"taken": once, "other": once}]
        assert len({painted(RAG, form, **marks) for marks in looks}) == 4


def test_a_crossing_is_not_drawn_as_a_join():
    assert "─│─" in draw(graph("START>a,b a>c,d b>c,d"))


@pytest.mark.parametrize(
    ("marks", "label"),
    [
        ({}, "○ grade"),
        ({"visits": {("grade",): 2}}, "✓ grade ×2"),
        ({"visits": {("grade",): 12}, "current": {("grade",)}}, "◉ grade 12"),
        ({"running": {("grade",): 3}}, "◐ grade ≡3"),
        ({"visits": {("grade",): 1}, "fanned": {("grade",): 3}}, "✓ grade ≡3"),
        ({"upcoming": {("grade",)}, "breakpoints": {("grade",)}}, "●» grade"),
        ({"waiting": {("grade",)}, "upcoming": {("grade",)}}, "? grade"),
        ({"failed": {("grade",)}, "flagged": {("grade",)}, "visits": {("grade",): 1}}, "✗ grade !"),
    ],
)
def test_marks_show_beside_the_name_and_move_nothing(marks, label):
    rows = zip(painted(RAG, COMPACT, **marks).split("\n"), painted(RAG, COMPACT).split("\n"), strict=True)
    for row, plain in rows:
        assert row.index("grade") == plain.index("grade") and label in row if "grade" in row else row == plain


def test_a_box_has_its_marks_on_its_frame():
    node = ("search",)
    text = painted(Topology(node), visits={node: 2}, fanned={node: 3}, flagged={node}, breakpoints={node})
    assert text.split("\n") == ["╭●── ×2 ≡3 ! ╮", "│  ✓ search  │", "╰────────────╯"]


def test_a_closed_subgraph_shows_the_marks_it_hides():
    assert "●✗ team ⊞" in painted(NESTED, COMPACT, failed={("team", "writer")}, breakpoints={("team", "editor")})


@pytest.mark.parametrize(
    ("visits", "tasks", "text"), [(1, 1, ""), (7, 0, "×7"), (42, 0, "42"), (1999, 0, "1k"), (999, 0, ""), (2, 40, "≡")]
)
def test_counts_fit_their_room(visits, tasks, text):
    assert badges(visits, tasks, False, 2) == text


@pytest.mark.parametrize("label", HOSTILE_NAMES, ids=ascii)
def test_a_hostile_label_stays_printable_text(label):
    topology = Topology(("a", "b"), (Edge("a", "b", True, label=label),))
    assert all(row.isprintable() and cell_len(row) < 30 for row in draw(topology).split("\n"))
    assert len(mermaid(topology).split("\n")) == 4


@pytest.mark.parametrize("name", HOSTILE_NAMES, ids=ascii)
def test_a_hostile_name_leaves_its_box_whole(name):
    rows = draw(Topology((name,))).split("\n")
    assert len(rows) == 3
    assert len({cell_len(row) for row in rows}) == 1
    assert cell_len(rows[0]) <= 52
    assert all(row.isprintable() for row in rows)


def test_long_names_keep_the_ends_that_tell_them_apart():
    text = draw(Topology(("x" * 60 + "_one", "x" * 60 + "_two")))
    assert text.count("…") == 2
    assert "_one" in text
    assert "_two" in text


@pytest.mark.parametrize("cells", [name_cells, label_cells])
@pytest.mark.parametrize("name", ["researcher", "見出しの名前", "TodoListMiddleware.after_model"])
def test_a_name_fits_any_limit(cells, name):
    assert all(len(cells(name, limit)) <= max(limit, 0) for limit in range(-1, 32))


def test_long_names_give_way_before_the_drawing_overflows():
    long = "a_node_with_a_very_long_name_"
    drawing = fit(graph(f"START>{long}1 {long}1?{long}2,END {long}2>{long}1"), 38, 15, Focus())
    assert drawing.width <= 38


def test_a_middleware_node_keeps_its_owner_and_its_hook():
    assert "○ TodoList.after_model" in draw(Topology(("TodoListMiddleware.after_model",)), width=38)


def test_any_stretch_of_a_row_has_the_width_asked_for():
    canvas = Canvas(laid_out(Topology(("検索検索",)), COMPACT))
    for left in range(-2, 14):
        for width in range(1, 6):
            assert sum(cell_len(span.text) for span in canvas.row(0, left, width, GraphMarks())) == width


def test_the_legend_is_one_column_a_glyph():
    assert all(cell_len(glyphs) == len(glyphs) for glyphs, _ in LEGEND)


def test_mermaid_nests_subgraphs_and_marks_edges():
    topology = graph("START>team team?END:done team~team", team=graph("START>end"))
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
        '    n1 -.->|"done"| n2',
        "    n1 -.->|observed back-edge| n1",
    ]


def test_mermaid_escapes_names():
    name = 'a"]-->b\n<i>#'
    text = mermaid(Topology((START, name), (Edge(START, name),)))
    assert text.split("\n")[2] == '    n1["a#34;#93;--#62;b#8629;#60;i#62;#35;"]'


def test_the_layout_imports_no_framework():
    code = "import sys, backedge.layout; print({'textual', 'rich', 'langgraph'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
