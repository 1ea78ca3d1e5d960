"""What explains a run on the screen: values from earlier turns, how it was streamed, and its calls of the store."""

import re
from contextlib import asynccontextmanager

from backedge.service.watching import watch_session
from backedge.tui.dialogs.call import CallDialog
from support.screen import open_screen
from support.warm import python_command
from support.watching import write_program

IMPORTS = """
    from typing import TypedDict
    from langchain_core.language_models import GenericFakeChatModel
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import END, START, MessagesState, StateGraph
    from langgraph.store.memory import InMemoryStore
    thread = {"configurable": {"thread_id": "1"}}
"""


@asynccontextmanager
async def ended(tmp_path, source):
    session = watch_session(python_command(write_program(tmp_path / "app.py", IMPORTS + source)))
    async with open_screen(session, loaded=False) as screen:
        await screen.until(lambda view: view.watched.exit_status is not None and view.step and not view.scanning)
        await screen.settle()
        assert screen.view.watched.exit_status == 0, screen.text()
        yield screen


async def test_a_value_from_an_earlier_turn_says_so_until_it_is_written_again(tmp_path):
    source = """
    State = TypedDict("State", {"question": str, "mood": str, "answer": str})
    builder = StateGraph(State).add_node("research", lambda state: {"mood": "calm"}).add_edge(START, "research")
    builder.add_node("write", lambda state: {"answer": state["question"]})
    builder.add_conditional_edges("research", lambda state: END if state.get("answer") else "write")
    graph = builder.compile(checkpointer=InMemorySaver())
    for question in ["owls", "bats"]:
        graph.invoke({"question": question}, thread)
    """
    async with ended(tmp_path, source) as screen:
        assert screen.view.stale == {"answer": 1}
        assert 'answer from turn 1 "owls"' in screen.text()
        assert re.findall(r"[a-z]+ ?\d?", screen.text(screen.bench.history).splitlines()[1].replace("  ", "")) == [
            *("turn 1", "research ", "write ", "turn 2", "research")
        ]
        await screen.press("2", "left")
        assert screen.view.stale == {"answer": 1, "mood": 1}
        assert screen.text().count("from turn 1") == 2
        await screen.press("left")
        assert screen.view.stale == {}


async def test_a_run_shows_how_it_was_streamed_and_which_replies_reached_the_caller(tmp_path):
    source = """
    model = GenericFakeChatModel(messages=iter(["A summary.", "A grade.", "An answer."]))
    def compress(state): model.invoke("hi")
    def grade(state): model.with_config(tags=["nostream"]).invoke("hi")
    def answer(state): return {"messages": [model.invoke("hi")]}
    graph = StateGraph(MessagesState).add_sequence([compress, grade, answer]).add_edge(START, "compress").compile()
    list(graph.stream({"messages": [("user", "Refund")]}, stream_mode="messages"))
    """
    async with ended(tmp_path, source) as screen:
        text = screen.text()
        assert 'caller stream(stream_mode="messages")' in text
        assert all(each in text for each in ("⇡ in compress", "model  in grade not streamed", "⇡ An answer."))
        await screen.press("up", "enter")
        await screen.until_dialog(CallDialog)
        assert 'not streamed to the run\'s caller: it is tagged "nostream"' in screen.words()


async def test_calls_of_the_store_show_their_namespace_and_hits_and_are_found(tmp_path):
    source = """
    def remember(state, runtime):
        for key in "ab":
            runtime.store.put(("notes", "u1"), key, {"text": f"figs {key}"})
    def recall(state, runtime):
        runtime.store.search(("u1",))
        runtime.store.search(("notes",))
    builder = StateGraph(MessagesState).add_sequence([remember, recall]).add_edge(START, "remember")
    builder.compile(store=InMemoryStore()).invoke({"messages": [("user", "Hi")]})
    """
    rows = ['store put ("notes", "u1") a', 'store search ("u1",) → no hits', 'store search ("notes",)', "→ 2 hits"]
    async with ended(tmp_path, source) as screen:
        assert all(row in screen.text() for row in rows), screen.text()
        await screen.press("5")
        assert all(row in screen.text() for row in (*rows[:3], "4 calls on this branch"))
        await screen.burst("/", *'("u1",)')
        await screen.until_text("1 match")
        await screen.press("enter")
        await screen.until(lambda _: '▌  store search ("u1",)' in screen.text())
        await screen.burst("/", *"figs b")
        await screen.until_text("2 matches")
