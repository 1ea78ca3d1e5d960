"""A replay beside the run that it repeats, on a model server that takes a second a call."""

import os
import subprocess
import tempfile
from pathlib import Path

from measuring import BACKEDGE, faster, timed

from support.providers import KEY, Providers

CALLS = 50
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
