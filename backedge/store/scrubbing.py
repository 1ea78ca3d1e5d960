"""Masks a secret in what a thread stored before it was known to be one."""

from typing import Any

from backedge.model.codec import Packed
from backedge.model.msgpack import inert, repack, unpack_inert
from backedge.model.secrets import Secrets
from backedge.store.contents import ContentWriter, read_bytes, read_pieces
from backedge.store.masking import RecordMask
from backedge.store.rows import SHARED, Cell, SharedRow, note_body, note_piece
from backedge.store.sqlite_file import SqliteFile


class Scrubber:
    """Rewrites one thread's rows. The pieces that they no longer use are left for `sweep`."""

    def __init__(self, file: SqliteFile, contents: ContentWriter, mask: RecordMask, late: Secrets) -> None:
        """`late` holds the secrets to look for."""
        self._file, self._contents, self._mask, self._late = file, contents, mask, late
        self._holding: dict[bytes, bool] = {}
        self.has_changed = False

    def notes(self, origin: str, thread_id: str) -> None:
        sql = "SELECT rowid, CAST(body AS BLOB) FROM backedge_notes WHERE origin = ? AND thread_id = ?"
        for rowid, body in self._file.rows(sql, (origin, thread_id)):
            if (piece := note_piece(body)) and self._holds(piece.body, piece.digests):
                parts = [unpack_inert(read_bytes(self._file, each)) for each in piece.digests]
                fields = piece.fill(parts, lambda code, inner: inert(code, repack(inner)), inert)
                masked = {name: self._mask.secrets.mask_packed(repack(each)) for name, each in fields.items()}
                self._update("backedge_notes", rowid, body=note_body(self._contents.put_fields(masked)))

    def states(self, thread_id: str) -> None:
        sql = f"SELECT rowid, checkpoint FROM checkpoints WHERE thread_id = ? AND type = '{SHARED}'"
        for rowid, data in self._file.rows(sql, (thread_id,)):
            if (row := SharedRow.load(data)) and self._holds(data, [*row.digests()]):
                cells = {name: self._cell(name, cell) for name, cell in row.channels.items()}
                self._update("checkpoints", rowid, checkpoint=SharedRow(row.main, cells).dump())
        sql = "SELECT rowid, channel, type, value FROM writes WHERE thread_id = ?"
        for rowid, channel, encoding, data in self._file.rows(sql, (thread_id,)):
            row = SharedRow.load(data) if encoding == SHARED else SharedRow(Cell(encoding, data or b""), {})
            if row and self._holds(data or b"", [*row.digests()]):
                value = self._mask.state(None, channel, Packed(*row.main.read(self._file)))
                encoding, data = SharedRow.of_write(self._contents, channel, value)
                self._update("writes", rowid, type=encoding, value=data)

    def _cell(self, channel: str, cell: Cell) -> Cell:
        return Cell.write(self._contents, self._mask.state(None, channel, Packed(*cell.read(self._file))))

    def _holds(self, body: bytes, digests: list[bytes]) -> bool:
        if unknown := [each for each in digests if each not in self._holding]:
            self._holding |= dict.fromkeys(unknown, False)
            for digest, (_, piece) in read_pieces(self._file, unknown).items():
                self._holding[digest] = self._holds(piece.body, piece.digests)
        return bool(self._late.found_in(body)) or any(map(self._holding.get, digests))

    def _update(self, table: str, rowid: int, **columns: Any) -> None:
        self.has_changed = True
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._file.rows(f"UPDATE {table} SET {assignments} WHERE rowid = ?", (*columns.values(), rowid))
