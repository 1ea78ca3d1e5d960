"""Stepping through a user's own graph."""

import os
import sys

from backedge.tui.dialogs.call import CallDialog
from backedge.tui.features.breakpoints import BreakpointsDialog
from support.processes import write_graph
from support.screen import open_screen
from support.terminal import Terminal

WIDE = (140, 40)
TEAM = """
    from langgraph.types import Send

    class Inner(TypedDict):
        n: int

    class Outer(State, Inner):
        pass

    def draft(state):
        return {"n": 1}

    def polish(state, runtime):
        runtime.store.put(("notes",), "last", {"said": "[bold]polished"})
        return {"n": 2}

    def fetch(state):
        print("fetching", state["page"])
        return {"log": [state["page"]]}

    def spread(state):
        return [Send("fetch", {"page": page}) for page in "ab"]

    writer = StateGraph(Inner).add_sequence([draft, polish]).add_edge(START, "draft").compile()
    graph = StateGraph(Outer).add_sequence([first, ("writer", writer)]).add_node(fetch).add_edge(START, "first")
    graph.add_conditional_edges("writer", spread)
"""
CHAT = """
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.graph import MessagesState

    def look(state):
        calls = [{"id": name, "name": "weather", "args": {"city": name}} for name in ("Oslo", "Lima")]
        results = [ToolMessage("warm", tool_call_id="Lima"), ToolMessage("cold", tool_call_id="Oslo")]
        return {"messages": [AIMessage("", tool_calls=calls), *results]}

    def answer(state):
        reply = GenericFakeChatModel(messages=iter(["Take a coat"])).invoke(state["messages"])
        open(GATE).read()
        return {"messages": [reply]}

    graph = StateGraph(MessagesState).add_sequence([look, answer]).add_edge(START, "look")
"""


async def open_tab(screen, title):
    await screen.press(str([tab.TITLE for tab in screen.bench.inspector.tabs].index(title) + 1))
    return screen.text(screen.bench.inspector)


async def until_held_before(screen, *path):
    await screen.until(
        lambda view: view.phase == "held" and view.step and (*view.step.entry.namespace, *view.step.next) == path
    )


async def test_breakpoints_subgraphs_and_parallel_tasks(tmp_path):
    async with open_screen(f"{write_graph(tmp_path / 'app.py', TEAM)}:graph", size=WIDE) as screen:
        await screen.click("writer", within=screen.bench.graph)
        assert (screen.bench.graph.selected, screen.view.breakpoints) == (("writer",), ())
        await screen.click("writer", within=screen.bench.graph, times=2)
        await screen.press("B")
        await screen.until_dialog(BreakpointsDialog)
        await screen.type("before fetsh if n")
        await screen.press("enter")
        assert "Did you mean fetch?" in screen.text()
        await screen.press("ctrl+u")
        await screen.type("if n == 2")
        await screen.press("enter")
        assert list(map(str, screen.view.breakpoints)) == ["before writer", "if n == 2"]

        screen.bench.state.control.begin({"log": []})
        await until_held_before(screen, "writer")
        screen.bench.switch_to("thread")
        await screen.press("i")
        await until_held_before(screen, "writer", "draft")
        assert "polish" in screen.text(screen.bench.graph)
        assert ("writer",) in screen.view.marks.current
        assert ((), "first", "writer") in screen.view.marks.taken
        await screen.press("s")
        await until_held_before(screen, "writer", "polish")
        await screen.press("o")
        await screen.until(lambda view: "if n == 2" in view.reason)
        await screen.press("c")
        await until_held_before(screen, "fetch", "fetch")
        source = await open_tab(screen, "Node")
        assert "router of writer" in source
        assert "def spread(state):" in source
        await screen.press("c")
        await screen.until_phase("finished")

        tasks = await open_tab(screen, "Node")
        assert tasks.index('input {page: "a"}') < tasks.index('wrote log ["a"]') < tasks.index('input {page: "b"}')
        assert "fetching b" in await open_tab(screen, "Node")
        await open_tab(screen, "Store")
        await screen.until_text('last {said: "[bold]polished"}')


async def test_a_conversation_streams_and_pairs_calls_with_results(tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    file = write_graph(tmp_path / "app.py", CHAT.replace("GATE", repr(str(gate))))
    async with open_screen(str(file), size=WIDE, stream=True, input={"messages": [("user", "Coat?")]}) as screen:
        await screen.until(lambda view: view.streaming == (("answer", "Take a coat"),) and view.step.nodes == ("look",))
        await screen.until_text("Take a coat▌")
        said = ['weather(city="Lima") → warm', 'weather(city="Oslo") → cold', "Take a coat▌"]
        assert sorted(said, key=screen.text().index) == said
        gate.write_text("")
        await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        await screen.press("enter")
        await screen.until_dialog(CallDialog)
        calls = screen.words()
        assert (
            calls.index("reply") < calls.index("Take a coat") < calls.index("prompt 4 messages") < calls.index("Coat?")
        )


async def test_a_failure_is_marked_opened_in_the_editor_and_retried(tmp_path, monkeypatch):
    flag, arguments = tmp_path / "mended", tmp_path / "arguments"
    source = f"def second(state):\n    open({str(flag)!r})\ngraph = chain(first, second)"
    file = write_graph(tmp_path / "app.py", source)
    (tmp_path / "editor.py").write_text(f"import sys; open({str(arguments)!r}, 'w').write(' '.join(sys.argv[1:]))")
    monkeypatch.setenv("VISUAL", f"{sys.executable} {tmp_path / 'editor.py'}")
    async with open_screen(str(file), size=WIDE, input={"log": []}) as screen:
        await screen.until_phase("failed")
        assert "✗ second" in screen.text(screen.bench.graph)
        line = file.read_text().splitlines().index("def second(state):") + 1
        assert f"{line + 1}✗    open(" in await open_tab(screen, "Node")
        await screen.press("O")
        assert arguments.read_text() == f"+{line} {file}"
        flag.touch()
        await screen.press("c")
        await screen.until_phase("finished")


async def test_stop_ends_a_hung_node_whose_prints_are_shown(tmp_path):
    source = """
        import threading

        def second(state):
            print("stuck here")
            threading.Event().wait()

        graph = chain(first, second)
    """
    async with open_screen(str(write_graph(tmp_path / "app.py", source)), input={"log": []}) as screen:
        await screen.until(lambda view: ("second",) in view.running)
        await open_tab(screen, "Node")
        await screen.until_text("stuck here")
        await screen.press("x")
        assert (await screen.until_phase("unfinished")).step.next == ("second",)


def test_pdb_takes_the_terminal_and_gives_it_back(tmp_path):
    source = "def second(state):\n    breakpoint()\n    return {'log': ['second']}\ngraph = chain(first, second)"
    with Terminal("run", str(write_graph(tmp_path / "app.py", source)), "--input", "{}", "--pace", "0") as terminal:
        terminal.expect("(Pdb)")
        terminal.send("p state['log'][0].upper()\n")
        terminal.expect("'FIRST'")
        terminal.send("c\n")
        terminal.expect("finished")
        terminal.send("q")
        assert terminal.wait() == 0
        assert terminal.is_restored


async def test_a_node_named_by_an_enum_is_shown_running(tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    source = f"""
    import enum
    Step = enum.Enum("Step", {{"TEAM": "team", "WAIT": "wait"}}, type=str)
    team = StateGraph(State).add_node(Step.WAIT, lambda _: {{"log": [open({str(gate)!r}).read()]}})
    team.add_edge(START, Step.WAIT)
    graph = StateGraph(State).add_node(Step.TEAM, team.compile()).add_edge(START, Step.TEAM)
    """
    async with open_screen(f"{write_graph(tmp_path / 'app.py', source)}:graph", input={"log": []}) as screen:
        await screen.until(lambda view: view.running.get(("team", "wait")))
        assert "Step." not in screen.text()
        gate.write_text("done")
        await screen.until_phase("finished")
