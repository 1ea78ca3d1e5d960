"""Seeded random keys, clicks and sizes on agents with subagents, and what becomes of an internal error."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from backedge.project.error_log import log_path
from backedge.service.session import Session
from backedge.service.watching import watch_session
from backedge.sources.address import open_database
from backedge.tui.panels.history import HistoryPane
from support.agents import asking, foreman
from support.asking import session_on
from support.monkey import monkey
from support.rounds import ROUNDS
from support.running import running
from support.screen import WatchedApp, open_screen
from support.warm import python_command
from support.watching import write_program

TURNS = [asking(text) for text in ("How many?", "edit", "say # 見出し\n\n| a |\n|---|\n| ann@example.com |", "fail")]
RERUNS = ("f", "R", "a", "A", "C", "e")
"""These offer to run a watched command again, which ends the screen."""
CHAT = f"""
    import sys
    sys.path.append({str(Path(__file__).parents[1])!r})
    from support.agents import asking, foreman
    agent = foreman()
    for text in ("How many?", "edit"):
        for message, _ in agent.stream(asking(text), stream_mode="messages"):
            print(f"\\x1b[1;32m{{message.text}}\\x1b[0m 見出し" * 3)
    while True:
        agent.invoke(asking("say " + input("you> ")))
"""


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("kind", ["live", "stored", "foreign", "watched"])
async def test_no_key_at_any_size_is_an_internal_error(kind, seed, tmp_path, monkeypatch):
    options = {"thread_id": "t"}
    if kind == "live":
        session, options = session_on(foreman()), {"input": TURNS[0], "delay": 0.05}
    elif kind == "watched":
        session, options = watch_session(python_command(write_program(tmp_path / "chat.py", CHAT))), {"loaded": False}
    elif kind == "stored":
        with running(foreman()) as rig:
            for each in TURNS:
                rig.start(each)
        session = Session(open_database(None))
    else:
        with closing(sqlite3.connect(tmp_path / "theirs.db", check_same_thread=False)) as connection:
            graph = foreman().copy({"checkpointer": SqliteSaver(connection)})
            for each in TURNS[:-1]:
                graph.invoke(each, {"configurable": {"thread_id": "t"}})
        session = Session(open_database(str(tmp_path / "theirs.db")))
    monkeypatch.setenv("VISUAL", "true")
    monkeypatch.chdir(tmp_path)
    async with open_screen(session, **options) as screen:
        await screen.until(lambda view: kind != "watched" or view.step)
        await monkey(screen, random.Random(f"{kind} {seed}"), 80, RERUNS if kind == "watched" else ())
    assert not log_path().exists(), log_path().read_text()


async def test_an_internal_error_names_the_log_that_has_its_whole_traceback(monkeypatch):
    def fail(*_):
        raise ValueError("The key is hush-hush-1234567890")

    monkeypatch.setenv("SHOP_API_KEY", "hush-hush-1234567890")
    async with open_screen(session_on(foreman()), input=TURNS[1]) as screen:
        await screen.until_phase("finished")
        with monkeypatch.context() as patch:
            patch.setattr(HistoryPane, "show", fail)
            await screen.press("left")
        await screen.settle()
        notice, logged = screen.notices[0], log_path().read_text()
        screen.notices.clear()
    assert f"{log_path()}\nValueError: The key is" in notice
    assert all(f"in {function}\n" in logged for function in ("_guarded", "_show", "show", "fail"))
    assert "hush-hush" not in notice + logged
    assert log_path().stat().st_mode & 0o077 == 0


async def test_an_error_that_ends_the_screen_is_logged_too(capsys):
    async def crash():
        app = WatchedApp(session_on(foreman()))
        async with app.run_test() as pilot:
            app.bench.call_later(lambda: 1 / 0)
            await pilot.pause()

    with pytest.raises(ZeroDivisionError):
        await crash()
    assert "in <lambda>" in log_path().read_text()
    assert "Internal error, please report it with the traceback in" in capsys.readouterr().err
