"""The whole debugger through the service alone, on real processes and with no screen."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from backedge.errors import BackedgeError
from backedge.model import Call
from backedge.model.protocol import Breakpoint, Edit
from backedge.replays.policy import Policy
from backedge.replays.recordings import open_recording, policy_for
from backedge.service.confining import confining_processes
from backedge.service.opening import run_session
from backedge.service.playback import play
from backedge.service.replaying import replay_command
from backedge.service.watching import run_to_exit, watch_session
from support.warm import python_command
from support.watching import write_program

APP = """
    import operator
    from typing import Annotated, TypedDict

    from langchain_core.language_models.fake_chat_models import FakeListChatModel
    from langgraph.graph import START, StateGraph

    class State(TypedDict, total=False):
        topic: str
        tone: str
        draft: str
        log: Annotated[list, operator.add]

    class Draft(TypedDict, total=False):
        topic: str
        draft: str

    model = FakeListChatModel(responses=["Tides follow the moon."])
    writer = StateGraph(Draft).add_edge(START, "outline").add_sequence([
        ("outline", lambda _: {}),
        ("write", lambda state: {"draft": model.invoke(state["topic"]).text}),
        ("polish", lambda state: {"draft": state["draft"].upper()}),
    ])
    graph = StateGraph(State).add_edge(START, "plan").add_sequence([
        ("plan", lambda _: {"tone": "calm"}),
        ("writer", writer.compile()),
        ("publish", lambda state: {"log": [f"{state['tone']}: {state['draft']}"]}),
    ]).compile()

    if __name__ == "__main__":
        graph.invoke({"topic": "tides"})
"""


@pytest.fixture
def app(tmp_path):
    return write_program(tmp_path / "app.py", APP)


@pytest.fixture
def session(app):
    with closing(run_session(f"{app}:graph")) as session:
        session.load(print)
        yield session


def last_step(session, thread_id):
    history = session.threads.get(thread_id)
    return history.step(history.line[-1])


def after(session, thread_id, node):
    return next(each.entry.id for each in session.threads.get(thread_id).line if node in each.flow.nodes)


def finished_thread(session):
    thread_id = session.threads.create().thread_id
    assert session.wait(session.control.begin(thread_id, {"topic": "tides"})).ending.status == "finished"
    return thread_id


def test_it_breaks_in_a_subgraph_steps_there_and_steps_out(session):
    control, thread_id = session.control, session.threads.create().thread_id
    control.toggle_breakpoint(Breakpoint("after", ("writer", "outline")))

    def held_after(run):
        assert session.wait(run).phase == "held"
        step = last_step(session, thread_id)
        return (*step.entry.namespace, *step.nodes)

    assert held_after(control.begin(thread_id, {"topic": "tides"})) == ("writer", "outline")
    assert held_after(control.go_on(thread_id, "step")) == ("writer", "write")
    assert held_after(control.go_on(thread_id, "out")) == ("writer",)
    assert session.wait(control.go_on(thread_id)).ending.status == "finished"
    with pytest.raises(BackedgeError, match="The run has finished"):
        control.go_on(thread_id)


@pytest.mark.parametrize(
    ("edit", "tone", "reuse"), [(Edit("tone", "loud"), "loud", "exact"), (Edit("topic", "waves"), "calm", None)]
)
def test_an_edited_fork_reuses_a_call_unless_the_edit_changes_it(session, edit, tone, reuse):
    thread_id = finished_thread(session)
    history = session.threads.get(thread_id)
    newest = max(history.timeline.outlines)
    plan = session.plan_fork(thread_id, after(session, thread_id, "plan")).edited([edit]).reusing(Policy())
    session.wait(session.control.fork(plan))
    assert last_step(session, thread_id).values["log"] == [f"{tone}: TIDES FOLLOW THE MOON."]
    notes = [note for id_ in history.timeline.outlines if id_ > newest for note in history.notes(id_)]
    assert [note.replay.reuse or None for note in notes if isinstance(note, Call)] == [reuse]
    assert len(history.timeline.branches) == 2


def test_a_bad_edit_is_raised_to_whoever_waits(session):
    thread_id = finished_thread(session)
    plan = session.plan_fork(thread_id, after(session, thread_id, "plan")).edited([Edit("nope", 1)])
    with pytest.raises(BackedgeError, match="no field 'nope'"):
        session.wait(session.control.fork(plan))


def test_it_runs_backwards_to_a_breakpoint_and_then_to_the_start(session):
    thread_id = finished_thread(session)
    session.control.toggle_breakpoint(breakpoint := Breakpoint("change", ("tone",)))
    *passed, stop = play(session, thread_id, last_step(session, thread_id).id, -1)
    assert (stop.checkpoint_id, stop.stopped_by) == (after(session, thread_id, "plan"), (f"breakpoint {breakpoint}",))
    assert passed
    assert not any(frame.is_last for frame in passed)
    *_, start = play(session, thread_id, stop.checkpoint_id, -1)
    assert (start.position, start.stopped_by, start.is_last) == (0, (), True)


def test_it_records_a_command_and_replays_it(app):
    command = python_command(str(app))
    with closing(watch_session(command, inherit=True)) as session:
        assert run_to_exit(session, print) == 0
        (run,) = session.control.newest_runs()

    def replayed():
        with open_recording(run.thread_id) as recorded:
            policy = policy_for(recorded, live=False, rerun=())
            with confining_processes(policy, (), print) as confinement:
                (result,) = replay_command(recorded, command, confinement, print)
        return result

    same = replayed()
    assert (same.result, same.reused) == ("same", 1)
    app.write_text(app.read_text().replace(".upper()", ".lower()"))
    assert replayed().divergence.node == "polish"


def test_none_of_this_imports_a_front_end():
    here = Path(__file__)
    program = f"import runpy, sys; runpy.run_path({str(here)!r}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], cwd=here.parents[1], capture_output=True, text=True)
    assert "backedge.service.session" in done.stdout.split(), done.stderr
    assert {"backedge.tui", "backedge.cli", "textual"}.isdisjoint(done.stdout.split())
