"""Reusing, marking, answering and trying calls, with the keys."""

import re
import shlex
from contextlib import asynccontextmanager

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.types import Command

from backedge.model import Call
from backedge.service.opening import run_session
from backedge.service.session import Session
from backedge.sources.address import open_database
from backedge.tui.dialogs.call import CallDialog
from backedge.tui.dialogs.fork import ForkDialog
from backedge.tui.dialogs.text import TextDialog
from backedge.tui.dialogs.trial import TrialDialog
from support import cli
from support.asking import session_on
from support.replaying import asks, chain, chat
from support.screen import open_screen
from support.warm import python_command
from support.watching import write_program


@asynccontextmanager
async def finished(graph, given=None, **options):
    async with open_screen(session_on(graph), input=given or {"topic": "tides"}, **options) as screen:
        await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        yield screen


async def branch(screen, *keys):
    """Presses the keys that confirm a fork, and waits for its end."""
    count = len(screen.view.branches)
    await screen.press(*keys)
    return await screen.until(lambda view: len(view.branches) > count and view.phase == "finished" and view.at_end)


async def whole_call(screen):
    await screen.until(lambda view: not view.scanning)
    await screen.press("enter")
    await screen.until_dialog(CallDialog)
    words = screen.words()
    await screen.press("escape")
    return words


async def rewrite(screen, text):
    await screen.until_dialog(TextDialog)
    screen.dialog.query_one("TextArea").text = text
    await screen.press("ctrl+s")


async def test_a_rerun_says_what_it_will_reuse_and_marks_each_call(server):
    async with finished(chain(plan=asks("Plan"), write=asks("Write"))) as screen:
        out = screen.view.step.values["out"]
        await screen.press("left", "R")
        assert "Reused if their requests are unchanged: 2 model calls, for 220 tokens." in screen.words()
        assert "plan and every node after it will run again, with any side effects" in screen.words()
        assert (await branch(screen, "enter")).step.values["out"] == out
        await screen.until(lambda _: "Reused 2 calls, which saved 220 tokens, and made 0." in screen.notices)
        await screen.press("3")
        assert re.search("= model.*−110", screen.text())
        assert "= reused · 110 tokens saved" in await whole_call(screen)
        assert len(server.requests) == 2

        await screen.press("a")
        assert "⚑ model" in screen.text()
        await screen.press("left", "R")
        assert "Made in any case: gpt-test (marked)." in screen.words()
        await branch(screen, "enter")
        assert "● made: it was to be made again" in await whole_call(screen)
        assert [each["messages"][0]["content"] for each in server.requests[2:]] == ["Write"]

        await screen.press("left", "R")
        await branch(screen, "a")
        assert (len(server.requests), screen.view.marked) == (5, frozenset())


async def test_a_tools_result_and_a_reply_are_replaced_by_hand(server):
    graph = create_agent(chat(), [tool("weather", description="Forecasts.")(lambda: "rain")])
    async with finished(graph, {"messages": ["call weather {}"]}) as screen:
        await screen.press("left", "3", "A")
        await rewrite(screen, "snow")
        assert "weather in tools gets your answer, and is not called." in screen.words()
        await branch(screen, "enter")
        assert server.requests[-1]["messages"][-1]["content"] == "snow"

        await screen.press("A")
        await rewrite(screen, '{"content": 1}')
        assert "A reply is written as" in screen.words()
        await rewrite(screen, '{"content": "By hand."}')
        view = await branch(screen, "enter")
        assert view.step.values["messages"][-1].fields["content"] == "By hand."
        assert "✎ answered by hand" in await whole_call(screen)
        assert len(server.requests) == 3


async def try_another_prompt(screen):
    await screen.until_dialog(TrialDialog)
    for keys, text in (
        (["enter"], "gpt-other"),
        (["down", "enter"], '{"temperature": 0.5}'),
        (["down", "enter"], "Hey"),
    ):
        await screen.press(*keys)
        await rewrite(screen, text)
    await screen.press("s")
    await screen.until_text("Tried on gpt-other")
    assert any("Reply 1 here" in line and "Reply 2 here" in line for line in screen.text().splitlines())


TRIED = {"model": "gpt-other", "temperature": 0.5, "messages": [{"role": "user", "content": "Hey"}]}


async def test_a_call_is_tried_beside_its_recording_and_the_run_goes_on_from_the_new_reply(server):
    async with finished(chain(ask=asks("Hi", top_p=0.9))) as screen:
        await screen.press("3", "C")
        await try_another_prompt(screen)
        assert server.requests[-1] == TRIED | {"stream": False, "path": "/v1/chat/completions"}
        assert len(screen.view.branches) == 1
        await screen.press("u")
        assert (await branch(screen, "enter")).step.values["out"] == ["Reply 2 here"]
        assert len(server.requests) == 2


async def test_a_route_that_a_command_chose_is_one_key_further_back():
    graph = chain(first=lambda _: 1).add_node("decide", lambda _: Command(goto="last")).add_node("last", lambda _: {})
    async with finished(graph.add_edge("first", "decide")) as screen:
        await screen.press("R")
        assert "Go back to decide, whose Command chose this route" in screen.words()
        await screen.press("b")
        assert "Rerun decide from" in screen.words()


APP = """
    from pathlib import Path
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, StateGraph

    with Path("starts").open("a") as log:
        log.write(".")
    builder = StateGraph(dict).add_node("ask", lambda _: {"said": ChatOpenAI(model="gpt-test").invoke("Hi").text})
    builder.add_edge(START, "ask").compile().invoke({})
"""


async def test_a_commands_thread_runs_it_again_only_once_that_is_confirmed(server, tmp_path):
    write_program(tmp_path / "app.py", APP)
    command = python_command("app.py")
    cli.backedge("record", "--", *command, cwd=tmp_path, fresh=True)
    (thread,) = cli.json_lines("threads")
    async with open_screen(Session(open_database(None)), thread_id=thread["thread_id"], size=(140, 40)) as screen:
        await screen.until_phase("finished")
        await screen.burst("R", "enter", "c")
        assert isinstance(screen.dialog, ForkDialog)
        assert f"$ {shlex.join(command)}".replace(" ", "") in screen.words().replace(" ", "")
        assert (tmp_path / "starts").read_text() == "."

        await screen.press("escape", "3", "C", "c")
        await try_another_prompt(screen)
        assert server.requests[-1].items() >= TRIED.items()
        await screen.press("escape", "R", "c")
    async with open_screen(screen.app.return_value) as screen:
        view = await screen.until(lambda view: view.phase == "finished" and view.watched.exit_status == 0)
        assert (view.step.values, view.step.noted(Call)[0].replay.reuse) == (
            {"__root__": {"said": "Reply 1 here"}},
            "exact",
        )
    assert (len(server.requests), (tmp_path / "starts").read_text(), len(cli.json_lines("threads"))) == (2, "...", 2)


async def test_keys_typed_ahead_cannot_move_to_a_choice_and_run_a_command(server, tmp_path):
    write_program(tmp_path / "app.py", APP)
    cli.backedge("record", "--", *python_command("app.py"), cwd=tmp_path, fresh=True)
    (thread,) = cli.json_lines("threads")
    async with open_screen(Session(open_database(None)), thread_id=thread["thread_id"]) as screen:
        await screen.until_phase("finished")
        await screen.burst("R", "down", "enter")
        assert screen.app.return_value is None
        assert isinstance(screen.dialog, ForkDialog)
        await screen.press("enter")
    screen.app.return_value.close()


SHOP = """
    from pathlib import Path
    from langchain_core.tools import tool
    from langgraph.graph import START, StateGraph

    RATE = 2

    def ran(name):
        with Path(__file__).with_name("ran").open("a") as log:
            log.write(f"{name} ")

    @tool
    def refund() -> str:
        "Refunds."
        return ran("refund") or "done"

    @tool
    def price() -> int:
        "Prices."
        return ran("price") or RATE

    @tool
    def connect() -> object:
        "Gives what no recording can."
        return object()

    def shop(state):
        late = tool("late", description="Is built as the node runs.")(lambda: ran("late"))
        return {"out": [each.invoke({}) for each in (refund, price, late)], "is_open": bool(connect.invoke({}))}

    graph = StateGraph(dict).add_node(shop).add_edge(START, "shop").compile()
    if __name__ == "__main__":
        graph.invoke({})
"""


async def test_a_forks_dialog_lists_the_tools_that_will_run_and_switches_them(tmp_path):
    app, log = write_program(tmp_path / "shop.py", SHOP), tmp_path / "ran"
    async with open_screen(run_session(f"{app}:graph"), input={"topic": "tides"}) as screen:
        await screen.until(lambda view: view.phase == "finished" and not view.scanning)
        app.write_text(app.read_text().replace("RATE = 2", "RATE = 30"))
        log.write_text("")
        await screen.press("R")
        await screen.until_dialog(ForkDialog)
        assert "● price runs: its helpers or values changed ● connect runs: the object that it gave" in screen.words()
        assert "? late runs if it has changed = refund reused, unless" in screen.words()
        assert "reloaded first" not in screen.words()
        await branch(screen, "enter")
        assert log.read_text() == "price "

        app.write_text(app.read_text().replace("RATE = 30", "RATE = 400"))
        await screen.press("R")
        await screen.until_dialog(ForkDialog)
        await screen.press("t", "enter", "down", "enter")
        assert "No recorded result can stand in for it." in screen.words()
        await screen.press("down", "down", "enter")
        assert ("= price reused even if" in screen.words(), "● refund runs: marked" in screen.words()) == (True, True)
        view = await branch(screen, "c")
        assert (view.step.values["__root__"]["out"], log.read_text()) == (["done", 30, None], "price refund ")


async def test_a_commands_tools_are_switched_too(tmp_path):
    write_program(tmp_path / "shop.py", SHOP)
    cli.backedge("record", "--", *python_command("shop.py"), cwd=tmp_path, fresh=True)
    (thread,) = cli.json_lines("threads")
    write_program(tmp_path / "shop.py", SHOP.replace('"done"', '"paid"').replace("RATE = 2", "RATE = 30"))
    async with open_screen(Session(open_database(None)), thread_id=thread["thread_id"]) as screen:
        await screen.until_phase("finished")
        await screen.press("R")
        assert "? refund runs if it has changed ? price runs if it has changed" in screen.words()
        await screen.press("t", "down", "enter", "c")
    async with open_screen(screen.app.return_value) as screen:
        await screen.until(lambda view: view.phase == "finished" and view.watched.exit_status == 0)
    assert (tmp_path / "ran").read_text() == "refund price late price "
