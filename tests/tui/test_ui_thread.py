"""The UI thread never waits for a database, and is told when a request cannot be made."""

import threading

import pytest

from backedge.debugger.debugger import Debugger
from backedge.errors import BackedgeError
from backedge.service import replaying
from backedge.service.session import Session
from backedge.sources.address import open_database
from backedge.tui.dialogs.fork import ForkDialog
from backedge.tui.dialogs.review import ReviewDialog
from backedge.tui.dialogs.trial import TrialDialog
from support import cli
from support.screen import example_session, open_screen
from support.warm import python_command
from support.watching import write_program

APP = """
    from langchain_core.language_models.fake_chat_models import FakeListChatModel
    from langgraph.graph import START, StateGraph

    model = FakeListChatModel(responses=["Hello"])
    builder = StateGraph(dict).add_node("ask", lambda _: {"said": model.invoke("Hi").text})
    builder.add_edge(START, "ask").compile().invoke({})
"""


@pytest.fixture
def spy(monkeypatch):
    """Wraps functions, and gives the list to which each call adds its name and whether it ran on the UI thread."""
    calls = []

    def wrap(owner, name):
        function = getattr(owner, name)

        def wrapped(*args, **kwargs):
            calls.append((name, threading.current_thread() is threading.main_thread()))
            return function(*args, **kwargs)

        monkeypatch.setattr(owner, name, wrapped)

    def spy_on(owner, *names):
        for name in names:
            wrap(owner, name)
        return calls

    return spy_on


async def test_no_panel_tab_or_dialog_reads_the_source_on_the_ui_thread(spy):
    session, reads = example_session("rag"), ("threads", "index", "checkpoint", "notes", "launches", "revision")
    calls = spy(session.source, *reads)
    async with open_screen(session) as screen:
        await screen.press("enter")
        await screen.until_dialog(ReviewDialog)
        await screen.press("a")
        await screen.until_phase("finished")
        await screen.press("m", "left", *"123456uu", "f", "escape", "w", "enter", "escape")
        await screen.press("slash", "a", "escape", "t", "escape", "n")
    assert {on_ui_thread for _, on_ui_thread in calls} == {False}


async def test_a_command_is_set_up_to_run_again_off_the_ui_thread(spy, tmp_path):
    write_program(tmp_path / "app.py", APP)
    cli.backedge("record", "--", *python_command("app.py"), cwd=tmp_path, fresh=True)
    (thread,) = cli.json_lines("threads")
    calls = spy(replaying, "open_database")
    async with open_screen(Session(open_database(None)), thread_id=thread["thread_id"]) as screen:
        await screen.until_phase("finished")
        await screen.press("3", "C", "c")
        await screen.until_dialog(TrialDialog)
        await screen.press("escape", "R")
        await screen.until_dialog(ForkDialog)
        await screen.press("c")
    screen.app.return_value.close()
    assert calls == [("open_database", False)] * 2


async def test_a_request_that_cannot_be_sent_ends_in_its_error(monkeypatch):
    def refuse(_):
        raise BackedgeError("It cannot be sent.")

    monkeypatch.setattr(Debugger, "list_store", refuse)
    async with open_screen(input={"question": "MTBF"}) as screen:
        await screen.until_phase("finished")
        await screen.press("5")
        await screen.until(lambda _: "It cannot be sent." in screen.text(screen.bench.inspector.tab))
