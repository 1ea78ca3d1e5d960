"""The debugger's state machines, moved by a fake driver."""

import os
from contextlib import closing

import pytest

from backedge.debugger.debugger import Debugger
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import Ending, GraphInfo, NodeInfo
from backedge.model.notice import Notice
from backedge.model.protocol import (
    ANY_DEPTH,
    Began,
    Breakpoint,
    CheckedIn,
    CheckpointAddress,
    Ended,
    Exited,
    Fork,
    Held,
    Hold,
    ListStore,
    Loaded,
    LoadFailed,
    Proceed,
    Program,
    Refused,
    Reload,
    Remark,
    Reply,
    Resume,
    Run,
    Start,
    Stop,
    Stored,
    Stride,
    TaskEnded,
    TaskStarted,
    Token,
    Type,
)
from backedge.model.wording import NOT_RUN
from backedge.sources.address import open_database
from support.fake_driver import HOST, WATCHER, FakeDriver

PROGRAM = Program("app.py:graph", "db")
GRAPH = GraphInfo("graph", {"a": NodeInfo()})
FORK = Fork(CheckpointAddress("c1"))
HOLD = Hold("c1", ())


class Bench:
    def __init__(self, source, abilities=HOST):
        self.driver = FakeDriver(abilities)
        self.debugger = Debugger(self.driver, PROGRAM if abilities == HOST else None)
        self.debugger.start()
        self._source = source

    def happen(self, *events):
        for event in events:
            self.driver.emit(event)
        return self.debugger.poll()

    def run(self, action=None, thread_id="t", **options):
        return self.debugger.run(History(self._source, thread_id), action or Start({}), **options)

    def phase(self, run):
        return self.debugger.runs[run.id].phase


@pytest.fixture
def source():
    with closing(open_database(None)) as source:
        yield source


@pytest.fixture
def code(tmp_path):
    (tmp_path / "app.py").write_text("")
    return tmp_path / "app.py"


@pytest.fixture
def host(source, code):
    bench = Bench(source)
    bench.happen(Loaded(PROGRAM, GRAPH, files={str(code): code.stat().st_mtime_ns}))
    return bench


@pytest.fixture
def watcher(source):
    bench = Bench(source, WATCHER)
    bench.happen(Began("t1", GRAPH.name, 7, "1", run_id="one"), Began("t2", GRAPH.name, 8, run_id="two"))
    return bench


def edit(file):
    os.utime(file, ns=(1, 1))


def test_a_run_is_held_stepped_and_ended(host):
    run = host.run(stride=Stride(0))
    assert [(each.run_id, each.thread_id, each.stride) for each in host.driver.sent(Run)] == [(run.id, "t", Stride(0))]
    host.happen(Held((HOLD,), run_id=run.id))
    assert host.debugger.live_run("t").holds == (HOLD,)
    assert host.debugger.proceed(run.id, Stride()).stride == Stride()
    host.happen(Held((), run_id=run.id))
    assert host.phase(run) == "running"
    host.happen(Ended(Ending("finished"), run_id=run.id))
    assert (host.debugger.runs[run.id].ending, host.debugger.live_run("t")) == (Ending("finished"), None)
    with pytest.raises(BackedgeError, match="has ended"):
        host.debugger.proceed(run.id, Stride())


def test_pausing_keeps_the_pace_and_releases_nothing(host):
    run = host.run(stride=Stride(delay=0.5))
    host.debugger.pause(run.id)
    assert host.driver.sent(Proceed) == [Proceed(Stride(ANY_DEPTH, 0.5), release=False)]


def test_tasks_and_their_tokens_last_as_long_as_they_run(host):
    run = host.run()
    ids = {"run_id": run.id}
    host.happen(*(TaskStarted(task, ("a",), **ids) for task in "xy"), *(Token("x", "a", t, **ids) for t in "hi"))
    state = host.debugger.runs[run.id]
    assert (state.running, state.streams) == ({("a",): 2}, {"x": ("a", "hi")})
    host.happen(TaskEnded("x", **ids), Token("x", "a", "late", **ids))
    assert (host.debugger.runs[run.id].running, host.debugger.runs[run.id].streams) == ({("a",): 1}, {})
    assert state.running == {("a",): 2}


def test_a_new_run_is_queued_until_the_one_before_has_stopped(host):
    first, second = host.run(), host.run(thread_id="u")
    host.happen(Held((HOLD,), run_id=first.id))
    assert (host.phase(first), host.phase(second)) == ("stopping", "queued")
    assert [each.run_id for each in host.driver.sent(Stop | Run)] == [first.id, first.id]
    host.happen(Ended(Ending("stopped"), run_id=first.id))
    assert (host.phase(second), host.driver.commands[-1].run_id) == ("running", second.id)


def test_only_the_last_of_several_queued_runs_begins(host):
    first, second, third = (host.run(thread_id=each) for each in "tuv")
    host.happen(Ended(Ending("stopped"), run_id=first.id))
    assert (host.phase(second), host.phase(third)) == ("refused", "running")


def test_a_thread_that_runs_takes_no_answer(host):
    host.run()
    with pytest.raises(BackedgeError, match="already running"):
        host.run(Resume("c1"))


def test_a_fork_reloads_changed_code_and_is_forking_until_it_is_stored(host, code):
    edit(code)
    run = host.run(FORK)
    assert (run.phase, host.driver.commands) == ("reloading", [Reload(PROGRAM)])
    told = host.happen(Loaded(PROGRAM, GraphInfo("graph", {"b": NodeInfo()})))
    assert Notice("Reloaded. New: b. Gone: a.") in told
    assert host.phase(run) == "forking"
    host.happen(Stored("c2", run_id=run.id))
    assert host.phase(run) == "running"


def test_code_that_does_not_load_refuses_the_fork_and_spares_the_live_run(host, code):
    live = host.run()
    edit(code)
    fork = host.run(FORK)
    told = host.happen(LoadFailed("Traceback\nSyntaxError"))
    assert told[1:] == [
        Notice("The reload failed, and the old code still runs.\nSyntaxError", "error"),
        Refused(NOT_RUN),
    ]
    assert (host.phase(live), host.phase(fork), host.driver.sent(Stop)) == ("running", "refused", [])
    assert not host.debugger.code.check_files()


def test_a_run_that_waits_for_a_reload_can_be_called_off(host):
    host.debugger.reload()
    run = host.debugger.stop(host.run().id)
    host.happen(Loaded(PROGRAM, GRAPH))
    assert (run.phase, host.driver.sent(Run | Stop)) == ("refused", [])


def test_a_remark_is_told_once(host):
    told = host.happen(Remark("skipped a.pdf"), Remark("skipped a.pdf"))
    assert [each for each in told if isinstance(each, Notice)] == [Notice("skipped a.pdf", "warning")]


def test_a_reply_finds_its_request_and_closing_cancels_the_rest(host):
    unanswered, answered = host.debugger.list_store(), host.debugger.list_store()
    host.happen(reply := Reply(host.driver.sent(ListStore)[1].ticket, error="no store"))
    host.debugger.close()
    assert (answered.result(0), unanswered.cancelled(), host.driver.closed) == (reply, True, True)


def test_a_programs_runs_move_separately(watcher):
    watcher.happen(Held((HOLD,), run_id="one"), TaskStarted("x", ("a",), run_id="two"))
    one, two = watcher.debugger.runs.values()
    assert (one.phase, one.running, one.origin.thread_id) == ("held", {}, "1")
    assert (two.phase, two.running, two.origin.pid) == ("running", {("a",): 1}, 8)
    watcher.debugger.proceed("one", Stride())
    assert [each.run_id for each in watcher.driver.commands] == ["one"]


def test_a_program_keeps_what_needs_a_host(watcher):
    for request in (watcher.run, watcher.debugger.reload, lambda: watcher.debugger.stop("one")):
        with pytest.raises(BackedgeError, match="its own runs"):
            request()
    assert watcher.debugger.list_store().result(0).error
    assert watcher.driver.commands == []


def test_a_program_takes_input_until_it_exits(watcher):
    watcher.debugger.type(b"hello\n")
    watcher.happen(CheckedIn(7, "1.3.6"), Exited(3))
    assert (watcher.debugger.processes, watcher.debugger.exit_status) == ({7: "1.3.6"}, 3)
    with pytest.raises(BackedgeError, match="has ended"):
        watcher.debugger.type(b"again")
    assert watcher.driver.commands == [Type(b"hello\n")]


def test_a_database_alone_takes_breakpoints_and_no_run(source):
    debugger, before = Debugger(), (Breakpoint("before", ("a",)),)
    assert debugger.set_breakpoints(before) == before
    with pytest.raises(BackedgeError, match="read-only"):
        debugger.run(History(source, "t"), Start({}))
