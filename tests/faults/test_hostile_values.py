"""Whatever a run holds is shown as text, and whatever a user presses, the screen stays up."""

import random
import re

import pytest

from support.cli import backedge, json_lines
from support.monkey import monkey
from support.processes import write_graph
from support.rounds import ROUNDS
from support.screen import open_screen

HOSTILE = r"""
    from langchain_core.messages import AIMessage
    from langgraph.graph.message import add_messages
    from langgraph.types import interrupt

    TEXT = "[bold red]loud[/] [/nope] [@click=app.quit]x \x1b[2J\x1b]52;c;aGk=\x07 \x9b31m"
    TEXT += " 漢字 \u202eשלום \x00\r\t\ud800"

    class Unprintable:
        def __repr__(self):
            raise RuntimeError(TEXT)

    class Wild(State):
        messages: Annotated[list, add_messages]
        odd: dict

    def spill(state):
        print(TEXT)
        cycle, deep = [], []
        cycle.append(cycle)
        for _ in range(2000):
            deep = [deep]
        call = {"id": TEXT, "name": TEXT, "args": {TEXT[:-1]: TEXT}}
        return {
            "log": [TEXT, b"\xff\x1b", float("nan"), float("-inf"), 10**30, Unprintable(), cycle, deep],
            "odd": {TEXT[:-1]: 1, 2: None, (3, 4): {5}},
            "messages": [AIMessage(TEXT, name=TEXT, tool_calls=[call])],
        }

    def ask(state):
        raise ValueError(TEXT + str(interrupt({TEXT[:-1]: TEXT})))

    graph = StateGraph(Wild).add_sequence([("[red]spill\x1b[1m", spill), ask]).add_edge(START, "[red]spill\x1b[1m")
"""
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.fixture
def hostile(tmp_path):
    return str(write_graph(tmp_path / "app.py", HOSTILE))


def test_headless(hostile):
    lines = json_lines("trace", hostile, "--input", "{}", "--thread", "t")
    assert lines[-1]["status"] == "paused"
    assert lines[-1]["values"]["log"][2:4] == ["NaN", "-Infinity"]
    failed = backedge("trace", hostile, "--input", "{}", "--resume", '"go"', status=1)
    first, last = (line["checkpoint_id"] for line in (lines[0], [line for line in lines if line["type"] == "step"][-1]))
    for command in (
        ["history", "t"],
        ["blame", "t", "log"],
        ["diff", "t", first, last],
        ["threads"],
        ["graph", hostile],
    ):
        assert json_lines(*command)
        printed = backedge(*command)
        assert not CONTROLS.search(printed.stdout + printed.stderr)
    assert not CONTROLS.search(failed.stdout + failed.stderr)
    assert "[bold red]loud[/]" in failed.stderr


async def test_on_screen(hostile):
    async with open_screen(hostile, size=(140, 40), input={"log": []}) as screen:
        await screen.until(lambda _: screen.dialog is not None and "loud" in screen.text())
        seen = [screen.text()]
        await screen.press("escape")
        for number in range(len(screen.bench.inspector.tabs)):
            screen.bench.inspector.open_nth(number)
            await screen.settle()
            seen.append(screen.text())
        assert not CONTROLS.search("".join(seen))
        assert all("[red]spill\\x1b[1m" in text for text in seen[1:])
        assert sum("[bold red]loud[/] [/nope]" in text for text in seen) >= 5


@pytest.mark.parametrize(("target", "seed"), [("example:rag", 1), ("hostile", 3)])
async def test_random_keys_clicks_and_resizes(target, seed, hostile, monkeypatch, tmp_path):
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.chdir(tmp_path)
    start = {"input": {"log": []}} if target == "hostile" else {}
    async with open_screen(hostile if target == "hostile" else target, **start) as screen:
        await monkey(screen, random.Random(seed), 50 * ROUNDS)
