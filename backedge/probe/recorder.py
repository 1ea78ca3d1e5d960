"""Follows a run's tasks through LangChain's callbacks: when each runs, how it ends, and what runs within it."""

import asyncio
from collections.abc import Callable
from functools import wraps
from typing import Any, Literal
from uuid import UUID

from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand

from backedge.model import START, Failure, TaskRun
from backedge.model.protocol import TaskEnded, TaskStarted
from backedge.model.topology import NodePath
from backedge.probe.calls import Calls
from backedge.probe.failures import failure_of, is_timeout, stack_of, timed_out
from backedge.probe.gate import RunStopped
from backedge.probe.intercept.exchange import NotRecorded
from backedge.probe.internals.loops import TaskInfo
from backedge.probe.level import Level
from backedge.probe.recording import Recording
from backedge.probe.scopes import ActiveTask, RecorderBase, Scope, current_scope, narrowed

Outcome = Literal["finished", "interrupted", "failed", "cancelled"]


def _guarded(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def callback(recorder: "Recorder", *args: Any, **kwargs: Any) -> None:
        recorder.run.guarded(method, recorder, *args, **kwargs)

    return callback


class Recorder(RecorderBase):
    """Everything within a run inherits this handler, so it is also how a subgraph or a `print` finds its run."""

    run_inline = True

    def __init__(self, run: Recording) -> None:
        self.run = run
        self.any_started = False
        self.calls = Calls()
        self._levels: dict[UUID | None, Level] = {}
        self.scopes: dict[UUID | None, Scope] = {}
        self._routers: set[UUID] = set()
        self._failures: list[tuple[BaseException, Failure]] = []
        self._unfinished: dict[NodePath, str] = {}
        """Where each task stood as it was cancelled, or as its step ran out of time."""

    def __deepcopy__(self, memo: object) -> "Recorder":
        """A node may copy its config."""
        return self

    def follow(self, level: Level) -> None:
        self._levels[level.loop.run_id] = level
        if level.caller:
            self.scopes.setdefault(level.loop.run_id, level.caller)
        level.loop.handlers = [*(each for each in level.loop.handlers if not isinstance(each, Recorder)), self]

    def failure_of(self, error: BaseException) -> Failure:
        """Names the innermost node that raised the error, or that ran out of time."""
        if failure := self._known_failure(error):
            return failure
        if not is_timeout(error):
            return failure_of(error)
        unfinished = {task.path: "" for task in list(self.run.tasks.values())} | self._unfinished
        root = next(iter(self._levels.values()), None)
        return timed_out(error, unfinished or {(node,): "" for node in (root.running if root else ())})

    def keep_stack(self, task: ActiveTask, cancellation: BaseException | None = None) -> None:
        self._unfinished[task.path] = stack_of(cancellation, list(task.thread_ids))

    def forget(self) -> None:
        """Exceptions hold their frames, and those hold the program's objects."""
        for task in list(self.run.tasks.values()):
            self.run.checks.release(task)
        for kept in (self._levels, self.scopes, self.run.tasks, self._failures, self._unfinished, self.calls.open):
            kept.clear()

    @_guarded
    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **about: Any
    ) -> None:
        info, scope = TaskInfo.of(about.get("metadata") or {}), self._scope_in(parent_run_id)
        if info and scope and info.ns != scope.ns and info.is_function:
            place = scope.place.at(info.indexes)
            self.scopes[run_id] = Scope(scope.task, info.ns, place, str(run_id), durable=True)
            scope.must_run("it called a @task")
            self.calls.function_started(run_id, scope, info.node, inputs, place.position)
        elif info and (level := self._levels.get(parent_run_id)) and level.checkpoint_id:
            self._start_task(run_id, level, info, inputs)
        elif scope:
            self.scopes[run_id] = scope
            task = self.run.tasks.get(parent_run_id)
            if task and task.given and task.level.loop.is_router(task.node, about.get("name"), about.get("tags") or ()):
                self._routers.add(run_id)
                task.given.router_started(inputs)

    @_guarded
    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        scope = self.scopes.pop(run_id, None)
        if task := self.run.tasks.get(run_id):
            self.run.guarded(self.run.checks.task_returned, task, outputs)
            self._end_task(run_id, "finished")
        elif scope and self._levels.pop(run_id, None):
            if scope.task.given and isinstance(outputs, dict):
                scope.task.given.passed_on.update(outputs)
        elif scope and run_id in self._routers:
            self._routers.remove(run_id)
            if scope.task.given:
                scope.task.given.router_returned()
        else:
            self.calls.returned(run_id, outputs)

    @_guarded
    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if self.scopes.pop(run_id, None):
            self._levels.pop(run_id, None)
        self._routers.discard(run_id)
        if (task := self.run.tasks.get(run_id)) is None:
            self.calls.ended(run_id, error)
        elif isinstance(error, ParentCommand):
            self.run.guarded(self.run.checks.task_returned, task, error.args[0])
            self._end_task(run_id, "finished", error)
        elif isinstance(error, GraphBubbleUp):
            self._end_task(run_id, "interrupted" if isinstance(error, GraphInterrupt) else "finished", error)
        elif isinstance(error, asyncio.CancelledError | RunStopped | KeyboardInterrupt):
            self.run.guarded(self.keep_stack, task, error)
            self._end_task(run_id, "cancelled", error)
        else:
            within = {
                path: each for path, each in self._unfinished.copy().items() if path[: len(task.path)] == task.path
            }
            if within and is_timeout(error):
                failure = self._known_failure(error) or timed_out(error, within)
            else:
                failure = failure_of(error, "/".join(task.path))
            self._failures.append((error, failure))
            self._end_task(run_id, "failed", error, failure)

    @_guarded
    def on_chat_model_start(self, serialized: Any, messages: list[list[Any]], *, run_id: UUID, **about: Any) -> None:
        self._start_model(serialized, [message for batch in messages for message in batch], run_id, about)

    @_guarded
    def on_llm_start(self, serialized: Any, prompts: list[str], *, run_id: UUID, **about: Any) -> None:
        self._start_model(serialized, prompts, run_id, about)

    @_guarded
    def on_llm_new_token(self, token: Any, *, run_id: UUID, chunk: Any = None, **_: Any) -> None:
        self.calls.token(run_id, token, chunk)

    @_guarded
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self.scopes.pop(run_id, None)
        self.calls.model_ended(run_id, response)

    @_guarded
    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: UUID, inputs: Any = None, **about: Any) -> None:
        if scope := self._enter_call(run_id, about):
            name, arguments = str((serialized or {}).get("name", "tool")), input_str if inputs is None else inputs
            self.calls.tool_started(run_id, scope, name, arguments, about.get("tool_call_id"))

    @_guarded
    def on_retriever_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        if scope := self._scope_in(parent_run_id):
            self.scopes[run_id] = scope

    @_guarded
    def _on_return(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self.scopes.pop(run_id, None)
        self.calls.returned(run_id, output)

    @_guarded
    def _on_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.scopes.pop(run_id, None)
        self.calls.ended(run_id, error)

    on_tool_end = on_retriever_end = _on_return
    on_tool_error = on_retriever_error = _on_error

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._on_error(error, run_id=run_id)
        # `agenerate` would turn it into an AttributeError, for the program to catch.
        if isinstance(error, NotRecorded):
            raise error

    def _known_failure(self, error: BaseException) -> Failure | None:
        return next((failure for raised, failure in self._failures if raised is error), None)

    def _scope_in(self, parent_run_id: UUID | None) -> Scope | None:
        """A run that has lost its config has no parent, and belongs to whatever its thread is working for."""
        if scope := self.scopes.get(parent_run_id):
            return narrowed(scope)
        if parent_run_id in self._levels:
            return None
        return scope if (scope := current_scope()) and scope.task.recorder is self else None

    def _start_model(self, serialized: Any, prompt: list[Any], run_id: UUID, about: dict[str, Any]) -> None:
        if scope := self._enter_call(run_id, about):
            self.calls.model_started(run_id, scope, serialized, prompt, about)

    def _enter_call(self, run_id: UUID, about: dict[str, Any]) -> Scope | None:
        """Returns the scope that the call is made in."""
        if scope := self._scope_in(about.get("parent_run_id")):
            self.scopes[run_id] = scope.within(str(run_id))
        return scope

    def _start_task(self, run_id: UUID, level: Level, info: TaskInfo, inputs: Any) -> None:
        task = self.run.tasks[run_id] = ActiveTask(self, level, info)
        self.scopes[run_id] = Scope(task, task.ns, level.place.at(info.indexes))
        self._unfinished.pop(task.path, None)
        self.any_started = True
        if task.node != START:
            self.run.emit(TaskStarted(task.id, task.path, run_id=self.run.id))
        self.run.checks.task_started(task, inputs, sent=info.is_sent)

    def _end_task(
        self, run_id: UUID, outcome: Outcome, error: BaseException | None = None, failure: Failure | None = None
    ) -> None:
        run = self.run
        if (task := run.tasks.pop(run_id, None)) is None:  # The run has just ended without it.
            return
        task.is_over, (seconds, holds) = True, task.stopwatch.stop()
        task.log.close()
        run.guarded(run.checks.task_ended, task, error)
        self.calls.leave_streams(task)
        task.note(TaskRun(task.id, task.node, task.stopwatch.started_at, seconds, outcome, failure, holds=holds))
        if task.node != START and not isinstance(error, SystemExit):  # The driver names the node that ended a process.
            run.emit(TaskEnded(task.id, run_id=run.id))
