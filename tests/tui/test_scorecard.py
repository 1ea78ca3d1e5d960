import re

from backedge.tui.features.scorecard import ScorecardDialog
from support.screen import open_screen


async def test_a_failed_row_opens_its_run_ready_to_step():
    async with open_screen(settings={"rewrite": False}) as screen:
        await screen.press("f3")
        await screen.until_text("4 of 9 right")
        first = next(line for line in screen.text().splitlines() if "✗" in line or "✓" in line)
        assert re.search(r"Why is the light orange.* ✗ wrong +✗ refused +✗ refused", first)
        assert re.search(r"Question +one pass +plain loop +graph", screen.text(), re.IGNORECASE)
        assert "expected faq.md" in screen.text()

        await screen.press("down", "enter")
        await screen.until(lambda view: view.step is not None and "question" in view.step.values)
        assert screen.view.step.values["question"] == "How do I wipe the device and start over?"
        assert "answer" not in screen.view.step.values or not screen.view.step.values["answer"]
        await screen.press("c")
        await screen.until_phase("finished")
        assert screen.view.step.values["status"] == "abstained"

        await screen.press("E")
        await screen.until_dialog(ScorecardDialog)
        assert "4 of 9 right" in screen.text()  # Kept, not scored again.
        await screen.pilot.resize_terminal(40, 10)
        await screen.press("r", "escape")
        assert screen.dialog is None


async def test_documents_with_no_questions_say_how_to_add_some(tmp_path):
    (tmp_path / "tea.md").write_text("Brew tea.")
    async with open_screen(settings={"docs": str(tmp_path)}) as screen:
        screen.bench.action_command("scorecard.open")
        await screen.until_text("There is no scorecard")
        assert "questions.json" in screen.text()
