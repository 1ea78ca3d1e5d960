"""Notes what tasks do, from LangChain's callbacks: when they run, how they end, and the models and tools they call."""

import asyncio
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError, ParentCommand

from backedge.model import START, Call, Failure, Message, OutOfSteps, TaskRun
from backedge.model.conventions import PUSH, namespace_of
from backedge.model.messages import as_message
from backedge.model.protocol import Listener, TaskEnded, TaskStarted, Token
from backedge.model.topology import NodePath
from backedge.model.values import to_json
from backedge.probe.checks.tasks import Probes
from backedge.probe.failures import failure_of
from backedge.probe.gate import Gate
from backedge.probe.journal import Journal
from backedge.probe.positions import Positions
from backedge.probe.serde import plain
from backedge.probe.tasklog import TaskLog

_TASK_NS = "langgraph_checkpoint_ns"
Metadata = dict[str, Any] | None


@dataclass
class ActiveTask:
    id: str
    ns: str
    path: NodePath
    checkpoint_id: str
    log: TaskLog
    waited_before: float
    started_at: float = field(default_factory=time.time)

    @property
    def node(self) -> str:
        return self.path[-1]


class Recorder(BaseCallbackHandler):
    run_inline = True

    def __init__(self, journal: Journal, positions: Positions, gate: Gate, probes: Probes, emit: Listener) -> None:
        self._probes = probes
        self._journal, self._positions, self._gate, self._emit = journal, positions, gate, emit
        self._by_ns: dict[str, ActiveTask] = {}
        self._tasks: dict[UUID, ActiveTask] = {}
        self._calls: dict[UUID, tuple[ActiveTask, Call]] = {}
        self._function_ns: dict[UUID, str] = {}
        self._graph_runs: dict[UUID | None, tuple[str, ActiveTask | None]] = {}
        self._failures: list[tuple[BaseException, Failure]] = []
        self.any_started = False

    def current_task(self) -> ActiveTask | None:
        """The task that the caller is running in."""
        try:
            return self._task_of(get_config().get("metadata"))
        except RuntimeError:
            return None

    def failure_of(self, error: BaseException) -> Failure:
        """With the innermost node that raised it, if a node did."""
        return next((failure for raised, failure in self._failures if raised is error), None) or failure_of(error)

    def on_chain_start(
        self,
        serialized: Any,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: Metadata = None,
        **_: Any,
    ) -> None:
        # Everything that runs within a task carries its namespace, so the first run to carry one is the task.
        if not metadata or (ns := metadata.get(_TASK_NS)) is None or ns in self._by_ns:
            return
        outer = self._task_of(metadata)
        if outer and metadata.get("langgraph_path", (None,))[-1] is True:
            self._by_ns[ns], self._function_ns[run_id] = outer, ns
            self._begin_call(run_id, metadata, "task", metadata["langgraph_node"], [_said("input", inputs)])
            return
        graph_ns, _, segment = ns.rpartition("|")
        checkpoint_id = self._positions.checkpoint_id(graph_ns) or (outer.checkpoint_id if outer else None)
        if checkpoint_id is None:
            return
        task_id, path = segment.partition(":")[2], (*namespace_of(graph_ns), metadata["langgraph_node"])
        log = TaskLog(task_id, path[-1], partial(self._journal.add, checkpoint_id))
        task = ActiveTask(task_id, ns, path, checkpoint_id, log, self._gate.waited_within(ns))
        self._by_ns[ns] = self._tasks[run_id] = task
        self.any_started = True
        self._graph_runs[parent_run_id] = graph_ns, outer
        sent = metadata.get("langgraph_path", (None,))[0] == PUSH
        self._probes.task_started(task, inputs, sent=sent)
        if task.node != START:
            self._emit(TaskStarted(task_id, path))

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if task := self._tasks.pop(run_id, None):
            self._probes.task_returned(task, outputs)
            self._end_task(task, "finished")
        elif run_id in self._graph_runs:
            if caller := self._graph_runs.pop(run_id)[1]:
                self._probes.subgraph_returned(caller, outputs)
        elif ns := self._function_ns.pop(run_id, None):
            del self._by_ns[ns]
            self._end_call(run_id, reply=(_said("output", outputs),))

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if run_id in self._graph_runs:
            self._note_limit(self._graph_runs.pop(run_id)[0], error)
        elif ns := self._function_ns.pop(run_id, None):
            del self._by_ns[ns]
            self._fail_call(error, run_id=run_id)
        elif (task := self._tasks.pop(run_id, None)) is None:
            return
        elif isinstance(error, ParentCommand):
            self._probes.task_returned(task, error.args[0])
            self._end_task(task, "finished")
        elif isinstance(error, GraphBubbleUp):
            self._end_task(task, "interrupted" if isinstance(error, GraphInterrupt) else "finished")
        elif isinstance(error, asyncio.CancelledError):
            self._end_task(task, "cancelled")
        else:
            self._failures.append((error, failure_of(error, "/".join(task.path))))
            self._end_task(task, "failed", self._failures[-1][1])

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[Any]], *, run_id: UUID, metadata: Metadata = None, **_: Any
    ) -> None:
        prompt = (_said("input", message) for batch in messages for message in batch)
        self._begin_call(run_id, metadata, "model", _model_name(serialized, metadata), prompt)

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, metadata: Metadata = None, **_: Any
    ) -> None:
        prompt = (Message("human", text) for text in prompts)
        self._begin_call(run_id, metadata, "model", _model_name(serialized, metadata), prompt)

    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        text = token if isinstance(token, str) else getattr(chunk, "text", "")
        if text and run_id in self._calls:
            task, _call = self._calls[run_id]
            self._emit(Token(task.id, task.node, str(text)))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        generations = [generation for batch in response.generations for generation in batch]
        messages = [getattr(generation, "message", generation.text) for generation in generations]
        # Each of several choices repeats the usage of the whole call.
        usage = (getattr(messages[0], "usage_metadata", None) if messages else None) or {}
        reply = tuple(_said("ai", message) for message in messages)
        self._end_call(
            run_id, reply=reply, input_tokens=usage.get("input_tokens"), output_tokens=usage.get("output_tokens")
        )

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, metadata: Metadata = None, inputs: Any = None, **_: Any
    ) -> None:
        name = str((serialized or {}).get("name", "tool"))
        self._begin_call(run_id, metadata, "tool", name, [_said("input", input_str if inputs is None else inputs)])

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._end_call(run_id, reply=(_said("output", output),))

    def _fail_call(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end_call(run_id, error="interrupted" if isinstance(error, GraphInterrupt) else failure_of(error).message)

    on_llm_error = on_tool_error = _fail_call

    def _note_limit(self, graph_ns: str, error: BaseException) -> None:
        """Only in the graph that met the limit: in those around it, a task has already failed with this error."""
        checkpoint_id = self._positions.checkpoint_id(graph_ns)
        passed_on = any(raised is error for raised, _ in self._failures)
        if isinstance(error, GraphRecursionError) and checkpoint_id and not passed_on:
            self._journal.add(checkpoint_id, OutOfSteps())

    def _task_of(self, metadata: Metadata) -> ActiveTask | None:
        ns = (metadata or {}).get(_TASK_NS, "")
        while ns and ns not in self._by_ns:
            ns = ns.rpartition("|")[0]
        return self._by_ns.get(ns)

    def _end_task(
        self,
        task: ActiveTask,
        outcome: Literal["finished", "interrupted", "failed", "cancelled"],
        failure: Failure | None = None,
    ) -> None:
        del self._by_ns[task.ns]
        task.log.close()
        self._probes.task_ended(task)
        held = self._gate.waited_within(task.ns) - task.waited_before
        seconds = max(time.time() - task.started_at - held, 0.0)
        self._journal.add(task.checkpoint_id, TaskRun(task.id, task.node, task.started_at, seconds, outcome, failure))
        if task.node != START:
            self._emit(TaskEnded(task.id))

    def _begin_call(
        self,
        run_id: UUID,
        metadata: Metadata,
        kind: Literal["model", "tool", "task"],
        name: str,
        prompt: Iterable[Message],
    ) -> None:
        if task := self._task_of(metadata):
            durable = kind != "task" and (metadata or {}).get(_TASK_NS) != task.ns
            call = Call(task.id, task.node, kind, name, time.time(), 0.0, tuple(prompt), durable=durable)
            self._calls[run_id] = task, call

    def _end_call(self, run_id: UUID, **results: Any) -> None:
        if run_id in self._calls:
            task, call = self._calls.pop(run_id)
            self._journal.add(task.checkpoint_id, replace(call, seconds=time.time() - call.started_at, **results))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(to_json(plain(value)), ensure_ascii=False)


def _said(role: str, value: Any) -> Message:
    return (as_message(plain(value)) if hasattr(value, "content") else None) or Message(role, as_text(value))


def _model_name(serialized: Any, metadata: Metadata) -> str:
    return str((metadata or {}).get("ls_model_name") or (serialized or {}).get("name") or "model")
