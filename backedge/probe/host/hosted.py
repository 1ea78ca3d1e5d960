"""A user's graph, loaded and given what it needs to run here."""

from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from backedge.errors import BackedgeError
from backedge.model import GraphInfo
from backedge.model.protocol import CheckpointAddress, Program
from backedge.probe.describe import describe
from backedge.probe.host.loader import find, to_graph
from backedge.probe.host.storage import FileStore, Storage
from backedge.probe.internals import Graph
from backedge.probe.internals.hosting import serializer_of
from backedge.targets import locate


@dataclass
class Hosted:
    program: Program
    graph: Graph
    info: GraphInfo
    storage: Storage
    notices: tuple[str, ...]

    @cached_property
    def has_deltas(self) -> bool:
        return any(
            type(each).__name__ == "DeltaChannel" for graph in _levels(self.graph) for each in graph.channels.values()
        )

    @cached_property
    def has_time_limits(self) -> bool:
        return any(
            graph.step_timeout or any(getattr(node, "timeout", None) for node in graph.nodes.values())
            for graph in _levels(self.graph)
        )

    def resume_value(self, answers: Mapping[str, Any], waiting: int) -> Any:
        """By interrupt id, unless a subgraph stores nothing: its interrupt gets a new id each time."""
        if waiting == len(answers) == 1 and any(map(_has_unsaved_subgraph, _levels(self.graph))):
            (answer,) = answers.values()
            if answer not in (None, {}):  # LangGraph takes neither for an answer.
                return answer
        return dict(answers)

    def config(self, thread_id: str, place: CheckpointAddress | None = None) -> RunnableConfig:
        """The user's config, addressed to a thread's head or to one of its checkpoints."""
        address: dict[str, Any] = {"thread_id": thread_id}
        if place:
            address |= {"checkpoint_ns": place.ns, "checkpoint_id": place.checkpoint_id}
        if place and place.ns:
            address["checkpoint_map"] = {**place.parents, place.ns: place.checkpoint_id}
        given = self.program.config
        return cast(RunnableConfig, {**given, "configurable": {**given.get("configurable", {}), **address}})


async def host(program: Program, resources: AsyncExitStack, given: object = None) -> Hosted:
    """Whatever the user's code would write to outside its process is swapped for something of ours."""
    store, notices = FileStore(program.target), list[str]()
    if given is None:
        location = locate(program.target)
        given = find(program, location)
        notices += location.notices
    graph = await to_graph(given, program, store, resources)
    if any(type(each).__name__ == "TranscriptChannel" for level in _levels(graph) for each in level.channels.values()):
        raise BackedgeError("This graph has a TranscriptChannel, which LangGraph's database savers cannot store.")
    own_saver = graph.checkpointer if isinstance(graph.checkpointer, BaseCheckpointSaver) else None
    replacements: dict[str, Any] = {"checkpointer": None}
    if own_saver and not isinstance(own_saver, InMemorySaver):
        notices.append(f"The graph's own {type(own_saver).__name__} is not used. --db chooses where runs are stored.")
    if not isinstance(graph.store, InMemoryStore):
        replacements["store"] = store
        if graph.store is not None and graph.store is not store:
            notices.append(f"The graph's own {type(graph.store).__name__} is not used: Backedge supplies a store.")
    if graph.cache is not None and not isinstance(graph.cache, InMemoryCache):
        replacements["cache"] = InMemoryCache()
    storage = Storage(program.db, serializer_of(graph, own_saver or InMemorySaver()))
    resources.callback(storage.close)
    return Hosted(program, graph.copy(replacements), describe(graph), storage, tuple(notices))


def _has_unsaved_subgraph(graph: Graph) -> bool:
    """`get_subgraphs` leaves these out."""
    return any(isinstance(node.bound, Pregel) and node.bound.checkpointer is False for node in graph.nodes.values())


def _levels(graph: Graph) -> Iterator[Graph]:
    yield graph
    yield from (sub for _, sub in graph.get_subgraphs(recurse=True) if isinstance(sub, Pregel))
