"""The interrupt dialog, on real graphs."""

import asyncio
import operator
from dataclasses import replace
from typing import Annotated, Literal, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from backedge.model import Finding
from backedge.service.session import Session
from backedge.sources.address import open_database
from backedge.tui.dialogs.interrupt import InterruptDialog
from support.asking import INBOX, QUESTION, refund_agent, session_on, tool_results
from support.running import running
from support.screen import open_screen


class State(TypedDict, total=False):
    got: Annotated[list, operator.add]


class Ship(BaseModel):
    kind: Literal["ship"]


class Hold(BaseModel):
    kind: Literal["hold"]
    days: int = Field(3, ge=1)


def asking(payload, **options):
    builder = StateGraph(State).add_node("ask", lambda _: {"got": [interrupt(payload, **options)]})
    return builder.add_edge(START, "ask").compile()


async def answers_of(screen):
    return (await screen.until_phase("finished")).step.values["got"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
async def test_tool_calls_are_decided_one_by_one_and_none_is_lost_by_waiting(mode):
    agent = refund_agent(mode, allowed=["approve", "edit", "reject"])
    async with open_screen(session_on(agent), input=QUESTION) as screen:
        await screen.until_text("1 of 2")
        first = screen.dialog.turn.question.call.arguments["order"]
        assert "respond" not in screen.text()
        await screen.press("r")
        assert "allows only: approve, edit, reject" in screen.words()

        await screen.press("e", "tab", "x", "enter")
        assert 'amount must be a number, not "250x"' in screen.words()
        await screen.press("backspace", "backspace", "enter")
        await screen.until_text("2 of 2 ·")
        await screen.press("escape")
        assert screen.view.phase == "paused"
        assert "1 of 2 answered" in screen.text()

        await screen.press("c", "v", *"no", "enter")
        results = tool_results((await screen.until_phase("finished")).step.values)
    assert results.pop(first).endswith("refunded 25.0")
    assert results.popitem()[1].endswith("with reason: no")


async def test_interrupts_in_a_subgraph_and_beside_it_go_in_one_resume():
    runs = []

    def outer(_):
        runs.append("outer")
        return {"got": [interrupt("A number?")]}

    builder = StateGraph(State).add_node("outer", outer).add_node("team", asking("[b]A word?"))
    graph = builder.add_edge(START, "outer").add_edge(START, "team").compile()
    async with open_screen(session_on(graph), input={"got": []}) as screen:
        await screen.until_text("1 of 2 · outer asks")
        await screen.press("ctrl+n")
        await screen.until_text("2 of 2 · team › ask asks")
        await screen.type("42")
        await screen.until_text('sends "42"')
        assert "[b]A word?" in screen.text()
        await screen.press("enter")
        await screen.until_text("1 of 2 · outer asks")
        await screen.press("4", "2", "ctrl+t")
        await screen.until_text("sends 42")
        await screen.press("enter")
        assert await answers_of(screen) == [42, "42"]
    assert len(runs) == 2


async def test_a_form_from_the_response_schema_even_on_a_tiny_screen():
    graph = asking("Ship it?", response_schema=Ship | Hold)
    async with open_screen(session_on(graph), input={"got": []}) as screen:
        await screen.until_text("○ hold")
        await screen.click("hold")
        await screen.press("tab", "backspace", "0", "enter")
        assert "days does not fit: 0 is less than the minimum of 1" in screen.words()
        await screen.pilot.resize_terminal(40, 10)
        await screen.press("left", "1", "enter")
        assert (await answers_of(screen))[0].fields == {"kind": "hold", "days": 10}


async def test_raw_json_is_checked_unless_the_user_insists():
    async with open_screen(session_on(asking([INBOX])), input={"got": []}) as screen:
        await screen.until_text("a accept")
        await screen.press("ctrl+t", "f7", "delete", "1", "ctrl+o")
        assert screen.view.phase == "paused"
        await screen.press("enter")
        assert "must be a list of 1" in screen.words()
        await screen.press("ctrl+o")
        assert await answers_of(screen) == [1]


async def test_a_question_is_read_without_a_driver_and_closes_when_another_process_answers():
    with running(asking("Go on?")) as rig:
        await asyncio.to_thread(rig.start, {"got": []})
        async with open_screen(Session(open_database(None)), thread_id="t") as screen:
            await screen.until_phase("paused")
            await screen.press("v", "y", "enter")
            assert "Go on?" in screen.text()
            assert "Read-only" in screen.text()

        async with open_screen(session_on(asking("Go on?")), thread_id="t") as screen:
            await screen.until_dialog(InterruptDialog)
            await screen.type("mine")
            await asyncio.to_thread(rig.run, rig.resuming("theirs"))
            assert await answers_of(screen) == ["theirs"]
            assert screen.dialog is None
            assert "moved on" in screen.notices[-1]


async def test_a_finding_that_comes_late_is_shown_for_the_waiting_node_only():
    async with open_screen(session_on(asking("Go on?")), input={"got": []}) as screen:
        await screen.until_dialog(InterruptDialog)
        await screen.until(lambda view: not view.scanning)
        mine = Finding("repeated-on-resume", "ask", 0, "", "The model is called again.", "Move the call.")
        others = (replace(mine, node="other", message="Elsewhere."), replace(mine, code="lossy-type", message="Lossy."))
        screen.app.state._presenter.view = lambda view=screen.view: replace(view, findings=(mine, *others))
        await screen.settle()
        await screen.until(lambda _: "The model is called again. Move the call." in screen.words())
        assert "Elsewhere." not in screen.text()
        assert "Lossy." not in screen.text()
