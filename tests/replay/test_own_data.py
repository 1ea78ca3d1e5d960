"""A command that is run again leaves the program's own checkpoints and store alone, and does not depend on them."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import psycopg
import pytest

from support import cli
from support.watching import write_program

CHAT = """
    import asyncio, dataclasses, operator, sqlite3, sys
    from contextlib import nullcontext
    from typing import Annotated, TypedDict
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    @dataclasses.dataclass
    class Line:
        text: str

    class State(TypedDict):
        log: Annotated[list, operator.add]

    def reply(state):
        return {"log": [Line(f"{len(state['log'])} after {state['log'][0].text}")]}

    def ask(state):
        return {"log": [Line(interrupt("First?") + interrupt("Second?"))] if state["log"][-1].text == "ask" else []}

    inner = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
    builder = StateGraph(State).add_node("inner", lambda state: {"log": inner.invoke(state)["log"][-1:]})
    builder.add_node(reply).add_edge(START, "inner").add_edge("inner", "reply")
    how, address, *said = sys.argv[1:]
    inputs = [Command(resume=each) if each.endswith("!") else {"log": [Line(each)]} for each in said]
    config = {"configurable": {"thread_id": "customer"}}

    async def main():
        async with AsyncSqliteSaver.from_conn_string(address) as saver:
            await saver.setup()
            for each in inputs:
                await builder.compile(checkpointer=saver).ainvoke(each, config)

    def opened():
        if how == "postgres":
            return PostgresSaver.from_conn_string(address)
        return nullcontext(SqliteSaver(sqlite3.connect(address, check_same_thread=False)))

    if how == "async":
        asyncio.run(main())
    for each in inputs if how != "async" else ():
        with opened() as saver:
            saver.setup()
            builder.compile(checkpointer=saver).invoke(each, config)
"""


@pytest.fixture
def chat(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_program(tmp_path / "chat.py", CHAT)
    return lambda *arguments: [sys.executable, str(path), *arguments]


def record(*command):
    cli.backedge("record", "--out", "run.db", "--", *command, fresh=True)


def verdicts(*command, options=(), status=0):
    done = cli.backedge("replay", "run.db", *options, "--", *command, status=status, fresh=True)
    return re.search(r"^\d+ threads?: [^·]+(?= ·)", done.stdout, re.MULTILINE)[0]


def checkpoints(connection):
    with closing(connection):
        return connection.execute("SELECT checkpoint_id FROM checkpoints ORDER BY 1").fetchall()


@pytest.mark.parametrize("how", ["sync", "async"])
def test_a_thread_starts_as_the_recorded_command_found_it(chat, how):
    subprocess.run(chat(how, "own.db", "earlier"), check=True)
    record(*(command := chat(how, "own.db", "one", "two")))
    subprocess.run(chat(how, "own.db", "later"), check=True)
    before = checkpoints(sqlite3.connect("own.db"))
    assert verdicts(*command, options=["--allow-write", "."]) == "1 thread: 1 same"
    assert checkpoints(sqlite3.connect("own.db")) == before
    assert verdicts(*chat(how, "own.db", "one", "three"), status=1) == "1 thread: 1 diverged"


def test_postgres_is_neither_needed_nor_written(chat, postgres_url):
    record(*(command := chat("postgres", postgres_url, "one", "two")))
    before = checkpoints(psycopg.connect(postgres_url))
    assert verdicts(*command) == "1 thread: 1 same"
    assert checkpoints(psycopg.connect(postgres_url)) == before


def test_an_answer_to_a_question_of_an_earlier_command_is_replayed(chat):
    cli.backedge("record", "--", *chat("sync", "own.db", "ask", "yes!"), fresh=True)
    record(*(command := chat("sync", "own.db", "no!")))
    assert verdicts(*command) == "1 thread: 1 same"
    assert verdicts(*chat("sync", "own.db", "maybe!"), status=1) == "1 thread: 1 diverged"


def test_processes_share_a_database_and_two_databases_share_nothing(chat):
    script = 'for each in "a.db ask" "b.db hello" "a.db yes! no!"; do "$@" sync $each; done'
    record(*(command := ["sh", "-c", script, "sh", *chat()]))
    assert verdicts(*command) == "2 threads: 2 same"


OWN_SAVERS = """
    import operator
    from typing import Annotated
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph

    class Own(BaseCheckpointSaver):
        def __init__(self):
            super().__init__()
            self.storage, self.writes, self.blobs = (vars(InMemorySaver())[n] for n in ("storage", "writes", "blobs"))

        vars().update({name: each for name, each in vars(InMemorySaver).items() if not name.startswith("__")})

    builder = StateGraph(Annotated[list, operator.add]).add_node("count", lambda log: [len(log)])
    for word in "ab":
        graph = builder.add_edge(START, "count").compile(checkpointer=Own())
        for _ in range(2):
            graph.invoke([word], {"configurable": {"thread_id": "1"}})
"""


def test_two_checkpointers_that_keep_all_in_memory_share_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record(*(command := [sys.executable, write_program(tmp_path / "app.py", OWN_SAVERS)]))
    assert verdicts(*command) == "2 threads: 2 same"


STORE = """
    import sys
    from langgraph.graph import START, StateGraph
    from langgraph.store.postgres import PostgresStore

    def visit(state, *, store):
        store.put(("visits",), str(len(store.search(("visits",)))), state)
        return state

    with PostgresStore.from_conn_string(sys.argv[1]) as store:
        store.setup()
        known = store.get(("users",), "only")
        store.put(("users",), "only", {"starts": known.value["starts"] + 1 if known else 1})
        graph = StateGraph(dict).add_node(visit).add_edge(START, "visit").compile(store=store)
        graph.invoke(store.get(("users",), "only").value)
"""


def test_a_store_is_answered_from_the_recording_inside_nodes_and_outside(postgres_url, tmp_path, monkeypatch):
    def items():
        with psycopg.connect(postgres_url) as connection:
            return connection.execute("SELECT prefix, key, value FROM store ORDER BY 1, 2").fetchall()

    monkeypatch.chdir(tmp_path)
    record(*(command := [sys.executable, write_program(tmp_path / "app.py", STORE), postgres_url]))
    subprocess.run(command, check=True)
    before = items()
    assert verdicts(*command) == verdicts(*command, options=["--live"]) == "1 thread: 1 same"
    assert (items(), len(before)) == (before, 3)
