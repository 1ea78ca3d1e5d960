"""A replay beside the run that it repeats, and its cost as a recording grows."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from measuring import BACKEDGE, HERE, at_most, cpu_of, faster, megabytes, timed

from support.providers import KEY, Providers

CALLS = 50
SIZES = {"threads": 200, "calls": 400, "messages": 100}
APP = f"""
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph

model = ChatOpenAI(model="gpt-test")
builder = StateGraph(MessagesState)
builder.add_node("talk", lambda state: {{"messages": [model.invoke(state["messages"]), "More"]}})
builder.add_conditional_edges("talk", lambda state: "talk" if len(state["messages"]) < {2 * CALLS} else END)
graph = builder.add_edge(START, "talk").compile()
"""


def rows():
    """Both are whole commands, with their starts."""
    with tempfile.TemporaryDirectory() as folder, Providers(seconds=1) as server:
        Path(folder, "app.py").write_text(APP)

        def seconds(*arguments, **variables):
            environment = os.environ | server.addresses | variables
            command = [*BACKEDGE, *arguments, "app.py:graph"]
            return timed(lambda: subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment))

        run = seconds("trace", "--thread", "replayed", "--input", '{"messages": ["Hello"]}', OPENAI_API_KEY=KEY)
        replay = seconds("replay", "replayed")
        assert len(server.requests) == CALLS
    yield faster(f"Replay {CALLS} calls that took a second each", replay, run, 10)


def growth(*ways):
    """Compares CPU seconds beyond a command's start. Where the bare program grows over tenfold, so does the limit."""
    for way in ways or SIZES:
        start, small, large = (_measured(way, count) for count in (1, SIZES[way], 10 * SIZES[way]))
        limit = round(1.2 * max(large.bare / small.bare, 10))
        work = f"`replay` of {10 * SIZES[way]:,} {way}, against {SIZES[way]:,}"
        yield at_most(work, large.replay - start.replay, small.replay - start.replay, limit)
        yield at_most("The file of `record --out`, against the store", large.file, large.store, 1.5, megabytes)


class _Cost(NamedTuple):
    bare: float
    replay: float
    file: int
    store: int


def _measured(way, count):
    with tempfile.TemporaryDirectory() as home:
        command, file = [sys.executable, HERE / "replayed.py", way, count], Path(home, "recording.db")
        recording = [*map(str, (*BACKEDGE, "record", "--out", file, "--", *command))]
        subprocess.run(recording, check=True, capture_output=True, env=os.environ | {"BACKEDGE_HOME": home})
        replay, _ = cpu_of(*BACKEDGE, "replay", file, "--", *command, BACKEDGE_HOME=home)
        bare = float(subprocess.run([*map(str, command)], check=True, capture_output=True).stdout)
        return _Cost(bare, replay, file.stat().st_size, Path(home, "backedge.db").stat().st_size)
