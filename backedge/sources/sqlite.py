"""Reads the tables of LangGraph's SQLite saver. The saver itself would write to the file when it reads."""

import copy
import json
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

from backedge.errors import BackedgeError
from backedge.model import ThreadQuery, Unknown, Value
from backedge.model.codec import MAX_BYTES, decode_metadata
from backedge.model.conventions import ERROR, INTERRUPT, SENDS
from backedge.model.secrets import Secrets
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
from backedge.store.rows import AT
from backedge.store.sqlite_file import SqliteFile

# A column takes any type, so a damaged row may hold bytes where text belongs.
_SOUND_KEY = "typeof(thread_id) = 'text' AND typeof(checkpoint_ns) = 'text' AND typeof(checkpoint_id) = 'text'"
_ROW_CURSOR = "row"
_SMALL_STATE = 4096
_BATCHED_STATE = 65_536
_LONG_PAGE = 500

# Hops from one thread to the next in the primary key.
_THREAD_IDS = """
WITH RECURSIVE ids (id) AS (
    SELECT min(thread_id) FROM checkpoints WHERE {start}
    UNION ALL SELECT (SELECT min(thread_id) FROM checkpoints WHERE thread_id > id) FROM ids WHERE id IS NOT NULL
)"""
_SORTED_HEADS = f"""{_THREAD_IDS}
SELECT thread_id, head, head || ' ' || thread_id AS cursor FROM (
    SELECT id AS thread_id, (
        SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = id AND checkpoint_ns = '' AND {_SOUND_KEY}
    ) AS head FROM ids WHERE instr(id, :text) LIMIT -1
) WHERE head >= :newer AND (:older IS NULL OR head < :older) AND {{after}} {{order}} LIMIT :count
"""
_ROOT = "FROM checkpoints WHERE thread_id = key AND checkpoint_ns = ''"
_IDLE = f"""
SELECT head.thread_id, count, head.checkpoint, first.checkpoint FROM (
    SELECT key, value, (SELECT count(*) {_ROOT}) AS count, (SELECT min(checkpoint_id) {_ROOT}) AS first_id
    FROM json_each(?) LIMIT -1
)
CROSS JOIN checkpoints head ON head.thread_id = key AND head.checkpoint_ns = '' AND head.checkpoint_id = value
CROSS JOIN checkpoints first ON first.thread_id = key AND first.checkpoint_ns = '' AND first.checkpoint_id = first_id
WHERE NOT EXISTS (
        SELECT 1 FROM writes WHERE thread_id = key AND checkpoint_ns = '' AND checkpoint_id = head.checkpoint_id
    )
    AND head.type = 'msgpack' AND typeof(head.checkpoint) = 'blob' AND length(head.checkpoint) < {_BATCHED_STATE}
    AND first.type = 'msgpack' AND typeof(first.checkpoint) = 'blob' AND length(first.checkpoint) < {_BATCHED_STATE}
"""
# Rows are numbered as they are written, so the last ones belong to the newest threads.
_LAST_WRITTEN_HEADS = f"""
SELECT thread_id, checkpoint_id AS head, '{_ROW_CURSOR} ' || rowid AS cursor FROM checkpoints c NOT INDEXED
WHERE rowid < coalesce(CAST(:thread AS INTEGER), {2**63 - 1}) AND checkpoint_ns = '' AND {_SOUND_KEY} AND NOT EXISTS (
    SELECT 1 FROM checkpoints WHERE thread_id = c.thread_id AND checkpoint_ns = '' AND checkpoint_id > c.checkpoint_id
        AND {_SOUND_KEY}
) ORDER BY rowid DESC LIMIT :count
"""
# Only the last two checkpoints gain writes. A write that is replaced gets a new number.
_STAMPS = f"""
SELECT key, head, printf(
    '%s %s %s', head,
    (SELECT count(*) FROM checkpoints WHERE thread_id = key),
    (SELECT count(*) || '.' || ifnull(max(rowid), '') FROM writes
     WHERE thread_id = key AND checkpoint_ns = '' AND checkpoint_id >= ifnull(before, head))
) FROM (
    SELECT key, (SELECT max(checkpoint_id) {_ROOT} AND {_SOUND_KEY}) AS head,
        (SELECT checkpoint_id {_ROOT} ORDER BY 1 DESC LIMIT 1 OFFSET 1) AS before
    FROM ({{keys}}) LIMIT -1
) WHERE head IS NOT NULL
"""
_BYTES = """
SELECT (SELECT total(length(checkpoint)) FROM checkpoints WHERE thread_id = :thread)
    + (SELECT total(length(value)) FROM writes WHERE thread_id = :thread)
"""
_RAISED = f"""EXISTS (
    SELECT 1 FROM writes WHERE thread_id = page.thread_id AND checkpoint_ns = '' AND checkpoint_id = page.head
        AND channel IN ('{INTERRUPT}', '{ERROR}')
)"""


def _blob(column: str) -> str:
    return f"CASE WHEN length({column}) <= {MAX_BYTES} THEN CAST({column} AS BLOB) END"


class SqliteTables:
    def __init__(self, file: SqliteFile, keyring: Keyring | None = None) -> None:
        self._file, self.keyring = file, keyring or Keyring()
        self.label = str(file.path)
        self._messages = SharedMessages()
        self._fetched: FetchedThread | None = None
        writes = file.columns("writes")
        if "thread_ts" in file.columns("checkpoints"):
            raise BackedgeError(f"{file.path} {THREAD_TS_LAYOUT}")
        if "checkpoint_ns" not in file.columns("checkpoints") or "task_id" not in writes:
            raise BackedgeError(f"{file.path} has no checkpoint tables: LangGraph's SQLite saver did not write it.")
        self._task_path = "CAST(task_path AS TEXT)" if "task_path" in writes else "''"

    def default_order(self) -> Order:
        return "newest"

    def heads(self, query: ThreadQuery, count: int) -> Sequence[HeadRow]:
        if self._lists_by_row(query, count):
            page = _LAST_WRITTEN_HEADS
        elif query.order == "id":
            start = "thread_id > :thread" if query.cursor else "1"
            page = _SORTED_HEADS.format(start=start, after="1", order="")
        else:
            sign, direction = ("<", "DESC") if query.order == "newest" else (">", "ASC")
            after = f"(head, thread_id) {sign} (:head, :thread)" if query.cursor else "1"
            page = _SORTED_HEADS.format(
                start="1", after=after, order=f"ORDER BY head {direction}, thread_id {direction}"
            )
        rows = self._file.rows(f"SELECT thread_id, head, {_RAISED}, cursor FROM ({page}) page", bounds(query, count))
        return list(map(HeadRow._make, rows))

    def idle(self, heads: Sequence[HeadRow]) -> Mapping[str, tuple[int, bytes, bytes]]:
        """Reads in one query those small threads on whose head no task has started, which is most of a listing.

        Returns for each its number of root checkpoints, and its last and first as msgpack.
        """
        wanted = json.dumps({row.thread_id: row.checkpoint_id for row in heads if not row.raised})
        return {thread_id: tuple(rest) for thread_id, *rest in self._file.rows(_IDLE, (wanted,))}

    def extent(self, thread_id: str) -> tuple[int, str]:
        sql = "SELECT count(*), min(checkpoint_id) FROM checkpoints WHERE thread_id = ? AND checkpoint_ns = ''"
        count, first = self._file.rows(sql, (thread_id,))[0]
        return count, first or ""

    def stamps(self, thread_ids: Collection[str] | None) -> Sequence[tuple[str, str, str]]:
        if thread_ids is None:
            return self._file.rows(_THREAD_IDS.format(start="1") + _STAMPS.format(keys="SELECT id AS key FROM ids"))
        sql = _STAMPS.format(keys="SELECT value AS key FROM json_each(?)")
        return self._file.rows(sql, (json.dumps(list(thread_ids)),))

    def for_whole(self, thread_id: str) -> "SqliteTables":
        """Fetches the thread in two queries, where each checkpoint would take two."""
        if self._file.rows(_BYTES, {"thread": thread_id})[0][0] > WHOLE_BYTES:
            return self
        # Checkpoints first: a live writer stores a step's writes before the checkpoint that they lead to.
        checkpoints = self._file.rows(
            "SELECT checkpoint_ns, checkpoint_id, CAST(parent_checkpoint_id AS TEXT), CAST(metadata AS BLOB), type,"
            f" CAST(checkpoint AS BLOB) FROM checkpoints WHERE thread_id = ? AND {_SOUND_KEY}",
            (thread_id,),
        )
        writes = self._file.rows(
            f"SELECT checkpoint_ns, checkpoint_id, CAST(task_id AS TEXT), {self._task_path}, idx,"
            " CAST(channel AS TEXT), type, CAST(value AS BLOB) FROM writes"
            " WHERE thread_id = ? ORDER BY 1, 2, task_id, idx",
            (thread_id,),
        )
        fetched = copy.copy(self)
        fetched._fetched = FetchedThread(checkpoints, writes)
        return fetched

    def checkpoints(self, thread_id: str, since: str, *, large: bool = True) -> Sequence[CheckpointRow]:
        """Without `large`, metadata is left empty where a large state would have to be read to reach it."""
        if self._fetched:
            return self._fetched.checkpoints(since)
        column = "metadata" if large else f"CASE WHEN length(checkpoint) < {_SMALL_STATE} THEN metadata END"
        rows = self._file.rows(
            f"SELECT checkpoint_ns, checkpoint_id, CAST(parent_checkpoint_id AS TEXT), CAST({column} AS BLOB)"
            f" FROM checkpoints WHERE thread_id = ? AND checkpoint_id >= ? AND {_SOUND_KEY}",
            (thread_id, since),
        )
        rows.sort(key=lambda row: row[1])
        return [CheckpointRow(ns, id_, parent, decode_metadata(data) if data else {}) for ns, id_, parent, data in rows]

    def metadata(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any]:
        sql = f"SELECT CAST(metadata AS BLOB) FROM checkpoints WHERE {AT}"
        return next((decode_metadata(data) for (data,) in self._file.rows(sql, (thread_id, ns, checkpoint_id))), {})

    def write_outlines(self, thread_id: str, since: str) -> Sequence[WriteOutline]:
        if self._fetched:
            return self._fetched.write_outlines(since)
        rows = self._file.rows(
            f"SELECT checkpoint_id, CAST(task_id AS TEXT), {self._task_path}, CAST(channel AS TEXT),"
            " CASE WHEN channel IN (?, ?) THEN substr(CAST(value AS BLOB), 1, 320) END"
            " FROM writes WHERE thread_id = ? AND checkpoint_id >= ?"
            " ORDER BY checkpoint_ns, checkpoint_id, task_id, idx",
            (SENDS, ERROR, thread_id, since),
        )
        return list(map(WriteOutline._make, rows))

    def checkpoint(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any] | Unknown:
        sql = f"SELECT type, {_blob('checkpoint')} FROM checkpoints WHERE {AT}"
        at = (thread_id, ns, checkpoint_id)
        rows = self._fetched.stored(ns, checkpoint_id) if self._fetched else self._file.rows(sql, at)
        checkpoint = (
            self._decode_checkpoint(rows[0][0], rows[0][1], self.keyring.of(thread_id))
            if rows
            else Unknown("no longer stored")
        )
        return checkpoint if isinstance(checkpoint, dict | Unknown) else Unknown("damaged")

    def writes(self, thread_id: str, ns: str, checkpoint_id: str) -> Sequence[WriteRow]:
        rows = self._writes((thread_id, ns, checkpoint_id), _blob("value"))
        secrets = self.keyring.refreshed(thread_id) if rows else Secrets()
        return [
            WriteRow(task, path, channel, self._decode(kind, data, secrets, channel))
            for task, path, _, channel, kind, data in rows
        ]

    def raw(self, thread_id: str, ns: str, checkpoint_id: str) -> RawCheckpoint | None:
        at = (thread_id, ns, checkpoint_id)
        sql = f"SELECT type, CAST(checkpoint AS BLOB), CAST(metadata AS BLOB) FROM checkpoints WHERE {AT}"
        for encoding, data, metadata in self._file.rows(sql, at):
            writes = list(map(RawWrite._make, self._writes(at, "CAST(value AS BLOB)")))
            return RawCheckpoint(encoding, data, metadata, writes)
        return None

    def revision(self) -> Hashable:
        return self._file.revision()

    def close(self) -> None:
        self._file.close()

    def _lists_by_row(self, query: ThreadQuery, count: int) -> bool:
        """A large file is listed in the order of writing. A filter may pass over most rows, so it uses the index."""
        if query.cursor:
            return query.cursor.startswith(f"{_ROW_CURSOR} ")
        if query.order != "newest" or query.text or query.newer_than or query.older_than:
            return False
        # For a long page it pays to find out whether the many rows are those of few threads.
        threads = f"{_THREAD_IDS.format(start='1')} SELECT 1 FROM ids"
        rows = threads if count > _LONG_PAGE else "SELECT 1 FROM checkpoints"
        return bool(self._file.rows(f"{rows} LIMIT 1 OFFSET {SORTABLE_ROWS}"))

    def _writes(self, at: tuple[str, str, str], value: str) -> list[Any]:
        if self._fetched:
            return self._fetched.writes(*at[1:])
        return self._file.rows(
            f"SELECT CAST(task_id AS TEXT), {self._task_path}, idx, CAST(channel AS TEXT), type, {value} FROM writes"
            f" WHERE {AT} ORDER BY task_id, idx",
            at,
        )

    def _decode_checkpoint(self, encoding: str | None, data: bytes | None, secrets: Secrets) -> Value:
        """Backedge's own store overrides this and the next."""
        return secrets.decode(encoding, data, "", self._messages)

    def _decode(self, encoding: str | None, data: bytes | None, secrets: Secrets, channel: str) -> Value:
        return secrets.decode(encoding, data, channel, self._messages)
