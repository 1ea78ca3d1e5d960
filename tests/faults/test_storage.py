"""A store that is full, locked or shared."""

import sqlite3
import stat
import subprocess
from contextlib import closing

from backedge.history.continuation import continuation
from backedge.probe.host import databases
from backedge.store import sqlite_file
from support import graphs
from support.cli import backedge, json_lines
from support.processes import write_graph
from support.running import STEP, running
from support.warm import backedge_command


def test_a_disk_that_fills_up(tmp_path, monkeypatch):
    source = """
        import resource

        def second(state):
            if os.environ.get("DISK_IS_FULL"):
                resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
            return {"log": ["second"]}

        graph = chain(first, second)
    """
    file = write_graph(tmp_path / "app.py", source)
    monkeypatch.setenv("DISK_IS_FULL", "1")
    *steps, end = json_lines("trace", file, "--input", "{}", "--thread", "t", status=1)
    assert "disk" in end["error"]
    assert [step["nodes"] for step in steps] == [[], ["__start__"], ["first"]]
    monkeypatch.delenv("DISK_IS_FULL")
    assert json_lines("trace", file, "--thread", "t")[-1]["values"] == {"log": ["first", "second"]}


def test_a_lock_in_mid_run(monkeypatch):
    for module in (databases, sqlite_file):
        monkeypatch.setattr(module, "BUSY_SECONDS", 0)
    with running(graphs.loop()) as rig, closing(sqlite3.connect(rig.program.db)) as other:
        rig.start({"n": 0}, STEP)
        rig.proceed(STEP)
        shown = rig.history.line
        other.execute("BEGIN EXCLUSIVE")
        assert "is locked by another program" in rig.proceed().ending.failure.message
        other.rollback()
        assert rig.history.line == shown
        rig.run(continuation(rig.history))
        assert rig.values["log"] == [0, "check", 1, "check", 2, "check"]


def test_two_backedges_share_a_new_store(tmp_path):
    source = "graph = chain(first).add_conditional_edges('first', lambda s: 'first' if len(s['log']) < 100 else END)"
    command = backedge_command("trace", write_graph(tmp_path / "app.py", source), "--input", "{}")
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert [(each["status"], each["checkpoints"]) for each in json_lines("threads")] == [("finished", 102)] * 2


def test_every_file_is_private(home):
    with running(graphs.chain(remember=lambda s, runtime: runtime.store.put(("a",), "b", {}))) as rig:
        rig.start({"n": 0})
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (home, *home.rglob("*"))}
    assert modes["backedge.db"] == modes["backedge.db-wal"] == 0o600
    assert {mode & 0o077 for mode in modes.values()} == {0}


def test_piping_into_head_is_quiet(tmp_path):
    source = "graph = chain(first).add_conditional_edges('first', lambda s: 'first' if len(s['log']) < 300 else END)"
    trace = ["trace", write_graph(tmp_path / "app.py", source), "--input", "{}", "--thread", "t"]
    backedge(*trace)
    for arguments in (trace, ["history", "t"]):
        command = backedge_command(*arguments, "--json")
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert process.stdout.readline().startswith(b"{")
            process.stdout.close()
            assert [line for line in process.stderr if not line.startswith(b"backedge: using")] == []
