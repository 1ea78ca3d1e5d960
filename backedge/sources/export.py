"""Writes threads of any source to a new file, in LangGraph's standard tables and with their secrets masked."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from backedge.base.text import plural
from backedge.errors import BackedgeError
from backedge.model import Entry, Note, Unknown
from backedge.model.codec import decode, decode_metadata
from backedge.model.conventions import OWN_METADATA
from backedge.model.masks import MASKED_KEY, mask_for, masks_in
from backedge.model.packing import pack
from backedge.model.records import PackedNote
from backedge.model.secrets import Secrets
from backedge.sources.base import Source, no_such_thread
from backedge.sources.database import DatabaseSource
from backedge.sources.restating import restate
from backedge.sources.tables import RawCheckpoint
from backedge.store.contents import writing
from backedge.store.format import create_store
from backedge.store.notebook import Notebook
from backedge.store.sqlite_file import SqliteFile
from backedge.store.upkeep import delete_thread, sweep
from backedge.store.writer import ThreadWriter


class Exported(NamedTuple):
    path: Path
    checkpoints: int
    """Those of subgraphs too."""
    caveat: str | None
    """Why the file should not be resumed."""
    masked: tuple[str, ...] | None = None
    """The names of what was masked. None where secrets were kept."""

    @property
    def about_secrets(self) -> str:
        if self.masked is None:
            return "The file holds source code, states and prompts, with the secrets that its states hold. Guard it."
        found = f"Masked: {', '.join(self.masked)}." if self.masked else "Recognised no secret to mask."
        return (
            f"The file holds source code, states and prompts. {found} They may hold more, so look before you share it."
        )


def export_thread(source: Source, thread_id: str, path: Path, *, keep_secrets: bool = False) -> Exported:
    return export_threads(source, [thread_id], path, keep_secrets=keep_secrets)


def export_threads(source: Source, thread_ids: Sequence[str], path: Path, *, keep_secrets: bool = False) -> Exported:
    """The file appears whole or not at all, and never in place of another."""
    threads = {thread_id: source.index(thread_id) for thread_id in thread_ids}
    for thread_id, entries in threads.items():
        if not entries:
            raise no_such_thread(source, thread_id)
    try:
        check_free(path)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backedge-") as folder:
            draft = Path(folder, "export.db")
            copier = _write(source, threads, draft, keep_secrets=keep_secrets)
            os.link(draft, path)
    except FileExistsError as error:
        raise _taken(path) from error
    except OSError as error:
        raise BackedgeError(f"Cannot write {path}: {error.strerror}.") from error
    masked = None if keep_secrets else tuple(sorted(copier.in_values | copier.elsewhere))
    return Exported(path, sum(map(len, threads.values())), _caveat(source, copier), masked)


def check_free(path: Path) -> None:
    """Refuses a name that is taken. SQLite would also apply a -wal file that an earlier database left there."""
    for name in (path, Path(f"{path}-wal")):
        if os.path.lexists(name):
            raise _taken(name)


def _taken(path: Path) -> BackedgeError:
    return BackedgeError(f"{path} already exists. Remove it, or choose another name.")


def _write(source: Source, threads: Mapping[str, Sequence[Entry]], path: Path, *, keep_secrets: bool) -> "_Copier":
    create_store(path, shares=False)
    # Without a WAL it is one file, which any tool reads from any folder.
    pragmas = ["journal_mode = DELETE", "secure_delete = ON"]
    with closing(SqliteFile(path, writable=True, pragmas=pragmas)) as file, file.transaction():
        copier = _Copier(source, file, keep_secrets=keep_secrets)
        for thread_id, entries in threads.items():
            copier.copy(thread_id, entries)
        copier.finish()
    return copier


class _Copier:
    def __init__(self, source: Source, file: SqliteFile, *, keep_secrets: bool) -> None:
        self._source, self._file, self._keep_secrets = source, file, keep_secrets
        self.lost = 0
        """How many values gave way to a placeholder."""
        self.in_values: set[str] = set()
        self.elsewhere: set[str] = set()
        """The names of what was masked in notes and in metadata."""
        self._has_rewritten = False

    def copy(self, thread_id: str, entries: Sequence[Entry]) -> None:
        secrets, lost = self._source.secrets_of(thread_id), self.lost
        before = secrets.version
        self._copy(thread_id, entries, secrets)
        if secrets.version != before:  # Earlier rows may hold what a later one gave away.
            delete_thread(self._file, thread_id)
            self.lost, self._has_rewritten = lost, True
            self._copy(thread_id, entries, secrets)

    def finish(self) -> None:
        if self._has_rewritten:
            sweep(self._file)

    def _copy(self, thread_id: str, entries: Sequence[Entry], secrets: Secrets) -> None:
        source, writer, masks = self._source, ThreadWriter(Notebook(self._file), thread_id, secrets), set[str]()
        self._add_notes(writer, source.launches(thread_id).items())
        for entry in entries:
            key = thread_id, entry.ns, entry.id
            if isinstance(source, DatabaseSource):
                raw = source.tables.raw(*key)
            else:
                raw = restate(entry, source.checkpoint(thread_id, entry))
            if raw is None and "\N{REPLACEMENT CHARACTER}" in entry.ns + entry.id:  # No query can name its row.
                self.lost += 1
                continue
            if raw is None:
                raise BackedgeError(f"Another process deleted part of thread {thread_id!r} during the export.")
            self.lost += raw.lost
            if not self._keep_secrets:
                raw = self._masked(raw, secrets, masks)
            row = *key, entry.parent_id, raw.encoding, raw.data, raw.metadata
            self._file.rows("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            for write in raw.writes:
                self._file.rows("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*key, *write))
            self._add_notes(writer, [(entry.id, note) for note in source.notes(thread_id, entry.id)])
        if masks:
            self._mark(thread_id, masks)

    def _add_notes(self, writer: ThreadWriter, notes: Iterable[tuple[str, Note]]) -> None:
        packed = [PackedNote.of(*each) for each in notes]
        self.elsewhere.update(name for each in packed for name in masks_in(each.fields))
        with writing(self._file) as contents:
            writer.write(contents, packed)

    def _mark(self, thread_id: str, masks: set[str]) -> None:
        self.in_values |= masks
        rows = self._file.rows("SELECT rowid, metadata FROM checkpoints WHERE thread_id = ?", (thread_id,))
        for rowid, data in rows:
            metadata = decode_metadata(data) | {MASKED_KEY: ", ".join(sorted(masks))}
            self._file.rows("UPDATE checkpoints SET metadata = ? WHERE rowid = ?", (_json(metadata), rowid))

    def _masked(self, raw: RawCheckpoint, secrets: Secrets, masks: set[str]) -> RawCheckpoint:
        writes = []
        for write in raw.writes:
            encoding, data = self._masked_value(write.encoding, write.data, write.channel, secrets, masks)
            writes.append(write._replace(encoding=encoding, data=data))
        encoding, data = self._masked_value(raw.encoding, raw.data, "", secrets, masks)
        return RawCheckpoint(encoding, data, self._masked_metadata(raw.metadata, secrets), writes)

    def _masked_value(
        self, encoding: str | None, data: bytes | None, channel: str, secrets: Secrets, masks: set[str]
    ) -> tuple[str | None, bytes | None]:
        if not data:
            return encoding, data
        try:
            masked = _mask(encoding, data, channel, secrets)
        except (ValueError, TypeError):  # Pickled, encrypted or damaged: it can be searched, but not changed.
            if not (found := secrets.found_in(data)):
                return encoding, data
            self.lost += 1
            masks.update(name for name, _ in found)
            return "msgpack", pack(Unknown("left out of the export, since it held a secret"))
        masks |= masks_in(masked)  # It may have come masked, from a server or an earlier export.
        if masked == data:
            return encoding, data
        return "msgpack" if encoding == "json" else encoding, masked

    def _masked_metadata(self, data: bytes | None, secrets: Secrets) -> bytes | None:
        """Other savers, and format 1, copy the config there. Any of its text may be a key, whatever it is called."""
        metadata = decode_metadata(data)
        if not metadata:
            return None if data and secrets.found_in(data) else data
        own = (*OWN_METADATA, MASKED_KEY)
        config = {key: value for key, value in metadata.items() if key not in own and isinstance(value, str | dict)}
        config = {key: value for key, value in config.items() if not key.startswith(("ls_", "lc_", "langgraph_"))}
        secrets.learn_settings(config)
        self.elsewhere.update(f"config {key}" for key in config)
        return _json(secrets.mask(metadata) | dict.fromkeys(config, mask_for("config")))


def _mask(encoding: str | None, data: bytes, channel: str, secrets: Secrets) -> bytes:
    if encoding == "msgpack":
        return secrets.mask_packed(data, channel)
    if encoding not in ("json", "bytes", "bytearray") or isinstance(value := decode(encoding, data), Unknown):
        raise ValueError("cannot be read")
    if (masked := secrets.mask(value, channel)) is value:
        return data
    return pack(masked) if encoding == "json" else masked.encode() if isinstance(masked, str) else bytes(masked)


def _json(metadata: Mapping[str, Any]) -> bytes:
    return json.dumps(metadata).encode()


def _caveat(source: Source, copier: _Copier) -> str | None:
    if not isinstance(source, DatabaseSource):
        return "A server shows states and not its stored rows, so the file is for reading, not for resuming."
    if copier.lost:
        values = plural(copier.lost, "pickled, encrypted or damaged value")
        return f"Placeholders stand for {values}, so do not resume the file."
    if copier.in_values:
        return "Masks stand for secrets in the state, so do not resume the file. --keep-secrets keeps them."
    return None
