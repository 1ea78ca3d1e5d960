"""Databases to measure on. LangGraph's stock savers write them, once: they are kept in .bench/."""

import os
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import graphs
from langgraph.checkpoint.sqlite import SqliteSaver

from backedge.model.conventions import id_at

FOLDER = Path(os.environ.get("BENCH_FOLDER", Path(__file__).parent.parent / ".bench"))


def _built(name, fill):
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(exist_ok=True)
        draft = path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        with closing(sqlite3.connect(draft, check_same_thread=False)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            fill(connection)
        draft.rename(path)
    return path


def _run(saver, thread_id, steps):
    graph = graphs.growing.copy({"checkpointer": saver})
    graph.invoke({"left": steps}, {"configurable": {"thread_id": thread_id}}, durability="sync")


def long_thread(steps):
    """One thread, `t`, whose list gains an item at each step."""
    return _built(f"steps-{steps}.db", lambda connection: _run(SqliteSaver(connection), "t", steps))


def hundred_threads():
    """Fifty checkpoints in each."""

    def fill(connection):
        for number in range(100):
            _run(SqliteSaver(connection), f"thread-{number}", 48)

    return _built("hundred-threads.db", fill)


@cache
def _copies(count):
    """(thread id, the start of its checkpoints' ids) for copies of a thread, a minute apart."""
    start = datetime(2026, 1, 1, tzinfo=UTC)
    return [
        (str(uuid.uuid5(uuid.NAMESPACE_OID, str(n))), id_at(start + timedelta(minutes=n))[:13]) for n in range(count)
    ]


def _copy_sql(table, columns):
    """Copies thread `t` once for each row of `copies`. An id keeps its end, after a new time and its rank."""

    def moved(column):
        rank = f"(SELECT count(*) FROM checkpoints c WHERE c.thread_id = 't' AND c.checkpoint_id < {table}.{column})"
        return f"copies.prefix || '-600' || {rank} || substr({table}.{column}, 19)"

    def source(column):
        return "copies.id" if column == "thread_id" else moved(column) if column.endswith("checkpoint_id") else column

    return (
        f"INSERT INTO {table} ({', '.join(columns)}) SELECT {', '.join(map(source, columns))}"
        f" FROM copies CROSS JOIN {table} WHERE thread_id = 't' ORDER BY copies.prefix"
    )


def many_threads(count):
    """Copies of one real thread of three checkpoints."""

    def fill(connection):
        _run(SqliteSaver(connection), "t", 1)
        connection.execute("CREATE TEMP TABLE copies (id TEXT, prefix TEXT)")
        connection.executemany("INSERT INTO copies VALUES (?, ?)", _copies(count))
        for table in ("writes", "checkpoints"):
            connection.execute(_copy_sql(table, [row[1] for row in connection.execute(f"PRAGMA table_info({table})")]))
        SqliteSaver(connection).delete_thread("t")

    return _built(f"threads-{count}.db", fill)


def many_postgres_threads(url, count):
    from langgraph.checkpoint.postgres import PostgresSaver

    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        _run(saver, "t", 1)
        saver.conn.execute("CREATE TEMP TABLE copies (id TEXT, prefix TEXT)")
        with saver.conn.cursor().copy("COPY copies FROM STDIN") as copy:
            for row in _copies(count):
                copy.write_row(row)
        for table in ("checkpoint_writes", "checkpoint_blobs", "checkpoints"):
            columns = [column.name for column in saver.conn.execute(f"SELECT * FROM {table} LIMIT 0").description]
            saver.conn.execute(_copy_sql(table, columns))
        saver.delete_thread("t")
        saver.conn.execute("VACUUM ANALYZE")
    return url
