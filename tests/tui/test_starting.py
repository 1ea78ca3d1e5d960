"""The first screen, and keys that come faster than the screen changes."""

import random
import re

import pytest
from textual import events

from backedge.service.recents import remember_input
from backedge.tui.dialogs.review import ReviewDialog
from backedge.tui.features import FEATURES
from support.rounds import ROUNDS
from support.screen import open_screen, session_of

CHAT = """
from langgraph.graph import START, MessagesState, StateGraph
graph = StateGraph(MessagesState).add_node("echo", lambda state: {}).add_edge(START, "echo")
"""


async def asked(screen):
    return (await screen.until(lambda view: view.step and "question" in view.step.values)).step.values["question"]


async def test_typing_asks_that_question_which_stays_in_view():
    question = "quite so, 4 sensors? Eh"
    async with open_screen() as screen:
        assert re.search(r"▌4 Why is the light orange when I try to connect\? +loops", screen.text())
        await screen.burst(*question, "enter")
        assert await asked(screen) == question
        await screen.until_phase("finished")
        await screen.until(lambda _: question in screen.text(screen.bench.header))


async def test_keys_cross_changes_of_view_in_order():
    async with open_screen() as screen:
        await screen.burst("down", "tab", *" now", "enter", "n", *"quince tests", "left", "backspace", "enter")
        await screen.until(lambda view: view.step and view.step.values.get("question") == "quince tess")
        await screen.until_phase("finished")
        # If the first question had been stored by then, the second is its thread's next turn.
        await screen.burst("home", "end", "left", "left", "left", "f")
        assert re.search(r"Fork at step \d+ · retrieve", screen.text())
        await screen.burst("escape", events.Paste("What is the MTBF?"), "enter")
        await screen.until(lambda view: view.step and view.step.values.get("question") == "What is the MTBF?")
        await screen.press("n")
        await screen.until_text("How do I wipe the device and start over? now")


async def test_quitting_and_enter_in_one_burst():
    async with open_screen() as screen:
        await screen.burst("ctrl+q", "enter")
    assert (screen.app.return_code, screen.notices) == (0, [])


async def test_a_message_that_is_typed_while_the_graph_loads_is_sent_once_it_has():
    session = session_of(CHAT)
    start, listeners = session.driver.start, []
    session.driver.start = listeners.append
    send, session.driver.send = session.driver.send, lambda command: None
    async with open_screen(session, loaded=False) as screen:
        await screen.burst(*"quit it", "enter")
        session.driver.send = send
        start(*listeners)
        view = await screen.until_phase("finished")
    assert view.step.values["messages"][0].fields["content"] == "quit it"


async def test_other_documents_show_their_folder_and_only_their_own_questions(tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "tea.md").write_text("Brew tea for three minutes.")
    remember_input("example:rag", {"question": "about the sample"})
    async with open_screen(settings={"docs": str(docs)}, size=(240, 30)) as screen:
        await screen.until_text("docs · 1 file")
        assert "about the sample" not in screen.text()
        await screen.burst(*"brew tea", "enter")
        await screen.until_dialog(ReviewDialog)
        await screen.press("escape", "n")
        await screen.until_text("recent brew tea")
    async with open_screen(size=(140, 40)) as screen:
        await screen.until_text("recent about the sample")
        assert "brew tea" not in screen.text()


@pytest.mark.parametrize("seed", range(ROUNDS))
async def test_the_order_of_features_does_not_matter(seed):
    features = random.Random(seed).sample(FEATURES, len(FEATURES))
    given = {"question": "Why is the light orange when I try to connect?"}
    async with open_screen(input=given, features=features, size=(100, 24)) as screen:
        await screen.until_dialog(ReviewDialog)
        assert screen.view.delay == 0
        await screen.press("escape", "m")
        assert screen.view.comparison
        assert screen.text(screen.bench.footer).startswith(" c answer")
        await screen.press("m", "c", "a")
        assert (await screen.until_phase("finished")).comparison is None
