"""Writes threads of any source to a new file, in LangGraph's standard tables and with their secrets masked."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from backedge.base.text import plural
from backedge.errors import BackedgeError
from backedge.model import Entry, Unknown, secrets
from backedge.model.codec import decode, decode_metadata
from backedge.model.packing import pack
from backedge.sources.base import Source, no_such_thread
from backedge.sources.database import DatabaseSource
from backedge.sources.restating import restate
from backedge.sources.tables import RawCheckpoint
from backedge.store.format import create_store
from backedge.store.notebook import Notebook
from backedge.store.sqlite_file import SqliteFile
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
            return "Secrets in states were kept as they are. Guard the file as you would guard them."
        found = f"Masked: {', '.join(self.masked)}." if self.masked else "Found no secret to mask."
        return f"{found} States and prompts may hold more, so look before you share the file."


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
            draft, known = Path(folder, "export.db"), secrets.count()
            copier = _write(source, threads, draft, keep_secrets=keep_secrets)
            if secrets.count() > known and not keep_secrets:  # Earlier rows may hold what a later one gave away.
                draft.unlink()
                copier = _write(source, threads, draft, keep_secrets=False)
            os.link(draft, path)
    except FileExistsError as error:
        raise _taken(path) from error
    except OSError as error:
        raise BackedgeError(f"Cannot write {path}: {error.strerror}.") from error
    masked = None if keep_secrets else tuple(sorted(copier.in_values | copier.in_config))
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
    return copier


class _Copier:
    def __init__(self, source: Source, file: SqliteFile, *, keep_secrets: bool) -> None:
        self._source, self._file, self._keep_secrets = source, file, keep_secrets
        self.lost = 0
        """How many values gave way to a placeholder."""
        self.in_values: set[str] = set()
        self.in_config: set[str] = set()

    def copy(self, thread_id: str, entries: Sequence[Entry]) -> None:
        source, notebook, masks = self._source, Notebook(self._file), set[str]()
        ThreadWriter(notebook, thread_id).add_notes(source.launches(thread_id).items())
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
                raw = self._masked(raw, masks)
            row = *key, entry.parent_id, raw.encoding, raw.data, raw.metadata
            self._file.rows("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            for write in raw.writes:
                self._file.rows("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*key, *write))
            ThreadWriter(notebook, thread_id).add_notes(
                [(entry.id, note) for note in source.notes(thread_id, entry.id)]
            )
        if masks:
            self._mark(thread_id, masks)

    def _mark(self, thread_id: str, masks: set[str]) -> None:
        self.in_values |= masks
        rows = self._file.rows("SELECT rowid, metadata FROM checkpoints WHERE thread_id = ?", (thread_id,))
        for rowid, data in rows:
            metadata = decode_metadata(data) | {secrets.MASKED_KEY: ", ".join(sorted(masks))}
            self._file.rows("UPDATE checkpoints SET metadata = ? WHERE rowid = ?", (_json(metadata), rowid))

    def _masked(self, raw: RawCheckpoint, masks: set[str]) -> RawCheckpoint:
        writes = []
        for write in raw.writes:
            encoding, data = self._masked_value(write.encoding, write.data, masks)
            writes.append(write._replace(encoding=encoding, data=data))
        encoding, data = self._masked_value(raw.encoding, raw.data, masks)
        return RawCheckpoint(encoding, data, self._masked_metadata(raw.metadata), writes)

    def _masked_value(
        self, encoding: str | None, data: bytes | None, masks: set[str]
    ) -> tuple[str | None, bytes | None]:
        if not data:
            return encoding, data
        try:
            masked = _mask(encoding, data)
        except (ValueError, TypeError):  # Pickled, encrypted or damaged: it can be searched, but not changed.
            if not (found := secrets.found_in(data)):
                return encoding, data
            self.lost += 1
            masks.update(name for _, name in found)
            return "msgpack", pack(Unknown("left out of the export, since it held a secret"))
        masks |= secrets.masks_in(masked)  # It may have come masked, from a server or an earlier export.
        if masked == data:
            return encoding, data
        return "msgpack" if encoding == "json" else encoding, masked

    def _masked_metadata(self, data: bytes | None) -> bytes | None:
        """Other savers, and format 1, copy the config there. Any of its text may be a key, whatever it is called."""
        metadata = decode_metadata(data)
        if not metadata:
            return None if data and secrets.found_in(data) else data
        own = (*secrets.LANGGRAPH_METADATA, secrets.MASKED_KEY)
        config = {key: value for key, value in metadata.items() if key not in own and isinstance(value, str | dict)}
        config = {key: value for key, value in config.items() if not key.startswith(("ls_", "lc_", "langgraph_"))}
        secrets.learn(config)
        self.in_config.update(f"config {key}" for key in config)
        return _json(secrets.mask(metadata) | dict.fromkeys(config, secrets.mask_for("config")))


def _mask(encoding: str | None, data: bytes) -> bytes:
    if encoding == "msgpack":
        return secrets.mask_packed(data, secrets.add)
    if encoding not in ("json", "bytes", "bytearray") or isinstance(value := decode(encoding, data), Unknown):
        raise ValueError("cannot be read")
    masked = pack(value) if encoding == "json" else bytes(value)
    return masked if secrets.masks_in(masked) - secrets.masks_in(data) else data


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
