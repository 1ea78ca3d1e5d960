"""A node that hangs shows how long it has run, and where it waits."""

import pytest

from backedge.service.opening import run_session
from backedge.service.watching import watch_session
from backedge.tui.features.stacks import StackDialog
from support.screen import open_screen
from support.warm import python_command

SOURCE = """
import asyncio, queue, sys
from langgraph.graph import START, MessagesState, StateGraph

def borrow():
    print("waiting")
    queue.Queue().get()  # borrowed

async def fetch():
    print("waiting")
    await asyncio.Event().wait()  # fetched

def plain(state): borrow()
async def awaiting(state): await asyncio.gather(fetch(), asyncio.sleep(0))
async def blocking(state): borrow()

def around(name, node): return StateGraph(MessagesState).add_node(name, node).add_edge(START, name).compile()
graph = around("team", around("retrieve", {node}))
if __name__ == "__main__":
    {call}
"""
SYNC, ASYNC = "graph.invoke({})", "asyncio.run(graph.ainvoke({}))"


@pytest.mark.parametrize(
    ("node", "call", "function", "line"),
    [
        ("plain", SYNC, "borrow", "7 queue.Queue().get() # borrowed"),
        ("plain", ASYNC, "borrow", "7 queue.Queue().get() # borrowed"),
        ("awaiting", ASYNC, "fetch", "11 await asyncio.Event().wait() # fetched"),
        ("blocking", ASYNC, "borrow", "7 queue.Queue().get() # borrowed"),
        ("plain", None, "borrow", "7 queue.Queue().get() # borrowed"),
    ],
)
async def test_one_key_shows_the_line_at_which_a_node_waits(tmp_path, node, call, function, line):
    (script := tmp_path / "app.py").write_text(SOURCE.format(node=node, call=call))
    session = watch_session(python_command(script)) if call else run_session(f"{script}:graph")
    async with open_screen(session, loaded=False, **({} if call else {"input": {}})) as screen:
        await screen.until(lambda view: view.elapsed.get(("team", "retrieve")))
        assert f"retrieve {screen.view.elapsed['team', 'retrieve']} s" in screen.text(screen.bench.header)
        await screen.press("W")
        await screen.until_dialog(StackDialog)
        words = screen.words()
        assert (words.count("has run"), "team/retrieve has run" in words) == (1, True)
        assert f"▶ {line}" in words
        assert words.index(f"in {function}") < words.index(f"in {node}")
        assert "<module>" not in words
