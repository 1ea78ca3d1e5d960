"""The tables of LangGraph's Postgres saver, which keeps each version of a large value once, in a third table."""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from typing import Any

from backedge.errors import BackedgeError
from backedge.model import ThreadQuery, Unknown
from backedge.model.codec import MAX_BYTES, decode_metadata
from backedge.model.conventions import ERROR, INTERRUPT, SENDS
from backedge.model.packing import pack, spliced
from backedge.sources.fetched import WHOLE_BYTES, FetchedThread
from backedge.sources.sharing import SharedMessages
from backedge.sources.tables import (
    SORTABLE_ROWS,
    THREAD_TS_LAYOUT,
    CheckpointRow,
    HeadRow,
    Order,
    RawCheckpoint,
    RawWrite,
    WriteOutline,
    WriteRow,
    bounds,
)
from backedge.store.keyring import Keyring

try:
    import psycopg

    from backedge.store.postgres_address import IN_SCHEMA, PostgresAddress
except ImportError as error:
    from backedge.base.install import install_hint

    raise BackedgeError(f"Postgres needs an extra: {install_hint('postgres')}") from error

_AT = "thread_id = %(thread)s AND checkpoint_ns = %(ns)s AND checkpoint_id = %(id)s"
_SINCE = "thread_id = %(thread)s AND checkpoint_id >= %(since)s"
_BLOB = "CASE WHEN octet_length(blob) <= %(most)s THEN blob END"
# Early releases put a copy of every write in the metadata. Only the names of their nodes are fetched.
_METADATA = """CASE WHEN jsonb_typeof(metadata -> 'writes') = 'object' THEN jsonb_set(metadata, '{writes}', (
    SELECT coalesce(jsonb_object_agg(node, 0), '{}') FROM jsonb_object_keys(metadata -> 'writes') node
)) ELSE metadata END::text"""
_UNLIMITED = 2**31
_SENDS_IN_STATE = 4
"""Before this version of the checkpoint, its `Send`s were kept only as writes on its parent."""

# As the saver's own `setup` makes them, which can still be called afterwards. It would need LangGraph imported.
_KEY = "thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT ''"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS checkpoints (
    {_KEY}, checkpoint_id TEXT NOT NULL, parent_checkpoint_id TEXT, type TEXT, checkpoint JSONB NOT NULL,
    metadata JSONB NOT NULL DEFAULT '{{}}', PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
);
CREATE TABLE IF NOT EXISTS checkpoint_blobs (
    {_KEY}, channel TEXT NOT NULL, version TEXT NOT NULL, type TEXT NOT NULL, blob BYTEA,
    PRIMARY KEY (thread_id, checkpoint_ns, channel, version)
);
CREATE TABLE IF NOT EXISTS checkpoint_writes (
    {_KEY}, checkpoint_id TEXT NOT NULL, task_id TEXT NOT NULL, idx INTEGER NOT NULL, channel TEXT NOT NULL,
    type TEXT, blob BYTEA NOT NULL, task_path TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
);
"""

# Hops from one thread to the next in the primary key, and stops when the page is full.
_HEADS_BY_ID = """
WITH RECURSIVE ids (id) AS (
    (SELECT thread_id FROM checkpoints WHERE %(thread)s IS NULL OR thread_id > %(thread)s ORDER BY 1 LIMIT 1)
    UNION ALL
    SELECT (SELECT thread_id FROM checkpoints WHERE thread_id > id ORDER BY 1 LIMIT 1) FROM ids WHERE id IS NOT NULL
)
SELECT id AS thread_id, head FROM ids, LATERAL (
    SELECT checkpoint_id AS head FROM checkpoints WHERE thread_id = id AND checkpoint_ns = '' ORDER BY 1 DESC LIMIT 1
) newest
WHERE strpos(id, %(text)s) > 0 AND head >= %(newer)s AND (%(older)s IS NULL OR head < %(older)s) LIMIT %(count)s
"""
_HEADS_BY_TIME = """
SELECT * FROM (
    SELECT thread_id, max(checkpoint_id COLLATE "C") AS head FROM checkpoints
    WHERE checkpoint_ns = '' AND strpos(thread_id, %(text)s) > 0 GROUP BY thread_id
) heads
WHERE head >= %(newer)s AND (%(older)s IS NULL OR head < %(older)s)
    AND (%(head)s IS NULL OR (head, thread_id) {after} (%(head)s, %(thread)s))
ORDER BY head {direction}, thread_id {direction} LIMIT %(count)s
"""
_RAISED = f"""(
    SELECT count(*) > 0 FROM checkpoint_writes w WHERE w.thread_id = page.thread_id AND w.checkpoint_ns = ''
        AND w.checkpoint_id = page.head COLLATE "default" AND w.channel IN ('{INTERRUPT}', '{ERROR}')
)"""
# Only the last two checkpoints gain writes. A write that is replaced gets a new `xmin`.
_STAMPS = """
SET LOCAL jit = off;
SELECT id, head, concat_ws(' ', head, stored, written) FROM (
    SELECT thread_id AS id, count(*) AS stored FROM checkpoints {where} GROUP BY thread_id
) ids, LATERAL (
    SELECT max(checkpoint_id) AS head, min(checkpoint_id) AS before FROM (
        SELECT checkpoint_id FROM checkpoints WHERE thread_id = id AND checkpoint_ns = '' ORDER BY 1 DESC LIMIT 2
    ) newest
) heads, LATERAL (
    SELECT count(*) || '.' || coalesce(max(xmin::text) FILTER (WHERE idx < 0), '') AS written FROM checkpoint_writes
    WHERE thread_id = id AND checkpoint_ns = '' AND checkpoint_id >= before
) writes WHERE head IS NOT NULL
"""
_THREAD = "thread_id = %(thread)s"
# One statement, so that it sees one snapshot. The stored size of a value is known without reading the value.
_WHOLE = f"""
SELECT * FROM (
    SELECT 'checkpoints', checkpoint_ns, checkpoint_id, parent_checkpoint_id, {_METADATA}, 0, NULL, 'json',
        convert_to(checkpoint::text, 'UTF8') FROM checkpoints WHERE {_THREAD}
    UNION ALL SELECT 'blobs', checkpoint_ns, version, NULL, NULL, 0, channel, type, blob FROM checkpoint_blobs
        WHERE {_THREAD} AND type != 'empty'
    UNION ALL SELECT 'writes', checkpoint_ns, checkpoint_id, task_id, {{task_path}}, idx, channel, type, blob
        FROM checkpoint_writes WHERE {_THREAD}
) stored WHERE (SELECT coalesce(sum(octet_length(blob)), 0) FROM checkpoint_blobs WHERE {_THREAD})
    + (SELECT coalesce(sum(octet_length(blob)), 0) FROM checkpoint_writes WHERE {_THREAD})
    + (SELECT coalesce(sum(pg_column_size(checkpoint)), 0) FROM checkpoints WHERE {_THREAD}) < {WHOLE_BYTES}
"""
_CHECKPOINT = f"""
SELECT NULL, 'json', CASE WHEN octet_length(body) <= %(most)s THEN body END
FROM checkpoints, convert_to(checkpoint::text, 'UTF8') body WHERE {_AT}
UNION ALL
SELECT stored.* FROM checkpoints, jsonb_each_text(
    CASE jsonb_typeof(checkpoint -> 'channel_versions') WHEN 'object' THEN checkpoint -> 'channel_versions' END
) versions, LATERAL (
    SELECT channel, type, {_BLOB} FROM checkpoint_blobs WHERE thread_id = %(thread)s AND checkpoint_ns = %(ns)s
        AND channel = versions.key AND version = versions.value AND type != 'empty' LIMIT 1
) stored WHERE {_AT}
"""

_Encoded = tuple[str, bytes | None]


class PostgresLink:
    """A connection that reads in read-only transactions, and comes back after a restart. Any thread may use it."""

    def __init__(self, address: str) -> None:
        self.address = PostgresAddress(address)
        self._lock = threading.RLock()
        self._connection = self.address.connect()

    def rows(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """Runs one query in a read-only transaction, in one round trip."""
        with self._lock, self.address.explained():
            try:
                return self._read(sql, parameters)
            except psycopg.OperationalError:
                if not self._connection.broken:
                    raise
            self._connection = self.address.connect()
            return self._read(sql, parameters)

    def columns(self, table: str) -> dict[str, str]:
        """Returns each column's type by its name, or nothing where the search path has no such table."""
        sql = """SELECT attname, atttypid::regtype::text FROM pg_attribute
                 WHERE attrelid = to_regclass(%(table)s) AND NOT attisdropped"""
        return dict(self.rows(sql, {"table": table}))

    @contextmanager
    def transaction(self) -> Iterator[psycopg.Cursor[Any]]:
        """Opens a transaction that may write, and that sees one snapshot throughout."""
        with self._lock, self.address.explained(), self._connection.transaction():
            cursor = psycopg.ClientCursor(self._connection)
            self._execute(cursor, "ISOLATION LEVEL REPEATABLE READ", "", None)
            yield cursor

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _read(self, sql: str, parameters: Mapping[str, Any] | None) -> list[Any]:
        with psycopg.ClientCursor(self._connection) as cursor:
            self._execute(cursor, "READ ONLY", sql, parameters)
            while cursor.nextset():
                pass
            return cursor.fetchall()

    def _execute(self, cursor: psycopg.Cursor[Any], mode: str, sql: str, parameters: Mapping[str, Any] | None) -> None:
        # For one transaction, not for the session: behind a pooler, production's own writer would inherit the session.
        path = self.address.search_path
        settings = f"SET TRANSACTION {mode}; SET LOCAL lock_timeout = '5s'; {IN_SCHEMA if path else ''}"
        cursor.execute(settings + sql, {"search_path": path, **(parameters or {})})


def identity_of(address: str) -> str:
    """Returns what is equal for all the spellings of one database's address."""
    return PostgresAddress(address).identity


def prepare_tables(link: PostgresLink) -> None:
    """Readies a database for a run. An empty one gets the tables; tables that are there are never altered."""
    if not link.columns("checkpoints"):
        with link.transaction() as connection:
            connection.execute(_SCHEMA)
    if not PostgresTables(link).has_task_paths:
        raise BackedgeError(
            f"{link.address.label} has an older schema than this LangGraph writes, and Backedge does not migrate it. "
            "`backedge open` reads it as it is; `PostgresSaver.setup()` upgrades it."
        )


def delete_thread(link: PostgresLink, thread_id: str, since: str) -> bool:
    """Deletes a thread and says so, unless it has a checkpoint whose id is `since` or later."""
    at = {"thread": thread_id, "since": since}
    with link.transaction() as connection:
        # The transaction has one snapshot, so the rows which go are the ones that were checked.
        if connection.execute(f"SELECT 1 FROM checkpoints WHERE {_SINCE}", at).fetchall():
            return False
        for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
            connection.execute(f"DELETE FROM {table} WHERE thread_id = %(thread)s", at)
    return True


def _problem(link: PostgresLink, checkpoints: Mapping[str, str], writes: Mapping[str, str]) -> str | None:
    """Says why tables with these columns cannot be read, and what to do instead."""
    if checkpoints.get("thread_id") == "uuid" and "checkpoint_id" in checkpoints:
        return "holds an Agent Server's own tables, whose layout is private. Use `backedge attach` on the server's URL."
    if "thread_ts" in checkpoints:
        return THREAD_TS_LAYOUT
    if "task_id" in writes and "checkpoint_id" in checkpoints:
        return None
    if "task_id" in writes and "checkpoint_ns" in checkpoints:
        return (
            "holds the tables of `ShallowPostgresSaver`, which keeps only a thread's last checkpoint, so there is no "
            "history to read. `PostgresSaver` keeps one, and needs a database or schema of its own."
        )
    sql = "SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace WHERE relname = 'checkpoint_writes'"
    schemas = ", ".join(sorted(name for (name,) in link.rows(f"{sql} AND NOT pg_table_is_visible(pg_class.oid)")))
    elsewhere = f" They are in another schema ({schemas}): add ?schema=NAME to the URL, as a role that may use it."
    return f"has no checkpoint tables of LangGraph's Postgres saver.{elsewhere if schemas else ''}"


class PostgresTables:
    def __init__(self, link: PostgresLink) -> None:
        self._link, self.keyring, self._messages = link, Keyring(), SharedMessages()
        self.label = link.address.label
        writes = link.columns("checkpoint_writes")
        if problem := _problem(link, link.columns("checkpoints"), writes):
            raise BackedgeError(f"{self.label} {problem}")
        self.has_task_paths = "task_path" in writes
        self._task_path = "task_path" if self.has_task_paths else "''::text"

    def default_order(self) -> Order:
        """The saver keeps no index by time, so only the order of ids is quick in a large database."""
        beyond = self._link.rows(f"SELECT 1 FROM checkpoints OFFSET {SORTABLE_ROWS} LIMIT 1")
        return "id" if beyond else "newest"

    def heads(self, query: ThreadQuery, count: int) -> Sequence[HeadRow]:
        after, direction = ("<", "DESC") if query.order == "newest" else (">", "ASC")
        page = _HEADS_BY_ID if query.order == "id" else _HEADS_BY_TIME.format(after=after, direction=direction)
        rows = self._link.rows(
            f"SET LOCAL jit = off; SELECT thread_id, head, {_RAISED} FROM ({page}) page", bounds(query, count)
        )
        return [HeadRow(thread_id, head, raised, f"{head} {thread_id}") for thread_id, head, raised in rows]

    def extent(self, thread_id: str) -> tuple[int, str]:
        # Told apart from the index's order, or the planner may walk every thread to find the least.
        sql = """SELECT count(*), min(checkpoint_id COLLATE "C") FROM checkpoints
                 WHERE thread_id = %(thread)s AND checkpoint_ns = ''"""
        count, first = self._link.rows(sql, {"thread": thread_id})[0]
        return count, first or ""

    def stamps(self, thread_ids: Collection[str] | None) -> Sequence[tuple[str, str, str]]:
        where = "" if thread_ids is None else "WHERE thread_id = ANY(%(ids)s)"
        return self._link.rows(_STAMPS.format(where=where), {"ids": list(thread_ids or ())})

    def for_whole(self, thread_id: str) -> "PostgresTables":
        """Fetches the thread in one round trip, where each checkpoint would take two."""
        rows = self._link.rows(_WHOLE.replace("{task_path}", self._task_path), {"thread": thread_id})
        return _FetchedTables(self, rows) if rows else self

    def checkpoints(self, thread_id: str, since: str) -> Sequence[CheckpointRow]:
        rows = self._link.rows(
            f"SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id, {_METADATA} FROM checkpoints WHERE {_SINCE}",
            {"thread": thread_id, "since": since},
        )
        rows.sort(key=itemgetter(1))
        return [CheckpointRow(ns, id_, parent, decode_metadata(text.encode())) for ns, id_, parent, text in rows]

    def write_outlines(self, thread_id: str, since: str) -> Sequence[WriteOutline]:
        rows = self._link.rows(
            f"SELECT checkpoint_id, task_id, {self._task_path}, channel,"
            f" CASE WHEN channel IN ('{SENDS}', '{ERROR}') THEN substring(blob FROM 1 FOR 320) END"
            f" FROM checkpoint_writes WHERE {_SINCE} ORDER BY checkpoint_ns, checkpoint_id, task_id, idx",
            {"thread": thread_id, "since": since},
        )
        return list(map(WriteOutline._make, rows))

    def checkpoint(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any] | Unknown:
        at = {"thread": thread_id, "ns": ns, "id": checkpoint_id, "most": MAX_BYTES}
        return self._assemble(at, partial(self.keyring.of(thread_id).decode, objects=self._messages))

    def writes(self, thread_id: str, ns: str, checkpoint_id: str) -> Sequence[WriteRow]:
        rows = self._writes({"thread": thread_id, "ns": ns, "id": checkpoint_id, "most": MAX_BYTES})
        decode = partial(self.keyring.of(thread_id).decode, objects=self._messages)
        return [
            WriteRow(row.task_id, row.task_path, row.channel, decode(row.encoding, row.data, row.channel))
            for row in rows
        ]

    def raw(self, thread_id: str, ns: str, checkpoint_id: str) -> RawCheckpoint | None:
        at = {"thread": thread_id, "ns": ns, "id": checkpoint_id, "most": _UNLIMITED}
        checkpoint = self._assemble(at, lambda encoding, data, _channel: spliced(encoding, data))
        found = self._link.rows(f"SELECT metadata::text FROM checkpoints WHERE {_AT}", at)
        if not found:
            return None
        values = [checkpoint] if isinstance(checkpoint, Unknown) else checkpoint["channel_values"].values()
        lost = sum(isinstance(value, Unknown) for value in values)
        return RawCheckpoint("msgpack", pack(checkpoint), found[0][0].encode(), self._writes(at), lost)

    def revision(self) -> str:
        """Changes with any commit on the server, and needs no privilege."""
        return str(self._link.rows("SELECT txid_current_snapshot()::text")[0][0])

    def close(self) -> None:
        self._link.close()

    def _assemble(self, at: dict[str, Any], read: Any) -> dict[str, Any] | Unknown:
        """`read` makes a value of an encoding, its bytes and its channel."""
        stored = self._stored(at)
        if None not in stored:
            return Unknown("no longer stored")
        checkpoint = read(*stored.pop(None), "")
        if isinstance(checkpoint, Unknown):
            return checkpoint
        if not isinstance(checkpoint, dict) or not isinstance(checkpoint.setdefault("channel_values", {}), dict):
            return Unknown("damaged")
        checkpoint["channel_values"] |= {channel: read(*blob, channel) for channel, blob in stored.items()}
        if checkpoint.get("v") in range(_SENDS_IN_STATE):
            sends = self._link.rows(
                f"SELECT type, {_BLOB} FROM checkpoint_writes WHERE thread_id = %(thread)s AND checkpoint_ns = %(ns)s"
                f" AND checkpoint_id = (SELECT parent_checkpoint_id FROM checkpoints WHERE {_AT})"
                f""" AND channel = '{SENDS}' ORDER BY {self._task_path} COLLATE "C", task_id, idx""",
                at,
            )
            checkpoint["pending_sends"] = [read(*send, SENDS) for send in sends]
        return checkpoint

    def _stored(self, at: dict[str, Any]) -> dict[str | None, _Encoded]:
        """Returns a checkpoint's values by channel, and under None the rest of it."""
        return {channel: (encoding, data) for channel, encoding, data in self._link.rows(_CHECKPOINT, at)}

    def _writes(self, at: dict[str, Any]) -> list[RawWrite]:
        sql = f"SELECT task_id, {self._task_path}, idx, channel, type, {_BLOB} FROM checkpoint_writes WHERE {_AT}"
        return list(map(RawWrite._make, self._link.rows(f"{sql} ORDER BY task_id, idx", at)))


class _FetchedTables(PostgresTables):
    """Answers for one thread from the rows of `_WHOLE`."""

    def __init__(self, tables: PostgresTables, rows: Sequence[Any]) -> None:
        vars(self).update(vars(tables))
        checkpoints = [(*row[1:4], row[4].encode(), *row[7:]) for row in rows if row[0] == "checkpoints"]
        writes = sorted((row[1:] for row in rows if row[0] == "writes"), key=itemgetter(0, 1, 2, 4))
        self._fetched = FetchedThread(checkpoints, writes)
        self._blobs = {(row[1], row[6], row[2]): row[7:] for row in rows if row[0] == "blobs"}

    def checkpoints(self, thread_id: str, since: str) -> Sequence[CheckpointRow]:
        return self._fetched.checkpoints(since)

    def write_outlines(self, thread_id: str, since: str) -> Sequence[WriteOutline]:
        return self._fetched.write_outlines(since)

    def _stored(self, at: dict[str, Any]) -> dict[str | None, _Encoded]:
        if not (found := self._fetched.stored(at["ns"], at["id"])):
            return {}
        versions = decode_metadata(found[0][1]).get("channel_versions")
        keys = [(at["ns"], name, str(each)) for name, each in versions.items()] if isinstance(versions, dict) else []
        return {None: found[0], **{key[1]: self._blobs[key] for key in keys if key in self._blobs}}

    def _writes(self, at: dict[str, Any]) -> list[RawWrite]:
        return self._fetched.writes(at["ns"], at["id"])
