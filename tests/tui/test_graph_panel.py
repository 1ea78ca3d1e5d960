import asyncio
import threading
from typing import ClassVar

import pytest
from textual.app import App

from backedge.layout import GraphMarks
from backedge.layout.drawing import COMPACT, ROOMY
from backedge.model.topology import Topology
from backedge.tui.panels import graph as panel_module
from backedge.tui.panels.graph import GraphPanel
from support.topologies import NESTED, RAG, TOOL_LOOP, graph, swarm

SMALL, LARGE = (40, 17), (62, 33)
TALL = graph("START>n0 " + " ".join(f"n{index}>n{index + 1}" for index in range(60)))
WIDE = graph("START>" + ",".join(f"n{index}" for index in range(30)))
SCRUB_KEYS = ["left", "right", "home", "end"]


class Host(App):
    CSS = "GraphPanel { border: round $primary; }"
    BINDINGS: ClassVar = [(key, f"scrub('{key}')") for key in SCRUB_KEYS]

    def __init__(self, topology, marks=None):
        super().__init__()
        self.panel = GraphPanel()
        self.panel.show(topology, marks or GraphMarks())
        self.breaks = []
        self.scrubbed = []

    def compose(self):
        yield self.panel

    def on_graph_panel_breakpoint_requested(self, message):
        self.breaks.append(message.path)

    async def until(self, pilot, holds):
        """Layouts in a thread, and frames of a pulse, arrive as messages."""
        async with asyncio.timeout(30):
            while not holds():
                await pilot.pause()

    def action_scrub(self, key):
        self.scrubbed.append(key)

    @property
    def rows(self):
        return [self.panel.render_line(y).text for y in range(self.panel.scrollable_content_region.height)]

    def shows(self, text):
        return any(text in row for row in self.rows)

    def find(self, text):
        """Where some text is on the screen, inside the panel's border."""
        return next((row.index(text) + 1, y + 1) for y, row in enumerate(self.rows) if text in row)


@pytest.mark.parametrize(("size", "form"), [(SMALL, COMPACT), (LARGE, ROOMY)])
async def test_the_whole_graph_is_centred_in_the_roomiest_form(size, form):
    app = Host(RAG)
    async with app.run_test(size=size):
        assert app.panel.drawing.form == form
        assert all(app.shows(node.strip("_").upper() if "_" in node else node) for node in RAG.nodes)
        assert (app.panel.max_scroll_x, app.panel.max_scroll_y) == (0, 0)
        assert app.find("START")[1] == 1 + (size[1] - 2 - app.panel.drawing.height) // 2


@pytest.mark.parametrize(
    ("counts", "text"),
    [
        ({"visits": {("grade",): 100}}, "grade ×100"),
        ({"visits": {("grade",): 12_345}}, "grade ×12k"),
        ({"visits": {("grade",): 150}, "flagged": {("grade",)}}, "grade 150!"),
        ({"fanned": {("grade",): 40}}, "grade ≡40"),
        ({"running": {("grade",): 250}}, "grade ≡250"),
    ],
)
async def test_a_node_makes_room_for_a_long_count_and_keeps_it(counts, text):
    app = Host(RAG)
    async with app.run_test(size=SMALL):
        app.panel.show(RAG, GraphMarks(**counts))
        assert app.panel.drawing.form == COMPACT
        assert app.shows(text)
        widened = app.panel.drawing
        app.panel.show(RAG, GraphMarks())
        assert app.panel.drawing is widened


async def test_resizing_changes_the_form():
    app = Host(RAG)
    async with app.run_test(size=LARGE) as pilot:
        for size, form in [(SMALL, COMPACT), ((8, 4), COMPACT), (LARGE, ROOMY)]:
            await pilot.resize_terminal(*size)
            await pilot.pause()
            assert app.panel.drawing.form == form
        assert not app.panel.show_vertical_scrollbar


async def test_new_marks_are_only_a_repaint():
    app = Host(RAG)
    async with app.run_test(size=SMALL):
        drawing, place = app.panel.drawing, app.find("grade")
        app.panel.show(Topology(RAG.nodes, RAG.edges), GraphMarks(visits={("grade",): 2}, current={("grade",)}))
        assert app.panel.drawing is drawing
        assert app.find("grade") == place
        assert app.shows("◉ grade ×2")


@pytest.mark.parametrize(("topology", "first", "second"), [(TALL, "n55", "n20"), (WIDE, "n29", "n10")])
async def test_it_follows_the_run(topology, first, second):
    app = Host(topology, GraphMarks(current={(first,)}))
    async with app.run_test(size=SMALL) as pilot:
        await app.until(pilot, lambda: app.shows(f"◉ {first}"))
        app.panel.show(topology, GraphMarks(current={(first,)}, running={(second,): 1}))
        await pilot.pause()
        assert app.shows(f"◐ {second}")


async def test_it_follows_into_a_graph_that_has_just_grown():
    app = Host(RAG)
    async with app.run_test(size=SMALL) as pilot:
        app.panel.show(TALL, GraphMarks(current={("n60",)}))
        await app.until(pilot, lambda: app.shows("◉ n60"))


async def test_it_stays_where_it_was_scrolled_while_the_run_stands_still():
    app = Host(TALL, GraphMarks(current={("n0",)}))
    async with app.run_test(size=SMALL) as pilot:
        await app.until(pilot, lambda: app.shows("◉ n0"))
        app.panel.scroll_to(y=40, animate=False, immediate=True)
        app.panel.show(TALL, GraphMarks(current={("n0",)}, breakpoints={("n3",)}))
        await pilot.pause()
        assert app.panel.scroll_y == 40


async def test_a_drawing_that_is_too_wide_pans():
    app = Host(RAG)
    async with app.run_test(size=(14, 40)) as pilot:
        await app.until(pilot, lambda: app.panel.max_scroll_x > 8 and app.shows("START"))
        await pilot.press("shift+left", "shift+left", "shift+left", "shift+right")
        assert app.panel.scroll_x == 8


async def test_the_cursor_starts_at_the_run_skips_terminals_and_stays_in_view():
    app = Host(TALL, GraphMarks(current={("n0",)}))
    async with app.run_test(size=SMALL) as pilot:
        await app.until(pilot, lambda: app.shows("◉ n0"))
        assert app.panel.selected is None
        await pilot.press("up")
        assert app.panel.selected == ("n0",)
        await pilot.press("up")
        assert app.panel.selected == ("n60",)
        assert app.shows("n60")
        app.panel.show(RAG, GraphMarks())
        assert app.panel.selected is None


async def test_scrubbing_keys_reach_the_app_even_when_it_could_scroll():
    app = Host(WIDE)
    async with app.run_test(size=SMALL) as pilot:
        assert app.panel.has_focus
        await pilot.press(*SCRUB_KEYS)
        assert app.scrubbed == SCRUB_KEYS


@pytest.mark.parametrize(("topology", "node"), [(RAG, "abstain"), (TALL, "n40"), (WIDE, "n25")])
async def test_a_click_selects_and_only_another_gesture_asks_for_a_breakpoint(topology, node):
    app = Host(topology, GraphMarks(current={(node,)}))
    async with app.run_test(size=SMALL) as pilot:
        await app.until(pilot, lambda: app.shows(node))
        await pilot.click(offset=(0, 0))
        await pilot.click(offset=app.find(node))
        assert app.panel.selected == (node,)
        assert app.breaks == []
        await pilot.click(offset=app.find(node), times=2)
        await pilot.click(offset=app.find(node), button=3)
        assert app.breaks == [(node,), (node,)]


async def test_subgraphs_open_and_close_by_key_and_by_click():
    app = Host(NESTED)
    async with app.run_test(size=LARGE) as pilot:
        await pilot.press("down", "down", "enter", "down")
        assert app.panel.selected == ("team", "writer")
        await pilot.press("enter")
        assert app.panel.selected == ("team",)
        assert not app.shows("writer")
        await pilot.click(offset=app.find("⊞"))
        assert app.shows("writer")
        await pilot.click(offset=app.find("⊟"))
        assert not app.shows("writer")
        assert app.breaks == []


async def test_a_subgraph_opens_when_the_run_enters_it_and_can_be_closed_again():
    app = Host(NESTED)
    inside = GraphMarks(running={("team",): 1, ("team", "editor"): 1})
    async with app.run_test(size=LARGE):
        app.panel.show(NESTED, inside)
        assert app.shows("◐ editor")
        app.panel.close(("team",))
        app.panel.show(NESTED, inside)
        assert app.shows("◐ team ⊞")


async def test_a_subgraph_that_the_run_opened_closes_when_it_leaves():
    app = Host(NESTED, GraphMarks(current={("team",), ("team", "editor")}))
    async with app.run_test(size=LARGE):
        assert app.shows("◉ editor")
        app.panel.show(NESTED, GraphMarks(current={("plan",)}))
        assert not app.shows("editor")


async def test_a_node_is_marked_with_the_middleware_that_is_folded_into_it():
    app = Host(TOOL_LOOP, GraphMarks(hooks={("tools",): 2}))
    async with app.run_test(size=LARGE):
        assert app.shows("tools ◇2")


async def test_a_large_graph_is_laid_out_off_the_ui_thread(monkeypatch):
    threads, fit = [], panel_module.fit
    monkeypatch.setattr(panel_module, "fit", lambda *args: threads.append(threading.current_thread()) or fit(*args))
    app = Host(TALL)
    async with app.run_test(size=SMALL) as pilot:
        await app.until(pilot, lambda: app.shows("START"))
    assert threads
    assert threading.main_thread() not in threads


async def test_a_dense_graph_shows_the_edges_taken_and_the_selected_nodes_and_says_so():
    hop = ((), "agent1", "agent3")
    app = Host(swarm(30), GraphMarks(current={("agent1",)}, taken={hop: 1}, lit={hop}))
    async with app.run_test(size=SMALL) as pilot:
        await app.until(pilot, lambda: [route.key for route in app.panel.drawing.routes] == [hop])
        assert "Dense: taken and selected edges only" in app.rows[-1]
        place = app.find("agent2")
        await pilot.click(offset=place)
        await app.until(pilot, lambda: len(app.panel.drawing.routes) == 1 + 30 + 29)
        assert app.find("agent2") == place


@pytest.mark.parametrize(("level", "moves"), [("full", True), ("basic", False), ("none", False)])
async def test_a_pulse_travels_a_back_edge_once_if_animation_is_on(level, moves):
    back = ((), "tools", "model")
    app = Host(TOOL_LOOP)
    app.animation_level = level
    async with app.run_test(size=LARGE) as pilot:
        app.panel.show(TOOL_LOOP, GraphMarks(taken={back: 2}, lit={back}))
        assert app.shows("↺ 2")
        assert app.shows("●") == moves
        if moves:
            assert app.find("●")[1] == app.find("tools")[1]
            await app.until(pilot, lambda: app.panel._pulse_timer is None)
        assert not app.shows("●")
        app.panel.show(TOOL_LOOP, GraphMarks(taken={back: 2}, lit={back}, breakpoints={("elsewhere",)}))
        assert app.panel._pulse_timer is None


async def test_an_empty_graph_takes_any_input():
    app = Host(Topology())
    async with app.run_test(size=SMALL) as pilot:
        await pilot.press("down", "enter", "pagedown")
        await pilot.click(offset=(20, 8))
        assert app.panel.selected is None
        assert not "".join(app.rows).strip()


def test_every_binding_has_an_id_and_a_tooltip():
    assert all(binding.id and binding.tooltip for binding in GraphPanel.BINDINGS)
