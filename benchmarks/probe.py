"""What the probe costs a program. `python benchmarks/probe.py` prints the rows alone.

The program times itself, bare and under `backedge record`, and has its own `SqliteSaver` in both. Starting is CPU
time, and runs are elapsed time.
"""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import BACKEDGE, HERE, at_most, in_turn, seconds

import backedge

START_LIMIT = 0.05
# LangGraph's own import varies by more than the limit, so it is left out. What is timed is Python's start, and the
# probe's checking in as that import ends.
START = """
import os, sys, time
spent = [time.process_time()]

def timed_check_in():
    began = time.process_time()
    check_in()
    spent.append(time.process_time() - began)

if "BACKEDGE_SOCKET" in os.environ:
    check_in, sys.meta_path[0].imported = sys.meta_path[0].imported, timed_check_in
import langgraph.graph
assert len(spent) == 1 + ("BACKEDGE_SOCKET" in os.environ)
print(sum(spent))
"""
# The rest of the probe is imported when the first graph runs.
FIRST_RUN = """
import time, graphs
began = time.process_time()
graphs.trivial.invoke({"left": 1})
print(time.process_time() - began)
"""
STEPS = """
import sqlite3, sys, tempfile, time, graphs
from langgraph.checkpoint.sqlite import SqliteSaver
with tempfile.TemporaryDirectory() as folder:
    saver = SqliteSaver(sqlite3.connect(folder + "/own.db", check_same_thread=False))
    graph = getattr(graphs, sys.argv[1]).copy({"checkpointer": saver})
    graph.invoke({"left": 1}, {"configurable": {"thread_id": "warm"}})
    began = time.perf_counter()
    graph.invoke({"left": 1_000}, {"configurable": {"thread_id": "1"}})
    print(time.perf_counter() - began)
"""
CHAT = """
import sqlite3, sys, tempfile, time, chat_graph
from langgraph.checkpoint.sqlite import SqliteSaver
with tempfile.TemporaryDirectory() as folder:
    saver = SqliteSaver(sqlite3.connect(folder + "/own.db", check_same_thread=False))
    graph = chat_graph.graph.copy({"checkpointer": saver})
    graph.invoke({"length": 2}, {"configurable": {"thread_id": "warm"}})
    began = time.perf_counter()
    graph.invoke({"length": 200}, {"configurable": {"thread_id": "1"}})
    print(time.perf_counter() - began)
"""


def beside_bare(times, source, *arguments):
    """The median seconds that a program prints with the probe, and without it."""

    def run(*prefix):
        with tempfile.TemporaryDirectory() as home:
            command, environment = [*prefix, sys.executable, "-c", source, *arguments], {"BACKEDGE_HOME": home}
            done = subprocess.run(command, check=True, capture_output=True, cwd=HERE, env=os.environ | environment)
            return float(done.stdout)

    return in_turn(lambda: run(*BACKEDGE, "record", "--"), run, times)


def rows(times=9):
    compileall.compile_dir(Path(backedge.__file__).parent, quiet=1)  # As an install does.
    ours, bare = beside_bare(times, START)
    met = "met" if ours - bare <= START_LIMIT else "missed"
    yield "Start a watched program", seconds(ours), seconds(bare), f"{(ours - bare) * 1000:+.0f} ms", "≤ +50 ms", met
    ours, bare = beside_bare(times, FIRST_RUN)
    yield "Its first graph run, of one step", seconds(ours), seconds(bare), f"{(ours - bare) * 1000:+.0f} ms", "", ""
    for graph, work in (("trivial", "1,000 trivial steps"), ("growing", "1,000 steps that grow a list")):
        yield at_most(f"Watch {work}", *beside_bare(times, STEPS, graph), 1.5)
    yield at_most("Watch a chat of 200 messages", *beside_bare(times, CHAT), 1.5)


if __name__ == "__main__":
    for row in rows(*map(int, sys.argv[1:])):
        print(" | ".join(row), flush=True)
