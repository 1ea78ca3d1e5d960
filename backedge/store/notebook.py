"""Reads and writes what only Backedge knows: notes about runs, and recent inputs."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, get_args

import msgspec

from backedge.model import Ending, Launch, Note
from backedge.store.sqlite_file import SqliteFile

_KINDS: dict[str, type[Note]] = {kind.__name__: kind for kind in get_args(Note)}
_RECENT_INPUTS = 20


class Notebook:
    """The notes about one checkpoint database.

    `origin` is empty when that database is this same file. Otherwise it is a digest of the database's address.
    """

    def __init__(self, file: SqliteFile, origin: str = "") -> None:
        self.file = file
        self.origin = origin

    def notes(self, thread_id: str, checkpoint_id: str) -> list[Note]:
        rows = self.file.rows(
            "SELECT kind, body FROM backedge_notes"
            " WHERE origin = ? AND thread_id = ? AND checkpoint_id = ? AND kind != 'Launch' ORDER BY rowid",
            (self.origin, thread_id, checkpoint_id),
        )
        return [note for kind, body in rows if (note := _decode(kind, body))]

    def launches(self, thread_id: str) -> dict[str, Launch]:
        rows = self.file.rows(
            "SELECT checkpoint_id, body FROM backedge_notes INDEXED BY backedge_launches"
            " WHERE origin = ? AND thread_id = ? AND kind = 'Launch'",
            (self.origin, thread_id),
        )
        return {checkpoint_id: launch for checkpoint_id, body in sorted(rows) if (launch := _decode_launch(body))}

    def ending_statuses(self, heads: Iterable[tuple[str, str]]) -> dict[str, str]:
        """By thread, how the last run ended at each of these (thread, checkpoint) pairs, where one did."""
        rows = self.file.rows(
            "SELECT thread_id, body FROM json_each(?) head CROSS JOIN backedge_notes"
            " WHERE origin = ? AND thread_id = json_extract(head.value, '$[0]')"
            " AND checkpoint_id = json_extract(head.value, '$[1]') AND kind = 'Ending' ORDER BY backedge_notes.rowid",
            (json.dumps(list(heads)), self.origin),
        )
        return {
            thread_id: note.status for thread_id, body in rows if isinstance(note := _decode("Ending", body), Ending)
        }

    def add(self, thread_id: str, notes: Iterable[tuple[str, Note]]) -> None:
        """Store notes, each with the id of its checkpoint."""
        rows = [
            (self.origin, thread_id, checkpoint_id, type(note).__name__, _encode(note)) for checkpoint_id, note in notes
        ]
        with self.file.transaction() as connection:
            connection.executemany("INSERT INTO backedge_notes VALUES (?, ?, ?, ?, ?)", rows)

    def forget(self, thread_id: str) -> None:
        with self.file.transaction() as connection:
            connection.execute(
                "DELETE FROM backedge_notes WHERE origin = ? AND thread_id = ?", (self.origin, thread_id)
            )

    def recent_inputs(self, target: str) -> list[Any]:
        rows = self.file.rows("SELECT input FROM backedge_inputs WHERE target = ? ORDER BY rowid DESC", (target,))
        return [json.loads(text) for (text,) in rows]

    def remember_input(self, target: str, value: Any) -> None:
        with self.file.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO backedge_inputs VALUES (?, ?)", (target, json.dumps(value)))
            connection.execute(
                "DELETE FROM backedge_inputs WHERE rowid IN"
                " (SELECT rowid FROM backedge_inputs WHERE target = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (target, _RECENT_INPUTS),
            )

    def close(self) -> None:
        self.file.close()


def _encode(note: Note) -> bytes:
    try:
        return msgspec.json.encode(note, enc_hook=str)
    except UnicodeEncodeError:  # A lone surrogate in a node's output.
        return json.dumps(msgspec.to_builtins(note, enc_hook=str), ensure_ascii=False).encode(errors="replace")


def _decode(kind: str, body: bytes) -> Note | None:
    """None for a note that is damaged, or of a kind from a later release: it costs that note alone."""
    try:
        return msgspec.json.decode(body, type=_KINDS[kind])
    except (KeyError, TypeError, UnicodeError, msgspec.DecodeError):
        return None


@lru_cache(maxsize=32)
def _decode_launch(body: bytes) -> Launch | None:
    """Cached, since most launches on a thread are alike, and each holds a whole graph."""
    launch = _decode("Launch", body)
    return launch if isinstance(launch, Launch) else None
