"""The rules about how a program calls its graph: resumes, savers, overlapping runs and streams."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState

from backedge.findings.scan import Scan
from backedge.history.thread import History
from backedge.sources.address import open_database
from support import cli
from support.findings import codes, line, question, watched
from support.processes import write_graph
from support.warm import python_command


def test_each_way_of_calling_gets_its_own_finding_or_none():
    found = watched(Path(__file__).with_name("callers.py"))
    expected = {name: [] if name.startswith("sound") else [name.partition(":")[0]] for name in found}
    assert {name: codes(each) for name, each in found.items()} == expected
    assert len(found) == 38
    assert found["ignored-resume: an unknown id"][0].evidence[0] == f"answered: {'0' * 32}"
    assert found["concurrent-runs: overtaken"][0].evidence == ("this run's input: Slow", "the other's input: Quick")
    assert Path(found["forgotten-thread: each turn"][0].location[0]).name == "callers.py"


def test_a_resume_that_a_later_command_sends_in_vain(tmp_path):
    source = """
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.types import interrupt

        def asks(state):
            interrupt("Ship it?")

        with SqliteSaver.from_conn_string(__file__ + ".db") as saver:
            chain(asks).compile(saver).invoke({} if sys.argv[1:] else None, {"configurable": {"thread_id": "t"}})
    """
    command = ["record", "--strict", "--", *python_command(write_graph(tmp_path / "app.py", source))]
    cli.backedge(*command, "begin", fresh=True)
    assert "ignored-resume" in cli.backedge(*command, status=1, fresh=True).stderr


def test_overlapping_runs_show_in_another_programs_database_and_a_fork_does_not(tmp_path):
    barrier = threading.Barrier(2, timeout=60)

    def work(state):
        if state["messages"][-1].text == "Together":
            barrier.wait()

    with closing(sqlite3.connect(tmp_path / "db", check_same_thread=False)) as connection:
        graph = line(MessagesState, work=work).compile(SqliteSaver(connection))
        raced, forked = ({"configurable": {"thread_id": name}} for name in ("raced", "forked"))
        for config in (raced, forked):
            graph.invoke(question(), config)
        with ThreadPoolExecutor() as pool:
            list(pool.map(graph.invoke, [question("Together")] * 2, [raced] * 2))
        for snapshot in list(graph.get_state_history(forked)):
            graph.invoke(question("Again"), snapshot.config)
            graph.invoke(None, snapshot.config)
    with closing(open_database(str(tmp_path / "db"))) as source:
        for name, expected in (("raced", ["concurrent-runs"]), ("forked", [])):
            scan = Scan(history := History.open(source, name))
            assert codes(each for _, found in scan.read() for each in found) == codes(scan.on(history.line)) == expected
