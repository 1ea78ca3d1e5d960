"""The private API that the host needs to load, edit and fork a graph."""

import concurrent.futures
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import langgraph.pregel._checkpoint
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_RUNTIME, CONFIG_KEY_STREAM
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, copy_checkpoint, empty_checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._write import ChannelWrite, ChannelWriteEntry
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore, Item
from langgraph.store.memory import InMemoryStore
from langgraph.types import Send

from backedge.errors import BackedgeError
from backedge.probe.internals import Graph


class _Done(concurrent.futures.Future[None]):
    def __await__(self) -> Generator[None, None, None]:
        yield from ()


@contextmanager
def sync_durability() -> Iterator[None]:
    """With `durability="sync"`, a subgraph that has no checkpointer waits on a save that it never started."""
    done = _Done()
    done.set_result(None)
    with patch.object(PregelLoop, "_put_checkpoint_fut", done, create=True):
        yield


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


def items_of(store: InMemoryStore) -> dict[tuple[str, ...], dict[str, Item]]:
    """Returns the store's own table, by namespace and key. A `put` would give an item a new time."""
    return store._data


def forks_delta_channels() -> bool:
    """Early LangGraph replays the writes of the branch that a fork left into the fork's delta channels."""
    return hasattr(langgraph.pregel._checkpoint, "delta_channels_with_pending_writes")


def taps(
    store: BaseStore | None, on_custom: Callable[[Any], None], on_checkpoint: Callable[[dict[str, Any]], None] | None
) -> dict[str, Any]:
    """Entries for `configurable` that make a graph and its subgraphs call us as things happen.

    The public stream delivers these later and from another task: by then a custom event has lost its node, and a
    value may have been changed in place.
    """
    if on_checkpoint:
        stream = StreamProtocol(lambda chunk: on_checkpoint(chunk[2]), {"checkpoints"})
    else:
        stream = StreamProtocol(lambda _: None, set())
    return {CONFIG_KEY_RUNTIME: Runtime(store=store, stream_writer=on_custom), CONFIG_KEY_STREAM: stream}


class _StreamingRequest(StreamMessagesHandler):
    ignore_chain = ignore_llm = ignore_chat_model = True


def streaming_request() -> BaseCallbackHandler:
    """Its presence makes chat models stream. The `messages` mode does too, but also searches every state."""
    return _StreamingRequest(lambda _: None, subgraphs=True)


def with_editor(graph: Graph, authors: Sequence[str], writes: Mapping[str, Any], sends: Iterable[Send]) -> Graph:
    """A copy of the graph in which updating the state as `authors[0]` makes `writes`, then routes as all of them do.

    A plain `update_state` drops the routes of all but one node, those that a `Command` chose, and, as START, any key
    outside the input schema. It also validates the old state, which may be the very thing that is being mended.
    """
    first = ChannelWrite((*(ChannelWriteEntry(name, value) for name, value in writes.items()), *sends))
    writers = [first, *(writer for author in authors for writer in graph.nodes[author].writers)]
    nodes = {name: node.copy({"mapper": None}) for name, node in graph.nodes.items()}
    return graph.copy({"nodes": {**nodes, authors[0]: nodes[authors[0]].copy({"writers": writers})}})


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
