import pytest
from langgraph.graph import START, StateGraph

from backedge.model import TaskRun
from backedge.model.protocol import Breakpoint, Held, Proceed, Refused, Resume, SetBreakpoints, Start, Stop, Stride
from support import graphs
from support.running import STEP, STEP_INTO, running


def held_before(rig, event):
    assert isinstance(event, Held), event
    step = rig.history.step(rig.history.timeline.outlines[event.holds[-1].checkpoint_id])
    return ["/".join((*step.entry.namespace, node)) for node in step.next]


def test_a_held_run_has_not_started_its_next_node():
    ran = []
    with running(graphs.chain(a=lambda s: ran.append("a"), b=lambda s: ran.append("b"))) as rig:
        assert (held_before(rig, rig.start({"n": 0}, STEP)), ran) == (["a"], [])
        assert (held_before(rig, rig.proceed(STEP)), ran) == (["b"], ["a"])
        assert rig.proceed(STEP).ending.status == "finished"


@pytest.mark.parametrize("checkpointer", [None, True])
def test_step_over_into_and_out_of_a_subgraph(checkpointer):
    with running(graphs.nested(checkpointer)) as rig:
        rig.start({"n": 0}, STEP)
        assert held_before(rig, rig.proceed(STEP)) == ["inner"]
        assert held_before(rig, rig.proceed(STEP)) == ["after"]
        rig.proceed()

        rig.start({"n": 0}, STEP)
        rig.proceed(STEP)
        assert held_before(rig, rig.proceed(STEP_INTO)) == ["inner/one"]
        assert held_before(rig, rig.proceed(STEP)) == ["after"]


def test_a_lingering_run_can_be_paused_and_hurried():
    with running(graphs.loop()) as rig:
        rig.send(Start({"n": 0}), Stride(delay=600))
        rig.driver.send(Proceed(STEP_INTO, release=False))
        assert held_before(rig, rig.rest()) == ["work"]
        assert rig.proceed().ending.status == "finished"


def test_a_stopped_run_resumes():
    with running(graphs.loop()) as rig:
        rig.start({"n": 0}, STEP)
        rig.driver.send(Stop())
        assert rig.rest().ending.status == "stopped"
        assert rig.history.status(rig.head) == "unfinished"
        assert rig.run(rig.resuming()).ending.status == "finished"
        assert rig.values["n"] == 3


@pytest.mark.parametrize(
    ("breakpoint", "stops"),
    [
        (Breakpoint("before", ("work",)), [("work", 0), ("work", 1), ("work", 2)]),
        (Breakpoint("after", ("work",)), [("check", 1), ("check", 2), ("check", 3)]),
        (Breakpoint("before", ("check",), visit=2), [("check", 2)]),
        (Breakpoint("after", ("check",), visit=2), [("work", 2)]),
        (Breakpoint("before", ("work",), condition="n == 1"), [("work", 1)]),
        (Breakpoint("change", ("n",)), [("work", 0), ("check", 1), ("check", 2), ("check", 3)]),
        (Breakpoint("condition", condition="any(x == n - 1 == 1 for x in state['log'])"), [("check", 2)]),
    ],
    ids=str,
)
def test_breakpoints(breakpoint, stops):
    with running(graphs.loop()) as rig:
        rig.driver.send(SetBreakpoints((breakpoint,)))
        seen, event = [], rig.start({"n": 0})
        while isinstance(event, Held):
            assert str(breakpoint) in event.holds[0].reason
            seen.append((*held_before(rig, event), rig.values["n"]))
            event = rig.proceed()
        assert seen == stops


def test_a_visit_counts_those_before_a_resume():
    with running(graphs.loop()) as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("after", ("work",), visit=1),)))
        rig.start({"n": 0})
        rig.driver.send(Stop())
        rig.rest()
        rig.driver.send(SetBreakpoints((Breakpoint("after", ("work",), visit=2),)))
        rig.run(rig.resuming())
        assert rig.values["n"] == 2


def test_a_condition_that_raises_says_so():
    with running(graphs.loop()) as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("condition", condition="nn > 1"),)))
        assert "NameError" in rig.start({"n": 0}).holds[0].reason
        assert rig.proceed().ending.status == "finished"


def test_a_breakpoint_in_a_subgraph():
    with running(graphs.nested()) as rig:
        rig.driver.send(SetBreakpoints((Breakpoint("before", ("inner", "two")),)))
        assert held_before(rig, rig.start({"n": 0})) == ["inner/two"]
        rig.proceed()
        (outer,) = rig.history.step(rig.after("inner")).noted(TaskRun)
        assert outer.outcome == "finished"


@pytest.mark.parametrize("static", [{"interrupt_before": ["b"]}, {"interrupt_after": ["a"]}])
def test_a_static_breakpoint_pauses_once_even_when_stepping(static):
    with running(graphs.chain(a=graphs.says("a"), b=graphs.says("b")).compile(**static)) as rig:
        rig.start({"n": 0}, STEP)
        assert rig.proceed(STEP).ending.status == "paused"
        assert (rig.history.status(rig.head), rig.values["log"]) == ("paused", ["a"])
        assert rig.run(rig.resuming(), STEP).ending.status == "finished"


def test_a_cycle_that_changes_nothing_is_held_once():
    spin = StateGraph(graphs.Log).add_node("spin", lambda s: {"n": 1}).add_edge(START, "spin").add_edge("spin", "spin")
    with running(spin, config={"recursion_limit": 8}) as rig:
        rig.driver.send(SetBreakpoints(()))
        assert "no progress" in rig.start({"n": 0}).holds[0].reason
        assert rig.head.entry.step == 2
        assert "Recursion limit of 8" in rig.proceed().ending.failure.message
        assert rig.history.status(rig.head) == "failed"


def test_interrupts_name_the_node_that_asked_and_can_be_answered_apart():
    with running(graphs.asks_within()) as rig:
        rig.start({"n": 0})
        beside, inner = rig.waiting
        assert [(each.namespace, each.node) for each in rig.waiting] == [((), "beside"), (("inner",), "ask")]
        rig.run(Resume(rig.head.entry.id, {inner.id: "four"}))
        assert rig.waiting == (beside,)
        rig.run(rig.resuming(None))
        assert rig.values == {"log": [None], "n": 4}


def test_a_stale_answer_is_refused():
    with running(graphs.asks()) as rig:
        rig.start({"n": 0})
        stale = rig.resuming("second")
        rig.run(rig.resuming("first"))
        refused = rig.run(stale)
        assert isinstance(refused, Refused)
        assert "moved thread" in refused.message
        assert rig.values["log"] == ["draft", "first", "send"]
