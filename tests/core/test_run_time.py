"""The time of a run is one figure, in the run tree and in the header, and leaves out the time that it stood idle."""

from dataclasses import replace

from langchain_core.tools import tool
from langgraph.types import interrupt

from backedge.history.run_tree import Gatherer, RunTree
from backedge.history.usage import usage_of
from backedge.model import Call, TaskRun
from backedge.model.protocol import Breakpoint, SetBreakpoints
from support import graphs
from support.running import running

# When each node began and for how long it ran, with a long wait before each. A caller's time is without the holds.
TIMES = {"first": (100, 1), "plain": (200, 1), "asks": (300, 0), "inner": (400, 2), "a": (500, 1), "b": (600, 1)}
TIMES["last"] = (700, 1)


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
    return replace(note, started_at=TIMES[note.node][0], seconds=TIMES[note.node][1])


def periods_and_header(rig):
    gatherer = Gatherer(rig.history, {})
    for step in rig.steps:
        gatherer.read(step)
    (run,) = RunTree(gatherer.gathered, rig.history.line, rig.history.timeline).runs
    header = sum(usage_of(step, {}).seconds or 0 for step in rig.steps if not step.entry.ns)
    return [node.period for node in run.walk()], header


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
