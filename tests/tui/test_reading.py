"""Reading a step: the diff, the tabs, long conversations and notices."""

import re

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from backedge.tui.tabs.state import StateTab
from backedge.tui.widgets import items
from support.asking import session_on
from support.screen import open_screen, session_of

GRAPH = """
import operator
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict, total=False):
    count: Annotated[int, operator.add]
    log: Annotated[list, operator.add]
    found: list
    order: dict
    reply: str

def work(state):
    found = [{"title": "Tides", "tags": ["sea", "moon"]}]
    return {"count": 2, "log": ["worked"], "found": found, "order": {"b": 2, "a": 1}, "reply": "It is the moon."}

graph = StateGraph(State).add_node(work).add_edge(START, "work")
"""
INPUT = {"count": 1, "log": ["one", "two"], "order": {"a": 1, "b": 2}}


async def test_the_diff_leads_with_what_was_said_spells_out_reducers_and_fills_its_room():
    async with open_screen(session_of(GRAPH), input=INPUT, size=(90, 50)) as screen:
        await screen.until_phase("finished")
        text = screen.text(screen.bench.inspector)
        heads = ["reply set", "found set", "order reordered", "log +1 item (2 → 3)", "count +2 (1 → 3)"]
        assert sorted(heads, key=text.index) == heads
        assert re.search(r'before 2 items.*\n.*write  \+ "worked".*\n.*after  3 items', text)
        assert 'title: "Tides"' in text

        await screen.pilot.resize_terminal(90, 20)
        await screen.until(lambda _: "▸ + " in screen.text())


async def test_tabs_keep_their_numbers_and_a_wide_terminal_shows_the_state_too():
    async with open_screen(session_of(GRAPH), input=INPUT, size=(140, 40)) as screen:
        await screen.until_phase("finished")
        await screen.until_text("* changed in this step")
        assert "reply set" in screen.text()
        await screen.click("reply*")
        assert isinstance(screen.bench.inspector.tab, StateTab)
        assert screen.bench.inspector.selection.path == ("reply",)
        for key, empty in (("3", "Conversation]"), ("6", "Findings]"), ("m", "[1 Compare]"), ("1", "[1 Diff]")):
            await screen.press(key)
            assert empty in screen.text()


async def test_a_notice_covers_nothing():
    async with open_screen(session_of(GRAPH), input=INPUT) as screen:
        await screen.until_phase("finished")
        graph = screen.bench.graph.region
        await screen.press("Y")
        [bar] = [each for each in screen.bench.query("NoticeBar") if each.region]
        assert screen.view.thread_id in "".join(screen.text(bar).split())
        assert not bar.region.overlaps(screen.bench.inspector.region)
        assert screen.bench.graph.region == graph


async def test_only_the_end_of_a_long_conversation_is_drawn(monkeypatch):
    def talk(_):
        return {"messages": [AIMessage(f"said {number}") for number in range(500)]}

    drawn, lines = set(), items.reply_lines
    monkeypatch.setattr(items, "reply_lines", lambda text, width: drawn.add(text) or lines(text, width))
    graph = StateGraph(MessagesState).add_node(talk).add_edge(START, "talk")
    async with open_screen(session_on(graph), input={"messages": []}) as screen:
        await screen.until_phase("finished")
        await screen.until_text("said 499")
        assert len(drawn) < 60
        await screen.press("up")
        assert screen.bench.inspector.selection.path == ("messages", 498)
