"""Writes threads of any source to a new file, with their secrets masked."""

import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from backedge.base.drafts import draft_of
from backedge.base.progress import counted
from backedge.base.text import plural
from backedge.errors import BackedgeError
from backedge.model import Entry
from backedge.model.codec import decode_metadata
from backedge.model.masks import MASKED_KEY
from backedge.model.secrets import Secrets
from backedge.sources.base import Source, no_such_thread
from backedge.sources.database import DatabaseSource
from backedge.sources.export_notes import NoteCopier
from backedge.sources.export_rows import CompactRows, StandardRows, metadata_row
from backedge.sources.restating import restate
from backedge.sources.store import StoreTables
from backedge.sources.tables import RawCheckpoint
from backedge.store.contents import ContentWriter, writing
from backedge.store.format import create_store
from backedge.store.keyring import listed_secrets
from backedge.store.sqlite_file import SqliteFile, insert_rows
from backedge.store.upkeep import delete_thread, shrink, sweep

# Without a WAL it is one file, which any tool reads from any folder. A draft that fails is just removed.
_PRAGMAS = ("journal_mode = OFF", "secure_delete = ON")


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


def export_thread(
    source: Source, thread_id: str, path: Path, *, keep_secrets: bool = False, compact: bool = False
) -> Exported:
    return export_threads(source, [thread_id], path, keep_secrets=keep_secrets, compact=compact)


def export_threads(
    source: Source, thread_ids: Sequence[str], path: Path, *, keep_secrets: bool = False, compact: bool = False
) -> Exported:
    """A `compact` file has the store's own rows, and any other LangGraph's.

    It appears whole or not at all, and never in place of another.
    """
    threads = {thread_id: source.index(thread_id) for thread_id in thread_ids}
    for thread_id, entries in threads.items():
        if not entries:
            raise no_such_thread(source, thread_id)
    try:
        check_free(path)
        with draft_of(path) as draft:
            try:
                copier = _write(source, threads, draft, keep_secrets=keep_secrets, compact=compact)
            except BackedgeError as error:  # The user knows the file by its own name.
                raise BackedgeError(str(error).replace(str(draft), str(path))) from error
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


def _write(
    source: Source, threads: Mapping[str, Sequence[Entry]], path: Path, *, keep_secrets: bool, compact: bool
) -> "_Copier":
    create_store(path, shares=compact)
    with closing(SqliteFile(path, writable=True, pragmas=_PRAGMAS)) as file:
        with writing(file) as contents:
            copier = _Copier(source, file, contents, keep_secrets=keep_secrets, compact=compact)
            for thread_id, entries in counted("Writing threads", threads.items()):
                copier.copy(thread_id, entries)
        if copier.has_rewritten:
            sweep(file)
            shrink(file)
    return copier


class _Copier:
    def __init__(
        self, source: Source, file: SqliteFile, contents: ContentWriter, *, keep_secrets: bool, compact: bool
    ) -> None:
        self._source, self._file, self._contents = source, file, contents
        self._keep_secrets, self._compact = keep_secrets, compact
        self._notes = NoteCopier(source, file, contents)
        tables = source.tables if isinstance(source, DatabaseSource) else None
        # A store holds its own notes, and they share pieces with its states.
        self._store = (tables, self._notes.parts) if isinstance(tables, StoreTables) and self._notes.parts else None
        self.lost = 0
        """How many values gave way to a placeholder."""
        self.in_values: set[str] = set()
        self.elsewhere = self._notes.masks
        """The names of what was masked in notes and in metadata."""
        self.has_rewritten = False

    def copy(self, thread_id: str, entries: Sequence[Entry]) -> None:
        secrets = self._source.secrets_of(thread_id)
        before = secrets.version
        rows = self._copy(thread_id, entries, secrets)
        if secrets.version != before:  # Earlier rows may hold what a later one gave away.
            delete_thread(self._file, thread_id)
            rows, self.has_rewritten = self._copy(thread_id, entries, secrets), True
        self.lost += rows.lost
        self.elsewhere |= rows.settings
        if rows.masks:
            self._mark(thread_id, rows.masks)
        if self._keep_secrets and self._store:
            self._list_secrets(thread_id, self._store[1].file)

    def _copy(self, thread_id: str, entries: Sequence[Entry], secrets: Secrets) -> StandardRows:
        masked = None if self._keep_secrets else secrets
        rows = CompactRows(masked, self._contents, self._store) if self._compact else StandardRows(masked)
        if self._notes.parts:
            self._notes.parts.use(secrets)
        for entry in counted("Writing steps", entries):
            key = thread_id, entry.ns, entry.id
            if (raw := self._read(thread_id, entry)) is None:
                if "\N{REPLACEMENT CHARACTER}" not in entry.ns + entry.id:
                    raise BackedgeError(f"Another process deleted part of thread {thread_id!r} during the export.")
                rows.lost += 1  # No query can name its row.
                continue
            raw = rows.convert(raw)
            row = *key, entry.parent_id, raw.encoding, raw.data, raw.metadata
            self._file.rows("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            for write in raw.writes:
                self._file.rows("INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*key, *write))
            self._contents.flush()
        self._notes.copy(thread_id, {entry.id for entry in entries}, secrets)
        return rows

    def _read(self, thread_id: str, entry: Entry) -> RawCheckpoint | None:
        if self._compact and self._store:
            return self._store[0].stored(thread_id, entry.ns, entry.id)
        if isinstance(self._source, DatabaseSource):
            return self._source.tables.raw(thread_id, entry.ns, entry.id)
        return restate(entry, self._source.checkpoint(thread_id, entry))

    def _mark(self, thread_id: str, masks: set[str]) -> None:
        self.in_values |= masks
        rows = self._file.rows("SELECT rowid, metadata FROM checkpoints WHERE thread_id = ?", (thread_id,))
        for rowid, data in rows:
            metadata = decode_metadata(data) | {MASKED_KEY: ", ".join(sorted(masks))}
            self._file.rows("UPDATE checkpoints SET metadata = ? WHERE rowid = ?", (metadata_row(metadata), rowid))

    def _list_secrets(self, thread_id: str, store: SqliteFile) -> None:
        """A reader masks what the states hold by this list."""
        if store.columns("backedge_thread_secrets"):
            rows = [(thread_id, text, name) for name, text in listed_secrets(store, thread_id)]
            insert_rows(self._contents.connection, "INSERT INTO backedge_thread_secrets", rows)


def _caveat(source: Source, copier: _Copier) -> str | None:
    if not isinstance(source, DatabaseSource):
        return "A server shows states and not its stored rows, so the file is for reading, not for resuming."
    if copier.lost:
        values = plural(copier.lost, "pickled, encrypted or damaged value")
        return f"Placeholders stand for {values}, so do not resume the file."
    if copier.in_values:
        return "Masks stand for secrets in the state, so do not resume the file. --keep-secrets keeps them."
    return None
