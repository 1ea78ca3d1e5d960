"""A recording holds what happened, however the program ends, or else says that it does not."""

import sys

import pytest

from backedge.drivers import intake
from backedge.model import Call
from backedge.model.protocol import Stored
from support.cli import backedge, json_lines
from support.processes import write_graph
from support.running import STEP
from support.warm import python_command
from support.watching import watching

COUNTING = """
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt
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
    return lambda source: python_command(write_graph(tmp_path / "app.py", f"{COUNTING}\n    {source.strip()}"))


def counted(watched, run):
    return len(watched.steps(run)[-1].values["log"])


def statuses():
    return [each["status"] for each in json_lines("threads")]


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("counting(40).invoke({'log': []}, config); os._exit(0)", "finished"),
        ("counting(40, interrupt).invoke({'log': []}, config); os._exit(0)", "paused"),
        ("counting(40, lambda state: sys.exit()).invoke({'log': []}, config)", "failed"),
        ("counting(40, lambda state: [os.fork(), os._exit(0)]).invoke({'log': []}, config)", "failed"),
        ("import asyncio; asyncio.run(counting(40).ainvoke({'log': []}, config)); os._exit(0)", "finished"),
    ],
    ids=["end", "interrupt", "error", "fork", "async"],
)
def test_every_step_is_stored_though_the_program_leaves_at_once(program, source, status):
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        assert (counted(watched, run), run.ending.status, run.ending.cut) == (40, status, "")


def test_a_kill_loses_nothing_that_was_shown_and_the_recording_says_that_it_may_lack_more(program):
    source = "counting(40, lambda state: [input(), os.kill(os.getpid(), 9)]).invoke({'log': []}, config)"
    with watching(*program(source)) as watched:
        watched.until(lambda: any(("last",) in run.running for run in watched.runs))
        assert (counted(watched, watched.runs[0]), statuses()) == (40, ["unfinished"])
        watched.debugger.type(b"\n")
        watched.until(lambda: watched.debugger.exit_status is not None)
        (run,) = watched.runs
        announced = {event.settled_id for event in watched.events if isinstance(event, Stored)} - {None}
        assert max(announced) == max(watched.history(run).timeline.outlines)
        assert (statuses(), "while last ran, or just after" in run.ending.failure.message) == (["failed"], True)
    assert "not whole, and ends at step 40" in backedge("history", run.thread_id).stdout


def test_a_run_whose_end_is_not_stored_is_never_listed_as_finished(program):
    source = """
    class Slow(InMemorySaver):
        def put(self, config, checkpoint, metadata, versions):
            if metadata["step"] == 2:
                input()
            return super().put(config, checkpoint, metadata, versions)
    counting(1).copy({"checkpointer": Slow()}).invoke({"log": []}, config)
    """
    with watching(*program(source)) as watched:
        watched.until(lambda: watched.runs and watched.steps(watched.runs[0])[-1].nodes == ("last",))
        assert statuses() == ["unfinished"]
        watched.debugger.type(b"\n")
        watched.finish()
        assert statuses() == ["finished"]


def test_a_generator_left_open_at_a_clean_exit_is_no_failure(program):
    with watching(*program("stream = counting(40).stream({'log': []}, config); next(stream)")) as watched:
        (run,) = watched.finish().runs
        assert (run.ending.status, run.ending.failure, run.ending.cut) == ("stopped", None, "")


def test_a_run_that_the_program_leaves_behind_keeps_its_steps(program):
    source = """
    import threading
    there = threading.Event()
    graph = counting(40, lambda state: there.set() or threading.Event().wait())
    threading.Thread(target=graph.invoke, args=({"log": []}, config), daemon=True).start()
    there.wait()
    """
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        assert (counted(watched, run), run.ending.failure.message) == (40, "The program ended while last ran.")


def test_a_step_keeps_the_values_that_it_had(program):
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


def test_an_update_of_a_checkpoint_that_has_yet_to_be_sent_joins_its_thread(program):
    source = """
    import itertools
    graph = counting(40)
    stream = graph.stream({"log": []}, config, durability="sync")
    list(itertools.islice(stream, 30))
    graph.update_state(config, {"log": ["edit"]})
    """
    with watching(*program(source)) as watched:
        run, update = watched.finish().runs
        assert run.thread_id == update.thread_id


def test_a_full_disk_cuts_the_recording_and_releases_the_run(program, monkeypatch):
    opened = []
    monkeypatch.setattr(
        intake, "open_store", lambda path, real=intake.open_store: opened.append(real(path)) or opened[0]
    )
    source = "print(len(counting(2, lambda _: {'log': [os.urandom(99_000)]}).invoke({'log': []}, config)['log']))"
    with watching(*program(source), hold=True) as watched:
        watched.until(lambda: watched.held)
        (file,) = opened
        file.rows(f"PRAGMA max_page_count = {file.rows('PRAGMA page_count')[0][0] + 8}")
        released = None
        while watched.debugger.exit_status is None:
            if watched.held and (run := watched.held[0]).holds is not released:
                released = run.holds
                watched.debugger.proceed(run.id, STEP)
            watched.events += watched.debugger.poll(120)
        (run,) = watched.runs
        assert (watched.output, watched.debugger.exit_status, statuses()) == ("3\n", 0, ["cut"])
    end = json_lines("history", run.thread_id)[-1]
    assert (end["type"], end["step"], "disk is full" in end["reason"]) == ("cut", 2, True)


@pytest.mark.parametrize(
    ("broken", "last_step"),
    [
        ("sys.modules['backedge.probe.checks.tasks'].Checks.task_started", 4),
        ("sys.modules['backedge.probe.watch.journal'].SentJournal.save", 2),
        ("sys.modules['backedge.probe.run.open_call'].OpenCall.note", None),
    ],
    ids=["check", "checkpoint", "note"],
)
def test_a_fault_in_the_probe_cuts_the_recording_and_costs_the_run_nothing(program, broken, last_step):
    source = f"""
    from langchain_core.language_models import FakeListChatModel
    def breaks(state):
        {broken} = lambda *args, **kwargs: 1 / 0
        FakeListChatModel(responses=["hi"]).invoke("?")
    builder = StateGraph(State).add_sequence([first, ("a", first), breaks, ("b", first)]).add_edge(START, "first")
    print(builder.compile().invoke({{}}))
    """
    done = backedge("record", "--strict", "--", *program(source), status=3, fresh=True)
    assert (done.stdout, done.stderr.count("ZeroDivisionError: division")) == (f"{ {'log': ['first'] * 3} }\n", 1)
    assert "finished" not in [*statuses(), *done.stderr.split()]
    if last_step:
        assert (statuses(), f"ends at step {last_step}." in done.stderr) == (["cut"], True)


def test_a_thread_with_a_gap_stays_cut_through_later_runs(program):
    source = """
    graph = counting(1)
    graph.invoke({"log": []}, config)
    checks = sys.modules["backedge.probe.checks.tasks"].Checks
    sound, checks.task_started = checks.task_started, None
    graph.invoke({"log": []}, config)
    checks.task_started = sound
    graph.invoke({"log": []}, config)
    """
    assert "3 runs on 1 thread: 2 cut, 1 finished" in backedge("record", "--", *program(source)).stderr
    assert statuses() == ["cut"]


def test_a_lone_surrogate_in_a_key_costs_nothing(program):
    source = r"""
    from langchain_core.tools import tool
    lookup = tool("lookup", description="Looks.")(lambda: {"\udcff": 1})
    graph = counting(1, lambda _: {"log": [lookup.invoke({})], "\udcfe": 1})
    graph.copy({"checkpointer": None}).invoke({"log": []})
    """
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        last = watched.steps(run)[-1]
        assert (last.values["log"], last.noted(Call)[0].reply[0].text) == ([0, {"?": 1}], '{"?": 1}')
        assert statuses() == ["finished"]


@pytest.mark.parametrize(
    ("source", "error", "outcomes"),
    [
        ("graph.invoke(None, config)", "EmptyInputError", "1 run on 1 thread: 1 failed"),
        ("graph.invoke({'log': []})", "Checkpointer requires", "1 run on 1 thread: 1 failed"),
        ("graph.checkpointer.get_tuple = None; graph.invoke({}, config)", "TypeError", "1 run on 1 thread: 1 failed"),
        ("typed.invoke({}, context={'wrong': 1})", "unexpected keyword", "1 run on 1 thread: 1 failed"),
        (
            "two.invoke({}, config); two.invoke(Command(resume='yes'), config)",
            "multiple pending interrupts",
            "2 runs on 1 thread: 1 paused, 1 failed",
        ),
    ],
    ids=["no input", "no thread", "checkpointer", "context", "resume"],
)
def test_a_run_that_langgraph_refuses_is_recorded_as_failed(program, source, error, outcomes):
    graphs = """
    import dataclasses
    graph, two = counting(1), StateGraph(State)
    for name in "ab":
        two.add_node(name, interrupt).add_edge(START, name)
    two = two.compile(InMemorySaver())
    typed = StateGraph(State, dataclasses.make_dataclass("Context", []))
    typed = typed.add_node(first).add_edge(START, "first").compile()
    """
    assert outcomes in backedge("record", "--", *program(graphs + source), status=1, fresh=True).stderr
    (thread,) = json_lines("threads")
    assert (thread["status"], error in backedge("history", thread["thread_id"]).stdout) == ("failed", True)


def test_a_nodes_input_and_writes_are_not_taken_from_a_trace_policy(program):
    if not hasattr(pytest.importorskip("langgraph.types"), "TracePolicy"):
        pytest.skip("This LangGraph has no trace policies.")
    source = """
    from langgraph.types import TracePolicy
    def typo(state):
        state["log"].append("in place")
        return {"lgo": 1}
    hiding = TracePolicy(process_inputs=lambda _: {}, process_outputs=lambda _: {"redacted": True})
    builder = StateGraph(State).add_node(first, trace_policy=hiding).add_node(typo, trace_policy=hiding)
    builder.add_edge(START, "first").add_edge("first", "typo").compile().invoke({})
    """
    summary = backedge("record", "--", *program(source)).stderr
    assert all(words in summary for words in ("2 findings", "'lgo'", "mutated-state · typo"))


@pytest.mark.cold_start
@pytest.mark.parametrize("options", [["-I"], []], ids=["unwatched", "no run"])
def test_strict_does_not_pass_a_command_of_which_nothing_was_recorded(options):
    backedge("record", "--strict", "--", sys.executable, *options, "-c", "import langgraph.graph", status=3)


def test_strict_does_not_pass_a_command_with_a_run_that_was_skipped(program):
    source = """
    import asyncio
    ended, jobs = asyncio.Event(), []
    async def later():
        await ended.wait()
        await chain(first).compile().ainvoke({})
    async def start(state):
        jobs.append(asyncio.create_task(later()))
    async def main():
        await chain(start).compile().ainvoke({})
        ended.set()
        await jobs[0]
    asyncio.run(main())
    """
    if sys.version_info >= (3, 11):  # noqa: UP036
        assert "is not recorded" in backedge("record", "--strict", "--", *program(source), status=3).stderr
    backedge("record", "--", *program(source))


def test_an_image_is_stored_once(program):
    source = """
    import base64
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.tools import tool
    from langgraph.graph import MessagesState
    def image():
        url = "data:image/png;base64," + base64.b64encode(os.urandom(750_000)).decode()
        return {"type": "image_url", "image_url": {"url": url}}
    camera = tool("camera", description="Looks.")(lambda: [image()])
    def look(state):
        shot = camera.invoke({"type": "tool_call", "id": "1", "name": "camera", "args": {}})
        return {"messages": [shot, FakeListChatModel(responses=["A cat."]).invoke([*state["messages"], shot])]}
    graph = StateGraph(MessagesState).add_node(look).add_edge(START, "look").compile()
    graph.invoke({"messages": [("user", [image()])]})
    """
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        assert "base64" in watched.steps(run)[-1].noted(Call)[-1].prompt[0].extra
        assert (
            2_000_000
            < watched.source.notebook.file.rows("SELECT total(length(body)) FROM backedge_contents")[0][0]
            < 2_050_000
        )
