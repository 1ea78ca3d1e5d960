"""The checkpointer that a graph is given: it serves sync and async nodes, and tells a run of each save."""

from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from backedge.probe.gate import Wait, wait, wait_async


class Watcher(Protocol):
    def loaded(self, saved: CheckpointTuple, /) -> None: ...

    def storing(self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, /) -> None: ...

    def stored(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata, changed: Collection[str], /
    ) -> Iterator[Wait]:
        """What to wait for before the graph may go on."""

    def storage(self) -> AbstractContextManager[None]:
        """Surrounds every use of the database."""


class Unwatched:
    def loaded(self, *_: object) -> None:
        pass

    storing = loaded

    def stored(self, *_: object) -> Iterator[Wait]:
        return iter(())

    def storage(self) -> AbstractContextManager[None]:
        return nullcontext()


class WatchedSaver(BaseCheckpointSaver[Any]):
    """The async methods call the sync ones in place. That keeps saves in order, and costs less than a thread would."""

    def __init__(self, inner: BaseCheckpointSaver[Any], watcher: Watcher) -> None:
        super().__init__(serde=inner.serde)
        self._inner = inner
        self._watcher = watcher

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self._watcher.storage():
            saved = self._inner.get_tuple(config)
        if saved:
            self._watcher.loaded(saved)
        return saved

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        with self._watcher.storage():
            return iter([*self._inner.list(config, **options)])  # A suspended listing holds the saver's lock.

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        saved = self._put(config, checkpoint, metadata, new_versions)
        wait(self._watcher.stored(config, checkpoint, metadata, new_versions))
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self._watcher.storage():
            self._inner.put_writes(config, writes, task_id, task_path)

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        with self._watcher.storage():
            return self._inner.get_delta_channel_history(config=config, channels=channels)

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._inner.get_next_version(current, channel)

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> "WatchedSaver":
        return WatchedSaver(self._inner.with_allowlist(extra_allowlist), self._watcher)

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
        saved = self._put(config, checkpoint, metadata, new_versions)
        await wait_async(self._watcher.stored(config, checkpoint, metadata, new_versions))
        return saved

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        self.put_writes(config, writes, task_id, task_path)

    async def aget_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        return self.get_delta_channel_history(config=config, channels=channels)

    def _put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        with self._watcher.storage():
            self._watcher.storing(config, checkpoint, metadata)
            return self._inner.put(config, checkpoint, metadata, new_versions)
