"""Writes a run's records into a store. Hosted runs and watched ones are both stored through it."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any

from backedge.base.generated import IdSet
from backedge.model import GraphInfo, Launch, Note
from backedge.model.codec import Packed, decode
from backedge.model.conventions import STATUS_CHANNELS
from backedge.model.masks import masked_like, masks_in
from backedge.model.msgpack import repack, unpack_inert
from backedge.model.records import PackedCheckpoint, PackedNote, PackedWrites, Record
from backedge.model.secrets import Secrets, given
from backedge.store.contents import ContentWriter, Piece, writing
from backedge.store.masking import RecordMask
from backedge.store.notebook import Notebook
from backedge.store.rows import AT, INLINE_BYTES, INLINE_VERSIONS, SHARED, Cell, SharedRow, note_body
from backedge.store.scrubbing import Scrubber
from backedge.store.sightings import Sightings
from backedge.store.sqlite_file import SqliteFile, insert_rows

_to_json = json.JSONEncoder(default=str).encode

_Rows = list[tuple[Any, ...]]


class ThreadWriter:
    """Adds to one thread. The notebook's file must come from `open_store`."""

    def __init__(
        self,
        notebook: Notebook,
        thread_id: str,
        secrets: Secrets | None = None,
        *,
        shares: bool = True,
        is_copy: bool = False,
        made: IdSet | None = None,
    ) -> None:
        """Unless it `shares` values between rows, it writes checkpoints as LangGraph's own saver does.

        Where the thread `is_copy` of what a program runs by itself, its states are masked as well as its notes.
        `made` has the ids that the program makes.
        """
        self.thread_id, self._notebook, self._shares, self.file = thread_id, notebook, shares, notebook.file
        self.secrets = secrets or Secrets(given())
        self.mask = RecordMask(self.secrets, keeps_states=not is_copy)
        self.sightings = Sightings(thread_id, made) if made else None
        self._searched = self.secrets.count()
        """The rows that are stored were masked with so many of its secrets."""
        self._has_rows = False

    def write(self, contents: ContentWriter, records: Iterable[Record]) -> None:
        """Takes records in a transaction that the caller has opened with `writing`."""
        records = list(records)
        for record in records:
            if isinstance(record, PackedCheckpoint) and record.is_loaded and not self.mask.keeps_states:
                self._recall_secrets(contents, record)
        masked = self.mask.mask(records)
        self._insert(contents, [*masked, *(self.sightings.notes(masked, self.secrets) if self.sightings else ())])
        if not self._has_rows:
            self._has_rows, self._searched = True, self.secrets.count() if self._is_new(records) else self._searched
        if self.mask.kept and not self._notebook.origin:
            rows = [(self.thread_id, text, name) for name, text in self.mask.kept]
            insert_rows(contents.connection, "INSERT OR IGNORE INTO backedge_thread_secrets", rows)
            self.mask.kept.clear()

    def scrub(self, contents: ContentWriter) -> bool:
        """Masks the secrets that were learned late in the thread's earlier rows. If it says so, call `purge` after."""
        if self.secrets.count() == self._searched:
            return False
        (late := Secrets()).learn(self.secrets.own(self._searched))
        self._searched = self.secrets.count()
        contents.flush()
        scrubber = Scrubber(self.file, contents, self.mask, late)
        scrubber.notes(self._notebook.origin, self.thread_id)
        if not self.mask.keeps_states:
            scrubber.states(self.thread_id)
        return scrubber.has_changed

    def _is_new(self, records: list[Record]) -> bool:
        """Says whether the thread has just begun with these, and so has no earlier rows."""
        first = next((each for each in records if isinstance(each, PackedCheckpoint)), None)
        return first is not None and first.parent_id is None and not (first.is_loaded or first.ns)

    def _recall_secrets(self, contents: ContentWriter, loaded: PackedCheckpoint) -> None:
        """Learns again what an earlier run masked in a checkpoint, from where its masks stand in the stored one."""
        stored = self.file.rows(
            f"SELECT checkpoint FROM checkpoints WHERE {AT}", (self.thread_id, loaded.ns, loaded.id)
        )
        row = SharedRow.load(stored[0][0]) if stored else None
        for name, cell in row.channels.items() if row else ():
            if (value := loaded.channels.get(name)) and cell.data != (value.digest if cell.is_digest else value.data):
                contents.flush()
                encoding, data = cell.read(self.file)
                if masks_in(data):
                    found: list[tuple[str, str]] = []
                    masked_like(decode(encoding, data), decode(value.encoding, value.data), found)
                    self.secrets.learn(found)

    def _insert(self, contents: ContentWriter, records: Iterable[Record]) -> None:
        checkpoints: _Rows = []
        notes: _Rows = []
        writes: list[tuple[str, tuple[Any, ...]]] = []
        for record in records:
            match record:
                case PackedNote():
                    notes += self._note_rows(contents, record)
                case PackedWrites():
                    values = self._unrecorded(record) if record.is_loaded else record.values
                    conflict = "REPLACE" if all(index < 0 for index, _, _ in values) else "IGNORE"
                    writes += [(conflict, self._write_row(contents, record, *each)) for each in values]
                case PackedCheckpoint() if not (record.is_loaded and self._has(record)):
                    checkpoints.append(self._checkpoint_row(contents, record))
                    notes += [row for note in record.notes for row in self._note_rows(contents, note)]
        for conflict, rows in groupby(writes, itemgetter(0)):
            insert_rows(contents.connection, f"INSERT OR {conflict} INTO writes", [row for _, row in rows])
        insert_rows(contents.connection, "INSERT OR REPLACE INTO checkpoints", checkpoints)
        insert_rows(contents.connection, "INSERT INTO backedge_notes", notes)

    def add_notes(self, notes: Iterable[tuple[str, Note]]) -> None:
        """Stores notes, each with the id of its checkpoint, in a transaction of their own if none is open."""
        with writing(self.file) as contents:
            self.write(contents, (PackedNote.of(*each) for each in notes))

    def retract(self, contents: ContentWriter, note: PackedNote) -> None:
        """Deletes a note that was written."""
        where = "origin = ? AND thread_id = ? AND checkpoint_id = ? AND kind = ? AND body = ?"
        contents.connection.execute(f"DELETE FROM backedge_notes WHERE {where}", self._note_row(contents, note))

    def _has(self, checkpoint: PackedCheckpoint) -> bool:
        key = self.thread_id, checkpoint.ns, checkpoint.id
        return bool(self.file.rows(f"SELECT 1 FROM checkpoints WHERE {AT}", key))

    def _unrecorded(self, task: PackedWrites) -> Sequence[tuple[int, str, Packed]]:
        """Returns those of a task's writes that the program made while it was not watched."""
        key = self.thread_id, task.ns, task.checkpoint_id, task.task_id
        known = {name for (name,) in self.file.rows(f"SELECT channel FROM writes WHERE {AT} AND task_id = ?", key)}
        return [each for each in task.values if each[1] not in known] if known <= STATUS_CHANNELS else ()

    def _note_rows(self, contents: ContentWriter, note: PackedNote) -> _Rows:
        """Returns the rows that are left to insert."""
        if note.kind != Launch.__name__:
            return [self._note_row(contents, note)]
        # A launch is inserted at once, since the next is compared with it.
        insert_rows(contents.connection, "INSERT INTO backedge_notes", self._launch_rows(contents, note))
        return []

    def _launch_rows(self, contents: ContentWriter, note: PackedNote) -> _Rows:
        """Every run says which code it has. That is stored only where it tells the thread something new."""
        row, body = self._note_row(contents, note), self._notebook.last_launch_body(self.thread_id)
        if body is None or body == row[-1]:
            return [] if body else [row]
        contents.flush()
        new, last = (self._notebook.read(self.thread_id, note.kind, each) for each in (row[-1], body))
        if not (isinstance(new, Launch) and isinstance(last, Launch) and _outline(new) == _outline(last)):
            return [row]
        joined = replace(new, graph=_with_subgraphs_of(new.graph, last.graph))
        return [] if joined == last else [self._note_row(contents, PackedNote.of(note.checkpoint_id, joined))]

    def _note_row(self, contents: ContentWriter, note: PackedNote) -> tuple[Any, ...]:
        piece = Piece(None, note.fields)
        if note.values or len(note.fields) >= INLINE_BYTES:
            fields = {name: repack(each) for name, each in unpack_inert(note.fields).items()}
            piece = contents.put_fields({**fields, **note.values})
        return self._notebook.origin, self.thread_id, note.checkpoint_id, note.kind, note_body(piece)

    def _checkpoint_row(self, contents: ContentWriter, checkpoint: PackedCheckpoint) -> tuple[Any, ...]:
        ns, id_, parent_id, metadata, main, channels, *_ = checkpoint
        if self._shares:
            contents.expect(each.data for each in channels.values() if len(each.data) >= INLINE_BYTES)
            cells = {name: Cell.write(contents, value) for name, value in channels.items()}
            stored = SHARED, SharedRow(Cell.write(contents, main, INLINE_VERSIONS), cells).dump()
        else:
            stored = main.encoding, main.data
        return self.thread_id, ns, id_, parent_id, *stored, _to_json(metadata).encode()

    def _write_row(
        self, contents: ContentWriter, task: PackedWrites, index: int, channel: str, value: Packed
    ) -> tuple[Any, ...]:
        place = self.thread_id, task.ns, task.checkpoint_id, task.task_id, task.task_path, index, channel
        return *place, *(SharedRow.of_write(contents, channel, value) if self._shares else (value.encoding, value.data))


def thread_of(file: SqliteFile, checkpoint_id: str) -> str | None:
    """Returns the thread that holds a checkpoint, in any namespace."""
    rows = file.rows(
        f"SELECT thread_id FROM checkpoints WHERE type = '{SHARED}' AND checkpoint_id = ? ORDER BY rowid DESC",
        (checkpoint_id,),
    )
    return str(rows[0][0]) if rows else None


def _outline(launch: Launch) -> Launch:
    return replace(launch, graph=replace(launch.graph, subgraphs={}))


def _with_subgraphs_of(graph: GraphInfo, earlier: GraphInfo) -> GraphInfo:
    """Adds the subgraphs that earlier runs found at places where this one has found none."""
    if graph.nodes != earlier.nodes:
        return graph
    own = {name: _with_subgraphs_of(sub, earlier.subgraphs.get(name, sub)) for name, sub in graph.subgraphs.items()}
    return replace(graph, subgraphs=earlier.subgraphs | own)
