"""`w` shows the path of a word, and each hop can be visited. A failure's variables are on the screen."""

from contextlib import asynccontextmanager

from backedge.tui.dialogs.call import CallDialog
from backedge.tui.dialogs.why import WhyDialog
from support.agents import asking, foreman
from support.asking import session_on
from support.screen import open_screen


@asynccontextmanager
async def asked(text):
    async with open_screen(session_on(foreman()), input=asking(text), size=(80, 24)) as screen:
        await screen.until(lambda view: view.phase in ("finished", "failed") and not view.scanning)
        await screen.settle()
        yield screen


async def test_a_number_in_the_answer_leads_to_the_tool_and_each_hop_can_be_visited():
    async with asked("How many?") as screen:
        await screen.press("w")
        await screen.until_text("3 planks")
        assert "● the tool count returned it" in screen.text()
        await screen.press("tab")
        await screen.until_text("5 planks")
        await screen.until_text("Written by model")
        await screen.press("down", "enter")
        await screen.until(lambda view: view.step.entry.ns and view.step.nodes == ("tools",))
        await screen.settle()
        assert screen.bench.inspector.tab.item.text == "5 planks"

        await screen.press("ctrl+w")
        await screen.until_text("the tool count returned it")
        await screen.press("down", "enter")
        await screen.until_dialog(CallDialog)
        await screen.until_text("5 planks")


async def test_words_are_chosen_by_keys_and_by_a_click():
    async with asked("say [red]tall oak[/red] trees") as screen:
        await screen.press("w")
        await screen.until_dialog(WhyDialog)
        picker = screen.dialog.query_one("WordPicker")
        await screen.press("right", "shift+right")
        assert picker.chosen == "tall oak"
        await screen.until_text("● the input had it")
        await screen.click("trees", within=picker)
        assert picker.chosen == "trees"


async def test_a_failure_shows_its_variables():
    async with asked("fail") as screen:
        await screen.press("v", "end")
        await screen.until_text('wood = "ash"')
