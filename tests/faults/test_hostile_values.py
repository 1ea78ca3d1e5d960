"""Whatever a run holds is shown as text, and whatever a user presses, the screen stays up."""

import random
import re

import pytest
from textual import events

from backedge.tui.features import commands_by_title
from support.cli import backedge, json_lines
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


@pytest.mark.parametrize(("target", "seed"), [("example:rag", 1), ("example:research", 2), ("hostile", 3)])
async def test_random_keys_clicks_and_resizes(target, seed, hostile, monkeypatch, tmp_path):
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.chdir(tmp_path)
    chance = random.Random(seed)
    commands = [command for section in commands_by_title().values() for command in section]
    keys = sorted({key for command in commands for key in command.keys} - {"q", "ctrl+q", "ctrl+p", "colon"})
    keys += ["enter", "escape", "escape", "up", "down", "space", "tab", "pagedown", "backspace"] * 3
    start = {"input": {"log": []}} if target == "hostile" else {}
    async with open_screen(hostile if target == "hostile" else target, **start) as screen:
        for _ in range(50 * ROUNDS):
            roll, (width, height) = chance.random(), screen.app.size
            if roll < 0.06:
                await screen.pilot.resize_terminal(
                    chance.choice([40, 41, 69, 80, 140]), chance.choice([10, 11, 24, 40])
                )
            elif roll < 0.2:
                # Not on the last row, where the key that quits is.
                await screen.pilot.click(offset=(chance.randrange(width), chance.randrange(height - 1)))
            else:
                key = chance.choice(keys)
                screen.app.post_message(events.Key(key, key if len(key) == 1 else None))
            await screen.settle()
        assert screen.app.is_running
        assert screen.app.return_code is None
