"""A stuck run is held exactly where its finding is reported, and `trace --strict` ends it there."""

import time

import pytest
from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.graph import END, MessagesState
from langgraph.types import interrupt

from backedge.examples import mistakes
from backedge.model.progress import WAIT_SECONDS
from backedge.model.protocol import Ended, SetBreakpoints
from support import cli
from support.findings import calling, line, question, scripted, stored_findings
from support.running import running
from support.screen import open_screen


def agent(seconds=0):
    status = tool("status", description="Look.")(lambda: time.sleep(seconds) or "pending")
    return create_agent(scripted(*(calling("status") for _ in range(4)), "I give up."), [status])


def polling(node):
    return line(mistakes.Order, poll=node).add_conditional_edges("poll", lambda s: END if s["price"] else "poll")


def holding(rig, *ignore):
    rig.driver.send(SetBreakpoints((), ignore=ignore))
    return rig


@pytest.mark.parametrize("nested", [False, True])
def test_an_agent_is_held_once_at_its_finding(nested):
    with running(line(MessagesState, agent=agent()) if nested else agent()) as rig:
        (hold,) = holding(rig).start(question()).holds
        (finding,) = stored_findings(rig.history)
        assert (hold.stall, hold.checkpoint_id) == (finding.code, finding.checkpoint_id)
        assert finding.code == "repeated-tool-call"
        assert isinstance(rig.proceed(), Ended)


def test_a_loop_that_waits_is_not_held():
    with running(agent(WAIT_SECONDS)) as rig:
        assert isinstance(holding(rig).start(question()), Ended)
    prices = iter([0, 0, 0, 1])
    with running(polling(lambda _: time.sleep(WAIT_SECONDS) or {"price": next(prices)}), thread_id="poll") as rig:
        assert isinstance(holding(rig).start({}), Ended)


def test_a_person_who_is_asked_again_is_not_held():
    with running(polling(lambda _: {"price": interrupt("How much?")})) as rig:
        holding(rig).start({"price": 0})
        assert isinstance(rig.run(rig.resuming(0)), Ended)
        assert rig.waiting


@pytest.mark.parametrize(("entry", "is_held"), [("repeated-tool-call:tools", False), ("no-progress:tools", True)])
def test_a_silenced_loop_is_not_held(entry, is_held):
    with running(agent()) as rig:
        assert isinstance(holding(rig, entry).start(question()), Ended) != is_held


@pytest.mark.parametrize(("code", "last"), [("repeated-tool-call", "tools"), ("no-progress", "pay")])
def test_strict_ends_the_run_before_its_next_node(code, last):
    command = ("trace", "example:mistakes", "--input", f'{{"mistake": "{code}"}}', "--strict")
    *_, step, finding, end = cli.json_lines(*command, status=1)
    assert (step["nodes"], finding["code"], end["status"]) == ([last], code, "unfinished")


async def test_the_screen_holds_a_runaway_agent_unless_the_project_means_it(tmp_path, monkeypatch):
    async with open_screen("example:mistakes", input={"mistake": "repeated-tool-call"}) as screen:
        await screen.until(lambda view: view.phase == "held" and view.findings)
        assert screen.view.findings[0].checkpoint_id == screen.view.line[-1].entry.id
    monkeypatch.chdir(tmp_path)
    (tmp_path / "backedge.toml").write_text('ignore = ["repeated-tool-call:tools"]')
    async with open_screen("example:mistakes", input={"mistake": "repeated-tool-call"}) as screen:
        await screen.until_phase("finished")
        assert screen.view.findings == ()
