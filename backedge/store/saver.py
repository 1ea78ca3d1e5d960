"""Backedge's store as a LangGraph checkpointer. It is the only module of the store that imports LangGraph."""

import random
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.errors import BackedgeError
from backedge.model.codec import READABLE, Packed, decode_metadata
from backedge.model.conventions import OWN_METADATA
from backedge.model.records import PackedCheckpoint, PackedWrites, Record
from backedge.model.secrets import Secrets, given
from backedge.store.contents import DamagedError, writing
from backedge.store.format import shares_values
from backedge.store.notebook import Notebook
from backedge.store.rows import AT, SHARED, Cell, SharedRow
from backedge.store.sqlite_file import SqliteFile
from backedge.store.upkeep import delete_thread, sweep
from backedge.store.writer import ThreadWriter

_ADDRESS = ("thread_id", "checkpoint_ns", "checkpoint_id")
_RANDOM = random.SystemRandom()
"""The program may have seeded the shared generator, and must get the same numbers from it as without us."""

Key = tuple[str, str, str]
"""A thread, a namespace and a checkpoint's id."""


def without_config(
    config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
) -> tuple[RunnableConfig, Checkpoint, CheckpointMetadata]:
    """Returns the arguments for a saver's `put` with nothing of the config in them, which it would otherwise store."""
    copied = {**(config.get("metadata") or {}), **config["configurable"]}
    own = {key: value for key, value in metadata.items() if key in OWN_METADATA or key not in copied}
    address = {key: value for key, value in config["configurable"].items() if key in _ADDRESS}
    return {"configurable": address}, checkpoint, cast(CheckpointMetadata, own)


class InPlaceSaver(BaseCheckpointSaver[Any]):
    """Its async methods call the sync ones in place. That keeps saves in order, and costs less than a thread would."""

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self.get_tuple(config)

    async def alist(self, config: RunnableConfig | None, **options: Any) -> AsyncIterator[CheckpointTuple]:
        for saved in self.list(config, **options):
            yield saved

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return self.put(config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        return self.get_delta_channel_history(config=config, channels=channels)

    async def adelete_thread(self, thread_id: str) -> None:
        self.delete_thread(thread_id)


class StoreSaver(InPlaceSaver):
    """Any thread or process may use it."""

    def __init__(
        self, file: SqliteFile, serde: SerializerProtocol | None = None, *, shown: SerializerProtocol | None = None
    ) -> None:
        """`shown` writes a second, readable copy of a value that `serde` pickles or encodes in a way of its own."""
        super().__init__(serde=serde)
        self.file = file
        self._shown = shown
        self.shares = shares_values(file)
        self._notebook = Notebook(file)

    def pack(self, value: Any) -> Packed:
        """Serializes a value. The result can stand for it in `put`, in `put_writes` and in notes."""
        if isinstance(value, Packed):
            return value
        encoding, data = self.serde.dumps_typed(value)
        if encoding not in READABLE and self._shown:
            return Packed(encoding, data, Packed(*self._shown.dumps_typed(value)))
        return Packed(encoding, bytes(data))  # A bytearray is handed back as it is.

    def pack_checkpoint(
        self, ns: str, parent_id: str | None, checkpoint: Checkpoint, metadata: Mapping[str, Any]
    ) -> PackedCheckpoint:
        """Every channel is packed, whatever its version: a node may have changed a value in place."""
        channels = {name: self.pack(value) for name, value in checkpoint["channel_values"].items()}
        main = self.pack({**checkpoint, "channel_values": {}} if self.shares else self._unpacked(checkpoint))
        return PackedCheckpoint(ns, checkpoint["id"], parent_id or None, metadata, main, channels)

    def store(self, thread_id: str, records: Iterable[Record], secrets: Secrets | None = None) -> None:
        """Stores them all in one commit."""
        with writing(self.file) as contents:
            ThreadWriter(self._notebook, thread_id, secrets, shares=self.shares).write(contents, records)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread_id, ns, parent_id = key_of(config)
        (secrets := Secrets(given())).learn_settings(config["configurable"])
        own = without_config(config, checkpoint, metadata)[2]
        self.store(thread_id, [self.pack_checkpoint(ns, parent_id, checkpoint, own)], secrets)
        return config_of(thread_id, ns, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread_id, ns, checkpoint_id = key_of(config)
        values = [(WRITES_IDX_MAP.get(name, at), name, self.pack(value)) for at, (name, value) in enumerate(writes)]
        self.store(thread_id, [PackedWrites(ns, checkpoint_id, task_id, task_path, values)])

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        key = self._find(config)
        return self._tuple(key) if key else None

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        address = config["configurable"] if config else {}
        conditions = {
            "thread_id = ?": str(address["thread_id"]) if "thread_id" in address else None,
            "checkpoint_ns = ?": address.get("checkpoint_ns"),
            "checkpoint_id = ?": address.get("checkpoint_id") or None,
            "checkpoint_id < ?": before["configurable"].get("checkpoint_id") if before else None,
        }
        given = {condition: value for condition, value in conditions.items() if value is not None}
        rows = self.file.rows(
            "SELECT thread_id, checkpoint_ns, checkpoint_id, CAST(metadata AS BLOB) FROM checkpoints"
            f" WHERE {' AND '.join(given) or 1} ORDER BY checkpoint_id DESC LIMIT ?",
            (*given.values(), -1 if filter or limit is None else limit),
        )
        if filter:
            rows = [row for row in rows if _matches(decode_metadata(row[3]), filter)][:limit]
        yield from (saved for row in rows if (saved := self._tuple(row[:3])))

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        """Reads only these channels, where LangGraph's own walk would load every value of every ancestor."""
        histories: dict[str, Any] = {channel: {"writes": []} for channel in channels}
        key, open_ = self._find(config), set(channels)
        row = self._row(key) if key else None
        while key and row and row[0] and open_ and row[0] < key[2]:
            key = (key[0], key[1], row[0])
            if row := self._row(key):
                for write in reversed(self._writes(key, open_)):
                    histories[write[1]]["writes"].append(write)
                for channel, seed in self._checkpoint(row[1], row[2], open_)["channel_values"].items():
                    if channel in open_:
                        histories[channel]["seed"] = seed
                        open_.remove(channel)
        for history in histories.values():
            history["writes"].reverse()
        return histories

    def delete_thread(self, thread_id: str) -> None:
        delete_thread(self.file, str(thread_id))
        sweep(self.file)

    def get_next_version(self, current: str | None, channel: None) -> str:
        """Versions are spelled as `SqliteSaver` spells them, so that either saver can continue the other's thread."""
        number = int(str(current or 0).partition(".")[0])
        return f"{number + 1:032}.{_RANDOM.random():016}"

    def close(self) -> None:
        # A reader may be the last to close, and cannot write. Without this, a copy of the file would lack the run.
        with suppress(BackedgeError):
            self.file.rows("PRAGMA busy_timeout = 0")
            self.file.rows("PRAGMA wal_checkpoint(TRUNCATE)")
        self.file.close()

    def _unpacked(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """A standard row holds the checkpoint as one value."""
        values = {
            name: self.serde.loads_typed((value.encoding, value.data)) if isinstance(value, Packed) else value
            for name, value in checkpoint["channel_values"].items()
        }
        return {**checkpoint, "channel_values": values}

    def _find(self, config: RunnableConfig) -> Key | None:
        thread_id, ns, checkpoint_id = key_of(config)
        if not checkpoint_id:
            newest = "SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = ? AND checkpoint_ns = ?"
            ((checkpoint_id,),) = self.file.rows(newest, (thread_id, ns))
        return (thread_id, ns, checkpoint_id) if checkpoint_id else None

    def _row(self, key: Key) -> tuple[str | None, str, bytes, bytes] | None:
        sql = f"SELECT parent_checkpoint_id, type, checkpoint, CAST(metadata AS BLOB) FROM checkpoints WHERE {AT}"
        return next(iter(self.file.rows(sql, key)), None)

    def _tuple(self, key: Key) -> CheckpointTuple | None:
        if (row := self._row(key)) is None:
            return None
        parent_id, encoding, data, metadata = row
        checkpoint = self._checkpoint(encoding, data)
        has_numbers = not all(isinstance(each, str) for each in checkpoint["channel_versions"].values())
        return CheckpointTuple(
            config_of(*key),
            _with_text_versions(checkpoint) if has_numbers and self._was_launched(key[0]) else checkpoint,
            cast(CheckpointMetadata, decode_metadata(metadata)),
            config_of(*key[:2], parent_id) if parent_id else None,
            [*self._writes(key)],
        )

    def _was_launched(self, thread_id: str) -> bool:
        """Says whether Backedge ran or recorded a thread. Any other must be read back exactly as `put` was given it."""
        sql = "SELECT 1 FROM backedge_notes WHERE origin = '' AND thread_id = ? AND kind = 'Launch' LIMIT 1"
        return bool(self.file.rows(sql, (thread_id,)))

    def _checkpoint(self, encoding: str, data: bytes, only: set[str] | None = None) -> Checkpoint:
        if encoding != SHARED:
            return cast(Checkpoint, self.serde.loads_typed((encoding, data)))
        row = self._shared(data)
        values = {name: self._load(cell) for name, cell in row.channels.items() if only is None or name in only}
        return cast(Checkpoint, {**self._load(row.main), "channel_values": values})

    def _writes(self, key: Key, only: set[str] | None = None) -> Sequence[tuple[str, str, Any]]:
        """Returns them in the order in which LangGraph reduces them."""
        sql = f"SELECT task_id, channel, type, value FROM writes WHERE {AT} ORDER BY task_path, task_id, idx"
        return [
            (task_id, channel, self._load(self._shared(data).main if encoding == SHARED else Cell(encoding, data)))
            for task_id, channel, encoding, data in self.file.rows(sql, key)
            if only is None or channel in only
        ]

    def _shared(self, data: bytes) -> SharedRow:
        if (row := SharedRow.load(data)) is None:
            raise DamagedError(self.file)
        return row

    def _load(self, cell: Cell) -> Any:
        return self.serde.loads_typed(cell.read(self.file))


def _with_text_versions(checkpoint: Checkpoint) -> Checkpoint:
    """A recorded program's versions may be numbers, which LangGraph could not compare with those that follow here."""

    def as_text(versions: ChannelVersions) -> ChannelVersions:
        return {name: each if isinstance(each, str) else f"{Decimal(each):049.16f}" for name, each in versions.items()}

    seen = {node: as_text(versions) for node, versions in checkpoint["versions_seen"].items()}
    return {**checkpoint, "channel_versions": as_text(checkpoint["channel_versions"]), "versions_seen": seen}


def _matches(metadata: Mapping[str, Any], wanted: Mapping[str, Any]) -> bool:
    return all(metadata.get(key) == value for key, value in wanted.items())


def key_of(config: RunnableConfig) -> Key:
    address = config["configurable"]
    return str(address["thread_id"]), address.get("checkpoint_ns") or "", address.get("checkpoint_id") or ""


def config_of(thread_id: str, ns: str, checkpoint_id: str | None) -> RunnableConfig:
    """It holds nothing of a run's config, which a saver would copy into the checkpoint's metadata."""
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}}
