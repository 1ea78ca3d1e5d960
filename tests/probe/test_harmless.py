"""Whatever guards a program has, and whatever becomes of Backedge and its store, the program runs as it would."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing

import pytest

from backedge.model import Call
from backedge.model.protocol import Breakpoint
from backedge.store import sqlite_file
from support.cli import json_lines
from support.processes import write_graph
from support.running import RUN_ON
from support.warm import backedge_command, python_command
from support.watching import watching

BUSY = """
    import asyncio, logging
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.tools import tool

    @tool
    async def stock(depot: str) -> str:
        "Counts."
        return "three"

    async def work(state):
        try:
            1 / 0
        except ZeroDivisionError:
            logging.getLogger("app").warning("noted", exc_info=True)
        reply = await FakeListChatModel(responses=["hello"]).ainvoke("hi")
        return {"log": [reply.content, await stock.ainvoke({"depot": "north"})]}

    async def fails(state):
        raise ValueError("no")

    logging.getLogger("app").addHandler(logging.NullHandler())
    good, bad, plain = chain(work).compile(), chain(fails).compile(), chain(first).compile()

    async def main():
        results = [await good.ainvoke({}), plain.invoke({})]
        try:
            await bad.ainvoke({})
        except ValueError as error:
            results.append(str(error))
        return results
"""
RESULTS = "[{'log': ['hello', 'three']}, {'log': ['first']}, 'no']\n"


@pytest.fixture
def program(tmp_path):
    return lambda source: python_command(write_graph(tmp_path / "app.py", source))


def assert_recorded(watched):
    good, _, bad = watched.runs
    assert [run.ending.status for run in watched.runs] == ["finished", "finished", "failed"]
    last = watched.steps(good)[-1]
    assert "async def work" in last.graph.nodes["work"].source.text
    assert [(call.kind, "code" in call.replay.basis) for call in last.noted(Call)] == [("model", False), ("tool", True)]
    assert 'raise ValueError("no")' in bad.ending.failure.traceback


@pytest.mark.cold_start
@pytest.mark.parametrize("hold", [False, True])
def test_a_guarded_event_loop_is_recorded_and_held(program, hold):
    pytest.importorskip("blockbuster")
    source = """
    from blockbuster import blockbuster_ctx
    with blockbuster_ctx():
        results = asyncio.run(main())
    print(results)
    """
    with watching(*program(BUSY + source), hold=hold) as watched:
        assert watched.finish(stepping=hold).output == RESULTS
        assert_recorded(watched)


@pytest.mark.cold_start
def test_the_programs_thread_opens_no_file_or_socket_for_backedge(program):
    source = """
    import threading

    def audit(event, arguments):
        if event.startswith(("open", "socket.", "sqlite3.", "os.listdir")) and threading.get_ident() == own:
            frame = sys._getframe(1)
            while frame and "/asyncio/" not in frame.f_code.co_filename and "app.py" not in frame.f_code.co_filename:
                if "/probe/" in frame.f_code.co_filename and frame.f_code.co_name != "method":
                    seen.append((event, arguments, frame.f_code.co_name))
                frame = frame.f_back

    own, seen = threading.get_ident(), []
    sys.addaudithook(audit)
    print(asyncio.run(main()), *seen)
    """
    with watching(*program(BUSY + source)) as watched:
        assert watched.finish().output == RESULTS
        assert_recorded(watched)


@pytest.mark.cold_start
def test_a_replaced_socket_class_and_a_mocked_clock_are_not_used(program):
    source = """
    import itertools, socket, time
    from unittest import mock
    loop = asyncio.new_event_loop()
    with mock.patch("socket.socket") as made, mock.patch("time.time", side_effect=itertools.count()):
        print(loop.run_until_complete(main()), made.call_count, time.time())
    """
    command = program(BUSY + source)
    with watching(*command) as watched:
        assert watched.finish().output == subprocess.run(command, capture_output=True, text=True).stdout
        assert_recorded(watched)


def test_a_program_does_not_wait_for_a_locked_store_and_loses_nothing(program, monkeypatch):
    monkeypatch.setattr(sqlite_file, "BUSY_SECONDS", 0.01)
    source = """
    input()
    print([chain(first).compile().invoke({})["log"] for _ in range(3)])
    input()
    """
    with watching(*program(source)) as watched, closing(sqlite3.connect(watched.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        watched.debugger.type(b"\n")
        watched.until(lambda: watched.output.count("first") == 3 and "locked" in "".join(watched.remarks))
        assert watched.runs == []
        other.rollback()
        watched.until(lambda: [run.is_over for run in watched.runs] == [True] * 3)
        watched.debugger.type(b"\n")
        watched.finish()
        assert [watched.steps(run)[-1].values for run in watched.runs] == [{"log": ["first"]}] * 3


def recorded_while_stopped(command):
    """Stops Backedge from before the first run until the program has ended. Returns its status and both outputs."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        backedge_command("record", "--strict", "--ignore", "state-bloat", "--", *command), **pipes
    ) as record:
        with open(record.stdout.readline().strip()) as lifeline:  # noqa: PTH123
            record.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, record.pid, os.WSTOPPED | os.WNOWAIT)
            print(file=record.stdin, flush=True)
            output = lifeline.read()
        record.send_signal(signal.SIGCONT)
        return record.wait(), output, record.stderr.read()


STOPPED = """
    import resource
    from backedge.probe.watch import link
    link.SOFT_LIMIT = link.HARD_LIMIT = {limit}

    def large(state):
        return {{"log": [os.urandom(250_000).hex()]}}

    os.mkfifo(__file__ + ".fifo")
    print(__file__ + ".fifo", flush=True)
    lifeline = os.open(__file__ + ".fifo", os.O_WRONLY)
    input()
    graph = chain(large, first).compile()
    graph.invoke({{}})
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    done = sum(len(graph.invoke({{}})["log"]) == 2 for _ in range({runs}))
    os.write(lifeline, f"{{done}} {{(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024}}".encode())
"""


def test_a_program_runs_and_exits_while_backedge_is_stopped_and_nothing_is_lost(program):
    status, output, summary = recorded_while_stopped(program(STOPPED.format(limit=2**28, runs=5)))
    assert (status, output.split()[0]) == (0, "5")
    assert "recorded 6 runs on 6 threads: 6 finished" in summary


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="Other systems count memory in other units.")
def test_what_waits_for_a_stopped_backedge_is_bounded_and_the_rest_is_said_to_be_missing(program):
    status, output, summary = recorded_while_stopped(program(STOPPED.format(limit=2**22, runs=200)))
    done, megabytes = map(int, output.split())
    assert (status, done, megabytes < 40) == (3, 200, True)
    assert "Backedge stopped reading" in summary
    for thread in json_lines("threads", "--status", "finished"):
        assert json_lines("history", thread["thread_id"])[-1]["nodes"] == ["first"]


def test_a_repr_is_called_once_and_a_computed_field_never(program):
    source = """
    from typing import Any
    from pydantic import BaseModel, computed_field
    calls = []

    class Query:
        def __repr__(self):
            calls.append("repr")
            return f"Query({vars(self)})"

    class Costly(BaseModel):
        @computed_field
        def total(self) -> int:
            return calls.append("computed") or 1

    class Held(TypedDict, total=False):
        query: Any
        costly: Any

    def change(state):
        print(calls)
        state["query"].limit = 5

    nodes = [("make", lambda _: {"query": Query(), "costly": Costly()}), ("wait", lambda _: {}), change]
    StateGraph(Held).add_sequence(nodes).add_edge(START, "make").compile().invoke({})
    """
    with watching(*program(source)) as watched:
        assert watched.finish().output == "['repr']\n"
        *_, before, last = watched.steps(watched.runs[0])
        assert [step.values["query"].fields["repr"] for step in (before, last)] == ["Query({})", "Query({'limit': 5})"]


def test_a_value_that_holds_its_parts_over_and_over_is_not_written_out(program):
    source = """
    def double(state):
        value = [1]
        for _ in range(60):
            value = [value, value]
        return {"log": [value]}
    chain(double, first).compile().invoke({})
    """
    with watching(*program(source)) as watched:
        (run,) = watched.finish().runs
        assert (run.ending.status, watched.steps(run)[-1].values["log"].name) == ("finished", "Unstorable")


def test_the_steps_before_a_hold_are_stored(program):
    source = """
    builder = chain(first).add_node("last", lambda _: {})
    builder.add_conditional_edges("first", lambda state: "first" if len(state["log"]) < 40 else "last")
    builder.compile().invoke({}, {"recursion_limit": 100})
    """
    with watching(*program(source), breakpoints=(Breakpoint("before", ("last",)),)) as watched:
        (run,) = watched.until(lambda: watched.held)
        assert (len(watched.steps(run)[-1].values["log"]), run.settled_id) == (40, run.holds[0].checkpoint_id)
        watched.debugger.proceed(run.id, RUN_ON)
        watched.finish()
