"""Copies a thread's notes into an export, masked, and sharing their contents as they did in the store."""

from collections.abc import Iterable, Set
from contextlib import suppress
from typing import NamedTuple

from backedge.model import Launch, LogLine, Note, TaskRun
from backedge.model.masks import masks_in
from backedge.model.msgpack import inert, repack
from backedge.model.records import PackedNote
from backedge.model.secrets import Secrets
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource
from backedge.store.contents import ContentWriter, DamagedError, Piece, read_bytes
from backedge.store.copying import ContentCopier
from backedge.store.masking import masked_chunks
from backedge.store.notebook import Notebook
from backedge.store.rows import note_body, note_piece
from backedge.store.sqlite_file import SqliteFile
from backedge.store.writer import ThreadWriter

_STREAMED = (LogLine.__name__, TaskRun.__name__)
"""A secret may be spread over several of the first, up to the second. Only a `ThreadWriter` follows that."""


class _Part(NamedTuple):
    digest: bytes


class NoteCopier:
    def __init__(self, source: Source, file: SqliteFile, contents: ContentWriter) -> None:
        self._source, self._file, self._contents = source, file, contents
        self._notebook = source.notebook if isinstance(source, DatabaseSource) else None
        self.parts = ContentCopier(self._notebook.file, contents) if self._notebook else None
        """The caller has it `use` each thread's secrets."""
        self.masks: set[str] = set()
        """The names of what is masked in the notes."""

    def copy(self, thread_id: str, checkpoint_ids: Set[str], secrets: Secrets) -> None:
        source, writer = self._source, ThreadWriter(Notebook(self._file), thread_id, secrets)
        if not (self._notebook and self.parts):
            self._write(writer, source.launches(thread_id).items())
            for id_ in sorted(checkpoint_ids):
                self._write(writer, [(id_, note) for note in source.notes(thread_id, id_)])
            return
        for id_, kind, body in self._notebook.stored(thread_id):
            if id_ not in checkpoint_ids and kind != Launch.__name__:
                continue
            if kind not in _STREAMED and (piece := note_piece(body)):
                with suppress(DamagedError, ValueError, TypeError):  # As when it is read, it costs that note alone.
                    row = thread_id, id_, kind, note_body(self._masked(piece, self.parts, secrets))
                    self._file.rows("INSERT INTO backedge_notes VALUES ('', ?, ?, ?, ?)", row)
                    self._contents.flush()
            elif note := self._notebook.read(thread_id, kind, body):
                self._write(writer, [(id_, note)])

    def _write(self, writer: ThreadWriter, notes: Iterable[tuple[str, Note]]) -> None:
        packed = [PackedNote.of(*each) for each in notes]
        self.masks.update(name for each in packed for name in masks_in(each.fields))
        writer.write(self._contents, packed)
        self._contents.flush()

    def _masked(self, piece: Piece, parts: ContentCopier, secrets: Secrets) -> Piece:
        fields = piece.fill(map(_Part, piece.digests), inert, inert)
        if not isinstance(fields, dict):
            raise TypeError("not a note")
        packed, stored = {}, {}
        for name, value in fields.items():
            if isinstance(value, _Part) and name != "answer":
                stored[name], masks, _ = parts.copy_masked(value.digest, name)
                self.masks |= masks
            else:
                packed[name] = read_bytes(parts.file, value.digest) if isinstance(value, _Part) else repack(value)
        answer = packed.get("answer", b"")
        if secrets.may_be_in(piece.body) or secrets.may_be_in(answer):
            packed = {name: secrets.mask_packed(data, name) for name, data in packed.items()}
        if answer:
            packed["answer"] = masked_chunks(answer, secrets) or packed["answer"]
        self.masks |= masks_in(b"".join(packed.values()))
        return self._contents.put_fields(packed, stored)
