"""The checkpointer that a hosted graph is given. It serves both kinds of run, and stores nothing of the config."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
)

from backedge.store.saver import InPlaceSaver, without_config


class HostSaver(InPlaceSaver):
    """The probe takes over a loop's saves, so only an edit or a node's own use of the checkpointer reaches `put`."""

    def __init__(
        self,
        inner: BaseCheckpointSaver[Any],
        explained: Callable[[], AbstractContextManager[None]],
        before_put: Callable[[Checkpoint, CheckpointMetadata], None] = lambda *_: None,
    ) -> None:
        """`explained` turns the database's errors into ours."""
        super().__init__(serde=inner.serde)
        self._inner, self._explained, self._before_put = inner, explained, before_put

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        with self._explained():
            return self._inner.get_tuple(config)

    def list(self, config: RunnableConfig | None, **options: Any) -> Iterator[CheckpointTuple]:
        with self._explained():
            return iter([*self._inner.list(config, **options)])  # A suspended listing holds the saver's lock.

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._before_put(checkpoint, metadata)
        with self._explained():
            return self._inner.put(*without_config(config, checkpoint, metadata), new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        with self._explained():
            self._inner.put_writes(config, writes, task_id, task_path)

    def get_delta_channel_history(self, *, config: RunnableConfig, channels: Sequence[str]) -> Mapping[str, Any]:
        with self._explained():
            return self._inner.get_delta_channel_history(config=config, channels=channels)

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self._inner.get_next_version(current, channel)

    def with_allowlist(self, extra_allowlist: Collection[tuple[str, ...]]) -> "HostSaver":
        return HostSaver(self._inner.with_allowlist(extra_allowlist), self._explained, self._before_put)
