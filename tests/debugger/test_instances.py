"""Moving through parallel runs of one subgraph, stored and live."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from support.asking import session_on
from support.state import viewing


class Job(TypedDict, total=False):
    who: str
    done: Annotated[list, operator.add]


class Jobs(TypedDict, total=False):
    done: Annotated[list, operator.add]


@pytest.fixture
def viewer():
    worker = StateGraph(Job, output_schema=Jobs).add_edge(START, "read")
    worker.add_sequence([(name, lambda state: {"done": [state["who"]]}) for name in ("read", "think", "write")])
    graph = (
        StateGraph(Jobs).add_node("work", worker.compile()).add_node("merge", lambda _: {}).add_edge("work", "merge")
    )
    graph.add_conditional_edges(START, lambda _: [Send("work", {"who": who}) for who in "abc"], ["work"])
    session = session_on(graph)
    with viewing(session) as viewer:
        yield viewer


def where(view):
    return view.step.values.get("who"), view.step.nodes[:1]


def test_scrubbing_stays_with_one_instance_and_goes_in_out_and_across(viewer):
    cursor = viewer.state.cursor
    viewer.state.control.begin({})
    viewer.until(lambda view: view.phase == "finished")

    def after(move, *arguments):
        move(*arguments)
        return where(viewer.until())

    assert [after(cursor.scrub, by) for by in (-1, -1, 1)] == [
        (None, (node,)) for node in ("work", "__start__", "work")
    ]
    cursor.go_in()
    who, _ = after(cursor.scrub, 1)
    assert [after(cursor.scrub, 1) for _ in range(2)] == [(who, ("read",)), (who, ("think",))]
    visited = [after(cursor.go_to_sibling, 1) for _ in range(3)]
    assert (sorted(visited), visited[-1]) == ([(each, ("think",)) for each in "abc"], (who, ("think",)))
    assert after(cursor.go_out) == (None, ("work",))
    cursor.go_in()
    assert after(cursor.scrub, -1) == (None, ("__start__",))


def test_stepping_stays_with_the_shown_instance(viewer):
    control, cursor = viewer.state.control, viewer.state.cursor

    def all_held_after(node):
        def holds(view):
            return view.phase == "held" and sum(each.flow.nodes == (node,) for each in view.line if each.entry.ns) == 3

        return viewer.until(holds)

    control.begin({}, stepping=True)
    viewer.until(lambda view: view.phase == "held")
    control.go_on("into")
    viewer.until(lambda _: control.live and len(control.live.holds) == 3)
    for node in ("read", "think"):
        cursor.go_to_sibling(1)
        who, _ = where(viewer.until())
        control.go_on("step")
        all_held_after(node)
        assert where(viewer.until(lambda _: len(control.live.holds) == 3)) == (who, (node,))
    control.go_on("out")
    assert viewer.until(lambda view: view.phase == "held" and where(view) == (None, ("work",))).at_end
