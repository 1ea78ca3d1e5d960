"""The conversation, the graph and the history of agents with middleware and subagents."""

import re
from contextlib import asynccontextmanager
from copy import copy
from dataclasses import replace

from langchain.agents.middleware import before_model

from backedge.tui.dialogs.call import CallDialog
from support.agents import asking, foreman
from support.asking import session_on
from support.screen import example_session, open_screen

ASKED = asking("Explain large uploads and prices")


@asynccontextmanager
async def finished(session, given, size):
    async with open_screen(session, input=given, size=size) as screen:
        await screen.until(lambda view: view.phase in ("finished", "failed") and not view.scanning)
        await screen.settle()
        yield screen


def researched(size):
    return finished(example_session("research"), ASKED, size)


def asked(text, size=(80, 24), *middleware):
    return finished(session_on(foreman(*middleware)), asking(text), size)


def selected(screen):
    return " ".join(line for line in screen.text(screen.bench.inspector.tab).splitlines() if line.startswith("▌"))


async def test_a_run_opens_on_its_answer_beside_model_and_tools():
    async with asked("How many?") as screen:
        bench, text = screen.bench, screen.text()
        assert (screen.view.step.nodes, screen.view.at_end) == (("model",), True)
        assert re.search(r"Planks.*• oak has 3.*• elm has 5", selected(screen))
        assert re.search("(?s)▸ counter · oak.*→ oak has 3 planks", text)
        assert "count(" not in text
        assert "messages +1 message (4 → 5) by add_messages" in text
        assert "next: END, after 3 hooks" in text
        assert re.findall("[A-Za-z]+", screen.text(bench.inspector).splitlines()[1]) == [
            *("Diff", "State", "Conversation", "Node", "Store", "Findings")
        ]
        assert [box.path[0] for box in bench.graph.drawing.boxes] == ["__start__", "model", "tools", "__end__"]
        assert {route.key[1:] for route in bench.graph.drawing.routes} == {
            *(("__start__", "model"), ("model", "tools"), ("tools", "model"), ("model", "__end__"))
        }
        assert ("model ◇5" in text, bench.graph.region.width < 30) == (True, True)
        assert re.findall(r"[a-z]+", screen.text(bench.history).splitlines()[2]) == ["turn", "model", "tools", "model"]
        assert bench.history.size.height == 2

        for key, shown in (("right", "[model]"), ("home", "[turn 1]"), ("end", "[model]")):
            await screen.press(key)
            assert shown in screen.text(bench.history)

        await screen.press("h")
        assert len(bench.graph.drawing.boxes) == 9
        await screen.press("home")
        assert "[input]─ START" in screen.text(bench.history)


async def test_a_hook_appears_once_it_changes_the_conversation_or_the_route():
    @before_model(can_jump_to=["end"])
    def refuse(state, runtime):
        return {"jump_to": "end"}

    async with asked("say ann@example.com", (140, 40), refuse) as screen:
        hooks = ["PIIMiddleware[email].before_model", "refuse.before_model"]
        assert [node for node in screen.view.drawn.nodes if "." in node] == hooks
        assert ((), hooks[1], "__end__") in screen.view.marks.lit
        assert "rewrote the human message: say [REDACTED_EMAIL]" in screen.text()


async def test_an_edit_is_a_diff_and_keys_jump_between_turns():
    async with asked("edit", (100, 40)) as screen:
        assert re.search(
            r'edit_file\(file_path="/stock.md"\) → edited.*\n.*# Stock.*\n.*- oak: 2.*\n.*\+ oak: 3', screen.text()
        )
        screen.bench.state.control.begin(asking("say <b>[red]hi\x1b[2J"), same_thread=True)
        await screen.until(lambda view: len(view.conversation.calls) == 4 and view.phase == "finished")
        assert "model  <b>[red]hi\\x1b[2J" in selected(screen)
        for key, turn in (("{", 2), ("{", 1), ("}", 2)):
            await screen.press(key)
            assert f"[turn {turn}]" in screen.text(screen.bench.history)
            assert ("you    edit" in selected(screen)) == (turn == 1)


async def test_a_failed_run_opens_on_its_error_inside_the_subagent():
    async with asked("fail", (140, 40)) as screen:
        assert """count(wood="ash") ✗ KeyError: 'ash'""" in selected(screen)
        assert "Graph › counter" in screen.text()

        # The store may have all of a run before the word that it has ended arrives.
        tab, view = screen.bench.inspector.tab, replace(screen.view, conversation=copy(screen.view.conversation))
        tab.show(replace(view, phase="running"))
        assert tab.item.name == "counter"
        tab.show(view)
        assert tab.item.error == "KeyError: 'ash'"


async def test_a_stored_run_plays_from_its_start():
    async with researched((80, 24)) as screen:
        await screen.press("minus", "minus", "minus", "minus", "minus")
        await screen.burst("space", "space")
        assert screen.view.position <= 1
        await screen.press("end")
        assert screen.view.step.nodes == ("model",)


async def test_the_header_says_when_its_figures_are_not_the_whole_runs():
    async with researched((200, 30)) as screen:
        assert f"finished · {screen.view.run_usage}" in screen.text(screen.bench.header)
        await screen.press("left")
        assert f"to here: {screen.view.run_usage}" in screen.text(screen.bench.header)
        screen.app.state.cursor.seek(max(at for at, each in enumerate(screen.view.line) if each.entry.ns))
        await screen.until_text("before tools: ")


async def test_the_conversation_and_the_history_follow_each_other():
    async with researched((140, 50)) as screen:
        inspector = screen.bench.inspector
        await screen.press("left", "left")
        assert "asks research ×2" in selected(screen)
        await screen.press("right", "j", "right", "right", "right")
        assert "look_up(topic=" in selected(screen)

        other = "large uploads" if "prices" in selected(screen) else "prices"  # Either may have started first.
        await screen.press("u")
        await screen.click(f'look_up(topic="{other}")', inspector.tab)
        assert (screen.view.step.entry.namespace, screen.view.step.nodes) == (("tools",), ("tools",))
        assert f"researcher · {other} › tools" in screen.text(inspector)
        await screen.press("4")
        assert "def look_up" in screen.text(inspector)
        assert "ToolNode" not in screen.text(inspector)

        await screen.press("3", "right", "enter")
        await screen.until_dialog(CallDialog)
        assert "since its last call 3 messages added, 1 message removed" in screen.words()
        await screen.press("escape", "4")
        assert "middleware brief" in screen.text(inspector)

        await screen.press("3", "k", "u")
        assert "look_up(" not in screen.text(inspector)


async def test_a_match_in_a_prompt_opens_its_call():
    async with researched((80, 24)) as screen:
        await screen.press("slash", *"Give each topic")
        await screen.until_text("1 match")
        await screen.press("enter")
        await screen.until_dialog(CallDialog)
        assert "Call 1 · model scripted" in screen.words()


async def test_the_conversation_that_grew_live_is_the_one_that_is_read_afterwards():
    def told(view):
        return [(each.key, each.number, each.text) for each in view.conversation.walk()]

    async with open_screen(example_session("research"), size=(140, 50)) as screen:
        await screen.press("ctrl+s")
        await screen.until(lambda view: view.phase == "held" and view.step is not None)
        while not screen.view.conversation.calls:
            shown = screen.view.step.id
            await screen.press("s")
            await screen.until(
                lambda view, id_=shown: view.step.id != id_ and view.phase == "held" and not view.scanning
            )
        assert screen.text(screen.bench.inspector.tab).count("no result") == 3
        await screen.press("c")
        view = await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        assert screen.text(screen.bench.inspector.tab).count("▸ researcher · ") == 3
    async with open_screen(example_session("research"), thread_id=view.thread_id, size=(140, 50)) as screen:
        assert told(await screen.until(lambda view: view.phase == "finished" and not view.scanning)) == told(view)
