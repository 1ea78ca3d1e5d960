"""Measures reading another program's SQLite file. `run.py` takes its rows."""

import json
import random
import subprocess
import sys
from typing import Annotated

import data
from chat_graph import concatenate
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph, add_messages
from measuring import BACKEDGE, HERE, at_most, faster, in_turn, megabytes, whole_process
from typing_extensions import TypedDict

RIVAL = HERE.parent / ".venv-rival/bin/langgraph-checkpoint"
_COUNTED = """
import atexit, sys
from backedge.cli import history, main

def read():
    with open("/proc/self/io") as counters:
        return int(counters.read().split()[1])

atexit.register(lambda before: print(read() - before, file=sys.stderr), read())
main()
"""
"""Runs the command, and prints how many bytes the process has read since it imported the command's modules."""


class Chat(TypedDict):
    messages: Annotated[list, add_messages]


class DeltaChat(TypedDict):
    messages: Annotated[list, DeltaChannel(concatenate)]


def chat(count, state=Chat):
    """One thread, `t`, that gains a message of 2 kB at each step."""

    def say(state):
        return {"messages": [AIMessage(random.Random(len(state["messages"])).randbytes(1_000).hex())]}

    def fill(connection):
        builder = StateGraph(state).add_node(say).add_edge(START, "say")
        builder.add_conditional_edges("say", lambda state: "say" if len(state["messages"]) < count else END)
        graph = builder.compile(SqliteSaver(connection))
        graph.invoke({"messages": []}, {"configurable": {"thread_id": "t"}}, durability="sync")

    return data._built(f"foreign-{state.__name__.lower()}-{count}.db", fill)


def many_checkpoints():
    """The hundred threads of fifty checkpoints, twenty times over."""

    def fill(connection):
        SqliteSaver(connection).setup()
        connection.execute("ATTACH ? AS seed", (str(data.hundred_threads()),))
        for table in ("checkpoints", "writes"):
            _, *rest = (row[1] for row in connection.execute(f"PRAGMA main.table_info({table})"))
            for copy in range(20):
                select = f"SELECT thread_id || '-{copy}', {', '.join(rest)} FROM seed.{table}"
                connection.execute(f"INSERT INTO main.{table} {select}")
        connection.commit()

    return data._built("checkpoints-100000.db", fill)


def bytes_read_for_last_step(db):
    command = [sys.executable, "-c", _COUNTED, "history", "t", "--db", db, "--last", "1", "--json"]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    assert json.loads(done.stdout.splitlines()[0])["changes"]
    return int(done.stderr)


def foreign():
    plain, delta = chat(600), chat(600, DeltaChat)
    for work, db, baseline in [
        ("Bytes read by `history --last 1`, another program's 600 messages", plain, plain),
        ("The same, DeltaChannel", delta, delta),
        ("The same, against the file without deltas", delta, plain),
    ]:
        yield at_most(work, bytes_read_for_last_step(db), baseline.stat().st_size, 1 / 20, megabytes)
    db = many_checkpoints()
    ours, theirs = in_turn(
        lambda: whole_process(*BACKEDGE, "threads", db), lambda: whole_process(RIVAL, "threads", "--db", db), 7
    )
    yield faster("`threads` on 100,000 checkpoints", ours, theirs, 10)
