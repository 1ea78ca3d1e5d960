"""The bundled agent, as a new user meets it."""

from backedge.tui.dialogs.review import ReviewDialog
from backedge.tui.dialogs.viewer import Viewer
from backedge.tui.features.settings import SettingsDialog
from backedge.tui.overview.screen import OverviewScreen
from support.screen import open_screen


async def test_question_four_loops_is_approved_and_scrubs():
    async with open_screen() as screen:
        await screen.press("4", "enter")
        await screen.until_dialog(ReviewDialog)
        assert "faq.md" in screen.text()

        await screen.press("escape", "left", "left")
        assert screen.dialog is None
        text = screen.text()
        assert "[rewrite]" in text
        assert "by the back-edge" in text
        assert "- Why is the light orange" in text
        assert "+ status ring amber connect" in text

        await screen.press("right")
        assert "retrieve ×2" in screen.text()
        assert screen.view.lap == 2

        await screen.press("end")
        assert screen.dialog is None, "a review that was put aside stays aside"
        await screen.press("c", "a")
        await screen.until_phase("finished")
        assert "✓ answered" in screen.text()
        assert "Sources: faq.md" in screen.text()
        await screen.press("v")
        await screen.until_dialog(Viewer)

        await screen.press("escape")
        await screen.click("review", within=screen.bench.history)
        assert 'review was told "approve"' in screen.text()
        assert "answered" not in screen.text(), "the answer did not exist yet"


async def test_edit_then_veto_then_a_typed_next_turn():
    async with open_screen(size=(140, 40)) as screen:
        await screen.press("1", "enter")
        await screen.until_dialog(ReviewDialog)
        await screen.press("e")
        await screen.type("warranty claim")
        await screen.press("enter")
        await screen.until_text("Query    warranty claim")
        await screen.press("v")
        view = await screen.until_phase("finished")
        assert "✗ vetoed" in screen.text()
        assert ("generate",) not in view.marks.visits

        await screen.press("n", "ctrl+n")
        await screen.type("quince jam?")
        await screen.press("enter")
        await screen.until_text("abstained")
        assert screen.view.thread_id == view.thread_id
        assert screen.view.step.values["question"] == "quince jam?"


async def test_stepping_and_scrubbing_during_a_run():
    async with open_screen() as screen:
        await screen.press("4", "ctrl+s")
        view = await screen.until_phase("held")
        while view.step.nodes != ("retrieve",):
            await screen.press("s")
            view = await screen.until(lambda now, then=view: now.phase == "held" and len(now.line) > len(then.line))

        await screen.press("2", "down", "down", "down", "down")
        while screen.bench.inspector.selection.path != ("docs",):
            await screen.press("down")
        await screen.press("enter", "down")
        assert screen.bench.inspector.selection.path == ("docs", 0)
        await screen.press("home")
        assert (screen.view.position, screen.view.phase) == (0, "held")
        await screen.press("end")
        selection = screen.bench.inspector.selection
        assert (selection.path, selection.value) == (("docs", 0), view.step.values["docs"][0])

        await screen.press("c")
        await screen.until_dialog(ReviewDialog)


async def test_settings_are_checked_applied_at_once_and_come_back_with_their_thread():
    async with open_screen("example:rag") as screen:
        await screen.press("f2", "0", "enter")
        assert isinstance(screen.dialog, SettingsDialog)
        assert "Top k must be a whole number, at least 1." in screen.text()
        # The run is asked for while the new settings still load.
        await screen.press("backspace", "1", "up", "space", "enter", "enter")
        view = await screen.until_phase("finished")
        assert len(view.step.values["docs"]) == 1
        assert ("review",) not in view.marks.visits

    async with open_screen("example:rag") as screen:
        await screen.press("ctrl+l")
        await screen.until_dialog(OverviewScreen)
        await screen.until_text(view.thread_id[-8:])
        await screen.press("enter")
        await screen.until(lambda view: view.program.settings["top_k"] == 1)
        assert screen.notices == ["Using this thread's settings: top_k = 1, review = false."]


async def test_help_palette_zoom_and_a_tiny_screen():
    async with open_screen(input={"question": "What is the MTBF?"}) as screen:
        await screen.until_phase("finished")
        await screen.press("question_mark")
        assert "In the graph" in screen.text()
        await screen.press("pagedown")
        assert "Run one super-step" in screen.text()
        await screen.press("escape", "ctrl+p")
        await screen.type("light or")
        await screen.until_text("Switch between")
        await screen.press("enter")
        await screen.until(lambda _: not screen.app.current_theme.dark)

        await screen.press("z")
        assert "Graph" not in screen.text()
        await screen.press("z")
        await screen.pilot.resize_terminal(40, 10)
        await screen.until_text("abstained")
        await screen.press("g")
        assert "Graph" in screen.text()
        await screen.press("g", "comma", "escape", "t", "escape", "n", "escape")
        assert "[abstain]" in screen.text()
