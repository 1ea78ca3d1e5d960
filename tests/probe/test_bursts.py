"""Steps that come very fast share a commit. What waits is stored whenever it matters, and a kill loses little."""

import pytest

from backedge.model.protocol import Breakpoint, Stored, TaskEnded, TaskStarted, Token
from backedge.probe.bursts import Outbox, Pace
from support.processes import write_graph
from support.running import RUN_ON
from support.warm import python_command
from support.watching import watching

# By the probe's clock every step takes a millisecond, however busy the machine is, and no timer stores anything.
BURST = """
    import functools, itertools
    from backedge.probe import bursts, journal, recording
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import interrupt

    journal.Pace = functools.partial(bursts.Pace, (tick / 1000 for tick in itertools.count()).__next__)
    flusher, recording._FLUSHER = recording._FLUSHER, recording.Ticker(1_000)
    config = {"recursion_limit": 1_000, "configurable": {"thread_id": "1"}}

    def counting(steps, then=lambda state: None):
        def count(state):
            return {"log": [len(state["log"])]}

        def last(state):
            return then(state)

        builder = chain(count).add_node(last)
        builder.add_conditional_edges("count", lambda state: "count" if len(state["log"]) < steps else "last")
        return builder.compile(checkpointer=InMemorySaver())
"""


@pytest.fixture
def program(tmp_path):
    return lambda source: python_command(write_graph(tmp_path / "app.py", f"{BURST}\n    {source.strip()}"))


def waits(milliseconds, commit=0):
    """Says for each checkpoint, which comes so long after the one before, whether it waits."""
    now, answers = 0, []
    pace = Pace(lambda: now / 1000)
    for step in milliseconds:
        now += step
        answers.append(pace.may_wait())
        if not answers[-1]:
            now += commit
            pace.committed()
    return answers


def counted(watched, run):
    return len(watched.steps(run)[-1].values["log"])


def test_only_a_long_row_of_fast_steps_waits():
    assert waits([1] * 20) == [False] * 15 + [True] * 5
    assert not any(waits([20] * 100))
    assert not any(waits([300, 1, 1, 1, 1, 1] * 20))  # A model, and then middleware and a quick tool.


def test_a_slow_step_in_a_burst_is_stored_at_once():
    assert waits([1] * 20 + [21, 1])[-3:] == [True, False, True]


def test_a_commit_does_not_make_the_next_step_slow():
    assert waits([1] * 15 + [10] * 3, commit=12)[-3:] == [True] * 3


def test_a_group_spans_no_more_than_its_time():
    groups = "".join("w" if each else " " for each in waits([3] * 200)).split()
    assert max(map(len, groups)) == 50 // 3


def test_a_task_is_told_of_with_its_checkpoint_or_its_first_token_unless_it_has_ended():
    told, behind = [], True
    outbox = Outbox(told.append, lambda: behind)
    quick, slow, talking, later = (TaskStarted(name, (name,)) for name in ("quick", "slow", "talking", "later"))
    for event in (quick, TaskEnded("quick"), slow):
        outbox(event)
    assert told == []
    for event in (Stored("1"), TaskEnded("slow"), talking, Token("talking", "talking", "Hi")):
        outbox(event)
    behind = False
    outbox(later)
    assert told == [slow, Stored("1"), TaskEnded("slow"), talking, Token("talking", "talking", "Hi"), later]


def test_a_kill_loses_at_most_one_group_and_nothing_that_was_announced(program):
    with watching(*program("counting(150, lambda state: os._exit(3)).invoke({'log': []}, config)")) as watched:
        (run,) = watched.finish(3).runs
        assert 150 - 50 <= counted(watched, run) < 150
        announced = {event.settled_id for event in watched.events if isinstance(event, Stored)} - {None}
        assert max(announced) == max(watched.history(run).timeline.outlines)
        assert len(announced) < 20


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("counting(40).invoke({'log': []}, config); os._exit(0)", "finished"),
        ("counting(40, interrupt).invoke({'log': []}, config); os._exit(0)", "paused"),
        ("counting(40, lambda state: sys.exit()).invoke({'log': []}, config)", "failed"),
        ("counting(40, lambda state: [os.fork(), os._exit(0)]).invoke({'log': []}, config)", "failed"),
    ],
    ids=["end", "interrupt", "error", "fork"],
)
def test_waiting_steps_are_stored_at(program, source, status):
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        assert (counted(watched, run), run.ending.status) == (40, status)


def test_waiting_steps_are_stored_when_the_program_leaves_a_run_behind(program):
    source = """
    import threading
    there = threading.Event()
    graph = counting(40, lambda state: there.set() or threading.Event().wait())
    threading.Thread(target=graph.invoke, args=({"log": []}, config), daemon=True).start()
    there.wait()
    """
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        assert counted(watched, run) == 40


def test_waiting_steps_are_stored_before_a_hold(program):
    command = program("counting(40).invoke({'log': []}, config)")
    with watching(*command, breakpoints=(Breakpoint("before", ("last",)),)) as watched:
        (run,) = watched.until(lambda: watched.held)
        assert (counted(watched, run), run.settled_id) == (40, run.holds[0].checkpoint_id)
        watched.debugger.proceed(run.id, RUN_ON)
        watched.finish()


def test_waiting_steps_are_stored_while_a_slow_node_runs(program):
    source = "recording._FLUSHER = flusher; counting(40, lambda state: input() and None).invoke({'log': []}, config)"
    with watching(*program(source)) as watched:
        watched.until(lambda: any(("last",) in run.running for run in watched.runs))
        watched.until(lambda: counted(watched, watched.runs[0]) == 40)
        watched.debugger.type("go on")
        watched.finish()


def test_a_waiting_step_keeps_the_values_that_it_had(program):
    source = """
    class Changed(TypedDict):
        items: list
        data: bytearray

    def change(state):
        state["items"][0]["n"] += 1
        state["data"][0] += 1
        return state

    builder = StateGraph(Changed).add_node(change).add_edge(START, "change")
    builder.add_conditional_edges("change", lambda state: "change" if state["data"][0] < 40 else END)
    builder.compile().invoke({"items": [{"n": 0}], "data": bytearray(1)}, config)
    """
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        values = [step.values for step in watched.steps(run)[-40:]]
        assert values == [{"items": [{"n": n}], "data": bytes([n])} for n in range(1, 41)]


def test_a_kill_in_a_burst_blames_no_other_node(program):
    with watching(*program("counting(40, lambda state: os._exit(3)).invoke({'log': []}, config)")) as watched:
        (run,) = watched.finish(3).runs
        assert run.ending.failure.message == "The program ended."


def test_an_update_of_a_waiting_checkpoint_joins_its_thread(program):
    source = """
    graph = counting(40)
    stream = graph.stream({"log": []}, config, durability="sync")
    list(itertools.islice(stream, 30))
    graph.update_state(config, {"log": ["edit"]})
    """
    with watching(*program(source)) as watched:
        run, update = watched.finish().runs
        assert run.thread_id == update.thread_id
