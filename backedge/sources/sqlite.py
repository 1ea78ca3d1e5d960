"""Reads the tables of LangGraph's SQLite saver. The saver itself would write to the file when it reads."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from backedge.errors import BackedgeError
from backedge.model import ThreadQuery, Unknown
from backedge.sources.codec import MAX_BYTES, decode
from backedge.sources.conventions import ERROR, SENDS, id_at
from backedge.sources.sqlite_file import SqliteFile
from backedge.sources.tables import CheckpointRow, HeadRow, WriteOutline, WriteRow

_BATCH = 200


def _blob(column: str) -> str:
    return f"CASE WHEN length({column}) <= {MAX_BYTES} THEN CAST({column} AS BLOB) END"


class SqliteTables:
    def __init__(self, file: SqliteFile) -> None:
        self._file = file
        self.label = str(file.path)
        writes = file.columns("writes")
        if "checkpoint_ns" not in file.columns("checkpoints") or "task_id" not in writes:
            raise BackedgeError(f"{file.path} has no checkpoint tables: LangGraph's SQLite saver did not write it.")
        self._task_path = "task_path" if "task_path" in writes else "''"

    def heads(self, query: ThreadQuery) -> Iterator[HeadRow]:
        key = "thread_id" if query.order == "id" else "head"
        after, direction = ("<", "DESC") if query.order == "newest" else (">", "ASC")
        newer = id_at(query.newer_than) if query.newer_than else ""
        older = id_at(query.older_than) if query.older_than else "~"
        cursor = query.cursor
        while True:
            rows = self._file.rows(
                "SELECT thread_id, max(checkpoint_id) AS head FROM checkpoints"
                " WHERE checkpoint_ns = '' AND instr(thread_id, ?1) GROUP BY thread_id"
                f" HAVING head >= ?2 AND head < ?3 AND (?4 IS NULL OR {key} {after} ?4)"
                f" ORDER BY {key} {direction} LIMIT {_BATCH}",
                (query.text, newer, older, cursor),
            )
            for thread_id, head in rows:
                cursor = thread_id if query.order == "id" else head
                yield HeadRow(thread_id, head, cursor)
            if len(rows) < _BATCH:
                return

    def extent(self, thread_id: str) -> tuple[int, str]:
        sql = "SELECT count(*), min(checkpoint_id) FROM checkpoints WHERE thread_id = ? AND checkpoint_ns = ''"
        count, first = self._file.rows(sql, (thread_id,))[0]
        return count, first or ""

    def checkpoints(self, thread_id: str, since: str) -> Sequence[CheckpointRow]:
        rows = self._file.rows(
            "SELECT checkpoint_ns, checkpoint_id, parent_checkpoint_id, CAST(metadata AS BLOB) FROM checkpoints"
            " WHERE thread_id = ? AND checkpoint_id >= ?",
            (thread_id, since),
        )
        rows.sort(key=lambda row: row[1])
        return [CheckpointRow(ns, id_, parent, _metadata(metadata)) for ns, id_, parent, metadata in rows]

    def write_outlines(self, thread_id: str, since: str) -> Sequence[WriteOutline]:
        rows = self._file.rows(
            f"SELECT checkpoint_id, task_id, {self._task_path}, channel,"
            " CASE WHEN channel IN (?, ?) THEN substr(CAST(value AS BLOB), 1, 320) END"
            " FROM writes WHERE thread_id = ? AND checkpoint_id >= ?"
            " ORDER BY checkpoint_ns, checkpoint_id, task_id, idx",
            (SENDS, ERROR, thread_id, since),
        )
        return list(map(WriteOutline._make, rows))

    def checkpoint(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any] | Unknown:
        rows = self._file.rows(
            f"SELECT type, {_blob('checkpoint')} FROM checkpoints"
            " WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?",
            (thread_id, ns, checkpoint_id),
        )
        checkpoint = decode(*rows[0]) if rows else Unknown("no longer stored")
        return checkpoint if isinstance(checkpoint, dict | Unknown) else Unknown("damaged")

    def writes(self, thread_id: str, ns: str, checkpoint_id: str) -> Sequence[WriteRow]:
        rows = self._file.rows(
            f"SELECT task_id, {self._task_path}, channel, type, {_blob('value')} FROM writes"
            " WHERE thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ? ORDER BY task_id, idx",
            (thread_id, ns, checkpoint_id),
        )
        return [WriteRow(task, path, channel, decode(encoding, data)) for task, path, channel, encoding, data in rows]

    def revision(self) -> int:
        return self._file.revision()

    def close(self) -> None:
        self._file.close()


def _metadata(data: bytes | None) -> dict[str, Any]:
    try:
        metadata = msgspec.json.decode(data or b"")
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        metadata = decode("json", data)  # Python's JSON, which allows NaN.
    return metadata if isinstance(metadata, dict) else {}
