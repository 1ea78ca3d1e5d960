"""What makes the screen pleasant to keep open: sizes, hints, and choices that last."""

from backedge.tui.dialogs.review import ReviewDialog
from backedge.tui.features.breakpoints import BreakpointsDialog
from backedge.tui.overview.screen import OverviewScreen
from backedge.tui.themes import LIGHT, remembered_theme
from support.screen import example_session, open_screen, session_of

GRAPH = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

graph = StateGraph(State).add_node("echo", lambda state: {}).add_edge(START, "echo")
"""


async def test_a_question_fits_a_tiny_screen_with_its_reply():
    async with open_screen(example_session("support")) as screen:
        await screen.press("enter")
        frame = (await screen.until_dialog(ReviewDialog)).query_one("#frame")
        await screen.until_text("standing desk")
        await screen.press("e")
        await screen.pilot.resize_terminal(40, 10)
        await screen.until(lambda _: frame.region.width == 40)
        assert frame.region.bottom <= 10
        assert "Enter send" in screen.text()


async def test_no_scrollbar_covers_a_name_and_the_theme_is_kept():
    async with open_screen(example_session("triage")) as screen:
        await screen.press("enter")
        await screen.until_phase("finished")
        assert "○ escalate" in screen.text(screen.bench.graph)
        assert "f fork" in screen.text(screen.bench.footer)
        await screen.press("shift+tab")
        assert "↑↓ select  b break" in screen.text(screen.bench.graph)
        await screen.press("T")
    assert remembered_theme() is LIGHT


async def test_threads_and_breakpoints_can_be_reached_from_a_text_field():
    async with open_screen(session_of(GRAPH)) as screen:
        await screen.until_text("^l threads")
        assert "F9 to break" in screen.text()
        await screen.press("ctrl+l")
        await screen.until_dialog(OverviewScreen)
        await screen.press("escape", "f9")
        await screen.until_dialog(BreakpointsDialog)
