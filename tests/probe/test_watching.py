"""A command under `exec`: its runs, its terminal, its environment, and what happens when things go wrong."""

import os
import signal
import stat
import subprocess
import sys
from contextlib import closing

import pytest

from backedge.errors import BackedgeError
from backedge.findings.scan import Scan
from backedge.model import LogLine
from backedge.model.protocol import Breakpoint
from support.processes import Lifeline, write_graph
from support.running import RUN_ON, STEP
from support.warm import python_command
from support.watching import watching, write_program

SECOND = """
    def second(state):
        print("in second")
        return {"log": ["second"]}

    builder = chain(first, second)
"""


@pytest.fixture
def program(tmp_path):
    return lambda source: python_command(write_graph(tmp_path / "app.py", SECOND + source))


def next_of(watched, run):
    history = watched.history(run)
    return history.step(history.timeline.outlines[run.holds[0].checkpoint_id]).next


def test_runs_from_threads_and_a_loop_are_held_and_stepped_apart(program):
    source = """
    import asyncio, threading
    graph = builder.compile()
    worker = threading.Thread(target=graph.invoke, args=[{"log": ["thread"]}])
    worker.start()
    asyncio.run(graph.ainvoke({"log": ["loop"]}))
    worker.join()
    """
    with watching(*program(source), hold=True) as watched:
        watched.until(lambda: len(watched.held) == 2)
        one, other = watched.held
        watched.debugger.proceed(one.id, STEP)
        watched.until(lambda: watched.debugger.runs[one.id].holds not in ((), one.holds))
        assert [next_of(watched, run) for run in watched.held] == [("second",), ("first",)]
        for run in (one, other):
            watched.debugger.proceed(run.id, RUN_ON)
        watched.finish()
        assert {watched.steps(run)[-1].values["log"][0] for run in watched.runs} == {"thread", "loop"}
        assert not any(run.origin.blocks_loop for run in watched.runs)


def test_a_breakpoint_holds_a_sync_call_on_an_event_loop_and_says_that_it_blocks(program):
    source = """
    import asyncio
    async def handler():
        builder.compile().invoke({"log": []})
    asyncio.run(handler())
    """
    with watching(*program(source), breakpoints=(Breakpoint("before", ("second",), "len(log) == 1"),)) as watched:
        (run,) = watched.until(lambda: watched.held)
        assert (next_of(watched, run), run.origin.blocks_loop) == (("second",), True)
        watched.debugger.proceed(run.id, RUN_ON)
        watched.finish()


def test_a_chat_loop_is_typed_into_and_its_turns_join_one_thread(program):
    source = """
    from langgraph.checkpoint.memory import InMemorySaver
    graph = builder.compile(checkpointer=InMemorySaver())
    try:
        while True:
            log = graph.invoke({"log": [len(input("you> "))]}, {"configurable": {"thread_id": 1}})["log"]
            print("bot>", log, sys.stdin.isatty())
    except EOFError:
        sys.exit(7)
    """
    threads = set()
    for _launch in range(2):
        with watching(*program(source)) as watched:
            watched.until(lambda: watched.output.endswith("you> "))
            watched.debugger.type(b"hello\n")
            watched.until(lambda: watched.output.endswith("True\nyou> "))
            assert "you> hello\nin second\nbot> [5, 'first', 'second'] True\n" in watched.output
            watched.debugger.type(b"x" * 9000 + b"\n")
            watched.debugger.type(b"\x04")
            first, second = watched.finish(7).runs
            assert (second.thread_id, second.origin.thread_id) == (first.thread_id, "1")
            assert watched.history(first).launch.program_thread_id == "1"
            last = watched.steps(second)[-1]
            assert last.values["log"] == [5, "first", "second", 9000, "first", "second"]
            assert [line.text for line in last.noted(LogLine)] == ["in second"]
            threads.add(first.thread_id)
    assert len(threads) == 2


def test_a_thread_that_began_unwatched_is_adopted_and_then_joined_by_later_commands(program, tmp_path):
    source = f"""
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.types import Command, interrupt
    def ask(state):
        return {{"log": [interrupt("?")]}}
    with SqliteSaver.from_conn_string({str(tmp_path / "own.db")!r}) as saver:
        given = Command(resume=sys.argv[1]) if sys.argv[1:] else {{"log": []}}
        chain(first, ask).compile(checkpointer=saver).invoke(given, {{"configurable": {{"thread_id": "1"}}}})
    """
    subprocess.run(program(source), check=True)
    with watching(*program(source), "yes") as watched:
        (answered,) = watched.finish().runs
        assert [step.values["log"] for step in watched.steps(answered)] == [["first"], ["first", "yes"]]
        assert watched.steps(answered)[-1].nodes == ("ask",)
    with watching(*program(source)) as watched:
        (asking,) = watched.finish().runs
        history = watched.history(asking)
        assert (asking.thread_id, asking.ending.status) == (answered.thread_id, "paused")
        assert [each.value for each in history.waiting(history.timeline.head)] == ["?"]


def test_findings_come_from_a_program_with_no_checkpointer(program):
    source = """
    def sloppy(state):
        state["log"].append("sneaked in")
        return {"lgo": 1}
    chain(first, sloppy).compile().invoke({"log": []})
    """
    with watching(*program(source)) as watched:
        scan = Scan(watched.history(watched.finish().runs[0]))
        assert sorted(each.code for _, found in scan.read() for each in found) == ["dropped-key", "mutated-state"]


def test_many_runs_at_once_share_the_probes_threads(program):
    source = """
    import asyncio
    arrived = []
    async def meet(state):
        arrived.append(len(sys._current_frames()))
        while len(arrived) < 40:
            await asyncio.sleep(0)
    async def main():
        graph = chain(meet).compile()
        await asyncio.gather(*(graph.ainvoke({}) for _ in range(40)))
    asyncio.run(main())
    print(max(arrived))
    """
    with watching(*program(source)) as watched:
        assert len(watched.finish().runs) == 40
        assert int(watched.output) < 20


def test_a_test_suites_mocks_are_neither_called_nor_used(program):
    source = """
    import uuid
    from unittest import mock
    model = mock.MagicMock()
    def ask(state):
        return {"log": [model.invoke("Hi").content]}
    with mock.patch("uuid.uuid4", return_value=uuid.UUID(int=7)), mock.patch("sqlite3.connect") as connect:
        for _ in range(2):
            chain(ask).compile().invoke({})
    print(len(model.mock_calls), connect.call_count)
    """
    with watching(*program(source)) as watched:
        assert watched.finish().output == "2 0\n"
        assert len({run.thread_id for run in watched.runs}) == 2


def test_a_delta_channel_is_known_before_its_first_write(program):
    source = """
    from langgraph.channels import DeltaChannel
    class Files(TypedDict):
        files: Annotated[dict, DeltaChannel(lambda old, writes: old | writes[-1])]
    StateGraph(Files).add_node("write", lambda _: {"files": {"a": 1}}).add_edge(START, "write").compile().invoke({})
    """
    pytest.importorskip("langgraph.channels.delta")
    with watching(*program(source)) as watched:
        (change,) = watched.steps(watched.finish().runs[0])[-1].changes
        assert (change.before, change.after) == ({}, {"a": 1})


@pytest.mark.cold_start
def test_a_process_that_dies_names_the_node_that_ran(program):
    with watching(*program("    def dies(state): os._exit(3)\n    chain(first, dies).compile().invoke({})")) as watched:
        (run,) = watched.finish(3).runs
        history = watched.history(run)
        assert history.failure(history.timeline.head).message == "The program ended while dies ran."


@pytest.mark.cold_start
def test_a_held_program_goes_on_when_backedge_is_killed(program, tmp_path):
    with closing(Lifeline(tmp_path / "lifeline")) as lifeline:
        source = f"""
    graph = builder.compile()
    logs = [graph.invoke({{}})["log"] for _ in range(2)]
    print("x" * 1_000_000, sys.stdin.read())
    open({str(lifeline.path)!r}, "w").write(str(logs))
    """
        backedge = f"""
            import os, signal
            from support.watching import watching
            with watching(*{list(map(str, program(source)))!r}, hold=True) as watched:
                watched.until(lambda: watched.held)
                os.kill(os.getpid(), signal.SIGKILL)
        """
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "TMPDIR": str(tmp_path)}
        done = subprocess.run([sys.executable, write_program(tmp_path / "debug.py", backedge)], env=environment)
        assert done.returncode == -signal.SIGKILL
        assert lifeline.read() == b"[['first', 'second'], ['first', 'second']]"


@pytest.mark.cold_start
def test_closing_ends_a_command_that_ignores_ctrl_c_and_freezing_stops_it(program):
    source = "    import signal\n    signal.signal(signal.SIGINT, signal.SIG_IGN)\n    builder.compile().invoke({})"
    with watching(*program(source), hold=True) as watched:
        (run,) = watched.until(lambda: watched.held)
        watched.debugger.freeze(True)
        assert os.waitid(os.P_PID, run.origin.pid, os.WSTOPPED | os.WNOWAIT).si_status == signal.SIGSTOP
        watched.debugger.freeze(False)
    assert watched.finish(128 + signal.SIGKILL).runs[0].ending.status == "stopped"


def test_a_python_without_langgraph_imports_nothing_and_keeps_its_own_sitecustomize(tmp_path, monkeypatch):
    write_program(tmp_path / "sitecustomize.py", "OWN = True")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    command = [
        sys.executable,
        "-c",
        "import sys; print(sorted(sys.modules), sys.path, sys.modules['sitecustomize'].OWN)",
    ]
    with watching(*command) as watched:
        assert watched.finish().output == subprocess.run(command, capture_output=True, text=True).stdout
        assert watched.debugger.processes == {}


def test_only_this_user_can_reach_the_socket():
    source = "import os; print(os.stat(os.path.dirname(os.environ['BACKEDGE_SOCKET'])).st_mode)"
    with watching(sys.executable, "-c", source) as watched:
        assert stat.S_IMODE(int(watched.finish().output)) == 0o700


@pytest.mark.parametrize(
    ("version", "words"),
    [("0.2.76", "It has LangGraph 0.2.76, and Backedge needs 0.6"), ("9.0.0", "does not know its LangGraph, 9.0.0")],
)
def test_a_langgraph_that_cannot_be_watched_is_refused_by_name_and_runs(tmp_path, version, words):
    (package := tmp_path / "langgraph").mkdir()
    for name, source in {"__init__": "", "pregel": "", "version": f"__version__ = {version!r}"}.items():
        write_program(package / f"{name}.py", source)
    with watching(
        sys.executable, write_program(tmp_path / "app.py", "import langgraph.pregel; print('ran')")
    ) as watched:
        assert watched.finish().output == "ran\n"
        assert words in watched.remarks[0]


def test_a_command_that_does_not_exist_is_refused():
    with pytest.raises(BackedgeError, match=r"-- python app\.py"), watching("app.py"):
        pass
