"""Playing a database that plain LangGraph wrote, with no code."""

import operator
import sqlite3
from contextlib import closing
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

from backedge.model.protocol import Breakpoint
from backedge.service.session import Session
from backedge.sources.address import open_database
from support.state import viewing


class State(TypedDict, total=False):
    laps: Annotated[int, operator.add]
    said: list
    mood: str


def count(state):
    laps = state["laps"] + 1
    return {"laps": 1, "said": [AIMessage(f"lap {laps}")], "mood": "tired" if laps >= 2 else "fresh"}


@pytest.fixture
def viewer(tmp_path):
    """Its steps: -1 input, 0 START, then count (1, 3, 5) and rest (2, 4, 6) by turns."""
    builder = StateGraph(State).add_node(count).add_node("rest", lambda _: {}).add_edge(START, "count")
    builder.add_edge("count", "rest").add_conditional_edges("rest", lambda s: "count" if s["laps"] < 3 else END)
    with closing(sqlite3.connect(tmp_path / "db", check_same_thread=False)) as connection:
        graph = builder.compile(checkpointer=SqliteSaver(connection))
        graph.invoke({"laps": 0, "said": [AIMessage("go")]}, {"configurable": {"thread_id": "t"}})
        graph.invoke({"laps": 0, "moood": "typo"}, {"configurable": {"thread_id": "mistaken"}})
    with viewing(Session(open_database(str(tmp_path / "db")))) as viewer:
        viewer.state.control.open_thread("t")
        yield viewer


def play(viewer, direction):
    viewer.state.player.play(direction)
    view = viewer.until(lambda view: not view.playing)
    return view.step.entry.step, view.stopped_by


def test_at_a_pace_every_step_is_shown_and_from_the_end_it_begins_again(viewer):
    viewer.state.control.set_delay(0.001)
    viewer.until()
    del viewer.views[:]
    assert play(viewer, 1) == (6, "")
    assert list(dict.fromkeys(view.step.entry.step for view in viewer.views))[-7:] == [*range(7)]
    assert play(viewer, -1) == (-1, "")


@pytest.mark.parametrize(
    ("breakpoint", "steps"),
    [
        (Breakpoint("change", ("mood",)), [1, 3]),
        (Breakpoint("before", ("count",)), [0, 2, 4]),
        (Breakpoint("after", ("count",), visit=2), [3]),
        (Breakpoint("after", ("rest",), "state['mood'] == 'tired' and laps < 3"), [4]),
        (Breakpoint("condition", condition="int(said[-1].content.split()[-1] == '2') or laps > 2"), [3]),
    ],
    ids=str,
)
def test_it_stops_at_a_breakpoint_in_either_direction(viewer, breakpoint, steps):
    viewer.state.control.toggle_breakpoint(breakpoint)
    stops = [(step, f"breakpoint {breakpoint}") for step in steps]
    assert [play(viewer, -1) for _ in range(len(steps) + 1)] == [*reversed(stops), (-1, "")]
    assert [play(viewer, 1) for _ in range(len(steps) + 1)] == [*stops, (6, "")]


def test_a_condition_runs_no_code(viewer, tmp_path):
    viewer.state.control.toggle_breakpoint(Breakpoint("after", ("count",), f"open({str(tmp_path / 'x')!r}, 'w')"))
    step, reason = play(viewer, -1)
    assert (step, "raised" in reason, (tmp_path / "x").exists()) == (5, True, False)


def test_it_stops_at_a_finding(viewer):
    viewer.state.control.open_thread("mistaken")
    assert play(viewer, -1) == (0, "finding dropped-key")


def test_scrubbing_or_the_same_key_pauses_it(viewer):
    state = viewer.state
    state.control.set_delay(60)
    viewer.until(lambda view: not view.scanning)
    for interruption in (lambda: state.cursor.scrub(-1), lambda: state.player.toggle(1)):
        state.player.toggle(-1)
        assert viewer.until().playing == -1
        interruption()
        assert viewer.until().playing == 0
    assert viewer.until().step.entry.step == 3
