"""Reads the notes about runs, and keeps recent inputs."""

import base64
import json
from collections.abc import Hashable, Iterable
from typing import Any, get_args

from backedge.model import ABSENT, Ending, Invocation, Launch, Note, Value
from backedge.model.building import builder
from backedge.model.msgpack import unpack
from backedge.model.notes import DamagedNote
from backedge.model.secrets import Secrets, given
from backedge.store.keyring import Keyring
from backedge.store.reader import ValueReader
from backedge.store.rows import note_piece
from backedge.store.sqlite_file import SqliteFile

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in get_args(Note)}
_RECENT_INPUTS = 20
_CACHED_NOTES = 32
"""A checkpoint's notes are read for its step and for the next, and most launches on a thread are alike."""


class Notebook:
    """The notes about one checkpoint database.

    `origin` is empty when that database is this same file. Otherwise it is a digest of the database's address.
    """

    def __init__(
        self, file: SqliteFile, origin: str = "", reader: ValueReader | None = None, keyring: Keyring | None = None
    ) -> None:
        """`reader` is that of the states, whose items notes share, and `keyring` has the database's secrets."""
        self.file = file
        self.origin = origin
        self._reader = reader or ValueReader(file)
        self.keyring = keyring or Keyring()
        self._decoded: dict[tuple[str, bytes, Hashable], Note | None] = {}

    def notes(self, thread_id: str, checkpoint_id: str) -> list[Note]:
        rows = self.file.rows(
            "SELECT kind, CAST(body AS BLOB) FROM backedge_notes"
            " WHERE origin = ? AND thread_id = ? AND checkpoint_id = ? AND kind != 'Launch' ORDER BY rowid",
            (self.origin, thread_id, checkpoint_id),
        )
        return [note for kind, body in rows if (note := self.read(thread_id, kind, body))]

    def stored(self, thread_id: str) -> list[tuple[str, str, bytes]]:
        """Returns the checkpoint, the kind and the body of each of a thread's notes, oldest first."""
        return self.file.rows(
            "SELECT CAST(checkpoint_id AS TEXT), CAST(kind AS TEXT), CAST(body AS BLOB) FROM backedge_notes"
            " WHERE origin = ? AND thread_id = ? ORDER BY rowid",
            (self.origin, thread_id),
        )

    def launches(self, thread_id: str) -> dict[str, Launch]:
        rows = self._launch_rows(thread_id)
        return {id_: launch for id_, body in rows if isinstance(launch := self.read(thread_id, "Launch", body), Launch)}

    def was_named(self, thread_id: str, text: str) -> bool:
        """Says whether the id that a thread's program used has this text in it."""
        bodies = (body for _, body in self._launch_rows(thread_id) if _may_name(body, text))
        launches = (self.read(thread_id, "Launch", body) for body in bodies)
        return any(isinstance(each, Launch) and text in (each.program_thread_id or "") for each in launches)

    def _launch_rows(self, thread_id: str) -> list[tuple[str, bytes]]:
        return self.file.rows(
            "SELECT checkpoint_id, CAST(body AS BLOB) FROM backedge_notes INDEXED BY backedge_launches"
            " WHERE origin = ? AND thread_id = ? AND kind = 'Launch' AND typeof(checkpoint_id) = 'text'"
            " ORDER BY checkpoint_id, rowid",
            (self.origin, thread_id),
        )

    def last_launch_body(self, thread_id: str) -> bytes | None:
        rows = self.file.rows(
            "SELECT CAST(body AS BLOB) FROM backedge_notes INDEXED BY backedge_launches"
            " WHERE origin = ? AND thread_id = ? AND kind = 'Launch' ORDER BY rowid DESC LIMIT 1",
            (self.origin, thread_id),
        )
        return rows[0][0] if rows else None

    def first_invocation(self, thread_id: str) -> Invocation:
        rows = self.file.rows(
            "SELECT CAST(body AS BLOB) FROM backedge_notes"
            " WHERE origin = ? AND thread_id = ? AND kind = 'Invocation' ORDER BY checkpoint_id LIMIT 1",
            (self.origin, thread_id),
        )
        note = self.read(thread_id, "Invocation", rows[0][0]) if rows else None
        return note if isinstance(note, Invocation) else Invocation()

    def stamps(self, heads: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Returns by thread a text that changes with its notes from a checkpoint on, where it has any."""
        if not self.file.rows("SELECT 1 FROM backedge_notes WHERE origin = ? LIMIT 1", (self.origin,)):
            return {}
        sql = (
            "SELECT key, printf(' %d.%d', count(*), max(backedge_notes.rowid)) FROM json_each(?)"
            " CROSS JOIN backedge_notes WHERE origin = ? AND thread_id = key AND checkpoint_id >= value GROUP BY key"
        )
        return dict(self.file.rows(sql, (json.dumps(dict(heads)), self.origin)))

    def endings(self, thread_id: str, checkpoint_id: str) -> list[Ending]:
        rows = self.file.rows(
            "SELECT CAST(body AS BLOB) FROM backedge_notes"
            " WHERE origin = ? AND thread_id = ? AND checkpoint_id = ? AND kind = 'Ending' ORDER BY rowid",
            (self.origin, thread_id, checkpoint_id),
        )
        return [note for (body,) in rows if isinstance(note := self.read(thread_id, "Ending", body), Ending)]

    def ending_statuses(self, heads: Iterable[tuple[str, str]]) -> dict[str, str]:
        """Returns by thread how the last run ended at each of these (thread, checkpoint) pairs, where one did."""
        rows = self.file.rows(
            "SELECT thread_id, CAST(body AS BLOB) FROM json_each(?) head CROSS JOIN backedge_notes"
            " WHERE origin = ? AND thread_id = json_extract(head.value, '$[0]')"
            " AND checkpoint_id = json_extract(head.value, '$[1]') AND kind = 'Ending' ORDER BY backedge_notes.rowid",
            (json.dumps(list(heads)), self.origin),
        )
        return {id_: note.status for id_, body in rows if isinstance(note := self.read(id_, "Ending", body), Ending)}

    def noted(self, thread_ids: Iterable[str]) -> set[str]:
        """Returns those of these threads that have any note."""
        rows = self.file.rows(
            "SELECT value FROM json_each(?)"
            " WHERE EXISTS (SELECT 1 FROM backedge_notes WHERE origin = ? AND thread_id = value)",
            (json.dumps(list(thread_ids)), self.origin),
        )
        return {thread_id for (thread_id,) in rows}

    def recent_inputs(self, target: str) -> list[Any]:
        rows = self.file.rows("SELECT input FROM backedge_inputs WHERE target = ? ORDER BY rowid DESC", (target,))
        inputs = (json.loads(text) for (text,) in rows)
        return [each for each in inputs if Secrets(given()).mask(each) is each]

    def remember_input(self, target: str, value: Any) -> None:
        """An input that holds a secret is not remembered: masked, it would be of no use."""
        if Secrets(given()).mask(value) is not value:
            return
        with self.file.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO backedge_inputs VALUES (?, ?)", (target, json.dumps(value)))
            connection.execute(
                "DELETE FROM backedge_inputs WHERE rowid IN"
                " (SELECT rowid FROM backedge_inputs WHERE target = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (target, _RECENT_INPUTS),
            )

    def close(self) -> None:
        self.file.close()

    def read(self, thread_id: str, kind: str, body: bytes) -> Note | None:
        """Returns the note in a row."""
        secrets, decoded = self.keyring.of(thread_id), self._decoded
        if (note := decoded.get(key := (kind, body, secrets.version))) is None:
            if len(decoded) >= _CACHED_NOTES:
                decoded = self._decoded = {}
            note = decoded[key] = self._decode(kind, body, secrets)
        return note

    def _decode(self, kind: str, body: bytes, secrets: Secrets) -> Note | None:
        """Returns None for a kind from a later release. Damage costs that note alone."""
        if kind not in _KINDS:
            return None
        try:
            fields = (
                self._reader.piece(piece, secrets)
                if (piece := note_piece(body))
                else _from_format_1(kind, body, secrets)
            )
            note: Note = builder(_KINDS[kind])(fields)
        except (KeyError, TypeError, ValueError, RecursionError):
            return DamagedNote(kind)
        return note


def _may_name(launch: bytes, text: str) -> bool:
    """A quick test of whether a launch's `program_thread_id` has this text. It is never wrong where it says no.

    It reads the launch's own row, and not its graph. A long id is stored outside that row, and always passes.
    """
    try:
        fields = unpack(piece.body, ext_hook=lambda *_: ABSENT) if (piece := note_piece(launch)) else None
    except (ValueError, TypeError):
        return False
    named = fields.get("program_thread_id") if isinstance(fields, dict) else ABSENT
    return named is ABSENT or (isinstance(named, str) and text in named)


def _from_format_1(kind: str, body: bytes, secrets: Secrets) -> Value:
    fields = json.loads(body)
    if kind == "Rebuilt":
        return {
            "channel": fields["channel"],
            "value": secrets.decode(fields["encoding"], base64.b64decode(fields["data"])),
        }
    return secrets.mask(fields)
