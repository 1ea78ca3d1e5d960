"""Databases as production has them: written by LangGraph's own savers, with no Backedge involved."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager, nullcontext
from datetime import UTC, datetime, timedelta

from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.sqlite import SqliteSaver

from backedge.history.thread import History
from backedge.model.conventions import id_at
from backedge.probe.host.saver import HostSaver
from backedge.sources.address import is_postgres, open_database
from support import postgres
from support.oracle import with_saver


class Reversing:
    """A cipher for `EncryptedSerializer` that needs no package."""

    def encrypt(self, plaintext):
        return "reversed", plaintext[::-1]

    def decrypt(self, ciphername, ciphertext):
        return ciphertext[::-1]


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def config(thread_id="t"):
    return {"configurable": {"thread_id": thread_id}}


@contextmanager
def stock_saver(db, serde=None):
    if is_postgres(str(db)):
        import psycopg
        from langgraph.checkpoint.postgres import PostgresSaver

        with psycopg.connect(db, autocommit=True) as connection:
            saver = PostgresSaver(connection, serde=serde)
            saver.setup()
            yield saver
    else:
        with closing(sqlite3.connect(db, check_same_thread=False)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            yield SqliteSaver(connection, serde=serde)


def produce(db, graph, graph_input, thread_id="t", serde=None, **options):
    """Runs a graph, sync or async, as an application would."""
    with stock_saver(db, serde) as saver:
        compiled = with_saver(graph, HostSaver(saver, nullcontext))
        return asyncio.run(compiled.ainvoke(graph_input, config(thread_id), **options))


def put_aged(saver, thread_id, days, *, paused=False, ns=""):
    """Stores one checkpoint as of some days ago."""
    checkpoint = empty_checkpoint()
    checkpoint["id"] = id_at(datetime.now(UTC) - timedelta(days=days)) + "-8000-000000000000"
    checkpoint |= {"channel_values": {"log": [thread_id]}, "channel_versions": {"log": "1"}}
    place = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ns}}
    stored = saver.put(place, checkpoint, {"source": "loop", "step": 0}, {"log": "1"})
    if paused:
        saver.put_writes(stored, [("__interrupt__", [{"id": "i", "value": "ok?"}])], "task", "~__pregel_pull, ask")


def execute(db, sql, parameters=()):
    """`?` stands for a parameter in either database."""
    if is_postgres(str(db)):
        return postgres.execute(db, sql.replace("?", "%s"), parameters or None)
    with closing(sqlite3.connect(db)) as connection, connection:
        return connection.execute(sql, parameters).fetchall()


@contextmanager
def history_of(db, thread_id="t"):
    with closing(open_database(str(db))) as source:
        yield History.open(source, thread_id)


def steps_of(db, thread_id="t"):
    """Those of every branch and subgraph, oldest first."""
    with history_of(db, thread_id) as history:
        return [history.step(outline) for outline in history.timeline.outlines.values()]
