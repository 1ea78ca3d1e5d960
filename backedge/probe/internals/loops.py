"""Reads LangGraph's loop, which runs one graph or subgraph once, and tells a follower what it does."""

from __future__ import annotations

import concurrent.futures
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from types import FrameType
from typing import Any, NamedTuple, Protocol
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_RUNTIME
from langgraph._internal._typing import MISSING
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver
from langgraph.pregel import _algo
from langgraph.pregel._loop import SyncPregelLoop
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.types import Send

from backedge.model.conventions import ERROR, INTERRUPT, NO_TASK, PUSH, SENDS, STATUS_CHANNELS, is_state, node_name
from backedge.probe.internals import Graph, branches_of
from backedge.probe.internals.hooks import Pause

Writes = Sequence[tuple[str, Any]]

_NODE_TAG = "seq:step:1"
"""A task is a sequence: its node, its writes, then its routers."""
_KEPT_ELSEWHERE = ("DeltaChannel", "TranscriptChannel")
"""A checkpoint does not hold the values of these channels."""


class Saved(NamedTuple):
    """A checkpoint as a saver is given it."""

    parent_id: str | None
    checkpoint: Any
    metadata: Any
    new_versions: Any


class Follower(Protocol):
    """Is told what a loop does."""

    def copying(self, action: Callable[[], None]) -> None:
        """Surrounds the copying of a checkpoint or of writes, and keeps any exception from the program."""

    def save(self, saved: Saved) -> None: ...

    def save_writes(self, checkpoint_id: str, writes: Writes, task_id: str, task_path: str) -> None: ...

    def took_from_cache(self, task_id: str, node: str) -> None: ...

    def before_step(self) -> Pause | None: ...

    def before_end(self) -> Pause | None: ...

    def timed_out(self) -> None: ...

    def closed(self, error: BaseException | None) -> None: ...


class Loop:
    def __init__(self, loop: Any, graph: Graph) -> None:
        self._loop, self.graph = loop, graph
        address = loop.config["configurable"]
        self.ns: str = address.get("checkpoint_ns") or ""
        self.thread_id = thread_id_in(loop.config)
        self.is_nested: bool = loop.is_nested
        self.is_sync = isinstance(loop, SyncPregelLoop)
        self.checkpointer: object = loop.checkpointer
        self.run_id: UUID = loop.manager.run_id
        """LangChain's id for this run of the graph, which is the parent of its tasks' runs."""
        self.loaded_id: str | None = None if loop.checkpoint_metadata["step"] == -2 else loop.checkpoint["id"]
        """The checkpoint that the program's checkpointer gave it to go on from."""
        self.is_addressed = bool(address.get("checkpoint_id"))
        """Its caller named that checkpoint."""
        self.derived = derived_channels(graph)
        self._untracked = {name for name, spec in loop.specs.items() if isinstance(spec, UntrackedValue)}
        self._last_id, self._versions = self.loaded_id, dict(loop.checkpoint["channel_versions"])
        self._routers: dict[str, list[str]] = {}
        self._copies = False
        self._follower: Follower

    @property
    def checkpoint_id(self) -> str:
        return str(self._loop.checkpoint["id"])

    @property
    def upcoming(self) -> tuple[str, ...]:
        """The nodes of the step that is about to run, or is running."""
        return tuple([node_name(task.name) for task in list(getattr(self._loop, "tasks", {}).values())])

    @property
    def is_out_of_steps(self) -> bool:
        return bool(self._loop.status == "out_of_steps")

    @property
    def is_draining(self) -> bool:
        return bool(self._loop.status == "draining")

    @property
    def config(self) -> Mapping[str, Any]:
        config: Mapping[str, Any] = self._loop.config
        return config

    @property
    def input(self) -> object:
        return self._loop.input

    @property
    def has_failed_tasks(self) -> bool:
        return any(channel == ERROR for _, channel, _ in self._loop.checkpoint_pending_writes)

    @property
    def context(self) -> object:
        return self.config["configurable"][CONFIG_KEY_RUNTIME].context

    @property
    def handlers(self) -> list[BaseCallbackHandler]:
        """Those that its tasks inherit."""
        return list(self._loop.manager.inheritable_handlers)

    @handlers.setter
    def handlers(self, handlers: list[BaseCallbackHandler]) -> None:
        self._loop.manager.inheritable_handlers = handlers

    def values(self) -> dict[str, Any]:
        """The live objects of the state."""
        channels = self._loop.channels.items()
        return {name: channel.get() for name, channel in channels if is_state(name) and channel.is_available()}

    def waiting_ids(self) -> tuple[str, ...]:
        """The interrupts that wait at its checkpoint. At one that was named, answered ones may be asked again."""
        writes = self._loop.checkpoint_pending_writes
        done = {task_id for task_id, channel, _ in writes if channel not in STATUS_CHANNELS and not self.is_addressed}
        raised = (value for task_id, channel, value in writes if channel == INTERRUPT and task_id not in done)
        return tuple(
            sorted({each.id for value in raised for each in (value if isinstance(value, Sequence) else [value])})
        )

    def input_of(self, task_id: str, traced: Any) -> Any:
        """Returns what a task was given. `traced` is what callbacks were told, which a `TracePolicy` may change."""
        task = self._loop.tasks.get(task_id)
        return task.input if task else traced

    def is_router(self, node: str, name: str | None, tags: Collection[str]) -> bool:
        """Says whether a runnable that a task has started is one of its node's conditional edges."""
        if node not in self._routers:
            branches = branches_of(self.graph).get(node, {})
            self._routers[node] = [branch.path.get_name() for branch in branches.values()]
        return name in self._routers[node] and _NODE_TAG not in tags

    def loaded(self) -> tuple[Saved, list[tuple[str, str, Any]]]:
        """The checkpoint that it goes on from, with its pending writes."""
        parent = (self._loop.prev_checkpoint_config or {}).get("configurable", {})
        return self._copy(parent.get("checkpoint_id"), self._versions), self._loop.checkpoint_pending_writes

    def follow(self, follower: Follower) -> None:
        self._follower = follower
        if self._loop.cache is not None:
            self._tap_cache()

    def copy_saves(self) -> None:
        """Gives the follower every checkpoint and write, whatever the loop's own checkpointer and durability."""
        self._copies = True

    def divert_saves(self) -> None:
        """Gives the follower what the loop would give its checkpointer, at once and not on a background thread."""
        self._submit_in_background = self._loop.submit
        self._loop.submit = self._submit

    def tap_stream_writer(self, listener: Callable[[Any], None]) -> None:
        """The public stream delivers custom events later and from another task, when they have lost their node."""
        address = self._loop.config["configurable"]
        runtime = address[CONFIG_KEY_RUNTIME]
        writer = runtime.stream_writer
        writer = writer.writer if isinstance(writer, _Tee) else writer
        address[CONFIG_KEY_RUNTIME] = replace(runtime, stream_writer=_Tee(writer, listener))

    def after_put_checkpoint(self) -> None:
        # As the loop exits it may save its last checkpoint again.
        if self._copies and self.checkpoint_id != self._last_id:
            self._follower.copying(self._copy_checkpoint)

    def after_put_writes(self, task_id: str, writes: Writes) -> None:
        if self._copies and self._last_id:
            self._follower.copying(lambda: self._copy_writes(task_id, writes))

    def before_step(self) -> Pause | None:
        return self._follower.before_step()

    def before_exit(self, error: BaseException | None) -> Pause | None:
        if self.is_sync and isinstance(error, TimeoutError):
            self._follower.timed_out()
        return self._follower.before_end() if error is None and self._loop.status == "done" else None

    def closed(self, error: BaseException | None) -> None:
        self._follower.closed(error)
        if "_submit_in_background" in vars(self):
            self._loop.submit = self._submit_in_background
        for tapped in ("match_cached_writes", "amatch_cached_writes"):
            vars(self._loop).pop(tapped, None)
        del self._loop

    def _tap_cache(self) -> None:
        """A task that the cache answers makes no callback."""
        match, amatch = self._loop.match_cached_writes, self._loop.amatch_cached_writes

        def told(tasks: Sequence[Any]) -> Sequence[Any]:
            for task in tasks:
                if task.name in self.graph.nodes:
                    self._follower.took_from_cache(task.id, node_name(task.name))
            return tasks

        async def amatch_and_tell() -> Sequence[Any]:
            return told(await amatch())

        self._loop.match_cached_writes, self._loop.amatch_cached_writes = lambda: told(match()), amatch_and_tell

    def _copy_checkpoint(self) -> None:
        versions = dict(self._loop.checkpoint["channel_versions"])
        new_versions = {name: version for name, version in versions.items() if self._versions.get(name) != version}
        parent_id, self._last_id, self._versions = self._last_id, self.checkpoint_id, versions
        self._follower.save(self._copy(parent_id, new_versions))

    def _copy(self, parent_id: str | None, new_versions: Mapping[str, Any]) -> Saved:
        """The loop fills in a checkpoint's values only when it saves that checkpoint itself."""
        loop, values = self._loop, {}
        for name, channel in loop.channels.items():
            if name in self.derived:
                if channel.is_available():
                    values[name] = channel.get()
            elif name in loop.checkpoint["channel_versions"] and (value := channel.checkpoint()) is not MISSING:
                values[name] = [self._storable(send) for send in value] if name == SENDS else value
        checkpoint = {**loop.checkpoint, "channel_values": values}
        return Saved(parent_id, checkpoint, essential(loop.checkpoint_metadata), new_versions)

    def _copy_writes(self, task_id: str, writes: Writes) -> None:
        if task_id == NO_TASK:  # The caller's writes accumulate, and a saver knows a write by its position.
            pending = [write[1:] for write in self._loop.checkpoint_pending_writes if write[0] == task_id]
            writes = sorted(pending, key=lambda write: write[0] in WRITES_IDX_MAP)
        kept = [(channel, self._storable(value)) for channel, value in writes if channel not in self._untracked]
        task = getattr(self._loop, "tasks", {}).get(task_id)
        self._follower.save_writes(self.checkpoint_id, kept, task_id, _algo.task_path_str(task.path) if task else "")

    def _storable(self, value: Any) -> Any:
        """Untracked values are never stored, not even as part of a `Send`."""
        if self._untracked and isinstance(value, Send) and isinstance(value.arg, dict):
            return Send(value.node, {key: item for key, item in value.arg.items() if key not in self._untracked})
        return value

    def _submit(self, function: Any, *args: Any, **options: Any) -> Any:
        if function is self._loop.checkpointer_put_writes:
            config, writes, task_id, task_path = args
            self._follower.save_writes(config["configurable"]["checkpoint_id"], writes, task_id, task_path)
        elif function == self._loop._checkpointer_put_after_previous:
            config, checkpoint, metadata, new_versions = args[-4:]
            self._follower.save(Saved(config["configurable"].get("checkpoint_id"), checkpoint, metadata, new_versions))
        else:
            return self._submit_in_background(function, *args, **options)
        return _DONE


class _Done(concurrent.futures.Future[None]):
    """A finished save, which both kinds of loop can wait for."""

    def __init__(self) -> None:
        super().__init__()
        self.set_result(None)

    def __await__(self) -> Generator[None, None, None]:
        yield from ()


_DONE = _Done()


class _Tee:
    def __init__(self, writer: Callable[[Any], None], listener: Callable[[Any], None]) -> None:
        self.writer, self._listener = writer, listener

    def __call__(self, chunk: Any) -> None:
        self._listener(chunk)
        self.writer(chunk)


class _StreamingRequest(StreamMessagesHandler):
    ignore_chain = ignore_llm = ignore_chat_model = True


def streaming_request() -> BaseCallbackHandler:
    """Its presence makes chat models stream. The `messages` mode does too, but also searches every state."""
    handler = _StreamingRequest.__new__(_StreamingRequest)  # The arguments differ between releases, and none is used.
    handler.subgraphs, handler.parent_ns = True, None
    return handler


def lineage(loop: Any) -> tuple[Sequence[object], UUID | None, bool]:
    """Returns the handlers that a loop's tasks inherit, LangChain's id for its run, and whether a task began it."""
    manager = getattr(loop, "manager", None)
    handlers, run_id = getattr(manager, "inheritable_handlers", ()), getattr(manager, "run_id", None)
    return handlers, run_id, getattr(loop, "is_nested", False)


def thread_id_in(config: Mapping[str, Any]) -> str | None:
    thread_id = config.get("configurable", {}).get("thread_id")
    return None if thread_id is None else str(thread_id)


def derived_channels(graph: Graph) -> Collection[str]:
    """The channels whose values LangGraph puts together from earlier writes."""
    return [name for name, spec in graph.channels.items() if type(spec).__name__ in _KEPT_ELSEWHERE]


def essential(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """A checkpoint's metadata without what a saver copied into it from the config."""
    return {key: metadata[key] for key in ("source", "step", "parents") if key in metadata}


def given_metadata(config: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a run's metadata, without the entries of `configurable` that older releases copy into it."""
    metadata: Mapping[str, Any] = config.get("metadata") or {}
    if not _copies_configurable():
        return metadata
    return {key: value for key, value in metadata.items() if key not in config.get("configurable", ())}


@cache
def _copies_configurable() -> bool:
    return "sample" in ensure_config({"configurable": {"sample": "text"}}).get("metadata", {})


def checkpointer_of(graph: Graph, config: Mapping[str, Any]) -> BaseCheckpointSaver[Any]:
    """Returns the one that a run or an update with this config uses."""
    saver: BaseCheckpointSaver[Any] = config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER, graph.checkpointer)
    return saver


class TaskInfo(NamedTuple):
    """What LangGraph tells a callback handler of the task or `@task` that a runnable is part of."""

    ns: str
    node: str
    path: Sequence[Any]

    @classmethod
    def of(cls, metadata: Mapping[str, Any]) -> TaskInfo | None:
        if not (ns := metadata.get("langgraph_checkpoint_ns")):
            return None
        return cls(ns, node_name(metadata.get("langgraph_node", "")), metadata.get("langgraph_path", (None,)))

    @property
    def id(self) -> str:
        return self.ns.rpartition(":")[2]

    @property
    def is_function(self) -> bool:
        """Whether it is a `@task`."""
        return self.path[-1] is True

    @property
    def is_sent(self) -> bool:
        return bool(self.path[0] == PUSH)

    @property
    def indexes(self) -> tuple[int, ...]:
        """The index of its `Send` or `@task`, if it has one."""
        return tuple(part for part in self.path if type(part) is int)


class InterruptCall(NamedTuple):
    scope: str
    """The namespace of the task or `@task` whose answers it shares."""
    slot: int
    answered: bool
    value: Any
    caller: FrameType
    schema: Callable[[], Any]
    """Returns the JSON schema that an answer must fit, if there is one."""


def interrupt_call(frame: FrameType, slot: int, answered: bool) -> InterruptCall:
    """Reads a call of `interrupt()` that has just begun."""
    given = frame.f_locals
    adapter, schema = given.get("adapter"), given.get("response_schema")
    about = given["conf"]["checkpoint_ns"], slot, answered, given["value"], frame.f_back or frame
    return InterruptCall(*about, adapter.json_schema if adapter else lambda: schema)
