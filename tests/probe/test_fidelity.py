"""Debugging never changes a run, and what is shown of it is what LangGraph says."""

import pytest

from backedge.model import END
from backedge.model.protocol import Start
from support.graphs import GRAPHS
from support.oracle import inert, outline, plain_history, stored_history
from support.running import running


@pytest.fixture(params=GRAPHS)
def stepped(request):
    build, graph_input = GRAPHS[request.param]
    with running(build()) as rig:
        ended = rig.step_through(Start(graph_input))
        while rig.waiting:
            ended = rig.step_through(rig.resuming("yes"))
        assert ended.ending.status == "finished", ended
    with running(build()) as reopened:
        reopened.history.refresh()
        yield reopened, build, graph_input


def test_a_stepped_run_has_the_history_of_a_plain_one(stepped):
    rig, build, graph_input = stepped
    expected = plain_history(build(), graph_input, lambda _: "yes")
    assert outline(stored_history(build(), rig.program.db)) == outline(expected)


def test_each_step_agrees_with_get_state_history(stepped):
    rig, build, _ = stepped
    snapshots = stored_history(build(), rig.program.db)
    steps = [step for step in rig.steps if not step.entry.ns]
    assert [step.id for step in steps] == [each.config["configurable"]["checkpoint_id"] for each in snapshots]
    for step, snapshot, parent in zip(steps, snapshots, [None, *snapshots], strict=False):
        is_functional = END in step.graph.channels
        assert (step.values.get(END) if is_functional else step.values) == inert(snapshot.values)
        assert sorted(step.next) == sorted(snapshot.next)
        assert sorted(step.nodes) == sorted(parent.next if parent else ())
        assert step.caveats == ()
        if parent and not is_functional:
            assert step.before == inert(parent.values)
            assert {task.id: dict(task.writes) for task in step.tasks} == {t.id: inert(t.result) for t in parent.tasks}
