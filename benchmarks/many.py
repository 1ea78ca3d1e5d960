"""Measures `report` and `threads` on many conversations. `run.py` takes its rows. Run alone, it is their baseline."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from backedge.examples.scripted import ScriptedModel, call

_SEEDS = 100
_ORDER = "ORD00000"
"""Every message names it, and each copy has another, so that no cache meets a message twice."""


def _words(count):
    return " ".join(random.choices(["seat", "refund", "flight", "baggage", "the", "of", "tomorrow", "card"], k=count))


@tool
def look_up(order: str) -> str:
    """Look an order up."""
    return f"Error: {order} is locked" if random.random() < 0.05 else f"{order}: {_words(60)}"


class _Priced(ScriptedModel):
    def _generate(self, *args, **kwargs):
        result = super()._generate(*args, **kwargs)
        result.generations[0].message.response_metadata["model_name"] = "gpt-4o"
        return result


def _reply(messages):
    return f"{_ORDER}: {_words(40)}" if messages[-1].type == "tool" else [call("look_up", order=_ORDER)]


def _agent(saver):
    return create_agent(_Priced(script=_reply), [look_up], checkpointer=saver)


def _fill(saver, count):
    """Writes conversations of six turns, which is 30 checkpoints, and copies them up to the count."""
    random.seed(0)
    saver.setup()
    agent, connection, is_sqlite = _agent(saver), saver.conn, isinstance(saver, SqliteSaver)
    for number in range(_SEEDS):
        config = {"configurable": {"thread_id": f"{_ORDER}-{number}"}, "metadata": {"reward": number % 2}}
        for _ in range(6):
            agent.invoke({"messages": [("user", f"{_ORDER}: {_words(20)}")]}, config)
    for table in ("checkpoints", "writes") if is_sqlite else ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        cursor = connection.cursor()
        rows = cursor.execute(f"SELECT * FROM {table}").fetchall()
        copies = (_copied(row, f"ORD{copy:05}") for copy in range(1, count // _SEEDS) for row in rows)
        if is_sqlite:
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", copies)
        else:
            with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                for row in copies:
                    copy.write_row(row)
    connection.commit() if is_sqlite else connection.execute("VACUUM ANALYZE")


def _copied(row, order):
    def cell(value):
        if isinstance(value, dict):
            from psycopg.types.json import Jsonb

            return Jsonb(value)
        old, new = (_ORDER.encode(), order.encode()) if isinstance(value, bytes) else (_ORDER, order)
        return value.replace(old, new) if isinstance(value, bytes | str) else value

    return [cell(value) for value in row]


@contextmanager
def _saver(db):
    if "://" not in db:
        yield SqliteSaver(sqlite3.connect(db, check_same_thread=False))
        return
    import psycopg
    from langgraph.checkpoint.postgres import PostgresSaver

    with psycopg.connect(db, autocommit=True) as connection:
        yield PostgresSaver(connection)


def _baseline(db):
    with _saver(db) as saver:
        agent, errors = _agent(saver), 0
        for (thread_id,) in saver.conn.execute("SELECT DISTINCT thread_id FROM checkpoints").fetchall():
            newest, *_ = agent.get_state_history({"configurable": {"thread_id": thread_id}})
            errors += sum(each.text.startswith("Error") for each in newest.values["messages"])
    print(errors)


def _run(*command):
    """Returns a command's elapsed time, its CPU time, and the peak memory of the largest of its processes."""
    began = time.perf_counter()
    # A child of this process would start with this one's peak memory, so a small one comes between.
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
    script += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss * 1024)"
    done = subprocess.run([sys.executable, "-c", script, *command], check=True, capture_output=True, text=True)
    return time.perf_counter() - began, *map(float, done.stdout.split())


def _rows(name, database_of):
    from measuring import BACKEDGE, at_most, faster, megabytes

    def first_report(db):
        shutil.rmtree(Path(os.environ["BACKEDGE_HOME"], "index"), ignore_errors=True)
        return _run(*BACKEDGE, "report", db, "--bad", "reward=0")

    db = database_of(2_000)
    ours, theirs = first_report(db), _run(sys.executable, __file__, db)
    yield faster(f"First `report`, 2,000 threads, {name}", ours[0], theirs[0], 1)
    yield faster("The same, CPU", ours[1], theirs[1], 1)
    few, db = first_report(database_of(1_000)), database_of(10_000)
    lots = first_report(db)
    yield at_most("First `report`, 10,000 threads", lots[0], few[0], 12)
    yield at_most("The same, CPU", lots[1], few[1], 12)
    yield at_most("The same, peak memory", lots[2], few[2], 1.5, megabytes)
    for command, *options in (
        ["report", "--bad", "reward=0"],
        ["threads", "--errors"],
        ["threads", "--grep", "ORD00007"],
    ):
        later = min(_run(*BACKEDGE, command, db, *options)[0] for _ in range(3))
        yield faster(f"Later `{command} {options[0]}`, 10,000 threads", later, 5 * theirs[0], 100)


def reports():
    import data

    from support.postgres import Cluster, find_binaries

    def in_sqlite(count):
        return str(data._built(f"conversations-{count}.db", lambda connection: _fill(SqliteSaver(connection), count)))

    def in_postgres(count):
        with _saver(url := cluster.new_database()) as saver:
            _fill(saver, count)
        return url

    cluster = Cluster(find_binaries())
    try:
        cluster.start()
        yield from chain(_rows("SQLite", in_sqlite), _rows("Postgres", in_postgres))
    finally:
        cluster.remove()


if __name__ == "__main__":
    _baseline(sys.argv[1])
