"""Work that is measured in a process of its own. Each prints its seconds, without imports, and its peak bytes."""

import asyncio
import os
import sqlite3
import sys
import threading
import time
from contextlib import redirect_stdout
from pathlib import Path


def get_state_history(db):
    import graphs
    from langgraph.checkpoint.sqlite import SqliteSaver

    graph = graphs.growing.copy({"checkpointer": SqliteSaver(sqlite3.connect(db, check_same_thread=False))})
    return lambda: list(graph.get_state_history({"configurable": {"thread_id": "t"}}))


def open_thread(db):
    """What the screen does, up to the view that holds the newest step and its diff."""
    from backedge.cli import collect_less_often
    from backedge.history.diff import diff
    from backedge.service.session import Session
    from backedge.sources.address import open_database
    from backedge.tui.state.screen import ScreenState

    class Client:
        shown = threading.Event()

        def show_view(self, view):
            if view.step and view.at_end and all(list(diff(each.before, each.after)) for each in view.step.changes):
                self.shown.set()

    def work():
        collect_less_often()
        state = ScreenState(Session(open_database(db)))
        state.control.open_thread("t")
        state.start(Client())
        Client.shown.wait()

    return work


def bare_astream(db):
    """The host's saver with nobody watching, and LangGraph's default durability."""
    import graphs

    from backedge.sources.address import prepare
    from backedge.store.format import open_store
    from backedge.store.saver import StoreSaver

    graph = graphs.trivial.copy({"checkpointer": StoreSaver(open_store(Path(prepare(db))))})

    async def consume():
        async for _ in graph.astream({"left": 1_000}, {"configurable": {"thread_id": str(time.time())}}):
            pass

    return lambda: asyncio.run(consume())


def read_chat(work, db):
    """One pass over a whole thread. It prints CPU seconds, which other work on the machine disturbs less."""
    from backedge.cli import collect_less_often
    from backedge.cli.history import blame, history
    from backedge.findings.scan import Scan
    from backedge.history.search import search
    from backedge.history.thread import History
    from backedge.sources.address import open_database

    def printed(command, *arguments):
        with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            command(["t", *arguments, "--db", db], standalone_mode=False)

    def found():
        thread = History.open(open_database(db), "t")
        assert sum(match.place == "state" for each in search(thread, thread.line, "Message 17.") for match in each) == 1

    def scan():
        assert sum(1 for _ in Scan(History.open(open_database(db), "t")).read()) > 20

    def measured():
        collect_less_often()
        began = time.process_time()
        passes[work]()
        print(time.process_time() - began)

    passes = {
        "history": lambda: printed(history),
        "blame": lambda: printed(blame, "messages"),
        "search": found,
        "scan": scan,
    }
    return measured


def memory(pid="self", field="VmHWM"):
    (line,) = (line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024


if __name__ == "__main__":
    work = globals()[sys.argv[1]](*sys.argv[2:])
    began = time.perf_counter()
    kept = work()
    print(time.perf_counter() - began, memory(), flush=True)
