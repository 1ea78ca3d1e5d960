"""The private API that the host needs to load, edit and fork a graph."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import langgraph.pregel._checkpoint
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, copy_checkpoint, empty_checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry
from langgraph.store.base import BaseStore, Item
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

from backedge.errors import BackedgeError
from backedge.model.conventions import BRANCH
from backedge.probe.internals import Graph


@contextmanager
def trusting(cls: type) -> Iterator[None]:
    """Every serializer then reads a class of ours back with no warning, under `LANGGRAPH_STRICT_MSGPACK` too."""
    msgpack: Any = sys.modules.get("langgraph.checkpoint.serde._msgpack")
    if msgpack is None:  # Older serializers trust every class.
        yield
        return
    trusted = msgpack.SAFE_MSGPACK_TYPES
    msgpack.SAFE_MSGPACK_TYPES = trusted | {(cls.__module__, cls.__name__)}
    try:
        yield
    finally:
        msgpack.SAFE_MSGPACK_TYPES = trusted


def serializer_of(graph: Graph, saver: BaseCheckpointSaver[Any]) -> SerializerProtocol:
    """Returns the saver's, allowed to read back the classes in the graph's schemas, which a copy forgets."""
    allow = getattr(graph, "_apply_checkpointer_allowlist", None)
    return ((allow and allow(saver)) or saver).serde


def write_in_transactions(postgres_saver: Any) -> None:
    """A psycopg pipeline can end on a Flush, for which pgbouncer lends a connection that it does not get back."""
    postgres_saver.supports_pipeline = False


def items_of(store: InMemoryStore) -> dict[tuple[str, ...], dict[str, Item]]:
    """Returns the store's own table, by namespace and key. A `put` would give an item a new time."""
    return store._data


def forks_delta_channels() -> bool:
    """Early LangGraph replays the writes of the branch that a fork left into the fork's delta channels."""
    return hasattr(langgraph.pregel._checkpoint, "delta_channels_with_pending_writes")


def with_editor(
    graph: Graph, authors: Sequence[str], writes: Mapping[str, Any], sends: Iterable[Send], *, routes: bool = True
) -> Graph:
    """A copy of the graph in which updating the state as `authors[0]` makes `writes`, then `routes` as they all do.

    A plain `update_state` drops the routes of all but one node, those that a `Command` chose, and, as START, any key
    outside the input schema. It also validates the old state, which may be the very thing that is being mended.
    """
    first = ChannelWrite((*(ChannelWriteEntry(name, value) for name, value in writes.items()), *sends))
    writers = [first, *(writer for author in authors if routes for writer in graph.nodes[author].writers)]
    nodes = {name: node.copy({"mapper": None}) for name, node in graph.nodes.items()}
    return graph.copy({"nodes": {**nodes, authors[0]: nodes[authors[0]].copy({"writers": writers})}})


def route_to(graph: Graph, node: str) -> str:
    """Returns the channel that starts a node. LangGraph formats the node's own key into it, which may be an enum's."""
    return next(f"{BRANCH}{key}" for key in graph.nodes if key == node)


def forked(graph: Graph, config: RunnableConfig, saved: CheckpointTuple) -> RunnableConfig:
    """Where to replay from. Early LangGraph replays an old edit or fork in place, over the branch that left it."""
    saver, address = graph.checkpointer, saved.config["configurable"]
    is_branch_start = saved.metadata.get("source") in ("update", "fork") and not address["checkpoint_ns"]
    if hasattr(PregelLoop, "_addressed_checkpoint_superseded") or not is_branch_start:
        return config
    assert isinstance(saver, BaseCheckpointSaver)
    head = next(saver.list({"configurable": {"thread_id": address["thread_id"], "checkpoint_ns": ""}}, limit=1))
    if head.checkpoint["id"] == saved.checkpoint["id"]:
        return config
    step, fresh = saved.metadata["step"] + 1, empty_checkpoint()
    copy = copy_checkpoint(saved.checkpoint)
    copy["id"], copy["ts"] = fresh["id"], fresh["ts"]
    return merge_configs(config, saver.put(saved.config, copy, {"source": "fork", "step": step, "parents": {}}, {}))


def as_subgraph(root: Graph) -> RunnableConfig:
    """Config with which a subgraph can be addressed directly, as its parent would address it."""
    return {"configurable": {CONFIG_KEY_CHECKPOINTER: root.checkpointer}}


def server_runtime(store: BaseStore, context: Any) -> object:
    """Returns what an Agent Server hands to a graph factory for a run."""
    try:
        from langgraph_sdk.runtime import _ExecutionRuntime
    except ImportError as error:
        raise BackedgeError(
            "The factory takes a ServerRuntime, which this langgraph-sdk is too old to have."
        ) from error
    return _ExecutionRuntime(access_context="threads.create_run", store=store, context=context)
