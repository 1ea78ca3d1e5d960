"""The start view: forms, the chat line, recent inputs, and choosing a graph."""

from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel

from backedge.service.recents import recent_inputs
from support.asking import session_on
from support.screen import open_screen

PROJECT = """
from dataclasses import dataclass
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

@dataclass
class Context:
    mark: str

def build(name, node):
    return StateGraph(State, Context).add_node(name, node).add_edge(START, name).compile()

loud = build("shout", lambda state: {"text": state["text"].upper()})
marked = build("mark", lambda state, runtime: {"text": state["text"] + runtime.context.mark})
"""


class Essay(BaseModel):
    topic: str
    words: int = 200
    draft: bool = False


def one_node(state, node=lambda _: {}):
    return StateGraph(state).add_node("work", node).add_edge(START, "work").compile()


async def finished_with(screen, channel, value):
    return await screen.until(lambda view: view.phase == "finished" and view.step.values.get(channel) == value)


async def test_a_form_keeps_its_text_on_an_error_and_its_input_past_a_restart():
    given = {"topic": "42", "words": 5, "draft": True}
    async with open_screen(session_on(one_node(Essay))) as screen:
        await screen.press("4", "2", "tab", "5", "x", "tab", "right", "enter")
        assert screen.notices == ['words must be a whole number, not "5x".']
        await screen.press("backspace", "enter")
        first = await screen.until_phase("finished")
        assert first.step.values == given

        await screen.press("n", "b", "ctrl+t")
        assert '{"topic": "b"}' in screen.text()
        await screen.press("enter")
        assert (await finished_with(screen, "topic", "b")).thread_id != first.thread_id
        await screen.press("n")
        await screen.until_text("recent b")
    assert recent_inputs("test") == [{"topic": "b"}, given]

    async with open_screen(session_on(one_node(Essay))) as screen:
        await screen.until_text("recent b")
        await screen.press("shift+tab", "down", "e", "!", "enter")
        assert (await screen.until_phase("finished")).step.values == {**given, "topic": "42!"}


async def test_a_chat_line_continues_the_shown_thread_unless_told_not_to():
    counter = one_node(MessagesState, lambda state: {"messages": [("ai", f"seen {len(state['messages'])}")]})

    def replied(text):
        return lambda view: view.phase == "finished" and view.step.values["messages"][-1].fields["content"] == text

    async with open_screen(session_on(counter)) as screen:
        await screen.press("h", "i", "enter")
        first = await screen.until(replied("seen 1"))
        await screen.press("n", "o", "enter")
        assert (await screen.until(replied("seen 3"))).thread_id == first.thread_id
        await screen.press("n", "o", "ctrl+n", "enter")
        assert (await screen.until(replied("seen 1"))).thread_id != first.thread_id


async def test_choosing_among_graphs_runs_the_given_input_and_each_gets_its_own_thread(tmp_path):
    (tmp_path / "two.py").write_text(PROJECT)
    async with open_screen(f"{tmp_path}/two.py", input={"text": "hi"}) as screen:
        await screen.until_text("Choose a graph")
        await screen.press("enter")
        first = await finished_with(screen, "text", "HI")

        await screen.press("n", "ctrl+g", "down", "enter")
        await screen.until(lambda view: "mark" in view.topology.nodes and not view.line)
        await screen.press("ctrl+o", "!", "enter")
        await screen.until(lambda view: view.program.context == {"mark": "!"})
        await screen.press("y", "o", "enter")
        assert (await finished_with(screen, "text", "yo!")).thread_id != first.thread_id


async def test_a_load_error_shows_the_users_frame_and_a_fix_is_picked_up(tmp_path):
    (tmp_path / "two.py").write_text("import no_such_module\n")
    async with open_screen(f"{tmp_path}/two.py:loud", input={"text": "hi"}, size=(240, 30)) as screen:
        await screen.until_text("two.py:1, in <module>")
        assert "No module named 'no_such_module'" in screen.text()
        (tmp_path / "two.py").write_text(PROJECT)
        await screen.press("r")
        await finished_with(screen, "text", "HI")


async def test_an_example_is_opened_from_the_start_screen():
    async with open_screen("example:rag", size=(140, 50)) as screen:
        await screen.click("example support")
        await screen.press("enter")
        await screen.until_text("example rag")
        assert screen.view.program.target == "example:support"
        await screen.press("1", "enter")
        assert "messages" in (await screen.until(lambda view: view.step and not view.live)).step.values
