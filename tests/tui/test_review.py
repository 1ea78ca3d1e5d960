"""The review: what it shows, and that nothing is decided unseen."""

import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel

from backedge.tui.dialogs.asking import AskingDialog
from backedge.tui.dialogs.review import ReviewDialog
from support.asking import INBOX, QUESTION, refund_agent, session_on
from support.screen import key_event, open_screen

ORANGE = {"question": "Why is the light orange when I try to connect?"}
HOUR = 3600


class Defaults(BaseModel):
    days: int = 3


def asking(payload, **options):
    def ask(_):
        interrupt(payload, **options)

    return session_on(StateGraph(MessagesState).add_node(ask).add_edge(START, "ask"))


KINDS = {
    "review": (lambda: None, ORANGE, ["a"]),
    "veto": (lambda: None, ORANGE, ["v"]),
    "tool call": (lambda: session_on(refund_agent("batched", orders="A")), QUESTION, ["a"]),
    "inbox": (lambda: asking([INBOX]), QUESTION, ["a"]),
    "form": (lambda: asking("How long?", response_schema=Defaults), QUESTION, ["enter"]),
    "text": (lambda: asking("Go on?"), QUESTION, ["y", "enter"]),
}


def pressed_at(time, keys):
    events = [key_event(key) for key in keys]
    for event in events:
        event.time = time
    return events


@pytest.mark.parametrize("kind", KINDS)
async def test_a_key_decides_only_once_the_question_has_been_visible_for_a_moment(kind):
    session, given, keys = KINDS[kind]
    async with open_screen(session(), input=given, moment=HOUR) as screen:
        await screen.until_dialog(AskingDialog)
        await screen.burst("escape", "end", "c", *keys)
        dialog = await screen.until_dialog(AskingDialog)
        assert screen.view.phase == "paused"
        assert "too soon" in screen.text()

        # A key that is held down keeps coming, and so is never late enough.
        for _ in range(2):
            await screen.burst(*pressed_at(dialog.decides_from - 1, keys))
            assert (screen.dialog, screen.view.phase) == (dialog, "paused")

        await screen.burst(*pressed_at(dialog.decides_from, keys))
        await screen.until_phase("finished")


async def test_a_double_tap_does_not_decide_the_next_question_and_no_deciding_key_opens_one():
    async with open_screen(session_on(refund_agent("batched")), input=QUESTION) as screen:
        await screen.until_text("1 of 2 ·")
        await screen.burst("a", "a")
        assert "2 of 2 ·" in screen.text()
        await screen.press("escape", "1", "a", "enter")
        assert (screen.dialog, screen.view.phase) == (None, "paused")


async def test_the_review_covers_the_side_alone_scrubs_behind_and_has_buttons():
    async with open_screen(input=ORANGE, size=(140, 40)) as screen:
        dialog = await screen.until_dialog(ReviewDialog)
        assert dialog.query_one("#frame").region == screen.bench.panels.side.region
        text = screen.text()
        assert "orange → amber" in text
        assert "✓ connect" in text
        assert text.count("score ") >= 2
        assert "to break" not in text

        await screen.press("left", "left")
        assert (screen.dialog, screen.view.step.nodes) == (dialog, ("rewrite",))
        assert "◉ rewrite" in screen.text()

        before = len(screen.view.waiting[0].value["evidence"])
        await screen.press("2")
        await screen.click(f"Approve {before - 1} of {before}")
        await screen.until_phase("finished")
        await screen.press("end")
        assert len(screen.view.step.values["docs"]) == before - 1


async def test_a_waiting_review_is_mentioned_on_quitting_and_offered_at_the_next_start(tmp_path):
    async with open_screen(input=ORANGE) as screen:
        await screen.until_dialog(ReviewDialog)
        thread_id = screen.view.thread_id
        assert f"A review waits on thread {thread_id}." in screen.bench.exit_message()

    async with open_screen() as screen:
        await screen.until_text("? waits Why is the light orange")
        await screen.click("? waits", times=2)
        await screen.until_dialog(ReviewDialog)
        await screen.press("v")
        assert (await screen.until_phase("finished")).thread_id == thread_id
        assert screen.bench.exit_message() == ""
