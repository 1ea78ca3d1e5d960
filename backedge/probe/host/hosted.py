"""A user's graph, loaded and given what it needs to run here."""

import functools
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, cast

import xxhash
from langchain_core.runnables import RunnableConfig
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from backedge.errors import AmbiguousTargetError, BackedgeError
from backedge.model import GraphInfo, masks, secrets
from backedge.model.conventions import namespace_of
from backedge.model.location import Location
from backedge.model.protocol import CheckpointAddress, Fork, Loaded, LoadFailed, Program, Run
from backedge.probe import ids
from backedge.probe.code.describe import describe, with_sources
from backedge.probe.code.failures import failure_of
from backedge.probe.digests.reading import Fingerprint
from backedge.probe.host import configs
from backedge.probe.host.environment import forget_fresh_bytecode, users_files
from backedge.probe.host.factories import FactoryInputs, RunOnLoop, build, is_callable
from backedge.probe.host.loader import find
from backedge.probe.host.longterm import FileStore, store_for
from backedge.probe.host.modes import has_time_limit
from backedge.probe.host.overlay import Overlay
from backedge.probe.host.ranking import ranking_of_project
from backedge.probe.host.storage import Storage, Storages
from backedge.probe.internals import Graph, branches_of
from backedge.probe.internals.hosting import serializer_of, trusting
from backedge.probe.standins import Unstorable
from backedge.store.items import Writer


@dataclass
class Hosted:
    program: Program
    graph: Graph
    """It has no checkpointer: a run gives it one around `storage.saver`."""
    info: GraphInfo
    storage: Storage
    """That of the program's database, until `on_thread` chooses."""
    storages: Storages
    file_store: FileStore
    report: Loaded
    prefers_async: bool
    """Whether an Agent Server would drive it, or it was built on the event loop."""
    graph_id: str | None
    """Its name in a `langgraph.json`."""
    base_config: Mapping[str, Any]
    context: Any
    rebuild: Callable[[Mapping[str, Any], ExitStack], Graph] | None = None
    """It calls the factory again with a run's config, as an Agent Server does."""
    models: dict[str, Any] = field(default_factory=dict)
    """By name, the models that its runs have called."""

    def on_thread(self, thread_id: str, *, is_copy: bool = False, writes: bool = False) -> "Hosted":
        """Returns the graph with the storage that holds a thread. It refuses to read or write one in the wrong form."""
        storage = self.storages.of(thread_id, is_copy=is_copy, writes=writes)
        return self if storage is self.storage else replace(self, storage=storage)

    @contextmanager
    def for_run(self, run: Run) -> Iterator["Hosted"]:
        """Yields the graph as one run has it. It must be entered outside the event loop, and may refuse."""
        hosted = self.on_thread(run.thread_id, is_copy=run.is_copy, writes=True)
        with hosted.storage.claim(run.thread_id):
            self.file_store.writer = hosted.storage.item_writer(run.thread_id)
            try:
                with hosted._prepared(run.thread_id) as prepared:
                    yield prepared
            finally:
                self.file_store.writer = Writer()

    @contextmanager
    def _prepared(self, thread_id: str) -> Iterator["Hosted"]:
        with self.storage.explained():
            head = self.storage.saver.get_tuple({"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}})
        if head:
            masks.refuse_masked_thread(head.metadata)
        if self.graph_id is None:
            yield self
            return
        hosted = replace(self, base_config=configs.for_server_run(self.base_config, self.graph_id, thread_id))
        with ExitStack() as resources:
            if self.rebuild:
                hosted.graph = self.rebuild(hosted.base_config, resources)
                hosted.info = describe(hosted.graph)
            yield hosted

    @functools.cached_property
    def has_deltas(self) -> bool:
        return _has_channel(self.graph, "DeltaChannel")

    @functools.cached_property
    def has_time_limits(self) -> bool:
        return any(map(has_time_limit, _levels(self.graph)))

    @functools.cached_property
    def routing(self) -> dict[str, str]:
        """As in `Launch`."""
        inner = self.graph.get_subgraphs(recurse=True)
        levels = [((), self.graph), *((self.info.path_of(ns.split("|")), sub) for ns, sub in inner)]
        return {
            "/".join([*path, node]): Fingerprint(*(branch.path for branch in branches.values())).digest
            + xxhash.xxh3_64_hexdigest(ascii([branch.ends for branch in branches.values()]).encode())
            for path, level in levels
            for node, branches in branches_of(level).items()
            if branches
        }

    def has_new_routers(self, fork: Fork) -> bool:
        """Says whether the route from a checkpoint was chosen by other code than would choose it now."""
        paths = ["/".join([*self.info.path_of(namespace_of(fork.place.ns)), node]) for node in fork.authors]
        known = fork.routing
        return known is not None and any(
            self.routing[path] != known.get(path) for path in paths if path in self.routing
        )

    def resume_value(self, answers: Mapping[str, Any], waiting: int) -> Any:
        """Answers go by interrupt id, unless a subgraph stores nothing: its interrupt gets a new id each time."""
        if waiting == len(answers) == 1 and any(map(_has_unsaved_subgraph, _levels(self.graph))):
            (answer,) = answers.values()
            if answer not in (None, {}):  # LangGraph takes neither for an answer.
                return answer
        return dict(answers)

    def config(self, thread_id: str, place: CheckpointAddress | None = None) -> RunnableConfig:
        """Returns the user's config, addressed to a thread's head or to one of its checkpoints."""
        address: dict[str, Any] = {"thread_id": thread_id}
        if place:
            address |= {"checkpoint_ns": place.ns, "checkpoint_id": place.checkpoint_id}
        if place and place.ns:
            address["checkpoint_map"] = {**place.parents, place.ns: place.checkpoint_id}
        return cast(RunnableConfig, configs.with_configurable(self.base_config, address))


def host(
    program: Program, location: Location | None, resources: ExitStack, run: RunOnLoop, given: Any = None
) -> Hosted:
    """Loads the graph at `location`, or takes the one that is `given`. No event loop may be running."""
    began_ns = time.time_ns()
    ids.track()
    secrets.given().learn_settings({**program.config, "context": program.context})
    resources.enter_context(trusting(Unstorable))
    found, siblings = find(location) if location else (given, ())
    if location and location.bundled:
        found = found(program.settings)
    graph_id = location.graph_id if location else None
    store = store_for(program.target)
    resources.callback(store.close)
    if location:
        store.ranking = ranking_of_project(location)

    config, context = program.config, program.context
    if graph_id:
        config, context = configs.mirrored(config, context)
    inputs = FactoryInputs(configs.with_configurable(config, {}), store, context, served=graph_id is not None)

    def rebuild(config: Mapping[str, Any], resources: ExitStack) -> Graph:
        return _equip(build(found, replace(inputs, config=config), resources, run).graph, program, store)[0]

    is_rebuilt = graph_id is not None and is_callable(found)
    with ExitStack() as briefly:
        if graph_id:
            inputs = replace(inputs, config=configs.for_server_run(config, graph_id, str(uuid.uuid4())))
        built = build(found, inputs, briefly if is_rebuilt else resources, run)
        graph, notices, badges = _equip(built.graph, program, store)
        info = describe(built.graph)

    files = users_files() if location else {}  # A graph that is given cannot be reloaded.
    forget_fresh_bytecode(files, began_ns)
    if graph_id:
        context = configs.server_context(built.graph, context)
    elif location and isinstance(context, dict) and configs.has_config_schema(built.graph, files):
        config = configs.mirrored(config, context)[0]
    storages = Storages(program.db, serializer_of(built.graph, _own_saver(built.graph) or _default_saver(graph_id)))
    resources.callback(storages.close)
    notices[:0] = location.notices if location else ()
    return Hosted(
        program=program,
        graph=graph,
        info=info,
        storage=storages.main,
        storages=storages,
        file_store=store,
        report=Loaded(program, with_sources(info), tuple(notices), files, siblings, sys.executable, tuple(badges)),
        prefers_async=graph_id is not None or built.is_async,
        graph_id=graph_id,
        base_config=config,
        context=context,
        rebuild=rebuild if is_rebuilt else None,
    )


def load_failure(error: BaseException, program: Program) -> LoadFailed:
    if isinstance(error, AmbiguousTargetError):
        return LoadFailed(str(error), error.choices)
    failure = failure_of(error)
    lines = (
        [f"Loading {program.target} failed.", failure.traceback.rstrip()] if failure.traceback else [failure.message]
    )
    # The last line stays the cause, which is all that a failed reload shows.
    if isinstance(error, ModuleNotFoundError):
        lines.insert(1, f"It was loaded with {sys.executable}. --python chooses another.")
    elif isinstance(error, SystemExit | EOFError):
        lines.insert(1, "It runs as it is imported. Debug it as a program: backedge exec -- COMMAND")
    return LoadFailed("\n".join(lines))


def _equip(graph: Graph, program: Program, store: FileStore) -> tuple[Graph, list[str], list[str]]:
    """Puts something of ours in place of each part of the graph that would write outside this process.

    Returns the copy, with the notices and the badges that say so.
    """
    if _has_channel(graph, "TranscriptChannel"):
        raise BackedgeError("This graph has a TranscriptChannel, which LangGraph's database savers cannot store.")
    parts: dict[str, Any] = {"checkpointer": None}
    notices, badges = [], []
    if (saver := _own_saver(graph)) and not isinstance(saver, InMemorySaver):
        notices.append(f"The graph's own {type(saver).__name__} is not used. --db chooses where runs are stored.")
    if graph.store is None:
        parts["store"] = store
    elif not (program.own_store or isinstance(graph.store, InMemoryStore)):
        parts["store"] = Overlay(graph.store, store)
        badges.append("own store not written")
        notices.append(
            f"The graph's own {type(graph.store).__name__} is only read: its writes are replaced by writes to a "
            "store of Backedge's. --own-store keeps it as it is."
        )
    if not (graph.cache is None or program.own_store or isinstance(graph.cache, InMemoryCache)):
        parts["cache"] = InMemoryCache(serde=graph.cache.serde)
        badges.append("own cache replaced")
        notices.append(
            f"The graph's own {type(graph.cache).__name__} is replaced by an empty one. --own-store keeps it."
        )
    return graph.copy(parts), notices, badges


def _own_saver(graph: Graph) -> BaseCheckpointSaver[Any] | None:
    return graph.checkpointer if isinstance(graph.checkpointer, BaseCheckpointSaver) else None


def _default_saver(graph_id: str | None) -> BaseCheckpointSaver[Any]:
    """An Agent Server pickles what it cannot otherwise store."""
    return InMemorySaver(serde=JsonPlusSerializer(pickle_fallback=graph_id is not None))


def _has_channel(graph: Graph, kind: str) -> bool:
    return any(type(channel).__name__ == kind for level in _levels(graph) for channel in level.channels.values())


def _has_unsaved_subgraph(graph: Graph) -> bool:
    """`get_subgraphs` leaves these out."""
    return any(isinstance(node.bound, Pregel) and node.bound.checkpointer is False for node in graph.nodes.values())


def _levels(graph: Graph) -> Iterator[Graph]:
    yield graph
    yield from (sub for _, sub in graph.get_subgraphs(recurse=True) if isinstance(sub, Pregel))
