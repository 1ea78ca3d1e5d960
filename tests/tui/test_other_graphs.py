"""Graphs with no showcase: raw input, plain interrupts, failures, subgraphs and hostile values."""

from backedge.service.session import Session
from backedge.sources.address import open_database, prepare
from backedge.tui.dialogs.interrupt import InterruptDialog
from backedge.tui.dialogs.viewer import Viewer
from backedge.tui.overview.screen import OverviewScreen
from support.screen import open_screen, session_of

GRAPH = r"""
import operator
from typing import Annotated, Any, TypedDict
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt

class State(TypedDict, total=False):
    text: str
    items: Annotated[list, operator.add]
    reply: Any

def ask(state):
    return {"reply": interrupt("[bold]Go on?[/]")}

def check(state):
    if state["reply"] is False:
        raise ValueError("refused [/red]")
    return {}

inner = StateGraph(State).add_node("check", check).add_edge(START, "check")
graph = StateGraph(State)
graph.add_node("big", lambda state: {"text": "[red]\x1b[2J" + "word " * 400_000})
graph.add_node("work", lambda number: {"items": [number]})
graph.add_node("ask", ask).add_node("inner", inner.compile())
graph.add_edge(START, "big").add_edge("work", "ask").add_edge("ask", "inner")
graph.add_conditional_edges("big", lambda state: [Send("work", n) for n in range(30)], ["work"])
"""


async def test_a_run_from_raw_input_to_its_traceback_then_read_without_the_code(tmp_path):
    (file := tmp_path / "mine.py").write_text(GRAPH)
    async with open_screen(session_of(compile(GRAPH, file, "exec")), size=(120, 36)) as screen:
        await screen.press("ctrl+t", "backspace", "enter")
        assert "not JSON" in screen.notices[-1]
        await screen.press("}", "enter")
        await screen.until_dialog(InterruptDialog)
        assert "[bold]Go on?[/]" in screen.text()

        await screen.press("escape")
        await screen.press("z")
        text = screen.text()
        assert "+30 items (0 → 30)" in text
        assert text.index("1. work wrote [0]") < text.index("2. work wrote [1]") < text.index("… 20 more")

        await screen.press("left")
        assert r"[red]\u001b[2Jword" in screen.text()
        await screen.press("down", "down", "enter")
        await screen.until_dialog(Viewer)
        assert "2,000,009 characters" in screen.text()
        assert r"[red]\x1b[2Jword" in screen.text()

        await screen.press("escape", "c", "ctrl+t", *"false", "enter")
        await screen.until_phase("failed")
        assert "ValueError: refused [/red]" in screen.text()
        assert "›" in screen.text(screen.bench.history)
        await screen.press("v")
        await screen.until_text("mine.py")

        await screen.press("escape")
        screen.app.state.control.fork(await screen.app.state.plan_fork(screen.view.line[2].entry.id))
        await screen.until_dialog(InterruptDialog)
        await screen.press("escape")
        assert "branch 2 of 2: replay" in screen.text()
        await screen.press("left_square_bracket")
        assert (screen.view.branch, screen.view.phase) == (0, "failed")

    async with open_screen(Session(open_database(prepare(None)))) as screen:
        await screen.until_dialog(OverviewScreen)
        await screen.until_text("paused")
        await screen.press("enter", "a", "n", "s")
        assert (screen.dialog, screen.view.phase) == (None, "paused")
        assert "“new” is not offered: this needs the graph's code (`backedge run`)." in screen.notices
        assert "new" not in screen.text(screen.bench.footer)


async def test_a_load_failure_is_shown(tmp_path):
    (tmp_path / "broken.py").write_text("import no_such_module\n")
    async with open_screen(f"{tmp_path}/broken.py:graph") as screen:
        assert "load failed" in screen.text()
        assert "no_such_module" in screen.text()
        await screen.press("v")
        await screen.until_dialog(Viewer)
