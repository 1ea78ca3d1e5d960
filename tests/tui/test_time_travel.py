"""Forking, editing, reloading, comparing, blaming, pinning, searching and copying, on the real screen."""

import json
import sys

from backedge.model.protocol import Breakpoint
from backedge.tui.dialogs.edit import EditDialog
from backedge.tui.dialogs.fields import FieldsDialog
from backedge.tui.dialogs.fork import ForkDialog
from backedge.tui.dialogs.review import ReviewDialog
from backedge.tui.dialogs.why import WhyDialog
from backedge.tui.widgets.pins import sparkline
from support.screen import open_screen, session_of

GRAPH = """
import operator
from typing import Annotated
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from typing_extensions import TypedDict

class State(MessagesState):
    n: int
    log: Annotated[list, operator.add]

class Count(TypedDict):
    n: int

def greet(state):
    return {"messages": [AIMessage("hello [b]", id="a")], "log": [f"item {i}" for i in range(150)], "n": 1}

def double(state):
    return {"n": state["n"] * 2, "log": ["doubled"]}

inner = StateGraph(Count).add_node("add", lambda state: {"n": state["n"] + 5}).add_edge(START, "add")
graph = StateGraph(State).add_sequence([greet, double, ("inner", inner.compile())]).add_edge(START, "greet")
"""


def open_graph(tmp_path, source=GRAPH, size=(100, 30)):
    (tmp_path / "mine.py").write_text(source)
    return open_screen(f"{tmp_path}/mine.py:graph", input={"messages": []}, size=size)


async def until_branch(screen, count, phase="finished"):
    return await screen.until(lambda view: len(view.branches) == count and view.phase == phase and view.at_head)


async def go_to(screen, node):
    screen.bench.state.cursor.go_to(next(each.entry.id for each in screen.view.line if node in each.flow.nodes))
    await screen.settle()


async def select(screen, *path):
    await screen.press("2")
    screen.bench.inspector.tab.reveal(path)
    assert screen.bench.inspector.selection.path == path


async def test_approve_go_back_veto_and_compare_the_branches():
    async with open_screen(input={"question": "Why is the light orange when I try to connect?"}) as screen:
        await screen.until_dialog(ReviewDialog)
        await screen.press("a")
        approved = await screen.until_phase("finished")
        await screen.press("f", "n")
        assert "review and every node after it will run again, with their side effects" in screen.words()
        assert "it was told approve" in screen.words()
        await screen.press("n")
        await screen.until_dialog(ReviewDialog)
        await screen.press("v")
        vetoed = await until_branch(screen, 2)
        assert (vetoed.step.values["status"], vetoed.reasons) == ("vetoed", ("original", "answer veto"))
        assert "answer veto ╰" in screen.text(screen.bench.history)

        await screen.press("down", "pagedown", "pagedown")
        assert "sources replaced: 2 → 0 items" in screen.text(), screen.text()
        assert not [
            line
            for line in screen.text(screen.bench.inspector).splitlines()
            if line.strip("│ ").startswith("no reducer")
        ]

        await screen.press("left_square_bracket")
        assert screen.view.step == approved.step
        await screen.press("m", "right_square_bracket")
        assert ((), "review", "generate") in screen.view.marks.other
        assert ((), "review", "veto") in screen.view.marks.taken
        await screen.press("d")
        view = await screen.until(lambda view: view.step.nodes == view.comparison.other.nodes == ("review",))
        assert view.comparison.split_id == view.step.id
        assert any("- approve" in line and "│ + veto" in line for line in screen.text().splitlines())

        await screen.press("slash", *"generate")
        await screen.until_text("branch 1 · step")
        await screen.press("enter")
        assert screen.view.branch == 0
        await screen.press("M")
        assert screen.view.comparison is None


async def test_edits_are_previewed_checked_and_only_then_stored(tmp_path, monkeypatch):
    async with open_graph(tmp_path) as screen:
        await screen.until_phase("finished")
        await go_to(screen, "greet")
        await select(screen, "n")
        await screen.press("e", "backspace", *'"3"', "enter")
        await screen.until_text("valid integer")
        await screen.press("backspace", "enter")
        await screen.until_text("not JSON")
        assert screen.dialog.query_one("TextArea").text == '"3'

        monkeypatch.delenv("VISUAL", raising=False)
        monkeypatch.setenv("EDITOR", "false")
        await screen.press("ctrl+o")
        assert "status 1" in screen.text()
        assert screen.dialog.query_one("TextArea").text == '"3'
        monkeypatch.setenv("EDITOR", f"""{sys.executable} -c 'import sys; open(sys.argv[1], "w").write("30")'""")
        await screen.press("ctrl+o")
        await screen.until_text("1 → 30")
        await screen.press("enter")
        await screen.until_dialog(ForkDialog)
        await screen.press("escape", "e")  # A fork that is put off keeps its text.
        await screen.until_text("1 → 30")
        await screen.press("enter")
        await screen.until_dialog(ForkDialog)

        await screen.press("e")
        await screen.until_dialog(FieldsDialog)
        await screen.press("space", "down", "enter")
        await screen.until_dialog(EditDialog)
        await screen.type("!")
        await screen.until_text("1 replaced by id")
        await screen.press("enter")
        await screen.until_dialog(ForkDialog)
        await screen.press("e", "down", "down", "enter")
        await screen.until_dialog(EditDialog)
        await screen.click("Append")
        await screen.type("mine")
        await screen.until_text("+1 item (150 → 151)")
        await screen.press("enter")
        await screen.until_dialog(ForkDialog)
        assert len(screen.view.branches) == 1

        await screen.press("s")
        assert (await until_branch(screen, 2, "held")).step.entry.kind in ("update", "fork")
        await screen.press("f")
        assert "The run that is going now stops first." in screen.words()
        await screen.press("enter")
        values = (await screen.until_phase("finished")).step.values
        assert (values["n"], values["log"][-3:]) == (65, ["item 149", "mine", "doubled"])
        assert [(each.name, each.fields["content"]) for each in values["messages"]] == [("AIMessage", "hello [b]!")]

        await go_to(screen, "add")
        await screen.press("e")
        assert "cannot fork inside the subgraph inner" in screen.words()
        await screen.pilot.resize_terminal(40, 10)
        await screen.until_text("Replay, and run on")
        await screen.press("enter")
        assert (await until_branch(screen, 3)).step.values == values


async def test_fix_the_node_and_rerun_in_two_keys(tmp_path):
    source = tmp_path / "mine.py"
    async with open_graph(tmp_path, GRAPH.replace("* 2", "/ 0")) as screen:
        failed = await screen.until_phase("failed")
        breakpoint = Breakpoint("before", ("unreached",))
        screen.bench.state.control.toggle_breakpoint(breakpoint)

        source.write_text(GRAPH + "def broken(:")
        await screen.until_text("source changed")
        await screen.press("R", "enter")
        await screen.until_text("old code runs")
        assert any("SyntaxError" in notice for notice in screen.notices)
        assert screen.view.line == failed.line
        await screen.press("R")
        assert "runs the old code" in screen.words()
        await screen.press("enter")
        view = await screen.until(lambda view: view.phase == "failed" and view.step.entry.kind == "fork")
        assert "ZeroDivisionError" in view.failure.message

        source.write_text(GRAPH)
        await screen.press("R", "enter")
        assert (await screen.until_phase("finished")).step.values["n"] == 7

        await go_to(screen, "double")
        before = screen.view
        source.write_text(GRAPH.replace('("inner", inner.compile())', '("last", lambda state: {"n": -1})'))
        await screen.press("r")
        view = await screen.until(lambda view: "last" in view.topology.nodes)
        assert (view.thread_id, view.step.id, view.breakpoints) == (before.thread_id, before.step.id, (breakpoint,))
        assert "Reloaded. New: last. Gone: inner." in screen.notices
        await screen.press("end")
        assert (screen.view.step.nodes, screen.view.step.values["n"]) == (("inner",), 7)

        await go_to(screen, "double")
        await screen.press("R", "enter")
        view = await until_branch(screen, 2)
        assert view.reasons == ("original", "replay on new code")
        assert (view.step.values["n"], "inner" in view.topology.nodes) == (-1, False)


async def test_a_held_run_goes_on_with_reloaded_code(tmp_path):
    async with open_graph(tmp_path) as screen:
        await screen.until_phase("finished")
        await go_to(screen, "greet")
        await screen.press("f", "s")
        held = await until_branch(screen, 2, "held")
        (tmp_path / "mine.py").write_text(GRAPH.replace("* 2", "* 100"))
        await screen.press("r")
        view = await screen.until(lambda view: view.phase == "unfinished" and view.loading.state == "ready")
        assert view.step.id == held.step.id
        await screen.press("c")
        assert (await screen.until_phase("finished")).step.values["n"] == 105


async def test_blame_pin_search_and_copy():
    async with open_screen(session_of(GRAPH), input={"messages": []}, size=(100, 30)) as screen:
        await screen.until_phase("finished")
        await screen.press("1", "y")
        assert json.loads(screen.app.clipboard)["n"] == 7

        await screen.press("p", "down", "enter")
        await screen.until_text("n 7 ▁▂█")
        await select(screen, "log", 120)
        await screen.press("y", "w")
        assert screen.app.clipboard == "item 120"
        await screen.until_dialog(WhyDialog)
        await screen.until_text("Written by greet at step 1")
        await screen.until_text("double · +1 item (150 → 151)")
        await screen.press("enter")
        assert screen.view.step.nodes == ("greet",)
        await screen.until_text(" n 1 ")
        await screen.click("×", within=screen.bench.inspector.query_one("PinBar"))
        assert screen.view.pins == ()

        await screen.press("end", "slash", *"ITEM 149", "enter")
        await screen.until(lambda _: (selection := screen.bench.inspector.selection) and selection.path == ("log", 149))
        assert screen.view.step.nodes == ("greet",)
        await screen.press("slash", *"[b]")
        await screen.until_text("messages[0].content  hello [b]")
        await screen.type("?")
        await screen.until_text("0 matches")


def test_a_sparkline_takes_any_number():
    assert sparkline([0, 1, 7, 3]) == "▁▂█▄"
    assert sparkline([5, 5]) == "▁▁"
    assert sparkline([-1.7e308, float("nan"), 10**400, 1.7e308]) == "▁  █"
