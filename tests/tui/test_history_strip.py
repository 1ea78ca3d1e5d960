import re
from dataclasses import replace

import pytest
from rich.cells import cell_len

from backedge.history.timeline import Branch, Flow, StepOutline
from backedge.model import START, Entry
from backedge.tui.panels.history import title_of
from backedge.tui.panels.history_steps import Rows
from backedge.tui.panels.history_tracks import Tracks
from backedge.tui.state.view import View
from support.processes import write_graph
from support.screen import open_screen
from support.topologies import RAG, TOOL_LOOP, graph


def walk(nodes, prefix="a"):
    """The outlines of a run that goes through these nodes, one a step."""
    nodes = nodes.split()
    return tuple(
        StepOutline(
            Entry(f"{prefix}{step}", None, step + 1, "loop"),
            Flow((), (node,), ((before, node),), ((node, after),) if after else ()),
            True,
        )
        for step, (before, node, after) in enumerate(zip([START, *nodes], nodes, [*nodes[1:], None], strict=False))
    )


def viewing(line, position, topology=RAG, **fields):
    return View("", topology=topology, line=line, position=position, **{"branches": (Branch(line),)} | fields)


def tracks_of(view, width, first=0):
    return Tracks(view, Rows(view).root, width, first)


def rows(view, width):
    tracks = tracks_of(view, width)
    lines = (tracks.laps(), *map(tracks.track, range(len(view.branches))), tracks.decisions())
    return [line.plain.rstrip() for line in lines]


LOOPED = walk("retrieve grade rewrite retrieve grade review generate")


def test_laps_and_decisions_stand_over_and_under_their_steps():
    assert rows(viewing(LOOPED, 2), 76) == [
        "╭─ lap 1 ────────────────────╮  ╭─ lap 2 ────────────────────────────────╮",
        " retrieve ━━ grade ━━[rewrite]↺─ retrieve ── grade ─── review ── generate",
        "             weak      retry                grounded  approve",
    ]


def test_an_answer_is_shown_in_place_of_the_route_that_it_chose():
    assert rows(viewing(LOOPED, 2, answers={"a5": "ship it"}), 76)[-1].split("grounded")[1].strip() == "ship it"


def test_a_run_that_takes_no_back_edge_has_no_laps():
    assert rows(viewing(walk("retrieve grade review generate"), 0), 76)[0] == ""


def test_each_input_counts_laps_afresh():
    start = (StepOutline(Entry("input", None, 4, "input"), Flow(()), False),)
    line = (*walk("model tools model tools model"), *start, *walk("model tools model", "b"))
    assert [(lap.number, lap.first, lap.last) for lap in Rows(viewing(line, 0, TOOL_LOOP)).root.laps] == [
        (1, 0, 1),
        (2, 2, 3),
        (3, 4, 4),
        (1, 6, 7),
        (2, 8, 8),
    ]


@pytest.mark.parametrize("width", [76, 100, 136])
def test_a_history_that_fits_fills_the_width(width):
    assert width - len(LOOPED) - 2 <= len(rows(viewing(LOOPED, 0), width)[1]) <= width


def test_a_fan_out_is_one_step_of_tasks_and_no_lap():
    line = (StepOutline(Entry("a", None, 1, "loop"), Flow((), ("fetch",) * 3), True),)
    assert rows(viewing(line, 0), 40) == ["", "[fetch ≡3]", ""]


def test_folded_steps_leave_the_strip_but_not_its_laps_and_show_under_the_cursor():
    line, topology = (
        walk("before model tools before model"),
        graph("START>before before>model model?tools tools>before"),
    )
    view = viewing(line, 1, topology, folded=frozenset({"a0", "a3"}))
    laps, track, _ = rows(view, 28)
    assert re.findall(r"\w+|↺", track) == ["model", "tools", "↺", "model"]
    assert laps.index("╭", 1) == track.rindex(" model")
    assert "[◇ hook]" in rows(replace(view, position=3), 40)[1]


def test_branches_are_drawn_as_a_tree():
    trunk = walk("one two three four")
    branches = (Branch(trunk), Branch(walk("five", "b"), 0, 3), Branch(walk("six ten", "c"), 0, 1))
    assert rows(viewing(trunk, 1, branches=branches, reasons=("original", "edit", "replay")), 42)[1:4] == [
        " one ━[two]─ three ─ four  original",
        "  │       edit ╰──── five",
        "  ╰─── six ── ten  replay",
    ]


@pytest.mark.parametrize("position", [0, 5000, 9999])
def test_the_window_holds_the_cursor_its_lap_and_no_more_than_fits(position):
    line = walk("model tools " * 5000)
    tracks = tracks_of(viewing(line, position, TOOL_LOOP), 40, 7000)
    assert len(tracks.columns) <= 6
    assert tracks.checkpoint_at(tracks.track(0).plain.index("["), 0) == f"a{position}"
    assert f"lap {position // 2 + 1} " in tracks.laps().plain


@pytest.mark.parametrize("width", range(1, 30, 4))
def test_hostile_names_and_answers_stay_text_within_the_width(width):
    view = viewing(walk("[bold]x \x1b[2J 検索検索"), 1, answers={"a1": "two\nlines"})
    assert all(row.isprintable() and cell_len(row) <= width + 1 for row in rows(view, width))


@pytest.mark.parametrize(
    ("fields", "state"),
    [
        ({}, "‖ 0.6 s a step"),
        ({"playing": 1, "delay": 0.3}, "▶ 0.3 s a step"),
        ({"playing": -1, "delay": 2}, "◀ 2 s a step"),
        ({"phase": "running", "delay": 0}, "▶ no delay"),
    ],
)
def test_the_title_has_the_step_count_and_the_players_state(fields, state):
    view = replace(viewing(LOOPED, 2, delay=0.6), **fields)
    assert title_of(view).plain == f"History · step 3 of 7 · {state}"


async def test_the_graph_the_strip_and_the_words_agree_on_the_step_that_takes_the_back_edge():
    question = {"question": "Why is the light orange when I try to connect?"}
    async with open_screen("example:rag", size=(140, 40), input=question, settings={"review": False}) as screen:
        await screen.until_phase("finished")
        await screen.click("rewrite", within=screen.bench.history)
        assert screen.view.marks.lit == {((), "rewrite", "retrieve")}
        assert "↺ 1" in screen.text(screen.bench.graph)
        assert "by the back-edge" in screen.text()
        assert screen.text(screen.bench.history).splitlines()[3].split()[1:4] == ["weak", "retry", "grounded"]
        await screen.press("left")
        assert "↺ 1" not in screen.text(screen.bench.graph)
        await screen.press("right", "right")
        assert "↺ 1" in screen.text(screen.bench.graph)
        assert "by the back-edge" not in screen.text()


async def test_a_send_counts_as_tasks_and_one_visit():
    async with open_screen("example:fanout", size=(140, 40)) as screen:
        await screen.press("enter")
        view = await screen.until_phase("finished")
        assert (view.marks.visits["query",], view.marks.fanned["query",]) == (1, 3)
        assert "≡3" in screen.text(screen.bench.graph)
        assert "×3" not in screen.text(screen.bench.graph)


WORKERS = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send

class Job(TypedDict):
    left: int

class State(TypedDict):
    log: Annotated[list, operator.add]

inner = StateGraph(Job).add_node("dig", lambda job: {"left": job["left"] - 1}).add_edge(START, "dig")
worker = inner.add_conditional_edges("dig", lambda job: job["left"] > 0, {True: "dig", False: END}).compile()
builder = StateGraph(State).add_node("worker", worker).add_edge("worker", END)
builder.add_conditional_edges(START, lambda _: [Send("worker", {"left": left}) for left in (1, 3)], ["worker"])
graph = builder.compile()
"""


async def test_parallel_runs_of_a_subgraph_have_their_own_lanes_and_counts(tmp_path):
    target = f"{write_graph(tmp_path / 'app.py', WORKERS)}:graph"
    async with open_screen(target, size=(140, 40), input={"log": []}) as screen:
        # The lanes are named, and so move, only once their steps have been read.
        await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        history = screen.bench.history
        assert "[worker ≡2]" in screen.text(history)
        lanes = {row.count("dig"): (y, row) for y, row in enumerate(screen.text(history).splitlines()) if "›" in row}
        assert lanes.keys() == {1, 3}
        for visits, (y, row) in lanes.items():
            await screen.pilot.click(offset=(row.rindex("dig"), history.region.y + y))
            await screen.settle()
            assert "[dig: False]" in screen.text(history).splitlines()[y]
            assert screen.view.marks.visits["worker", "dig"] == visits
            assert screen.view.marks.taken.get((("worker",), "dig", "dig"), 0) == visits - 1
