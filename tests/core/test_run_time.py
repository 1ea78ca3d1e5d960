"""The time of a run is one figure, in the run tree and in the header, and leaves out the time that it stood idle."""

import threading
import time
from dataclasses import replace

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

from backedge.history.gathering import Gatherer
from backedge.history.run_tree import RunTree
from backedge.history.usage import busy_periods, usage_of
from backedge.model import Call, TaskRun
from backedge.model.protocol import Breakpoint, Held, SetBreakpoints, Start
from support import graphs
from support.running import running

# When each node began and for how long it ran, with a long wait before each. A caller's time is without the holds.
TIMES = {"first": (100, 1), "plain": (200, 1), "asks": (300, 0), "inner": (400, 2), "a": (500, 1), "b": (600, 1)}
TIMES["last"] = (700, 1)
ROUNDING = 1e-5


@tool
def work() -> str:
    """Does nothing."""
    return ""


def calls(_):
    work.invoke({})


def asks(_):
    interrupt("ok?")


def retimed(note):
    if not isinstance(note, Call | TaskRun):
        return note
    if note.node == "inner":
        note = replace(note, holds=((400, 500), (501, 600)))
    return replace(note, started_at=TIMES[note.node][0], seconds=TIMES[note.node][1])


def tree_of(rig):
    gatherer = Gatherer(rig.history, {})
    for step in rig.steps:
        gatherer.read(step)
    (run,) = RunTree(gatherer.gathered, rig.history.line, rig.history.timeline).runs
    return run


def periods_and_header(rig):
    header = sum(usage_of(step, {}).seconds or 0 for step in rig.steps if not step.entry.ns)
    return [node.period for node in tree_of(rig).walk()], header


def test_holds_and_waits_for_a_person_take_no_time(monkeypatch):
    inner = graphs.chain(a=calls, b=calls).compile()
    with running(graphs.chain(first=calls, plain=lambda _: {}, asks=asks, inner=inner, last=calls)) as rig:
        notes = rig.source.notes
        monkeypatch.setattr(rig.source, "notes", lambda *place: list(map(retimed, notes(*place))))
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("inner", "b")),)))
        rig.start({"n": 0})
        assert periods_and_header(rig) == ([(0, 2), (0, 1)], 2)
        rig.run(rig.resuming("yes"))
        assert periods_and_header(rig) == ([(0, 3), (0, 1), (2, 3), (2, 3)], 2)  # The subgraph is still under way.
        rig.proceed()
        assert periods_and_header(rig) == ([(0, 5), (0, 1), (2, 4), (2, 3), (3, 4), (4, 5)], 5)


def both(left, right):
    builder = StateGraph(graphs.Log).add_node("left", left).add_node("right", right)
    return builder.add_edge(START, "left").add_edge(START, "right").compile()


def subgraph(node):
    """It writes nothing, so that two can run side by side."""
    inner = graphs.chain(a=node, b=calls).compile()
    return lambda state: inner.invoke(state) and None


def test_a_caller_is_held_only_while_all_of_its_subgraphs_are():
    both_run, go_on = threading.Barrier(2, timeout=60), threading.Event()

    def quick(_):
        both_run.wait()

    def slow(_):
        both_run.wait()
        go_on.wait(60)

    graph = graphs.chain(outer=both(subgraph(quick), subgraph(slow)))
    with running(graph) as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("outer", "left", "b")),)))
        rig.send(Start({"n": 0}))
        rig.until(Held, lambda event: len(event.holds) >= 1)
        one_is_held = time.time()
        go_on.set()
        rig.until(Held, lambda event: len(event.holds) == 2)
        both_are_held = time.time()
        rig.proceed()
        runs = [run for step in rig.steps for run in step.own_noted(TaskRun)]
    outer = busy_periods(run for run in runs if run.node == "outer")
    assert any(start <= one_is_held <= end for start, end in outer)
    assert not any(start <= both_are_held <= end for start, end in outer)
    for began, ended in busy_periods(run for run in runs if run.node in "ab"):
        assert any(start <= began <= ended <= end + ROUNDING for start, end in outer)


def test_a_subgraph_that_is_resumed_goes_on_after_its_sibling():
    asking = graphs.chain(a=calls, asks=asks, b=calls).compile()
    graph = graphs.chain(outer=both(lambda state: asking.invoke(state) and None, subgraph(calls)))
    with running(graph) as rig:
        rig.start({"n": 0})
        rig.run(rig.resuming("yes"))
        run = tree_of(rig)
    resumed, sibling = sorted(run.children[0].children, key=lambda agent: agent.activity.name)
    assert resumed.children[-1].period[0] >= sibling.period[1]
    for node in run.walk():
        assert all(node.period[0] <= each.period[0] <= each.period[1] <= node.period[1] for each in node.children)
